"""`coralseg bench`."""

import os
import re
import sys

import pytest
from support import CORALSEG, astronaut, call, error_of, need, records, report_of, wait_for
from tiny_yolo import save_yolo

from coralseg_runtime.features.bench.stopwatch import usage
from coralseg_runtime.imaging import kernel


def test_bench_alternates_and_closes_the_device(rig, colors):
    rig.set("tpu_ms", 5)
    report = report_of(
        "bench",
        "--model",
        colors.compiled,
        "--compare",
        "--frames",
        6,
        "--blocks",
        2,
        "--size",
        "160x90",
    )
    assert report["kernel"] == kernel.name()
    assert report["device"] == "edgetpu" and list(report["speedup"]) == ["pycoral", "opencv"]
    for result in report["results"].values():
        assert result["p99_ms"] >= result["p50_ms"] > result["stages_ms"]["inference"] >= 5
        assert result["peak_memory_mb"] > 10 and result["cpu_ms_per_frame"] > 0
    assert len(rig.events("opened")) == 1 + 2 * 3 and not rig.events("refused")
    assert (
        "frames per second"
        in call(*CORALSEG, "bench", "--frames", 2, "--blocks", 1, "--compare").stdout
    )


def test_a_camera_is_measured_with_its_outputs_over_all_processes(rig, colors):
    rig.plug_in("webcam", astronaut())
    rig.set("tpu_ms", 20)
    flags = ("--size", "1280x720", "--jsonl", "-", "--output", "out.mp4", "--frames", 10)
    report = report_of("bench", "--camera", 0, "--model", colors.compiled, *flags)
    assert (report["device"], report["size_wh"], report["frames"]) == ("edgetpu", [1280, 720], 10)
    assert report["age_p99_ms"] >= report["age_p50_ms"] > 20 and 0 < report["fps"] < 50
    shares = report["cpu_ms_by_process"]
    assert "coralseg-tpu" in shares and any(shares[name] for name in shares if "ffmpeg" in name)
    assert sum(shares.values()) == pytest.approx(report["cpu_ms_per_frame"])
    assert report["kernel"] == kernel.name() and os.path.getsize("out.mp4")


@pytest.mark.one_stack
def test_a_run_as_text(colors):
    need("gst-launch-1.0")
    flags = ("--model", colors.plain, "--jsonl", "lines", "--frames", 20)
    text = call(*CORALSEG, "bench", "--camera=gst:videotestsrc is-live=true", *flags).stdout
    assert "20 frames of 320x240" in text and f"{kernel.name()} kernel" in text
    assert re.search(r"CPU per result \(ms\) +\d", text) and "age p50" in text
    with open("lines") as lines:
        assert len(records(lines.read())) > 20


@pytest.mark.one_stack
def test_a_lost_camera_gives_no_figures(rig, colors, start):
    flags = ("--camera", 0, "--model", colors.plain, "--jsonl", "lines", "--frames", 100_000)
    assert "Leave out --compare" in error_of(*CORALSEG, "bench", *flags, "--compare", status=2)
    bench = start(*CORALSEG, "bench", *flags)
    wait_for(lambda: os.path.exists("lines"))
    rig.set("camera_absent")
    assert bench.wait(30) == 1 and "camera was lost" in bench.err and not bench.out


def test_cpu_time_includes_grandchildren_and_children_that_have_ended(start):
    burn = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\n"
    before = usage().cpu_s_by_name
    call(sys.executable, "-c", burn)
    shell = start("sh", "-c", '"$@"; true', "-", sys.executable, "-c", burn + "input()", stdin=-1)
    with shell.stdin:
        wait_for(lambda: shell.out)
        after = usage().cpu_s_by_name
    spent = {name: after[name] - before.get(name, 0) for name in after if name != "coralseg"}
    assert spent["ended"] > 0.15 and sum(spent.values()) > 0.35


def test_an_instance_model_has_no_baselines():
    command = (*CORALSEG, "bench", "--model", save_yolo("m.tflite", []), "--compare")
    assert "semantic" in error_of(*command, status=2)
