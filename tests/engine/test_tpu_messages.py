"""A TPU's failure is given its true cause. tests/libedgetpu has the same with Google's library."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from support import RUN, call, devices_opened, plain, wait_for
from tiny_models import SIGNED_UNIT, Net

from coralseg_runtime import DeviceError, Segmenter
from coralseg_runtime.engine.tpu import worker
from coralseg_runtime.system.locks import lock_holder

DEMO = ("--demo", "--size", "64x48", "--frames", 3, "--jsonl", "-")


@pytest.fixture
def slow_tail(monkeypatch):
    """Its layers after the TPU's take a CPU far longer than 20 ms."""
    monkeypatch.setattr(worker, "_IDLE_S", 0.01)  # so that such short deadlines are kept
    net = Net((1, 129, 129, 3), "uint8", SIGNED_UNIT).tpu(33, 33)
    for _ in range(4):
        net.resize(1500, 1500).mix(np.eye(3))
    return net.resize(129, 129).argmax().save("slow_edgetpu.tflite")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_death_quotes_no_old_line(rig, colors, monkeypatch, caplog, number):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")  # so that it has written to stderr
    with Segmenter(colors.compiled) as segmenter:
        segmenter.segment(plain(0))
        os.kill(rig.events("opened")[0][1], number)
        wait_for(lambda: "Falling back" in caplog.text)
    assert f"({number.name})." in caplog.text


def test_a_pcie_chip_that_never_opens_is_given_up_for_the_next(rig, colors, monkeypatch, caplog):
    def let_later_opens_work():
        wait_for(lambda: lock_holder(str(rig.folder / "apex_0")))
        time.sleep(0.5)
        rig.clear("tpu_open_ms")

    monkeypatch.setattr(worker, "_PCI_OPEN_TIMEOUT_S", 1.5)
    for name, value in {"tpu_pci": "", "tpu_count": 2, "tpu_open_ms": 60_000}.items():
        rig.set(name, value)
    threading.Thread(target=let_later_opens_work).start()
    with Segmenter(colors.compiled) as segmenter:
        wait_for(lambda: segmenter.device == "edgetpu")
    assert "pci:0 did not open within 1.5 s, as when the chip has lost power" in caplog.text
    assert devices_opened(rig) == [1]


def test_a_stick_is_given_longer_to_open(rig, colors, monkeypatch):
    monkeypatch.setattr(worker, "_PCI_OPEN_TIMEOUT_S", 0.05)
    rig.set("tpu_open_ms", 700)
    with Segmenter(colors.compiled, device="edgetpu") as segmenter:
        assert segmenter.segment(plain(0)).device == "edgetpu"


def test_a_failed_mapping_names_the_memory(rig, colors):
    rig.set("tpu_map_fails")
    with Segmenter(colors.compiled, device="edgetpu") as segmenter:
        with pytest.raises(DeviceError, match=r"could not map memory.*Free some memory") as caught:
            segmenter.segment(plain(0))
        assert "cable" not in str(caught.value)


def test_a_slow_tail_is_no_hang_but_a_hang_before_it_is(rig, slow_tail):
    options = {"device": "edgetpu", "optimize": False, "invoke_timeout_s": 0.02, "threads": 1}
    with Segmenter(slow_tail, **options) as segmenter:
        assert [segmenter.segment(plain(n)).mask[0, 0] for n in range(2)] == [0, 1]
        rig.set("tpu_hang")
        with pytest.raises(DeviceError, match="did not answer"):
            segmenter.segment(plain(0))


def test_a_tail_past_all_patience_is_named(rig, slow_tail, monkeypatch):
    monkeypatch.setattr(worker, "_MOST_COMPUTING_S", 0.01)
    options = {"device": "edgetpu", "optimize": False, "invoke_timeout_s": 0.01, "threads": 1}
    with Segmenter(slow_tail, **options) as segmenter:
        with pytest.raises(DeviceError, match="leaves to the CPU are too slow") as caught:
            segmenter.segment(plain(0))
        assert "cable" not in str(caught.value)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("tpu_open_fails", "Deadline exceeded"), ("tpu_segfault", "crashed while loading")],
)
def test_an_unusable_tpu_stays_in_the_health_and_the_closing_line(rig, colors, fault, cause):
    rig.set(fault)
    with Segmenter(colors.compiled) as segmenter, segmenter.stream("demo") as stream:
        for _ in range(20):  # across further attempts
            assert next(stream).device == "cpu" and cause in stream.health.problem
    closing = call(*RUN, *DEMO, "--model", colors.compiled).stderr.splitlines()[-1]
    assert closing.startswith("3 frames in") and "on the cpu" in closing and cause in closing


def test_the_closing_line_of_a_machine_without_a_tpu_names_none(rig, colors):
    rig.set("tpu_count", 0)
    closing = call(*RUN, *DEMO, "--model", colors.compiled).stderr.splitlines()[-1]
    assert "on the cpu" in closing and "TPU" not in closing
