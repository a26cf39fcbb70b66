"""Finding and downloading the catalogue's models."""

import functools
import http.server
import threading
from pathlib import Path

import pytest
from support import CORALSEG, RUN, astronaut, call, error_of, records

from coralseg_runtime import ModelError, Segmenter
from coralseg_runtime.model.catalogue import catalogue

DM05 = catalogue()["deeplab-pascal-dm05"]


@pytest.fixture
def mirror(monkeypatch):
    Path("mirror").mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="mirror")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("CORALSEG_MODEL_URL", f"http://127.0.0.1:{server.server_port}")
        yield Path("mirror")
        server.shutdown()


def cached():
    return sorted(path.name for path in Path("cache").rglob("*") if path.is_file())


def test_the_built_in_model_finds_the_astronaut():
    with Segmenter() as segmenter:
        result = segmenter.segment(astronaut())
    assert result.coverage("person", (190, 80, 260, 170)) > 0.95  # her face
    assert result.coverage("person", (400, 0, 512, 200)) == 0  # the shuttle


def test_pull_then_run_offline(data, mirror, monkeypatch):
    monkeypatch.delenv("CORALSEG_MODEL_DIR")
    for file in DM05.files:
        (mirror / file.name).symlink_to(data / "coral" / file.name)
    assert "not downloaded" in call(*CORALSEG, "models", "list", DM05.name).stdout
    call(*CORALSEG, "models", "pull", DM05.name)
    assert cached() == sorted(file.name for file in DM05.files)
    assert " here " in call(*CORALSEG, "models", "list", DM05.name).stdout

    Path("cache/coralseg", DM05.plain.name).write_bytes(b"damaged")
    Segmenter(DM05.name, device="cpu").close()  # fetches it again
    monkeypatch.setenv("CORALSEG_MODEL_URL", "file:///nowhere")
    done = call(
        *RUN, "--model", DM05.name, "--device", "cpu", "--demo", "--frames", 1, "--jsonl", "-"
    )
    assert records(done.stdout)[0]["coverage"]["person"] > 0.2


@pytest.mark.parametrize("size", [100, DM05.compiled.size, 2 * DM05.compiled.size])
def test_a_wrong_download_is_not_kept(mirror, size):
    (mirror / DM05.compiled.name).write_bytes(bytes(size))
    assert "checksum" in error_of(*CORALSEG, "models", "pull", DM05.name, status=1)
    assert cached() == []


def test_offline_says_which_file_goes_where(tmp_path):
    error = error_of(*RUN, "--model", DM05.name, "--demo", "--jsonl", "-", status=1)
    assert DM05.compiled.name in error and str(tmp_path / "cache/coralseg") in error


def test_a_changed_file_in_the_model_dir_is_not_trusted(monkeypatch):
    monkeypatch.setenv("CORALSEG_MODEL_DIR", ".")
    Path(DM05.plain.name).write_bytes(b"other")
    with pytest.raises(ModelError, match="checksum differs"):
        Segmenter(DM05.name, device="cpu")


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ModelError, match="deeplab-cityscapes"):
        Segmenter("deeplab")
