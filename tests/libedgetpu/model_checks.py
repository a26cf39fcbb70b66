"""Compiled models through Google's library. The mock chip computes nothing: it gives a pattern."""

import struct

import numpy as np
import pytest
from support import CORALSEG, RUN, call, records
from teach_support import floors, save_pairs

from coralseg_runtime import Segmenter

MODELS = (
    "coral/deeplabv3_mnv2_pascal_quant_edgetpu.tflite",
    "coral/deeplabv3_mnv2_dm05_pascal_quant_edgetpu.tflite",
    "coral/deeplab_mobilenet_edgetpu_slim_cityscapes_quant_edgetpu.tflite",
    "yolo/240_yolov8n-seg_full_integer_quant_edgetpu.tflite",
)
PATIENCE_S = 120  # for an emulator on a busy machine


def devices_of_three_frames(model):
    flags = ("--model", model, "--camera", 0, "--device", "edgetpu", "--frames", 3)
    done = call(*RUN, *flags, "--invoke-timeout", PATIENCE_S, "--jsonl", "-")
    return [result["device"] for result in records(done.stdout)]


def colors_sent(chip, segmenter, color):
    """The values in each buffer that the chip could read and that holds a picture of one colour."""
    chip.set("dump")
    segmenter.segment(np.full((640, 640, 3), color, np.uint8))
    dump, at, found = (chip.folder / "dump").read_bytes(), 0, []
    while at < len(dump):
        kind, _, size = struct.unpack_from("3Q", dump, at)
        at += 24 + size
        values = set(dump[at - size // 2 :][:300])
        if kind == ord("M") and size > 100_000 and len(values) == 3:
            found.append(values)
    return found


@pytest.mark.parametrize("model", MODELS)
def test_a_camera_runs_on_the_tpu(chip, data, model):
    assert devices_of_three_frames(data / model) == ["edgetpu"] * 3
    assert len(chip.events("opened")) == 1 and len(chip.events("request")) >= 3


@pytest.mark.parametrize(
    ("model", "values"),
    # The chip takes unsigned bytes. This YOLO's input has a scale of 0.0187 and a zero point of -14.
    [(MODELS[1], {10, 120, 230}), (MODELS[3], {116, 139, 162})],
    ids=["uint8", "int8"],
)
def test_the_chip_gets_the_picture_each_time(chip, data, model, values):
    """The library flips an int8 input's signs in place, so a second frame must not reuse it."""
    with Segmenter(data / model, device="edgetpu", invoke_timeout_s=PATIENCE_S) as segmenter:
        for _ in range(2):
            sent = colors_sent(chip, segmenter, (10, 120, 230))
            assert sent and all(found == values for found in sent)


@pytest.mark.parametrize("model", MODELS[1:3])
def test_the_rewritten_graph_gives_the_files_own_mask(chip, data, model):
    masks = []
    for optimize in (True, False):
        options = {"device": "edgetpu", "optimize": optimize, "invoke_timeout_s": PATIENCE_S}
        with Segmenter(data / model, **options) as segmenter:
            masks.append(segmenter.segment(np.zeros((513, 513, 3), np.uint8)).mask)
    assert len(np.unique(masks[1])) > 1 and (masks[0] == masks[1]).mean() > 0.95


def test_a_taught_model_runs_on_the_tpu(chip, data, tmp_path):
    pairs = save_pairs(tmp_path / "pairs", floors("teach")[2:3])
    flags = ("--images", pairs, "--masks", pairs, "--model", data / MODELS[1], "--device", "cpu")
    call(*CORALSEG, "teach", *flags, "--output", "floor")
    assert devices_of_three_frames("floor_edgetpu.tflite") == ["edgetpu"] * 3
    assert len(chip.events("request")) >= 3


def test_two_tpus_share_the_frames(chip, data):
    (chip.nodes / "apex_1").touch()
    chip.set("ms", 100)
    flags = ("--model", data / MODELS[1], "--device", "edgetpu", "--tpus", 2, "--demo")
    done = call(*RUN, *flags, "--frames", 12, "--invoke-timeout", PATIENCE_S, "--jsonl", "-")
    assert [result["device"] for result in records(done.stdout)] == ["edgetpu"] * 12
    assert {device for device, _ in chip.events("request")} == {0, 1}
