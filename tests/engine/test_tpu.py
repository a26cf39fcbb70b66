"""Choosing, sharing and losing the TPU, in real processes."""

import os
import signal
import sys
import threading
import time

import pytest
from support import COLORS, ROOT, RUN, call, error_of, is_alive, plain, save_video, wait_for

from coralseg_runtime import DeviceError, ModelError, Segmenter, StaleResultError
from coralseg_runtime.system.backoff import Backoff

FAULTS = ("tpu_error", "tpu_abort", "tpu_hang")
DEMO = ("--demo", "--size", "64x48", "--jsonl", "-")


def on_tpu(segmenter):
    try:
        return segmenter.segment(plain(1)).device == "edgetpu"
    except DeviceError:
        return False


def test_a_plain_model_never_passes_for_running_on_the_tpu(rig, colors):
    with Segmenter(colors.plain) as segmenter:
        assert segmenter.segment(plain(0)).device == "cpu"
    with pytest.raises(ModelError, match="not compiled"):
        Segmenter(colors.plain, device="edgetpu")
    assert rig.events("opened") == []


def test_without_a_tpu(rig, colors):
    rig.set("tpu_count", 0)
    assert "No Edge TPU" in error_of(
        *RUN, *DEMO, "--model", colors.compiled, "--device", "edgetpu", status=1
    )
    colors.plain.rename("elsewhere.tflite")
    assert str(colors.plain) in error_of(*RUN, *DEMO, "--model", colors.compiled, status=1)
    assert str(colors.plain) in error_of(
        *RUN, *DEMO, "--model", colors.compiled, "--device", "cpu", status=2
    )
    with Segmenter(colors.compiled, cpu_model="elsewhere.tflite") as segmenter:
        assert segmenter.segment(plain(2)).coverage("blue") == 1


def test_a_twin_of_another_model_is_refused(colors):
    with pytest.raises(ModelError, match="not the twin"):
        Segmenter(colors.compiled, cpu_model=ROOT / "models/person.tflite")


@pytest.mark.parametrize(
    ("device", "opened"),
    [("edgetpu", 0), ("usb", 0), ("usb:1", 1), (":1", 1), ("usb:2", None), ("pci", None)],
)
def test_device_strings(rig, colors, device, opened):
    rig.set("tpu_count", 2)
    if opened is None:
        with pytest.raises(DeviceError, match="usb:0, usb:1"):
            Segmenter(colors.compiled, device=device)
    else:
        Segmenter(colors.compiled, device=device).close()
        assert [number for number, _ in rig.events("opened")] == [opened]


def test_an_empty_listing_does_not_stop_an_open(rig, colors):
    rig.set("tpu_unlisted")
    with Segmenter(colors.compiled) as segmenter:
        assert on_tpu(segmenter)


@pytest.mark.parametrize("fault", FAULTS)
def test_edgetpu_raises_on_a_fault_and_recovers(rig, colors, fault):
    with Segmenter(colors.compiled, device="edgetpu", invoke_timeout_s=0.5) as segmenter:
        assert on_tpu(segmenter)
        rig.set(fault)
        cause = {
            "tpu_error": "Failed to execute",
            "tpu_abort": "SIGABRT.*USB transfer error 5",
            "tpu_hang": "0.5 s",
        }
        with pytest.raises(DeviceError, match=cause[fault]):
            segmenter.segment(plain(0))
        wait_for(lambda: on_tpu(segmenter))
    assert [is_alive(pid) for _, pid in rig.events("opened")] == [False, False]


def test_auto_goes_on_with_the_cpu_and_returns(rig, colors, caplog):
    with Segmenter(colors.compiled) as segmenter:
        assert on_tpu(segmenter)
        rig.set("tpu_count", 0)
        for class_id in (0, 1, 2, 0):
            result = segmenter.segment(plain(class_id))
            assert (result.device, result.coverage(COLORS[class_id])) == ("cpu", 1)
            time.sleep(0.3)
        assert caplog.text.count("Falling back to the CPU") == 1
        rig.set("tpu_count", 1)
        wait_for(lambda: on_tpu(segmenter))


