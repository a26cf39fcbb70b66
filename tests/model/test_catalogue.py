"""Finding and downloading the catalogue's models."""

import functools
import http.server
import threading
from pathlib import Path

import pytest
from support import CORALSEG, ROOT, RUN, astronaut, call, error_of, read_video, records

from coralseg_runtime import ModelError, Segmenter
from coralseg_runtime.model.catalogue import catalogue

FETCHED = catalogue()["deeplab-pascal"]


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


@pytest.mark.parametrize("model", [None, "person"])
def test_a_built_in_model_finds_the_astronaut_with_no_download(model):
    with Segmenter(model) as segmenter:
        result = segmenter.segment(astronaut())
    assert result.coverage("person", (190, 80, 260, 170)) > 0.95  # her face
    assert result.coverage("person", (400, 0, 512, 200)) == 0  # the shuttle
    assert cached() == []


def test_the_default_model_has_its_file_for_the_tpu():
    known = catalogue()["deeplab-pascal-dm05"]
    pulled = call(*CORALSEG, "models", "pull", known.name).stdout.splitlines()
    assert pulled == [str(ROOT / "models" / file.name) for file in (known.compiled, known.plain)]


def test_the_default_model_sees_no_person_in_an_empty_street(data):
    frames, _ = read_video(data / "video" / "road.mp4")
    with Segmenter() as segmenter:
        results = [segmenter.segment(bgr, color="bgr") for bgr in frames[:: len(frames) // 12]]
    assert max(result.coverage("person") for result in results) < 0.02  # a zone's default


def test_pull_then_run_offline(data, mirror, monkeypatch):
    monkeypatch.delenv("CORALSEG_MODEL_DIR")
    for file in FETCHED.files:
        (mirror / file.name).symlink_to(data / "coral" / file.name)
    assert "not downloaded" in call(*CORALSEG, "models", "list", FETCHED.name).stdout
    call(*CORALSEG, "models", "pull", FETCHED.name)
    assert cached() == sorted(file.name for file in FETCHED.files)
    assert " here " in call(*CORALSEG, "models", "list", FETCHED.name).stdout

    Path("cache/coralseg", FETCHED.plain.name).write_bytes(b"damaged")
    Segmenter(FETCHED.name, device="cpu").close()  # fetches it again
    monkeypatch.setenv("CORALSEG_MODEL_URL", "file:///nowhere")
    done = call(
        *RUN, "--model", FETCHED.name, "--device", "cpu", "--demo", "--frames", 1, "--jsonl", "-"
    )
    assert records(done.stdout)[0]["coverage"]["person"] > 0.2


@pytest.mark.parametrize("size", [100, FETCHED.compiled.size, 2 * FETCHED.compiled.size])
def test_a_wrong_download_is_not_kept(mirror, size):
    (mirror / FETCHED.compiled.name).write_bytes(bytes(size))
    assert "checksum" in error_of(*CORALSEG, "models", "pull", FETCHED.name, status=1)
    assert cached() == []


def test_offline_says_which_file_goes_where(tmp_path):
    error = error_of(*RUN, "--model", FETCHED.name, "--demo", "--jsonl", "-", status=1)
    assert FETCHED.compiled.name in error and str(tmp_path / "cache/coralseg") in error


def test_a_changed_file_in_the_model_dir_is_not_trusted(monkeypatch):
    monkeypatch.setenv("CORALSEG_MODEL_DIR", ".")
    Path(FETCHED.plain.name).write_bytes(b"other")
    with pytest.raises(ModelError, match="checksum differs"):
        Segmenter(FETCHED.name, device="cpu")


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ModelError, match="deeplab-cityscapes"):
        Segmenter("deeplab")
