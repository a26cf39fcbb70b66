"""`coralseg-run`: its arguments, messages and exit status."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import (
    call,
    error_of,
    load,
    records,
    stripes,
)


def test_a_picture_to_overlay_mask_and_json(run):
    done = call(
        *run,
        "--input",
        "in.png",
        "--output",
        "new/out.png",
        "--masks",
        "masks",
        "--jsonl",
        "-",
        "--keep_aspect_ratio",
        "--normalize",
        "-1:1",
    )
    (line,) = records(done.stdout)
    assert {"sequence", "time", "device", "latency_ms"} <= set(line) and line["path"] == "in.png"
    mask = Image.open("masks/in.png")
    assert mask.mode == "P" and (np.array(mask) == stripes()[1]).mean() > 0.97
    assert line["coverage"]["red"] == pytest.approx((np.array(mask) == 0).mean())
    expected = 0.45 * stripes()[0] + 0.55 * load("masks/in.png")
    differs = np.abs(load("new/out.png") - expected).max(axis=2) > 1
    assert differs[:60, :120].any() and not differs[60:].any()  # the legend, and nothing else


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "one source"),
        (("--demo", "--camera", "0"), "one source"),
        (("--input", "absent.jpg"), "no file"),
        (("--input", "*.jpeg"), "no pictures"),
        (("--input", __file__), "not a picture or video"),
        (("--camera", "in.png"), "Use --input"),
        (("--demo", "--opacity", "2"), "from 0 to 1"),
        (("--demo", "--size", "big"), "WIDTHxHEIGHT"),
        (("--demo", "--output", "a.xyz"), ".mp4"),
        (("--demo", "--masks", "in.png/x"), "Cannot make the folder"),
        (("--demo", "--serve", "http"), "HOST:PORT"),
        (("--input", "in.png", "--labels", "absent.txt"), "no labels file"),
    ],
)
def test_wrong_arguments_exit_with_2(run, flags, message):
    assert message in error_of(*run, *flags, status=2)


def test_flags_from_the_environment(run, monkeypatch):
    for name, value in {
        "DEMO": "yes",
        "FRAMES": "2",
        "JSONL": "-",
        "SIZE": "80x60",
        "NO_OPTIMIZE": "0",
    }.items():
        monkeypatch.setenv(f"CORALSEG_{name}", value)
    assert [line["width"] for line in records(call(*run).stdout)] == [80, 80]
    assert [line["width"] for line in records(call(*run, "--input", "in.png").stdout)] == [192]
    monkeypatch.setenv("CORALSEG_FRAMES", "many")
    assert "CORALSEG_FRAMES" in error_of(*run, status=2)


@pytest.mark.parametrize(
    ("source", "shown"),
    [(("--demo", "--frames", "20"), b" fps | "), (("--input", "in.png"), b"0/1")],
)
def test_progress_is_shown_on_a_terminal_only(run, source, shown):
    command = [*map(str, run), *source, "--jsonl", "out.jsonl"]
    assert shown.decode() not in call(*command).stderr
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "30"], stdin=theirs, check=True)
    subprocess.run(command, stderr=theirs, check=True)
    assert shown in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_ends_the_run(run, start):
    process = start(*run, "--demo", "--jsonl", "-", stdout=subprocess.PIPE)
    process.stdout.readline()
    process.stdout.close()
    assert (
        process.wait(20) == 1
        and process.err.count("error:") == 1
        and "closed its pipe" in process.err
    )


def test_size_and_fps_warn_on_a_file_unless_they_apply(run):
    said = call(*run, "--input", "in.png", "--size", "640x480", "--fps", 5).stderr
    assert "640x480 asked for" in said and "5 asked for" in said
    assert (
        "asked for" not in call(*run, "--input", "in.png", "--fps", 5, "--output", "o.avi").stderr
    )


@pytest.mark.parametrize("address", ["rtsp:/u:hunter2@localhost/x", "u:hunter2@localhost/x?a=1"])
def test_a_mistyped_address_keeps_its_password(run, address):
    Path("wall.yaml").write_text(f"source: '{address}'")
    for flags in (("--config", "wall.yaml"), ("--input", address), ("--camera", address)):
        assert "hunter2" not in error_of(*run, *flags, status=2)
