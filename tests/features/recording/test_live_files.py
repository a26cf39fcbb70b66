"""A camera's files across restarts, splits and a full disk."""

import operator
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import call, error_of, need, read_video, records, save_video, scene, wait_for

from coralseg_runtime import Site
from coralseg_runtime.system.child import Child

DATED = r"-\d{8}T\d{6}Z(_\d+)?"
LIVE = ("--demo", "--size", "64x48")


def boxes(path):
    content, kinds = Path(path).read_bytes(), []
    while content:
        kinds.append(content[4:8].decode())
        content = content[int.from_bytes(content[:4], "big") :]
    return kinds


def dated(pattern):
    stem, suffix = pattern.split(".")
    return sorted(name for name in os.listdir() if re.fullmatch(rf"{stem}{DATED}\.{suffix}", name))


def test_a_restart_moves_the_last_files_aside(run):
    for frames in (3, 4, 5):
        call(*run, *LIVE, "--frames", frames, "--output", "v.mp4", "--jsonl", "l.jsonl")
    counts = [len(read_video(name)[0]) for name in (*dated("v.mp4"), "v.mp4")]
    assert len(counts) == 3 and all(map(operator.ge, counts, (3, 4, 5)))  # a pause repeats one
    lines = [records(Path(name).read_text()) for name in (*dated("l.jsonl"), "l.jsonl")]
    assert list(map(len, lines)) == [3, 4, 5]


def test_a_restart_moves_the_last_frames_into_a_dated_folder(run):
    Path("out").mkdir()
    Path("out/mine.png").write_text("the user's")
    command = (*run, *LIVE, "--frames", 2, "--output", "out/", "--masks", "out")
    call(*command)
    first = {path.name: path.read_bytes() for path in Path("out").glob("0*")}
    call(*command)
    assert {path.name: path.read_bytes() for path in Path("out").glob("earlier-*/*")} == first
    assert len(first) == len(list(Path("out").glob("0*"))) == 4 and Path("out/mine.png").exists()


def test_record_erases_no_earlier_recording(segmenter):
    Path("v.mp4").write_text("earlier")
    with segmenter.stream("demo", size_wh=(64, 48)) as stream, stream.record("v.mp4"):
        next(stream), next(stream)
    assert [Path(name).read_text() for name in dated("v.mp4")] == ["earlier"]


@pytest.mark.parametrize("name", ["v.mp4", "v.mov"])
def test_a_run_on_files_replaces_its_outputs_with_an_ordinary_video(run, name):
    save_video("in.avi", [scene(0)] * 30)
    for path in (name, "l.jsonl"):
        Path(path).write_text("earlier")
    done = call(*run, "--input", "in.avi", "--output", name, "--jsonl", "l.jsonl", "--split", 1)
    assert not dated(name) + dated("l.jsonl") and "--split is for a camera" in done.stderr
    assert len(records(Path("l.jsonl").read_text())) == len(read_video(name)[0]) == 30
    assert "moof" not in boxes(name) and boxes(name).index("moov") < boxes(name).index("mdat")


def test_a_video_that_cannot_be_copied_stays_as_it_is(segmenter, monkeypatch, caplog):
    monkeypatch.setattr("coralseg_runtime.system.signals.deadline", 0)
    stream = segmenter.stream(save_video("in.avi", [scene(0)] * 30))
    monkeypatch.setattr(
        "coralseg_runtime.features.recording.video.mp4_ending.Child.of_program", slow_copy()
    )
    with stream.record("out/v.mp4"):
        list(stream)
    assert os.listdir("out") == ["v.mp4"] and len(read_video("out/v.mp4")[0]) == 30
    assert "moof" in boxes("out/v.mp4") and "no time" in caplog.text


def slow_copy():
    real = Child.of_program
    return lambda command, **options: real(
        ["sleep", "60"] if "copy" in command else command, **options
    )


def test_split_writes_dated_files_and_keep_removes_only_the_oldest(run, start):
    old = ["v-20200101T000000Z.mp4", "l-20200102T000000Z.jsonl", "v-20200103T000000Z.mp4"]
    mine = ["v-holiday.mp4", "w-20200101T000000Z.mp4", "v-20200101T000000Z.mp4.bak"]
    for name in old + mine:
        Path(name).write_bytes(bytes(1_000_000))
    flags = ("--output", "v.mp4", "--jsonl", "l.jsonl", "--split", 1, "--keep", "1.9M")
    process = start(*run, *LIVE, "--fps", 5, *flags)
    wait_for(lambda: len(dated("v.mp4")) > 3 and len(dated("l.jsonl")) > 1)
    process.stop()
    assert [os.path.exists(name) for name in old + mine] == [False, False, True, True, True, True]
    assert all(read_video(name)[0] for name in dated("v.mp4")[1:]) and not os.path.exists("v.mp4")
    assert "moof" not in boxes(dated("v.mp4")[1])
    lines = records("".join(Path(name).read_text() for name in (*dated("l.jsonl"), "l.jsonl")))
    assert f"{len(lines)} frames in" in process.err


def test_a_full_disk_does_not_end_the_watching(run, start):
    need("prlimit")
    Path("c.yaml").write_text("zones: {z: {classes: red}}")
    flags = ("--config", "c.yaml", "--demo", "--output", "v.mp4", "--jsonl", "l.jsonl")
    process = start("prlimit", "--fsize=3000:", *run, *flags)
    wait_for(lambda: process.err.count("The watching goes on") == 2)
    written = len(records(Path("l.jsonl").read_text()))
    call("prlimit", "--pid", process.pid, "--fsize=unlimited:")
    wait_for(lambda: len(records(Path("l.jsonl").read_text())) > written)
    wait_for(lambda: dated("v.mp4") and os.path.exists("v.mp4") and read_video("v.mp4")[0])
    process.stop()


def test_a_full_disk_does_not_end_the_counting(colors):
    lines = {"door": {"classes": "green", "points": [[0.5, 0], [0.5, 1]]}}
    with Site({"model": colors.plain, "demo": True, "jsonl": "/dev/full", "lines": lines}) as site:
        stream = site.streams["default"]
        assert "No space left" in wait_for(lambda: stream.health.problem)
        assert all("door" in stream.poll(30).lines for _ in range(3))


def test_a_full_disk_is_a_problem_with_zones_and_an_error_without(run, colors):
    config = {"model": colors.plain, "demo": True, "jsonl": "/dev/full"}
    with Site({**config, "zones": {"z": {"classes": "red", "above": 0}}}) as site:
        stream = site.streams["default"]
        assert "No space left" in wait_for(lambda: stream.health.problem)
        wait_for(lambda: stream.poll(30).zones["z"].state == "occupied")
    assert "No space left" in error_of(*run, "--demo", "--jsonl", "/dev/full", status=1)


def test_a_full_disk_is_not_left_with_an_empty_video_for_each_try(run, start):
    need("prlimit")
    Path("c.yaml").write_text("zones: {z: {classes: red}}")
    flags = ("--config", "c.yaml", *LIVE, "--output", "v.mp4", "--split", 600)
    process = start("prlimit", "--fsize=0", *run, *flags, stderr=subprocess.PIPE, text=True)
    with process.stderr as log:
        assert any("The watching goes on" in line for line in log)
    assert not dated("v.mp4")
