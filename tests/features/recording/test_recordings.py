"""Videos out: they play, in true time and colour, and survive what goes wrong."""

import os
import resource
import signal
import subprocess
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import (
    RUN,
    call,
    error_of,
    missing,
    need,
    plain,
    read_video,
    records,
    save_video,
    scene,
    wait_for,
)
from video_tools import encoder_of, probe

from coralseg_runtime import Frame, OutputError, Segmenter
from coralseg_runtime.core.sources import open_input
from coralseg_runtime.features.recording.video import encoder
from coralseg_runtime.features.recording.video.output import Recording, VideoFile
from coralseg_runtime.system.signals import unfinished


def result_of(picture, **frame):
    """Enough of one for an output that paints with `unpainted`."""
    return SimpleNamespace(frame=replace(Frame(picture, "rgb", 0, time.monotonic()), **frame))


def unpainted(result):
    return result.frame.image.copy()


@pytest.mark.parametrize("suffix", ["mp4", "mov", "m4v", "mkv", "AVI"])
def test_video_to_video(run, suffix):
    save_video(
        "in.avi", [plain(n % 3) for n in range(21)], fps=12
    )  # the last is alone in its piece
    name = f"a:50% -i 猫.{suffix}"
    call(
        *run,
        "--input",
        "in.avi",
        "--output",
        name,
        "--masks",
        "masks",
        "--opacity",
        0,
        "--no-legend",
    )
    frames, fps = read_video(Path(name).absolute())
    assert fps == 12 and [2 - frame[9, 9].argmax() for frame in frames] == [
        n % 3 for n in range(21)
    ]
    assert np.abs(frames[0][9, 9] - np.array([40, 40, 220])).max() < 8
    assert probe(name)[0]["codec_name"] == ("mjpeg" if suffix == "AVI" else "h264")
    assert sorted(os.listdir("masks"))[-1] == "000020.png"


@pytest.mark.parametrize(
    ("given", "written"), [((49, 65), (48, 64)), ((1, 1), (2, 2)), ((3, 700), (2, 700))]
)
def test_odd_sizes(given, written):
    sink = VideoFile(Path("out.mp4"), 10, unpainted)
    sink.write(result_of(plain(1, *given)))
    sink.write(result_of(plain(1, 30, 30)))
    sink.close()
    assert [frame.shape[:2] for frame in read_video("out.mp4")[0]] == [written] * 2


@pytest.mark.parametrize(("name", "within_s"), [("a.mp4", 1e-4), ("a.mkv", 1e-3), ("a.avi", 0.02)])
def test_a_recording_has_each_picture_once_at_its_own_time(name, within_s):
    times, sink = [0, 0.031, 0.2, 0.27, 3.5, 3.61], Recording(Path(name), unpainted)
    assert sink not in unfinished
    for at_s in times:
        sink.write(result_of(plain(0), captured_at=1000 + at_s))
    assert unfinished[sink] == name
    sink.close()
    assert sink not in unfinished and probe(name)[1] == pytest.approx(times, abs=within_s)


def test_a_stream_records_through_the_same_sinks(colors):
    with Segmenter(colors.plain) as segmenter:
        stream = segmenter.stream(save_video("in.avi", [scene(0)] * 50), max_fps=5)
        stream.record("out.mp4")
        positions = [result.frame.position_s for result in stream]
    assert probe("out.mp4")[1] == pytest.approx(positions) == np.arange(10) / 5


@pytest.mark.parametrize(("name", "max_fps"), [("a.mp4", 0.1), ("a.mkv", 30), ("a.avi", 1)])
def test_a_killed_recording_plays_up_to_its_last_two_seconds(colors, start, name, max_fps):
    flags = ("--size", "320x240", "--max-fps", max_fps, "--output", name, "--jsonl", "-")
    process = start(*RUN, "--model", colors.plain, "--demo", *flags)
    began = wait_for(lambda: records(process.out))[0]["time"]
    ffmpeg = encoder_of(process.pid)
    time.sleep(3)
    os.kill(ffmpeg, signal.SIGKILL)
    process.kill()
    lasted_s = time.time() - began
    assert probe(name)[1][-1] > lasted_s - 2  # two seconds is the product's promise


