"""`coralseg doctor --fetch-libedgetpu`, with the stand-in in place of Google's file."""

import hashlib
import os
import sys
from pathlib import Path

import pytest
import stand_ins
from support import call, error_of, records

from coralseg_runtime.engine.runtime import runtime_for
from coralseg_runtime.engine.tpu.bridge import needs_bridge

FETCH = "coralseg doctor --fetch-libedgetpu"
KEPT = Path("venv/lib/coralseg/libedgetpu.so.1")
CORALSEG = ("venv/bin/python", "-m", "coralseg_runtime")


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
    with monkeypatch.context() as patch:
        patch.delenv("CORALSEG_LIBEDGETPU_SHA256")
        assert "wrong checksum" in refusal(status=2)
    with monkeypatch.context() as patch:
        patch.setenv("CORALSEG_LIBEDGETPU_URL", Path("gone").resolve().as_uri())
        assert "Cannot download libedgetpu" in refusal(status=1)
    fetch()
    assert KEPT.read_bytes() == mirrored.read_bytes()


def test_a_working_library_is_kept(mirrored, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(mirrored.parent))
    assert "Kept" in fetch() and not KEPT.exists()


def test_a_library_without_the_custom_op_is_replaced_where_the_bridge_needs_it(colors):
    stand_ins.compile_library("edgetpu.c", Path("system/libedgetpu.so.1"), "-DWITHOUT_CUSTOM_OP")
    run = (*CORALSEG, "run", "--model", colors.compiled, "--device", "edgetpu", "--demo")
    run += ("--frames", 1, "--jsonl", "-")
    if needs_bridge(runtime_for("edgetpu")):
        error = error_of(*run, status=1)
        assert "RegisterCustomOp" in error and error.endswith(FETCH)
        assert f"fix: Run: {FETCH}\n" in call(*CORALSEG, "doctor", status=1).stdout
        assert "Fetched" in fetch()
    assert records(call(*run).stdout)[0]["device"] == "edgetpu"
