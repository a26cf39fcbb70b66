"""The CPU twin, where its failures and the TPU's overlap."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import plain, wait_for

from coralseg_runtime import DeviceError, ModelError, Segmenter
from coralseg_runtime.engine.runner import CpuRunner
from coralseg_runtime.engine.tpu import pool


def test_a_twin_that_fails_under_two_frames_costs_both_only_a_wait(
    rig, colors, monkeypatch, caplog
):
    both_inside = threading.Barrier(2)

    def refuse(self, tensor, place):
        if both_inside.wait(30):
            wait_for(lambda: "no CPU fallback" in caplog.text)
        raise ModelError("The twin does not run.")

    monkeypatch.setattr(CpuRunner, "run", refuse)
    rig.set("tpu_count", 0)
    with Segmenter(colors.compiled) as segmenter, ThreadPoolExecutor(2) as threads:
        for call in [threads.submit(segmenter.segment, plain(0)) for _ in range(2)]:
            with pytest.raises(DeviceError, match="No Edge TPU"):
                call.result()


def test_a_tpu_that_returns_and_fails_again_while_the_twin_loads(rig, colors, monkeypatch):
    load_on_cpu = pool.load_on_cpu

    def load_slowly(*arguments):
        wait_for(lambda: segmenter.device == "edgetpu")
        rig.set("tpu_0_absent")
        return load_on_cpu(*arguments)

    monkeypatch.setattr(pool, "load_on_cpu", load_slowly)
    with Segmenter(colors.compiled) as segmenter:
        segmenter.segment(plain(0))
        rig.set("tpu_error")
        assert segmenter.segment(plain(1)).device == "cpu"
