"""A run with several cameras: their outputs, and what one's trouble does to the others."""

import json
import os
import pty
import select
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
from support import call, error_of, free_port, read_video, records, save_video, scene, wait_for

pytestmark = pytest.mark.one_stack


def config(text):
    Path("c.yaml").write_text(text, encoding="utf-8")
    return "--config", "c.yaml"


def test_each_camera_has_its_own_outputs(run):
    save_video("a.avi", [scene(0)] * 3)
    save_video("b.avi", [scene(1)] * 5)
    cameras = "cameras: {a: {source: a.avi}, b: {source: b.avi, rotate: 90, masks: own}}"
    done = call(*run, *config(f"output: out.avi\nmasks: m\njsonl: all.jsonl\n{cameras}"))
    assert [len(read_video(f"out-{name}.avi")[0]) for name in "ab"] == [3, 5]
    assert (os.listdir("m"), len(os.listdir("m/a")), len(os.listdir("own"))) == (["a"], 3, 5)
    lines = sorted(
        (r["camera"], r["width"], *r["coverage"]) for r in records(Path("all.jsonl").read_text())
    )
    assert lines == [("a", 64, "red")] * 3 + [("b", 48, "green")] * 5
    assert "a: 3 frames" in done.stderr and "b: 5 frames" in done.stderr


def test_one_named_camera_keeps_the_plain_outputs(run):
    done = call(
        *run, *config("verbose: on\noutput: o.png\njsonl: '-'\ncameras: {a: {source: in.png}}")
    )
    assert records(done.stdout)[0]["camera"] == "a" and os.path.exists("o.png")


def test_a_lost_camera_never_stops_the_others(rig, run, start):
    rig.set("camera_absent")
    port = free_port()
    cameras = "cameras: {drive: {source: 0}, yard: {source: demo, zones: {all: {classes: red}}}}"
    process = start(*run, *config(f"max_fps: 5\njsonl: '-'\nserve: {port}\nevents: e\n{cameras}"))
    process.next_record(camera="yard")
    rig.clear("camera_absent")
    process.next_record(camera="drive")
    rig.set("camera_absent")
    wait_for(lambda: process.err.count("Trying again") == 2)
    process.next_record(camera="yard")
    metrics = urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    assert 'camera="drive"' in metrics and 'camera="yard"' in metrics
    event = wait_for(lambda: next(Path("e").glob("*.json"), None))
    assert json.loads(event.read_text())["camera"] == "yard"
    process.stop()


def test_frames_counts_for_each_camera_and_waits_for_no_lost_or_failed_one(rig, run):
    rig.set("camera_absent")
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:60])
    cameras = (
        "cameras: {a: {source: demo}, b: {source: demo}, c: {source: 0}, d: {source: cut.png}}"
    )
    done = call(*run, *config(cameras), "--frames", 3, "--jsonl", "-", status=2)
    assert sorted(record["camera"] for record in records(done.stdout)) == list("aaabbb")
    assert "c: no frames" in done.stderr and "cut.png" in done.stderr


def test_an_output_that_fails_ends_the_run(run):
    cameras = "cameras: {a: {source: demo}, b: {source: demo, jsonl: /dev/full}}"
    assert "/dev/full" in error_of(*run, *config(cameras), status=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "zones:\n  z: {classes: gren}",
            "line 3, zones.z: Zone 'z': The model has no class 'gren'. Did you mean 'green'?",
        ),
        ("labels: absent.txt", "line 2, labels: There is no labels file"),
    ],
)
def test_what_only_the_model_can_refuse_has_its_place_too(run, text, message):
    assert message in error_of(*run, *config(f"demo: true\n{text}"), status=2)


def test_a_name_that_the_locale_cannot_give_a_file(run):
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    flags = config("source: demo\nmasks: m\ncameras: {Küche: , b: }")
    assert "C.UTF-8" in error_of(*run, *flags, status=2, env=env)


def test_a_plain_run_imports_neither_yaml_nor_paho(run):
    flags = ("--demo", "--frames", 1, "--jsonl", "-", "--verbose")
    imported = call(sys.executable, "-X", "importtime", *run[1:], *flags).stderr
    assert "recording.outputs" in imported and "paho" not in imported and "yaml" not in imported


def in_terminal(start, command, text):
    """The process, once it has shown the text. It keeps its terminal."""
    ours, theirs = pty.openpty()
    process, shown = start(*command, stderr=theirs, stdin=subprocess.DEVNULL), bytearray()
    process.terminal = open(ours, "rb", 0), open(theirs, "rb", 0)  # noqa: SIM115

    def has_shown():
        if select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 4096))
        return text in shown

    wait_for(has_shown)
    return process


def test_the_status_line_names_every_camera(rig, run, start):
    rig.set("camera_absent")
    flags = config("jsonl: o.jsonl\nfps: 5\ncameras: {yard: {source: demo}, drive: {source: 0}}")
    in_terminal(start, [*run, *flags], b" fps | cpu; drive: reconnecting").stop()


def test_a_pictures_preview_stays_open_in_a_terminal_only(run, start):
    port = free_port()
    command = [*run, "--input", "in.png", "--serve", port]
    call(*command)
    process = in_terminal(start, command, b"Press Ctrl-C")
    assert urlopen(f"http://127.0.0.1:{port}/snapshot.jpg").read().startswith(b"\xff\xd8")
    process.stop(2)
