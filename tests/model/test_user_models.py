"""Models of every shape give the right mask."""

import os

import cv2
import numpy as np
import pytest
from PIL import Image
from support import COLORS, plain, stripes
from tiny_models import EYE, SIGNED_UNIT, SQUARE, Net

from coralseg_runtime import ModelError, Segmenter
from coralseg_runtime.engine import host
from coralseg_runtime.engine.runtime import import_runtime, runtime_for
from coralseg_runtime.model import plan
from coralseg_runtime.model.graph.structure import Op
from coralseg_runtime.model.loading import load_model

SHAPES = {
    "float logits": lambda: Net(SQUARE).mix(EYE),
    "probabilities": lambda: Net(SQUARE).mix(8 * EYE).softmax(),
    "uint8": lambda: Net(SQUARE, "uint8", SIGNED_UNIT).mix(EYE),
    "int8": lambda: Net(SQUARE, "int8", (1 / 255, -128)).resize(32, 32, "centers"),
    "int32 ids": lambda: Net(SQUARE).argmax("int32"),
    "int64 ids with a channel": lambda: Net(SQUARE).argmax().reshape(1, 64, 64, 1),
    "ids without a batch": lambda: Net(SQUARE).argmax().reshape(64, 64),
    "scores without a batch": lambda: Net(SQUARE).reshape(64, 64, 3),
    "flat ids": lambda: Net(SQUARE).argmax().reshape(1, 4096),
    "flat scores": lambda: Net((1, 48, 80, 3)).reshape(1, 3840, 3),
    "channels-first output": lambda: Net((1, 48, 80, 3)).transpose(0, 3, 1, 2),
    "channels-first ids": lambda: Net(SQUARE).transpose(0, 3, 1, 2).argmax(axis=1),
    "coral-deeplab 33": lambda: Net((1, 513, 513, 3), "uint8", (1 / 255, 0)).resize(33, 33),
    "coral-deeplab 129": lambda: Net((1, 513, 513, 3), "uint8", (1 / 255, 0)).resize(129, 129),
    "ENet": lambda: Net((1, 360, 480, 3)).mix(np.eye(12, 3)).softmax(),
    "MobileViT": lambda: (
        Net((1, 3, 128, 128))
        .transpose(0, 2, 3, 1)
        .resize(32, 32, "centers")
        .mix(np.eye(21, 3))
        .transpose(0, 3, 1, 2)
    ),
}


