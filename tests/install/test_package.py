"""The package as pip builds it."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support import ROOT, call, need, records

pytestmark = [pytest.mark.builds, pytest.mark.timeout(600)]

FOLDERS = ("coralseg_runtime", "models", "docs", "examples", "systemd", "tests")
FILES = (
    "pyproject.toml",
    "setup.py",
    "MANIFEST.in",
    "Makefile",
    "README.md",
    "LICENSE",
    "NOTICE",
    ".gitignore",
)
PIP = (sys.executable, "-m", "pip", "-q")
KERNEL = "from coralseg_runtime.imaging import kernel; print(kernel.name(), kernel.__file__)"


@pytest.fixture
def copy():
    for name in FOLDERS:
        built = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / name, Path("copy", name), ignore=built)
    for name in FILES:
        shutil.copy(ROOT / name, "copy")
    return Path("copy").resolve()


def as_wheel(copy):
    """By way of an sdist, as a release is built."""
    call(*PIP, "install", "--target", "tools", "build")
    sources = {str(path.relative_to(copy)) for path in copy.rglob("*")}
    done = call(sys.executable, "-m", "build", copy, env={**os.environ, "PYTHONPATH": "tools"})
    assert "deprecated" not in (done.stdout + done.stderr).lower()
    with tarfile.open(next(copy.glob("dist/*.tar.gz"))) as sdist:
        assert not sources - {name.partition("/")[2] for name in sdist.getnames()}
    (wheel,) = copy.glob("dist/*.whl")
    return wheel


def as_git(copy):
    need("git")
    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m a"):
        subprocess.run(["git", *words.split()], cwd=copy, check=True)
    return "git+" + copy.as_uri()


@pytest.mark.one_stack
@pytest.mark.parametrize(("packed", "kernel"), [(as_wheel, "native"), (as_git, "numpy")])
def test_an_installed_copy_runs_outside_the_checkout(copy, monkeypatch, packed, kernel):
    need("cc")
    if kernel == "numpy":
        monkeypatch.setenv("CC", "no-such-compiler")
    call(*PIP, "install", "--no-deps", "--target", "site", packed(copy))
    site = Path("site").resolve()
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert call(sys.executable, "-c", KERNEL).stdout.startswith(f"{kernel} {site}")
    tracked = [
        p for p in (copy / "coralseg_runtime").rglob("*.*") if p.suffix not in (".pyc", ".so")
    ]
    assert not [path for path in tracked if not (site / path.relative_to(copy)).exists()]
    where = "from coralseg_runtime.model.catalogue import bundled_dir; print(bundled_dir())"
    assert call(sys.executable, "-c", where).stdout == f"{site}/coralseg_runtime/models\n"
    done = call("site/bin/coralseg-run", "--demo", "--frames", 1, "--jsonl", "-", "--serve", 0)
    assert records(done.stdout)[0]["coverage"]["person"] > 0.2


@pytest.mark.parametrize(("compiler", "kernel"), [("cc", "native"), ("no-such-compiler", "numpy")])
def test_an_editable_install_needs_no_compiler(copy, monkeypatch, compiler, kernel):
    """On every stack, since Python 3.7 builds with an older setuptools."""
    need("cc")
    monkeypatch.setenv("CC", compiler)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    call(*PIP, "--python", "venv/bin/python", "install", "--no-deps", "--editable", copy)
    monkeypatch.setenv("PYTHONPATH", str(copy))
    assert call(sys.executable, "-c", KERNEL).stdout.startswith(f"{kernel} {copy}")