def test_a_stuck_encoder_delays_no_frame_and_fills_no_memory(caplog):
    sink, result = Recording(Path("out.mp4"), unpainted), result_of(plain(0, 720, 1280))
    frame = result.frame
    sink.write(result)
    ffmpeg = encoder_of()
    os.kill(ffmpeg, signal.SIGSTOP)
    tracemalloc.start()
    try:
        for count in range(1, 200):  # 550 MB
            result.frame = replace(frame, captured_at=frame.captured_at + count / 30)
            sink.write(result)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
        os.kill(ffmpeg, signal.SIGCONT)
    wait_for(sink._waiting.empty)
    sink.write(result_of(frame.image, captured_at=frame.captured_at + 10))
    sink.close()
    assert probe("out.mp4")[1][-1] == pytest.approx(10) and caplog.text.count("skips frames") == 1


def test_an_encoder_that_stays_stuck_is_an_error(monkeypatch):
    monkeypatch.setattr(encoder, "_PATIENCE_S", 0.2)
    os.mkfifo("out.mkv")  # which nobody reads
    sink = VideoFile(Path("out.mkv"), 10, unpainted)
    with pytest.raises(OutputError, match="stuck"):
        for _ in range(1000):
            sink.write(result_of(plain(0, 480, 640)))
    sink.close()


def test_the_signals_that_stop_a_run_do_not_stop_its_encoder():
    sink = VideoFile(Path("out.mp4"), 10, unpainted)
    sink.write(result_of(plain(0)))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        os.kill(encoder_of(), number)
    sink.write(result_of(plain(1)))
    sink.close()
    assert len(read_video("out.mp4")[0]) == 2


def test_a_killed_encoder_ends_the_run(run, start):
    process = start(*run, "--demo", "--output", "out.mp4")
    os.kill(encoder_of(process.pid), signal.SIGKILL)
    assert process.wait(30) == 1
    assert process.err.count("error:") == 1 and "out.mp4: ffmpeg ended (SIGKILL" in process.err


def test_a_missing_ffmpeg_is_reported(run, monkeypatch):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", "absent")
    assert "imageio-ffmpeg" in error_of(*run, "--demo", "--output", "out.mp4", status=1)


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        (("--output", "out.mp4"), 400_000),
        (("--output", "last.mp4", "--frames", 2), 2000),  # noticed only at the end
        (("--jsonl", "out.jsonl"), 1000),
        (("--output", "out"), 1000),
    ],
)
def test_running_out_of_room_keeps_what_was_written(run, flags, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "space" in error_of(*run, "--demo", *flags, status=1, preexec_fn=cap)
    if flags[1] == "out.mp4":
        assert len(read_video("out.mp4")[0]) > 2
    elif flags[1] == "out.jsonl":
        assert Path("out.jsonl").read_text().endswith("}\n")
    elif flags[1] == "out":
        assert os.listdir("out") == []


def test_a_real_disk_fills(run):
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        missing("needs mount namespaces, for a small disk")
    script = 'mkdir disk && mount -t tmpfs -o size=400k none disk && "$@"; status=$?; cp disk/out.mp4 .; exit $status'
    noise = np.random.RandomState(0).randint(0, 255, (150, 120, 160, 3), np.uint8)
    flags = ("--input", save_video("in.avi", noise), "--output", "disk/out.mp4")
    command = ("unshare", "-rm", "sh", "-c", script, "sh", *run, *flags)
    assert "No space left" in error_of(*command, status=1)
    assert len(list(open_input("out.mp4").frames())) > 2  # which would report a torn end
