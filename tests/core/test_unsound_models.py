"""Models that load and run, and whose answers are nonsense."""

import pytest
from support import stripes
from tiny_models import EYE, SQUARE, Net
from tiny_yolo import Box, save_compiled, save_yolo

from coralseg_runtime import ModelError, Segmenter
from coralseg_runtime.engine.runtime import LITERT, runtime_for

RSQRT = 76  # NaN for a negative number
needs_xnnpack = pytest.mark.skipif(runtime_for("cpu") != LITERT, reason="needs LiteRT's XNNPACK")


@needs_xnnpack
def test_nan_under_xnnpack_is_tried_once_without(caplog):
    # XNNPACK lets a convolution overflow to infinity, and TFLite's own kernel does not.
    path = Net(SQUARE).mix(EYE * 3e38, -1e38).mix(EYE * 10).softmax().save("m.tflite")
    picture, truth = stripes()
    with Segmenter(path, normalize="0:1") as segmenter:
        for _ in range(2):
            assert (segmenter.segment(picture).mask == truth).mean() > 0.97
    assert caplog.text.count("gave NaN under XNNPACK") == 1


def test_nan_without_xnnpack_too_is_an_error(caplog):
    path = Net(SQUARE).mix(EYE).op(RSQRT, SQUARE).save("m.tflite")
    with Segmenter(path, normalize="-1:1") as segmenter:
        for _ in range(2):
            with pytest.raises(ModelError, match="NaN"):
                segmenter.segment(stripes()[0])
    assert "under XNNPACK" not in caplog.text


@pytest.mark.parametrize(("score", "warnings"), [(1, 1), (0.5, 0)])
def test_a_model_that_is_sure_of_grey_is_warned_of_at_load(rig, caplog, score, warnings):
    boxes = [Box((0, 0, 0.5, 0.5), score)]
    Segmenter(save_yolo("m.tflite", boxes)).close()
    assert caplog.text.count("plain grey") == warnings
    with Segmenter(save_compiled("c_edgetpu.tflite", rig, boxes), invoke_timeout_s=30) as segmenter:
        assert segmenter.device == "edgetpu"
    assert caplog.text.count("plain grey") == 2 * warnings
