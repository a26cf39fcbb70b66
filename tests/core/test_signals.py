"""How a signal ends `coralseg-run`. The TPU's and the camera's states are in test_tpu.py."""

import os
import signal
import sys
from pathlib import Path

import pytest
from support import RUN, read_video, records, wait_for


@pytest.mark.parametrize(
    ("number", "name"), [(signal.SIGINT, "out.mp4"), (signal.SIGTERM, "out.mkv")]
)
def test_a_signal_to_the_group_in_the_first_frames_loses_nothing(rig, colors, start, number, name):
    rig.set("tpu_ms", 200)
    flags = ("--model", colors.compiled, "--demo", "--output", name, "--jsonl", "-")
    process = start(*RUN, *flags, start_new_session=True)
    wait_for(lambda: records(process.out))
    os.killpg(process.pid, number)
    assert process.wait(2) == 0 and "did not stop" not in process.err, process.err
    assert len(read_video(name)[0]) >= len(records(process.out))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_playable_recording_at_real_speed(rig, colors, start, number):
    rig.set("tpu_ms", 120)  # far slower than the source
    process = start(
        *RUN, "--model", colors.compiled, "--demo", "--output", "out.mp4", "--jsonl", "-"
    )
    wait_for(lambda: len(records(process.out)) > 12)
    process.stop(number)
    lines, (frames, fps) = records(process.out), read_video("out.mp4")
    assert len(frames) / fps == pytest.approx(lines[-1]["time"] - lines[0]["time"], abs=0.4)


def test_sigterm_ends_a_run_that_is_stuck_in_a_native_call(colors, start):
    os.mkfifo("out.jsonl")  # which nobody reads
    process = start(
        *RUN, "--model", colors.plain, "--demo", "--output", "out.png", "--jsonl", "out.jsonl"
    )
    wait_for(lambda: Path("out.png").exists())
    process.stop()


@pytest.mark.parametrize(
    ("stuck", "status", "outcome"),
    [
        ("stream.core.StreamCore", 0, "Nothing was lost"),
        ("sinks.video.output.Recording", 1, "Unfinished, and perhaps damaged: out.mp4"),
    ],
)
def test_a_wedged_shutdown_says_so(colors, start, stuck, status, outcome):
    module, _, name = stuck.rpartition(".")
    code = (
        f"import time; from coralseg_runtime.{module} import {name}\n"
        f"{name}.close = lambda self: time.sleep(1000)\n"
        "from coralseg_runtime.cli.main import main_run; main_run()"
    )
    flags = ("--model", colors.plain, "--demo", "--output", "out.mp4", "--jsonl", "-")
    process = start(sys.executable, "-c", code, *flags)
    process.next_record()
    process.terminate()
    assert process.wait(30) == status
    assert "did not stop in time" in process.err and outcome in process.err


def test_a_signal_during_an_import_is_not_taken_for_a_broken_library(start):
    """Native modules, such as the boards' OpenCV, turn any interruption into an ImportError."""
    Path("slow").mkdir()
    Path("slow/flatbuffers.py").write_text(
        "import os, sys, time\n"
        "try:\n"
        "    os.kill(os.getpid(), 15)\n"
        "    time.sleep(0.2)\n"
        "except BaseException:\n"
        "    raise ImportError('failed to import')\n"
        "sys.path[:] = [path for path in sys.path if not path.endswith('slow')]\n"
        "del sys.modules['flatbuffers']\n"
        "import flatbuffers\n"
    )
    paths = os.pathsep.join(["slow", os.environ.get("PYTHONPATH", "")])
    process = start(*RUN, "--demo", "--jsonl", "-", env={**os.environ, "PYTHONPATH": paths})
    assert process.wait(30) == 0 and "error" not in process.err
