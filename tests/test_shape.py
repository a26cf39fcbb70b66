"""The package's shape: its layers, the size of its core, and features that stand alone."""

import ast
import json
import os
import shutil
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
from support import ROOT, call, records, run_script

from coralseg_runtime.features import FEATURES

pytestmark = pytest.mark.one_stack

PACKAGE = ROOT / "coralseg_runtime"
LAYERS = ["errors", "system", "imaging", "model", "frames", "engine", "core", "features"]
NEEDS = {
    "evaluate": {"labelled"},
    "events": {"recording", "zones"},
    "history": {"zones"},
    "mqtt": {"zones"},
    "preview": {"web"},
    "ros": {"ground"},
    "teach": {"labelled", "web"},
}
LOADED = """
import json, sys
print(json.dumps({n: m.__file__ for n, m in sys.modules.items() if n.startswith("coralseg_runtime.")}))
"""


def imports():
    """Each as (importer, imported), without the package's own name."""
    for path in PACKAGE.glob("*/**/*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                yield from ((parts[1:], (*module.split(".")[1:], each.name)) for each in node.names)


def lines_of(paths):
    return sum(len(Path(path).read_text(encoding="utf-8").splitlines()) for path in paths)


def features_in(modules):
    """Those of which more is loaded than the `__init__.py` that declares them."""
    parts = (name.split(".") for name in modules)
    return {each[2] for each in parts if each[1] == "features" and len(each) > 3}


def test_a_layer_imports_only_from_those_under_it():
    upward = [
        (importer, imported)
        for importer, imported in imports()
        if imported[0] in LAYERS[LAYERS.index(importer[0]) + 1 :]
    ]
    assert upward == []


def test_a_feature_imports_only_the_features_that_it_needs():
    found = {}
    for importer, imported in imports():
        if importer[0] == imported[0] == "features" and importer[1] != imported[1]:
            found.setdefault(importer[1], set()).add(imported[1])
    assert found == NEEDS
    assert set(FEATURES) == {path.parent.name for path in PACKAGE.glob("features/*/__init__.py")}


def test_no_module_imports_anothers_private_name():
    names = [imported for _, imported in imports() if imported[-1].startswith("_")]
    assert set(names) == {("__version__",)}


def test_core_can_be_read_in_an_evening():
    assert lines_of(PACKAGE.glob("core/**/*.py")) <= 4000


def test_one_picture_loads_little_and_no_feature():
    code = "from coralseg_runtime import Segmenter\nimport support\nSegmenter().segment(support.astronaut())"
    loaded = json.loads(run_script(code + LOADED))
    assert features_in(loaded) == set() and lines_of(loaded.values()) <= 9500


def test_a_run_loads_only_the_features_that_it_uses(run):
    code = "import sys\nfrom coralseg_runtime.core.command.run import main\nmain(sys.argv[1:])"
    flags = *run[-2:], "--demo", "--frames", 1, "--masks", "out"
    assert features_in(json.loads(run_script(code + LOADED, *flags))) == {"recording"}


def test_help_loads_no_heavy_library(run):
    imported = call(sys.executable, "-X", "importtime", *run[1:], "--help", "--verbose").stderr
    assert "core.settings" in imported and not {"numpy", "cv2", "yaml"} & set(imported.split())


@pytest.mark.parametrize("name", sorted(set(FEATURES) - set().union(*NEEDS.values())))
def test_the_rest_works_without_a_feature(name, run):
    """Every other module loads, and a run goes through the other features' seams."""
    copy = Path("less/coralseg_runtime")
    shutil.copytree(PACKAGE, copy)
    shutil.rmtree(copy / "features" / name)
    Path("less/models").symlink_to(ROOT / "models")
    listing = copy / "features/__init__.py"
    listing.write_text(listing.read_text().replace(f'"{name}",', ""))
    Path("c.yaml").write_text(
        "zones: {z: {classes: 1}}\nlines: {l: {classes: 1, points: [[0.5, 0], [0.5, 1]]}}"
    )
    uses = {
        "config": ["--config", "c.yaml"],
        "events": ["--events", "saved"],
        "history": ["--history", "h.db"],
        "preview": ["--serve", "0"],
        "smoothing": ["--smooth"],
    }
    flags = [word for feature, words in uses.items() if feature != name for word in words]
    code = """
import importlib, pkgutil, coralseg_runtime as package
assert "less" in package.__file__
for module in pkgutil.walk_packages(package.__path__, "coralseg_runtime."):
    # `typed` is for mypy alone, the kernel is C, and the node needs ROS.
    if not module.name.endswith(("__main__", ".typed", ".libkernel")) and ".ros." not in module.name:
        importlib.import_module(module.name)
from coralseg_runtime.core.command.main import main_run
main_run()
"""
    environment = {**os.environ, "PYTHONPATH": "less"}
    command = sys.executable, "-c", code, *run[-2:], "--demo", "--frames", 2, "--jsonl", "-"
    lines = records(call(*command, *flags, env=environment).stdout)
    assert [("zones" in line) for line in lines] == [name != "config"] * 2
