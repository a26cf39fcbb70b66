"""Each fault of the mock chip is noticed, and Google's library gives results again after it."""

import numpy as np
import pytest
from support import is_alive, wait_for

from coralseg_runtime import DeviceError, Segmenter

FAULTS = ("hang", "error", "map_fails", "dead")
MODEL = "coral/deeplabv3_mnv2_dm05_pascal_quant_edgetpu.tflite"
PICTURE = np.zeros((48, 64, 3), np.uint8)


def from_the_tpu(segmenter):
    def attempt():
        try:
            result = segmenter.segment(PICTURE)
        except DeviceError:
            return None
        return [result] if result.device == "edgetpu" else None

    return wait_for(attempt, 90)[0].mask


@pytest.mark.parametrize("fault", FAULTS)
def test_edgetpu_raises_and_recovers(chip, data, fault):
    with Segmenter(data / MODEL, device="edgetpu", invoke_timeout_s=2) as segmenter:
        before = from_the_tpu(segmenter)
        chip.set(fault)
        with pytest.raises(DeviceError):
            segmenter.segment(PICTURE)
        chip.clear(fault)
        assert np.array_equal(from_the_tpu(segmenter), before)
    pids = {pid for _, pid in chip.events("opened")}
    assert len(pids) > 1 and not any(map(is_alive, pids))


@pytest.mark.parametrize("fault", FAULTS)
def test_auto_starts_on_the_cpu_and_moves_to_the_tpu_once_it_is_well(chip, data, fault):
    chip.set(fault)
    with Segmenter(data / MODEL, invoke_timeout_s=1) as segmenter:
        assert segmenter.segment(PICTURE).device == "cpu"
        chip.clear(fault)
        wait_for(lambda: segmenter.device == "edgetpu", 90)
        from_the_tpu(segmenter)