@pytest.mark.parametrize("fit", ["stretch", "pad"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_right_mask(shape, fit):
    picture, truth = stripes()
    with Segmenter(SHAPES[shape]().save("model.tflite"), fit=fit, normalize="0:1") as segmenter:
        assert (segmenter.segment(picture).mask == truth).mean() > 0.96
        assert (segmenter.segment(picture.transpose(1, 0, 2)).mask == truth.T).mean() > 0.96


@pytest.mark.parametrize("align", ["corners", "centers", "origin"])
@pytest.mark.parametrize(
    "tail", [Net.argmax, Net.dequantize, lambda net: net.dequantize().argmax("int32")]
)
def test_cut_follows_each_kind_of_resize(align, tail):
    picture = np.random.RandomState(0).randint(0, 256, (64, 64, 3)).astype(np.uint8)
    path = tail(Net(SQUARE, "uint8", SIGNED_UNIT).resize(8, 8).resize(64, 64, align)).save(
        "m.tflite"
    )
    assert plan.plans_for(load_model(path, {}).description, True)[0].cut_align == align
    with Segmenter(path) as cut, Segmenter(path, optimize=False) as whole:
        assert (cut.segment(picture).mask == whole.segment(picture).mask).mean() > 0.99


@pytest.mark.parametrize(
    "tail",
    [lambda net: net.argmax(axis=1).reshape(1, 64, 64), lambda net: net.mix(-np.eye(64)).argmax()],
)
def test_no_cut_where_the_pattern_differs(tail):
    path = tail(Net(SQUARE).resize(8, 8).mix(np.eye(64, 3)).resize(64, 64)).save("m.tflite")
    assert plan.plans_for(load_model(path, {}).description, True)[0].cut_align is None


def test_a_grid_with_aligned_corners_is_not_shifted():
    picture = plain(0, 513, 513)
    picture[:, 57:] = plain(1, 513, 456)  # between the grid's points at 48 and 64
    with Segmenter(SHAPES["coral-deeplab 33"]().save("m.tflite")) as segmenter:
        assert segmenter.segment(picture).mask[0].argmax() in (56, 57)


def test_grey_input_and_one_channel_outputs():
    ramp = np.repeat(np.arange(256, dtype=np.uint8)[None], 16, 0)
    for last in (lambda net: net, Net.sigmoid):
        path = last(Net((1, 16, 256, 1)).mix([[4]])).save("m.tflite")
        for threshold, edge in ((0.5, 128), (0.9, 198)):
            with Segmenter(
                path, labels=["bright"], normalize="-1:1", threshold=threshold
            ) as segmenter:
                result = segmenter.segment(ramp)
            assert segmenter.labels == ["background", "bright"]
            assert result.mask[0].argmax() == edge
            assert result.confidence[0, [0, 255]] == pytest.approx([0.982, 0.982], abs=0.002)


def test_confidence_is_the_softmax_of_dequantised_scores(colors):
    with Segmenter(colors.plain) as segmenter:
        result = segmenter.segment(plain(1))
    expected = 1 / (1 + 2 * np.exp(-180 / 128))
    assert result.confidence == pytest.approx(np.full((48, 64), expected), abs=0.005)
    assert result.mask_of("green", min_confidence=0.6).all()
    assert not result.mask_of("green", min_confidence=0.7).any()


def test_channel_order_and_imagenet_normalisation():
    path = Net(SQUARE).mix(EYE).save("m.tflite")
    with Segmenter(path, channel_order="bgr") as segmenter:
        assert (segmenter.segment(plain(0)).mask == 2).all()
    with Segmenter(path, normalize="imagenet") as segmenter:  # blue has the lowest mean
        assert (segmenter.segment(np.full((8, 8, 3), 120, np.uint8)).mask == 2).all()


def test_several_outputs():
    net = Net(SQUARE)
    first, second = net.mix(EYE).named("a").head, net.mix(EYE[::-1]).named("b").head
    with pytest.raises(ModelError, match=r"'a'.*'b'.*--output-tensor"):
        Segmenter(net.save("m.tflite", [first, second]))
    for wanted, expected in (("a", 0), ("b", 2), (1, 2)):
        with Segmenter("m.tflite", output_tensor=wanted) as segmenter:
            assert (segmenter.segment(plain(0)).mask == expected).all()
    with Segmenter(net.named("semantic_logits").save("m.tflite", [first, second])) as segmenter:
        assert (segmenter.segment(plain(0)).mask == 2).all()


@pytest.mark.parametrize("size_hw", [(800, 1600), (100, 400), (130, 129), (40, 60)])
@pytest.mark.parametrize("optimize", [True, False])
def test_tiles_keep_detail_and_leave_no_seams(colors, size_hw, optimize):
    y, x = np.indices(size_hw)
    truth = ((x // 50 + y // 70) % 3).astype(np.uint8)
    with Segmenter(colors.plain, fit="tile", optimize=optimize) as segmenter:
        mask = segmenter.segment(
            np.where(truth[..., None] == np.arange(3), 220, 40).astype(np.uint8)
        ).mask
    square = np.ones((9, 9), np.uint8)
    away_from_edges = cv2.dilate(truth, square) == cv2.erode(truth, square)
    assert (mask == truth)[away_from_edges].all()


@pytest.mark.parametrize("grid", [9, 129])
def test_tiles_on_a_large_frame_are_exact_to_the_models_resolution(grid):
    truth = np.zeros((700, 1100), np.uint8)
    truth[:, 300:] = 2
    if grid == 129:
        truth[::37] = truth[:, ::41] = 1  # lines one pixel wide
    path = (
        Net((1, 129, 129, 3))
        .resize(grid, grid)
        .mix(np.eye(21, 3), bias=[0] * 3 + [-9] * 18)
        .save("m.tflite")
    )
    with Segmenter(path, normalize="-1:1", fit="tile") as segmenter:
        result = segmenter.segment(
            np.where(truth[..., None] == np.arange(3), 220, 40).astype(np.uint8)
        )
    assert (result.mask == truth).mean() >= (1 if grid == 129 else 0.99)
    assert result.confidence.shape == truth.shape and np.median(result.confidence) > 0.6


def test_tiles_blend_scores_that_disagree():
    """This model sees only its tile's mean, so unblended tiles would step at every border."""
    pool = (5, (("b", 1), ("i", 1), ("i", 1), ("i", 64), ("i", 64)))
    net = Net((1, 64, 64, 1)).op(Op.AVERAGE_POOL_2D, (1, 1, 1, 1), options=pool).resize(16, 16)
    ramp = np.repeat(np.linspace(130, 255, 300).astype(np.uint8)[None], 64, 0)
    with Segmenter(net.save("m.tflite"), normalize="-1:1", fit="tile") as segmenter:
        confidence = segmenter.segment(ramp).confidence[32]
    assert np.ptp(confidence) > 0.15 and np.abs(np.diff(confidence)).max() < 0.01


def test_nan_is_an_error_not_an_empty_scene():
    with Segmenter(Net(SQUARE).mix(EYE * np.nan).save("m.tflite")) as segmenter:
        interpreter = segmenter._pipeline.engine._held[0]._graph._sessions[os.getpid()].interpreter
        interpreter.get_tensor = lambda index: np.full(
            SQUARE, np.nan, np.float32
        )  # kernels may clamp it
        with pytest.raises(ModelError, match="NaN"):
            segmenter.segment(plain(0))


def test_a_rewrite_that_does_not_load_gives_way_to_the_original(colors, monkeypatch):
    monkeypatch.setattr(plan, "write_graph", lambda graph: b"not a model at all")
    with Segmenter(colors.plain) as segmenter:
        result = segmenter.segment(plain(2))
    assert result.coverage("blue") == 1 and result.confidence is None


def test_a_model_that_xnnpack_rejects_runs_without_it(colors, monkeypatch):
    real = host.make_interpreter

    def picky(*arguments, xnnpack=True):
        if xnnpack:
            raise RuntimeError("failed to create XNNPACK runtime")
        return real(*arguments, xnnpack=False)

    monkeypatch.setattr(host, "make_interpreter", picky)
    with Segmenter(colors.plain) as segmenter:
        assert segmenter.segment(plain(2)).coverage("blue") == 1


def test_from_interpreter(colors):
    interpreter = import_runtime(runtime_for("cpu")).Interpreter(model_path=str(colors.plain))
    with Segmenter.from_interpreter(interpreter, labels=COLORS) as segmenter:
        result = segmenter.segment(plain(1))
    assert (result.device, result.coverage("green")) == ("cpu", 1)
    assert len(Segmenter.from_interpreter(interpreter).labels) == 3


@pytest.mark.parametrize(
    ("name", "settings", "listed"),
    [
        ("deeplabv3_257_metadata", {}, 0.647),
        ("body-pix-float-050-8", {}, 0.666),
        ("bodypix_mobilenet_v1_075_720_1280_16_per_tensor_quant", {}, 0.509),
        ("prisma_quant", {}, 0.508),
        ("bilinear_fin_munet_uint8", {"normalize": "0:1"}, 0.301),
    ],
)
@pytest.mark.one_stack  # tflite-runtime 2.7 takes many seconds a picture for int8 on x86
@pytest.mark.timeout(600)
def test_other_models_reach_their_person_iou(data, name, settings, listed):
    both = either = 0
    with Segmenter(data / "other_models" / f"{name}.tflite", **settings) as segmenter:
        label = "person" if "person" in segmenter.labels else "foreground"
        for path in sorted((data / "voc/SegmentationClass").iterdir()):
            truth = np.array(Image.open(str(path)))
            found = segmenter.segment(data / "voc/JPEGImages" / f"{path.stem}.jpg").mask_of(label)
            both += (found & (truth == 15)).sum()
            either += ((found & (truth != 255)) | (truth == 15)).sum()
    assert both / either >= listed - 0.02


def test_horizon_model_with_its_dynamic_batch_and_odd_scale(data, rig):
    scene = np.zeros((200, 200, 3), np.uint8)
    scene[:100], scene[100:] = (
        (150, 190, 240),
        np.random.RandomState(0).randint(20, 90, (100, 200, 3)),
    )
    path = data / "other_models/horizon_unet_mobilenet_quant_edgetpu.tflite"
    with Segmenter(path, device="cpu", labels=["land", "sky"]) as segmenter:
        result = segmenter.segment(scene)
    assert (
        result.coverage("sky", (0, 0, 1, 0.4)) > 0.9
        and result.coverage("land", (0, 0.6, 1, 1)) > 0.9
    )


@pytest.mark.parametrize(
    "name",
    [
        "horizon_unet_mobilenet_quant",
        "prisma_quant",
        "bodypix_mobilenet_v1_075_720_1280_16_per_tensor_quant",
    ],
)
def test_other_compiled_models_survive_the_split(data, rig, name):
    path = data / "other_models" / f"{name}_edgetpu.tflite"
    with Segmenter(path, device="edgetpu") as split, Segmenter(
        path, device="edgetpu", optimize=False
    ) as whole:
        assert np.array_equal(
            split.segment(stripes()[0]).confidence, whole.segment(stripes()[0]).confidence
        )
