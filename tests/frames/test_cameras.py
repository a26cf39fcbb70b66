"""A V4L2 camera, as the stand-in: starting, freshness, and losing it."""

import json
import signal
import sys
import time

import numpy as np
import pytest
from support import (
    ROOT,
    RUN,
    call,
    error_of,
    plain,
    read_video,
    records,
    wait_for,
)

from coralseg_runtime.frames import camera


def test_size_flag_reaches_the_camera(rig):
    (line,) = records(
        call(
            *RUN,
            "--camera",
            "/dev/video0",
            "--size",
            "320x240",
            "--fps",
            15,
            "--frames",
            1,
            "--jsonl",
            "-",
        ).stdout
    )
    assert (line["width"], line["height"]) == (320, 240)


@pytest.mark.parametrize("fault", ["camera_absent", "camera_stall"])
def test_a_camera_without_frames_fails_at_start(rig, fault):
    rig.set(fault)
    assert "Capture devices" in error_of(*RUN, "--camera", 0, "--jsonl", "-", status=1)


def test_cameras_are_listed_by_name(tmp_path, monkeypatch):
    for node, name, index in (
        ("video0", "mx6s-csi", 0),
        ("video1", "C920", 0),
        ("video2", "C920", 1),
    ):
        (tmp_path / node).mkdir()
        (tmp_path / node / "name").write_text(name + "\n")
        (tmp_path / node / "index").write_text(f"{index}\n")
    monkeypatch.setattr(camera, "_SYSFS", tmp_path)
    assert (
        camera.describe_cameras() == "Capture devices: /dev/video0 (mx6s-csi), /dev/video1 (C920)."
    )


def test_a_slow_consumer_gets_the_newest_frames_and_none_twice(rig, colors):
    """Frames are counted, not timed: a queue would hand over consecutive ones."""
    code = f"""
import json, sys, time
sys.path.append({str(ROOT / "tests")!r})
from coralseg_runtime import Segmenter
from stand_ins import captured_ms
with Segmenter({str(colors.compiled)!r}) as segmenter, segmenter.stream(0) as stream:
    for _, result in zip(range(10), stream):
        print(json.dumps([captured_ms(result.frame.image), result.frame.captured_at, stream.health.drops]))
        time.sleep(0.2)
"""
    drawn_ms, captured_at, drops = zip(
        *map(json.loads, call(sys.executable, "-c", code).stdout.splitlines())
    )
    assert np.diff(drawn_ms).min() > 0 and np.median(np.diff(drawn_ms)[:3]) > 100 and drops[-1] > 20
    assert np.abs(np.array(captured_at) * 1000 % 2**32 - drawn_ms).max() < 2


@pytest.mark.parametrize("fault", ["camera_absent", "camera_stall"])
def test_reconnects_with_a_new_size_while_recording(rig, colors, start, fault):
    rig.show(plain(0, 120, 160))
    run = start(
        *RUN, "--camera", 0, "--model", colors.plain, "--jsonl", "-", "--output", "live.mp4"
    )
    wait_for(lambda: len(records(run.out)) > 10)
    rig.set(fault)
    time.sleep(0.5)
    count = len(records(run.out))
    rig.show(plain(2, 240, 256))
    wait_for(lambda: "stopped giving frames" in run.err)
    time.sleep(1)
    assert len(records(run.out)) == count, "a frame was repeated or invented"
    rig.clear(fault)
    assert run.next_record(width=256)["coverage"]["blue"] > 0.9
    run.next_record()
    run.stop(signal.SIGINT)

    lines, (frames, fps) = records(run.out), read_video("live.mp4")
    assert len(frames) / fps == pytest.approx(lines[-1]["time"] - lines[0]["time"], abs=0.4)
    assert any(np.abs(frame[5:20] - 40.0).max() < 8 for frame in frames), "no card shows the gap"
    assert frames[-1][60, 0].max() < 20 < frames[-1][60, 80].max()  # letterboxed


def test_wait_waits_for_a_late_camera(rig, start):
    rig.set("camera_absent")
    run = start(*RUN, "--camera", 0, "--wait", "--jsonl", "-")
    wait_for(lambda: "Trying again" in run.err)
    rig.clear("camera_absent")
    run.next_record()
    assert run.err.count("Trying again") == 1


def test_frames_that_lay_in_a_buffer_keep_their_true_age(rig, colors):
    code = f"""
import ctypes, sys
sys.path.append({str(ROOT / "tests")!r})
from coralseg_runtime import Segmenter
from stand_ins import captured_ms
with Segmenter({str(colors.plain)!r}) as segmenter, segmenter.stream(0) as stream:
    ctypes.PyDLL(None).usleep(1_500_000)  # holds the GIL, so that every thread stands still
    frame = next(result for result in stream if result.age_s < 0.5).frame
    print(frame.captured_at * 1000 % 2**32 - captured_ms(frame.image))
"""
    assert abs(float(call(sys.executable, "-c", code).stdout)) < 2


def test_a_forbidden_camera_names_the_group(rig):
    rig.set("camera_forbidden")
    assert "group video" in error_of(*RUN, "--camera", 0, "--jsonl", "-", status=1)
