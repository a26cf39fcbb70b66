"""Models as converters wrap them: floats around a quantised core, and quantised ids."""

import numpy as np
from support import plain
from tiny_models import Net

from coralseg_runtime import Segmenter
from coralseg_runtime.model.graph.structure import Op


def test_a_float_wrapper_does_not_hide_the_calibration(caplog):
    net = Net((1, 16, 256, 1)).quantize("int8", 1 / 255, -128).dequantize()
    with Segmenter(net.save("m.tflite")) as segmenter:  # pixels / 255, read as probabilities
        mask = segmenter.segment(np.repeat(np.arange(256, dtype=np.uint8)[None], 16, 0)).mask
    assert mask[0].argmax() == 128 and "--normalize 0:1" in caplog.text
    Segmenter(
        Net((1, 16, 16, 3)).quantize("int8", 0.04 / 255, 0).dequantize().save("m.tflite")
    ).close()
    assert "clipped" in caplog.text


def test_quantised_ids():
    net = Net((1, 16, 16, 3)).argmax().op(Op.CAST, (1, 16, 16), dtype="float32")
    with Segmenter(net.quantize("int8", 2 / 255, -128).save("m.tflite")) as segmenter:
        assert [segmenter.segment(plain(n)).mask[0, 0] for n in range(3)] == [0, 1, 2]
