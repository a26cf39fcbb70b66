"""A trial, --input or --demo in place of a config file's sources, leaves the real run alone."""

import os
from pathlib import Path

import pytest
from mosquitto import Mosquitto
from support import ROOT, call, error_of, free_port, records, save_video, scene

TRIAL = ("--config", "wall.yaml", "--input", "clip.avi")
ZONES = "zones: {gate: {classes: red, above: 0, hold_s: 0}}"
OUTPUTS = "output: run.mp4, masks: masks, jsonl: run.jsonl, display: true"


@pytest.fixture(autouse=True)
def clip():
    save_video("clip.avi", [scene(0)] * 5, fps=10)


@pytest.mark.parametrize(
    "cameras",
    [
        f"source: 63, {ZONES}, {OUTPUTS}",
        f"input: other.avi, {ZONES}, {OUTPUTS}",
        f"{OUTPUTS}, cameras: {{a: {{source: 62, {ZONES}}}, b: {{source: 63}}}}",
        f"cameras: {{a: {{source: 63, {ZONES}, {OUTPUTS}}}}}",
    ],
    ids=["a source", "an input", "for all cameras", "a camera's own"],
)
def test_it_writes_to_none_of_the_files_outputs(run, monkeypatch, tmp_path, cameras):
    broker = Mosquitto(tmp_path / "broker")
    try:
        heard = broker.listen()
        of_the_run = f"mqtt: '{broker.url}', events: e, serve: {free_port()}, split: 5, keep: 1M"
        Path("wall.yaml").write_text(f"{{{of_the_run}, {cameras}}}")
        Path("run.mp4").write_text("the real recording")
        monkeypatch.setenv("CORALSEG_JSONL", "service.jsonl")
        before = set(os.listdir())
        done = call(*run, *TRIAL)
        assert [line["zones"]["gate"]["state"] for line in records(done.stdout)] == ["occupied"] * 5
        assert "Preview" not in done.stderr and set(os.listdir()) == before
        call(*run, *TRIAL, "--output", "trial.mp4", "--events", "tried")
        assert set(os.listdir()) - before == {"trial.mp4", "tried"} and os.listdir("tried")
        assert Path("run.mp4").read_text() == "the real recording" and not heard.now
    finally:
        broker.stop()


def test_the_demos_visitor_stays_out_of_the_real_runs_files(run):
    cameras = f"a: {{source: 62, rotate: 90, {ZONES}}}, b: {{source: 63}}"
    Path("wall.yaml").write_text(f"{{history: h.db, events: e, cameras: {{{cameras}}}}}")
    before = set(os.listdir())
    done = call(*run, "--config", "wall.yaml", "--demo", "--frames", 2, "--jsonl", "-")
    assert len(records(done.stdout)) == 2 and set(os.listdir()) == before


def test_the_services_first_file_has_a_source_and_so_is_safe_to_try(run):
    Path("wall.yaml").write_text((ROOT / "systemd/default.yaml").read_text() + "jsonl: run.jsonl")
    call(*run, *TRIAL)
    assert not Path("run.jsonl").exists()


def test_a_file_without_a_source_is_no_trial(run):
    Path("wall.yaml").write_text("jsonl: run.jsonl")
    call(*run, *TRIAL)
    assert len(records(Path("run.jsonl").read_text())) == 5


@pytest.mark.parametrize("names", ["a", "ab"])
def test_it_has_the_picture_that_the_camera_has(run, names):
    own = (
        f"rotate: 90, crop: [0, 0, 0.5, 1], max_fps: 5, track: true, outline: true, {ZONES}, "
        "ground: {height_m: 0.5, pitch_deg: 30, fov_deg: 70, free: green}"
    )
    cameras = "".join(f"\n  {name}: {{source: demo, size: 640x480, {own}}}" for name in names)
    Path("wall.yaml").write_text(f"rotate: 180\ncameras:{cameras}")
    done = call(*run, *TRIAL)
    tried = records(done.stdout)
    assert [(line["width"], line["height"], "nearest" in line) for line in tried] == [
        (24, 64, True)
    ] * 3
    assert "keeps its own size" not in done.stderr


def test_it_asks_which_of_several_views_it_has(run):
    Path("wall.yaml").write_text(
        "cameras: {drive: {source: 62, rotate: 0}, yard: {source: 63, rotate: 90, crop: [0, 0, 0.5, 1]}}"
    )
    error = error_of(*run, *TRIAL, status=2)
    assert error == error_of(*run, "--config", "wall.yaml", "--camera", 62, status=2)
    assert "For drive, add --rotate 0 --crop 0,0,1,1." in error
    assert "For yard, add --rotate 90 --crop 0,0,0.5,1." in error
    for flags, width in [("--rotate 0 --crop 0,0,1,1", 64), ("--rotate 90 --crop 0,0,0.5,1", 24)]:
        assert records(call(*run, *TRIAL, *flags.split()).stdout)[0]["width"] == width
