"""The host's half of a DeepLab runs without its pooled half, and gives the same scores."""

import numpy as np
import pytest
from tiny_models import SIGNED_UNIT, Net

from coralseg_runtime import Segmenter
from coralseg_runtime.engine import host
from coralseg_runtime.model.graph.structure import EDGETPU_OP, Op, Operator, read_graph


def save_deeplab(path):
    """The stand-in's pooled vector is the picture's first pixel."""
    net = Net((1, 33, 33, 3), "uint8", SIGNED_UNIT)
    features = net.add("features", (1, 33, 33, 3), "uint8", SIGNED_UNIT)
    net.head = net.add("pooled", (1, 1, 1, 3), "uint8", (1 / 200, 100))
    net.operators.append(Operator(Op.CUSTOM, (0,), (features, net.head), custom_name=EDGETPU_OP))
    net.resize(33, 33).quantize("uint8", *SIGNED_UNIT)
    net.op(Op.CONCATENATION, (1, 33, 33, 6), [features], (10, (("i", 3),)))
    return net.mix(np.hstack([np.eye(3)[::-1], np.eye(3)]) / 2).save(path)


@pytest.mark.parametrize("in_float", [True, False])
def test_the_pooled_half_becomes_a_bias(rig, monkeypatch, in_float):
    loaded, real = [], host.make_interpreter

    def recording(runtime, content, *arguments, **options):
        loaded.append(read_graph(content))
        return real(runtime, content, *arguments, **options)

    monkeypatch.setattr(host, "make_interpreter", recording)
    monkeypatch.setattr(host, "_FLOAT_IS_FASTER", in_float)
    path, chance = save_deeplab("m_edgetpu.tflite"), np.random.RandomState(0)
    with Segmenter(path) as folded, Segmenter(path, optimize=False) as whole:
        for first_pixel in ((250, 0, 90), (0, 200, 255)):  # the bias is each frame's own
            picture = chance.randint(0, 256, (33, 33, 3)).astype(np.uint8)
            picture[0, 0] = first_pixel
            ours, theirs = (each.segment(picture).probability(0) for each in (folded, whole))
            assert np.ptp(theirs) > 0.2 and ours == pytest.approx(theirs, abs=0.005)
    kernels = [
        graph.tensors[op.inputs[1]].shape
        for graph in loaded
        for op in graph.operators
        if op.code == Op.CONV_2D
    ]
    assert kernels == [(3, 1, 1, 3)]
