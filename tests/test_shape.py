"""The rules of docs/architecture.md that keep the package readable."""

import ast
from collections import defaultdict

import pytest
from support import ROOT

pytestmark = pytest.mark.one_stack

PACKAGE = ROOT / "coralseg_runtime"
# Each may import only those after it.
LAYERS = """
    __main__ cli tools ros app segmenter stream_handle sinks stream pipeline watching tasks results
    drawing ground lines zones event freshness sources engine model graph labels imaging frame
    system errors
""".split()  # noqa: SIM905
OF_LIBRARIES = {"_replace", "_asdict", "_fields", "_make", "_get_ops_details"}


def modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE).with_suffix("").parts, ast.parse(path.read_bytes())


def imports():
    """Of each module, wherever they stand: in a function, or for types alone."""
    trees = dict(modules())
    found = {name: set() for name in trees if name != ("__init__",)}
    for name in found:
        for node in ast.walk(trees[name]):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*name[: -node.level], *filter(None, (node.module or "").split(".")))
                for alias in node.names:
                    meant = ((*base, alias.name), base, (*base, "__init__"))
                    found[name].add(next(each for each in meant if each in trees))
        found[name].discard(("__init__",))
    return found


def test_imports_run_down_the_layers():
    upward = [
        (name, other)
        for name, others in imports().items()
        for other in others
        if LAYERS.index(other[0]) < LAYERS.index(name[0])
    ]
    assert upward == []


def test_there_is_no_import_cycle():
    left = imports()
    while any(not others & set(left) for others in left.values()):
        left = {name: others for name, others in left.items() if others & set(left)}
    assert list(left) == []


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for name, tree in modules():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(name)
    assert {name: where for name, where in homes.items() if len(where) > 1} == {}


def test_no_module_reads_anothers_underscore_names():
    found = []
    for name, tree in modules():
        nodes = list(ast.walk(tree))
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        for node in nodes:
            if isinstance(getattr(node, "ctx", None), ast.Store):
                own.add(getattr(node, "attr", None) or getattr(node, "id", None))
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.level:
                found += [(name, a.name) for a in node.names if is_private(a.name)]
            elif isinstance(node, ast.Attribute) and is_private(node.attr):
                is_own = ast.dump(node.value).startswith(("Name(id='self'", "Name(id='os'"))
                found += [] if is_own or node.attr in own | OF_LIBRARIES else [(name, node.attr)]
    assert found == []


def is_private(name):
    return name.startswith("_") and not name.endswith("__")
