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
        ("core.stream.base.StreamCore", 0, "Nothing was lost"),
        (
            "features.recording.video.output.Recording",
            1,
            "Unfinished, and perhaps damaged: out.mp4",
        ),
    ],
)
def test_a_wedged_shutdown_says_so(colors, start, stuck, status, outcome):
    module, _, name = stuck.rpartition(".")
    code = (
        f"import time; from coralseg_runtime.{module} import {name}\n"
        f"{name}.close = lambda self: time.sleep(1000)\n"
        "from coralseg_runtime.core.command.main import main_run; main_run()"
    )
    flags = ("--model", colors.plain, "--demo", "--output", "out.mp4", "--jsonl", "-")
    process = start(sys.executable, "-c", code, *flags)
    process.next_record()
    process.terminate()
    assert process.wait(30) == status
    assert "did not stop in time" in process.err and outcome in process.err


def test_a_signal_at_the_last_step_of_the_start_closes_the_streams(colors, start):
    code = """
import os, threading, time
from coralseg_runtime.core.stream.base import StreamCore
StreamCore.close = lambda self: print("closed", flush=True)
begin = threading.Thread.start
def slowly(thread):
    begin(thread)
    if thread.name == "coralseg-site":
        os.kill(os.getpid(), 15)
        time.sleep(5)
threading.Thread.start = slowly
from coralseg_runtime.core.command.main import main_run; main_run()
"""
    process = start(sys.executable, "-c", code, "--model", colors.plain, "--demo", "--masks", "m")
    assert process.wait(30) == 0 and "closed" in process.out


def signalled_in_an_import(number):
    """An environment in which a run gets that signal while it loads its model."""
    Path("slow").mkdir()
    Path("slow/flatbuffers.py").write_text(
        "import os, sys, time\n"
        "try:\n"
        f"    os.kill(os.getpid(), {int(number)})\n"
        "    time.sleep(0.2)\n"
        "except BaseException:\n"
        "    raise ImportError('failed to import')\n"
        "sys.path[:] = [path for path in sys.path if not path.endswith('slow')]\n"
        "del sys.modules['flatbuffers']\n"
        "import flatbuffers\n"
    )
    return {**os.environ, "PYTHONPATH": os.pathsep.join(["slow", os.environ.get("PYTHONPATH", "")])}


def test_a_signal_during_an_import_is_not_taken_for_a_broken_library(start):
    """Native modules, such as the boards' OpenCV, turn any interruption into an ImportError."""
    process = start(*RUN, "--demo", "--jsonl", "-", env=signalled_in_an_import(signal.SIGTERM))
    assert process.wait(30) == 0 and "error" not in process.err


LIVE = "demo: true\nsize: 64x48\nfps: 10\njsonl: '-'\n"


@pytest.mark.parametrize("source", [("--config", "c.yaml"), ("--demo", "--jsonl", "-")])
def test_sighup_reloads_and_the_run_goes_on(run, start, source):
    Path("c.yaml").write_text(LIVE)
    process = start(*run, *source, start_new_session=True)
    process.next_record()
    for count in (1, 2):
        process.send_signal(signal.SIGHUP)
        said = "are in force" if "--config" in source else "no config file to reload"
        wait_for(lambda: process.err.count(said) == count)  # noqa: B023
        process.next_record()
    process.stop()


def test_a_sighup_during_the_start_reloads_once_it_runs(run, start):
    Path("c.yaml").write_text(LIVE)
    env = signalled_in_an_import(signal.SIGHUP)
    process = start(*run, "--config", "c.yaml", env=env, start_new_session=True)
    wait_for(lambda: "are in force" in process.err)
    process.stop()


def test_a_reload_that_crashes_does_not_end_the_later_ones(start):
    script = (
        "import time; from coralseg_runtime.system import signals\n"
        "signals.stop_on_signals(reloads=True); signals.call_on_hangup(lambda: 1 / 0)\n"
        "print('ready', flush=True); time.sleep(99)"
    )
    process = start(sys.executable, "-c", script, start_new_session=True)
    wait_for(lambda: "ready" in process.out)
    for count in (1, 2):
        process.send_signal(signal.SIGHUP)
        wait_for(lambda: process.err.count("ZeroDivisionError") == count)  # noqa: B023


@pytest.mark.parametrize("under_nohup", [False, True])
def test_a_closed_terminal_stops_the_run_unless_it_is_under_nohup(run, start, under_nohup):
    Path("c.yaml").write_text(LIVE + "output: out.mp4")
    window, terminal = os.openpty()
    command = ("setsid", "--ctty", *["nohup"] * under_nohup, *run, "--config", "c.yaml")
    process = start(*command, stdin=terminal)
    os.close(terminal)
    process.next_record()
    process.send_signal(signal.SIGHUP)  # by hand, while the terminal is there
    wait_for(lambda: "are in force" in process.err)
    os.close(window)
    if under_nohup:
        for _ in range(12):
            process.next_record()
        process.stop()
    assert process.wait(30) == 0 and read_video("out.mp4")[0]
