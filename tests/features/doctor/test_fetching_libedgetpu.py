"""`coralseg doctor --fetch-libedgetpu`, with the stand-in in place of Google's file."""

import hashlib
import os
import sys
from pathlib import Path

import pytest
from support import call, error_of, records

from coralseg_runtime.engine.tpu.libedgetpu import can_use_googles_library

FETCH = "coralseg doctor --fetch-libedgetpu"
KEPT = Path("venv/lib/coralseg/libedgetpu.so.1")
CORALSEG = ("venv/bin/python", "-m", "coralseg_runtime")

with_old_runtime = pytest.mark.skipif(
    not can_use_googles_library(), reason="Google's library needs the boards' stack"
)


@pytest.fixture(autouse=True)
def mirrored(rig, stand_in_libraries, monkeypatch):
    """An environment of the test's own, on a system whose libedgetpu does not load."""
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    Path("system").mkdir()
    Path("system/libedgetpu.so.1").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("system").resolve()))
    library = stand_in_libraries / "libedgetpu.so.1"
    monkeypatch.setenv("CORALSEG_LIBEDGETPU_URL", library.as_uri())
    checksum = hashlib.sha256(library.read_bytes()).hexdigest()
    monkeypatch.setenv("CORALSEG_LIBEDGETPU_SHA256", checksum)
    return library


def fetch(**options):
    return call(*CORALSEG, *FETCH.split()[1:], **options).stdout


def refusal(status):
    error = error_of(*CORALSEG, *FETCH.split()[1:], status=status)
    assert not KEPT.exists()
    return error


def pretend_runtime(version, monkeypatch):
    Path("other/tflite_runtime").mkdir(parents=True)
    Path("other/tflite_runtime/__init__.py").write_text(f"__version__ = {version!r}")
    monkeypatch.setenv("PYTHONPATH", str(Path("other").resolve()), prepend=os.pathsep)


@with_old_runtime
def test_the_one_command_that_doctor_gives_makes_the_tpu_work(colors, monkeypatch):
    assert f"fix: Run: {FETCH}\n" in call(*CORALSEG, "doctor").stdout
    assert str(KEPT) in fetch()
    monkeypatch.setenv("CORALSEG_LIBEDGETPU_URL", Path("gone").resolve().as_uri())
    assert "Kept" in fetch() and FETCH not in call(*CORALSEG, "doctor").stdout
    flags = (
        "--model",
        colors.compiled,
        "--device",
        "edgetpu",
        "--demo",
        "--frames",
        1,
        "--jsonl",
        "-",
    )
    assert records(call(*CORALSEG, "run", *flags).stdout)[0]["device"] == "edgetpu"


def test_only_a_file_with_the_right_checksum_is_kept(mirrored, monkeypatch):
    pretend_runtime("2.11.0", monkeypatch)
    with monkeypatch.context() as patch:
        patch.delenv("CORALSEG_LIBEDGETPU_SHA256")
        assert "wrong checksum" in refusal(status=2)
    with monkeypatch.context() as patch:
        patch.setenv("CORALSEG_LIBEDGETPU_URL", Path("gone").resolve().as_uri())
        assert "Cannot download libedgetpu" in refusal(status=1)
    fetch()
    assert KEPT.read_bytes() == mirrored.read_bytes()


@pytest.mark.parametrize("version", ["2.1.0", "2.14.0"])
def test_a_runtime_that_cannot_pair_gets_steps_and_no_download(version, monkeypatch):
    pretend_runtime(version, monkeypatch)
    step = "pip install 'tflite-runtime>=2.5,<2.12'" if sys.version_info < (3, 10) else "Python 3.9"
    assert step in refusal(status=1)


def test_a_working_pair_is_kept(mirrored, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(mirrored.parent))
    assert "Kept" in fetch() and not KEPT.exists()


def test_a_fetched_library_gives_way_when_the_runtime_outgrows_it(mirrored, monkeypatch):
    KEPT.parent.mkdir()
    KEPT.touch()
    pretend_runtime("2.17.1", monkeypatch)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(mirrored.parent))
    assert "Kept libedgetpu.so.1" in fetch()
