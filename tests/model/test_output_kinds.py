"""Outputs that are easy to misread: right where the graph tells, and else warned of."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import CORALSEG, call, plain, save_video, stripes
from tiny_models import EYE, SQUARE, Net

from coralseg_runtime import ModelError, Segmenter
from coralseg_runtime.engine.runtime import LITERT, TFLITE_RUNTIME, refusal, runtime_for
from coralseg_runtime.model.graph.structure import Op

SUB, MINIMUM, LOG = 41, 57, 73
GREENNESS = [[-4, 8, -4]]


def by(net, code, other):
    """Apply an operator to the last tensor and a constant."""
    return net.op(code, net.shape, [net.constant(other, "float32")])


def reduce(net, code):
    return net.op(code, (*net.shape[:3], 1), [net.constant([3])], (27, (("B", 1),)))


def one_hot():
    net = Net(SQUARE)
    reduce(net, Op.REDUCE_MAX).op(SUB, SQUARE, [0])
    return by(by(by(by(net, Op.MUL, 50), MINIMUM, 1), Op.MUL, -1), Op.ADD, 1)


def arithmetic_ids(last=Op.REDUCE_MAX):
    return reduce(by(one_hot(), Op.MUL, [0, 1, 2]), last)


def spelled_softmax():
    net = Net(SQUARE).mix(12 * EYE).op(Op.EXP, SQUARE)
    powers, total = net.head, by(reduce(net, Op.SUM), Op.ADD, 1e-9).head
    net.head = powers
    return net.op(Op.DIV, SQUARE, [total])


def spelled_sigmoid():
    net = Net(SQUARE).mix(-np.array(GREENNESS))
    below, net.head = by(net.op(Op.EXP, net.shape), Op.ADD, 1).head, net.constant(1, "float32")
    return net.op(Op.DIV, (1, 64, 64, 1), [below], data=None)


def matte():
    return by(Net(SQUARE).mix(GREENNESS).sigmoid(), Op.MUL, 255)


def as_bytes(net):
    return net.op(Op.CAST, net.shape, dtype="uint8")


def hidden(net):
    """One more operator, after which the graph no longer tells."""
    return by(net, MINIMUM, 1000)


def results(net, caplog, **settings):
    """The result for stripes, after an empty scene, and the warnings about --scores."""
    with Segmenter(net.save("m.tflite"), normalize="-1:1", **settings) as segmenter:
        caplog.clear()
        for picture in (plain(0, 64, 64), stripes(64, 64)[0], stripes(64, 64)[0]):
            result = segmenter.segment(picture)
    return result, [r.getMessage() for r in caplog.records if "--scores" in r.getMessage()]


def assert_right(result):
    truth = stripes(64, 64)[1]
    assert np.array_equal(result.mask, truth == 1 if len(result.labels) == 2 else truth)
    assert result.confidence is None or result.confidence.min() > 0.98


@pytest.mark.parametrize(
    ("build", "classes"),
    [
        (arithmetic_ids, 3),
        (lambda: arithmetic_ids(Op.SUM), 3),
        (lambda: arithmetic_ids().quantize("int8", 2 / 255, -128), 3),
        (lambda: reduce(by(by(one_hot(), Op.MUL, 0.9999), Op.MUL, [0, 1, 2]), Op.SUM), 3),
        (spelled_softmax, 3),
        (spelled_sigmoid, 2),
        (matte, 2),
        (lambda: as_bytes(matte()), 2),
        (lambda: matte().quantize("int8", 1, -128), 2),
        (lambda: as_bytes(by(spelled_softmax(), Op.MUL, 255)), 3),
    ],
)
def test_what_the_graph_tells_needs_no_flag(caplog, build, classes):
    result, warnings = results(build(), caplog)
    assert_right(result)
    assert len(result.labels) == classes and warnings == []


@pytest.mark.parametrize(
    ("build", "kind", "settings"),
    [
        (lambda: hidden(arithmetic_ids()), "ids", {}),
        (lambda: hidden(arithmetic_ids()).quantize("int8", 2.1 / 255, -128), "ids", {}),
        (lambda: hidden(spelled_softmax()), "probabilities", {}),
        (lambda: hidden(spelled_sigmoid()), "probabilities", {}),
        (lambda: hidden(matte()), "matte", {}),
        (lambda: as_bytes(hidden(matte())), "matte", {}),
        (lambda: as_bytes(hidden(matte())), "matte", {"scores": "probabilities"}),
        (lambda: Net(SQUARE).mix(GREENNESS), "logits", {"scores": "probabilities"}),
    ],
)
def test_else_the_outputs_show_it_and_the_flag_cures_it(caplog, build, kind, settings):
    (warning,) = results(build(), caplog, **settings)[1]
    assert warning.endswith(f"Try --scores {kind}.")
    result, warnings = results(build(), caplog, scores=kind)
    assert_right(result)
    assert warnings == []


@pytest.mark.parametrize(
    "build", [lambda: hidden(arithmetic_ids()), lambda: as_bytes(hidden(matte()))]
)
def test_inspect_does_not_silence_that_warning(caplog, build):
    path = build().save("m.tflite")
    Image.fromarray(stripes(64, 64)[0]).save("in.png")
    arguments = [path, "--try", "in.png", "--output", "sheet.png", "--write"]
    assert "Try --scores" in call(*CORALSEG, "inspect", *arguments).stderr
    assert len(results(build(), caplog)[1]) == 1, "the settings file took a guess for the truth"


def test_no_warning_for_true_logits_and_ids_or_against_a_flag(caplog):
    for net in (
        Net(SQUARE).mix(EYE),
        Net(SQUARE).mix(GREENNESS),
        as_bytes(hidden(arithmetic_ids())),
    ):
        assert results(net, caplog)[1] == []
    assert results(hidden(spelled_softmax()), caplog, scores="logits")[1] == []


def test_the_twin_tells_what_compiling_hid(rig):
    arithmetic_ids().quantize("int8", 2 / 255, -128).save("m.tflite")
    net = Net(SQUARE, "int8", (2 / 255, -128)).tpu(64, 64)
    net.tensors[net.head] = replace(net.tensors[net.head], shape=(1, 64, 64, 1))
    rig.set("replay-4096", np.array([-128, 0, 127], np.int8)[stripes(64, 64)[1]].tobytes())
    with Segmenter(net.save("m_edgetpu.tflite"), device="edgetpu") as segmenter:
        assert len(segmenter.labels) == 3
        assert_right(segmenter.segment(stripes(64, 64)[0]))


def test_a_refusal_names_the_runtime_that_may_run_it():
    if runtime_for("cpu") == TFLITE_RUNTIME:
        assert "ai-edge-litert" in str(refusal("m", TFLITE_RUNTIME, "Didn't find op"))
        return
    net = Net(SQUARE, "int8", (1 / 255, -128))
    kernel = net.constant(np.full((3, 1, 1, 3), 9), "int8", (0.01, -1))
    bias = net.constant(np.zeros(3), "int32", (0.01 / 255, 0))
    net.op(Op.CONV_2D, SQUARE, [kernel, bias], (1, (("b", 0), ("i", 1), ("i", 1))))
    with pytest.raises(ModelError, match=f"{LITERT}.*tflite-runtime may run it") as caught:
        Segmenter(net.save("m.tflite"))
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize("smooth", [False, True])
def test_infinite_scores_are_only_very_sure_ones(smooth):
    """As log(softmax) gives for the classes that lose."""
    net = Net(SQUARE).resize(16, 16, "centers").mix(EYE * 2000)
    net.softmax().op(LOG, net.shape).save("m.tflite")
    picture, mask = stripes()
    with Segmenter("m.tflite", scores="logits", normalize="0:1") as segmenter:
        *_, result = segmenter.stream(save_video("v.avi", [picture] * 3), smooth=smooth)
    assert (result.mask == mask).mean() > 0.95 and result.confidence.mean() > 0.9