def test_a_tpu_that_always_hangs_is_tried_in_the_background(rig, colors):
    rig.set("tpu_always_hang")
    with Segmenter(colors.compiled, invoke_timeout_s=0.05) as segmenter:
        assert segmenter.segment(plain(0)).device == "cpu"
        wait_for(lambda: segmenter.device != "cpu" or len(rig.events("opened")) > 2)
        assert segmenter.device == "cpu"


def test_a_worker_that_dies_while_idle_is_replaced(rig, colors):
    with Segmenter(colors.compiled, device="edgetpu") as segmenter:
        os.kill(rig.events("opened")[0][1], signal.SIGKILL)
        wait_for(lambda: len(rig.events("opened")) == 2 and on_tpu(segmenter))


@pytest.mark.parametrize("device", ["edgetpu", "auto"])
def test_a_file_run_loses_no_frame_across_faults(rig, colors, device):
    video, found = save_video("v.avi", [plain(n % 3) for n in range(60)]), []
    with Segmenter(
        colors.compiled, device=device, invoke_timeout_s=0.3
    ) as segmenter, segmenter.stream(video) as stream:
        for result in stream:
            found.append((result.frame.sequence, result.mask[9, 9]))
            if len(found) % 15 == 0 and len(found) < 60:
                wait_for(lambda: on_tpu(segmenter))
                rig.set(FAULTS[len(found) // 15 - 1])
        assert found == [(n, n % 3) for n in range(60)]
        wait_for(lambda: stream.health.tpu_restarts >= 3)  # a busy machine may add a timeout


def test_a_live_stream_goes_stale_and_keeps_trying(rig, colors):
    with Segmenter(colors.compiled, device="edgetpu") as segmenter, segmenter.stream(
        "demo"
    ) as stream:
        stream.latest(timeout_s=20)
        rig.set("tpu_count", 0)
        wait_for(lambda: stream.health.state == "stale")
        with pytest.raises(StaleResultError, match="Edge TPU"):
            stream.latest(max_age_s=0.5, timeout_s=0.1)
        rig.set("tpu_count", 1)
        assert stream.latest(timeout_s=20).device == "edgetpu" and stream.health.restarts == 1


def test_wait_waits_for_a_late_tpu(rig, colors, start):
    rig.set("tpu_count", 0)
    run = start(*RUN, *DEMO, "--model", colors.compiled, "--device", "edgetpu", "--wait")
    wait_for(lambda: "Waiting for the Edge TPU" in run.err)
    rig.set("tpu_count", 1)
    assert run.next_record()["device"] == "edgetpu"


def test_backoff_is_capped_and_reset():
    backoff = Backoff()
    pauses = [backoff.next_s() for _ in range(10)]
    backoff.reset()
    assert pauses == sorted(pauses) and pauses[-1] == 5 and backoff.next_s() == pauses[0] < 0.5


def test_a_crash_while_loading_names_both_versions(rig, colors):
    rig.set("tpu_segfault")
    with pytest.raises(
        DeviceError,
        match=r"SIGSEGV.*RuntimeVersion\(14\).* (tflite_runtime|ai_edge_litert) 2\.\d.*coralseg doctor",
    ):
        Segmenter(colors.compiled, device="edgetpu")


def test_a_second_process_is_kept_off_and_told_who_holds_it(rig, colors, start):
    first = start(*RUN, *DEMO, "--model", colors.compiled)
    first.next_record(device="edgetpu")
    with pytest.raises(DeviceError, match=f"in use by process {first.pid} "):
        Segmenter(colors.compiled, device="edgetpu")
    assert rig.events("refused") == []
    rig.set("tpu_count", 2)
    with Segmenter(colors.compiled, device="edgetpu"):
        assert [number for number, _ in rig.events("opened")] == [0, 1]


def test_segmenters_in_one_process_share_a_tpu(rig, colors):
    first = Segmenter(colors.compiled, device="edgetpu")
    with Segmenter(colors.compiled, device="usb:0", channel_order="bgr") as second:
        assert (first.segment(plain(0)).mask[0, 0], second.segment(plain(0)).mask[0, 0]) == (0, 2)
        rig.set("tpu_abort")
        wait_for(lambda: on_tpu(first) and on_tpu(second) and len(rig.events("opened")) == 2)
        first.close()
        assert on_tpu(second)
    assert rig.events("refused") == []


def test_the_worker_outlasts_the_thread_that_made_it(rig, colors):
    made = []
    thread = threading.Thread(
        target=lambda: made.append(Segmenter(colors.compiled, device="edgetpu"))
    )
    thread.start()
    thread.join()
    with made[0] as segmenter:
        assert on_tpu(segmenter) and len(rig.events("opened")) == 1


def test_a_repl_or_unguarded_script(rig, colors):
    code = (
        "import numpy; from coralseg_runtime import Segmenter\n"
        f"print(Segmenter({str(colors.compiled)!r}).segment(numpy.zeros((9, 9), 'uint8')).device)\n"
    )
    with open("script.py", "w") as script:
        script.write(code)
    assert (
        call(sys.executable, "script.py").stdout
        == call(sys.executable, "-i", input=code).stdout
        == "edgetpu\n"
    )


def test_from_interpreter_runs_in_this_process_on_the_tpu(rig, colors):
    code = f"""
import os, numpy
from coralseg_runtime import Segmenter
from coralseg_runtime.engine.runtime import import_runtime, runtime_for
from coralseg_runtime.engine.tpu.bridge import load_delegate
runtime = runtime_for("edgetpu")
tflite = import_runtime(runtime)
interpreter = tflite.Interpreter({str(colors.compiled)!r}, experimental_delegates=[load_delegate(runtime, "libedgetpu.so.1", {{}})])
result = Segmenter.from_interpreter(interpreter).segment(numpy.uint8([[[0, 0, 255]]]))
print(result.device, result.mask[0, 0], os.getpid())
"""
    assert call(sys.executable, "-c", code).stdout.split() == [
        "edgetpu",
        "2",
        str(rig.events("opened")[0][1]),
    ]


def test_a_hung_worker_does_not_outlive_a_killed_parent(rig, colors, start):
    run = start(*RUN, *DEMO, "--model", colors.compiled, "--invoke-timeout", 100)
    run.next_record()
    rig.set("tpu_hang")
    wait_for(lambda: not rig.is_set("tpu_hang"))
    run.kill()
    wait_for(lambda: not is_alive(rig.events("opened")[0][1]))


@pytest.mark.parametrize("state", ["opening", "hung", "absent", "camera stalled", "camera absent"])
def test_sigterm_stops_in_every_state(rig, colors, start, state):
    setting = {
        "opening": "tpu_open_ms",
        "absent": "tpu_count",
        "camera absent": "camera_absent",
    }.get(state)
    if setting:
        rig.set(setting, 60_000 if state == "opening" else 0)
    run = start(
        *RUN,
        "--camera",
        0,
        "--jsonl",
        "-",
        "--model",
        colors.compiled,
        "--device",
        "edgetpu",
        "--wait",
        "--invoke-timeout",
        100,
    )
    if not setting:
        run.next_record()
        rig.set("tpu_hang" if state == "hung" else "camera_stall")
    if state.endswith("absent"):
        wait_for(lambda: "Waiting for" in run.err or "Trying again" in run.err)
    time.sleep(1.5 if state == "opening" else 0.3)
    run.stop()
    wait_for(lambda: not any(is_alive(pid) for _, pid in rig.events("opened")))


def test_a_live_stream_drops_the_frame_that_hung(rig, colors):
    with Segmenter(colors.compiled, invoke_timeout_s=1) as segmenter, segmenter.stream(
        "demo"
    ) as stream:
        before = next(stream)
        rig.set("tpu_always_hang")
        after = next(result for result in stream if result.device == "cpu")
        assert after.frame.captured_at - before.frame.captured_at > 0.9
        wait_for(lambda: len(rig.events("opened")) == 2)
        assert all(next(stream).device == "cpu" for _ in range(20))


def test_the_worker_ignores_python_files_in_the_current_folder(rig, colors):
    for name in ("types.py", "struct.py"):
        with open(name, "w") as file:
            file.write("raise SystemExit(9)")
    with Segmenter(colors.compiled, device="edgetpu") as segmenter:
        assert on_tpu(segmenter)
