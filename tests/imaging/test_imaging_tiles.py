"""Blending tiles: the same answer whatever is held in memory, and a bound on that memory."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from kernel_cases import dense
from PIL import Image
from support import RUN, error_of, need, records, run_script, stripes
from tiny_models import Net

from coralseg_runtime.imaging import tiles
from coralseg_runtime.imaging.axis import Axis
from coralseg_runtime.imaging.fit import cut_tiles
from coralseg_runtime.imaging.grid import Grid


def blended(field, stride, side=65):
    """What comes of a model that samples `field`, the true scores at each pixel."""
    blender, axis = None, Axis(1 / stride)
    padded = np.pad(field, ((0, side), (0, side), (0, 0)), mode="edge")
    for top, left, _ in cut_tiles(np.zeros((*field.shape[:2], 3), np.uint8), (side, side)):
        values = padded[top : top + side : stride, left : left + side : stride]
        tile = Grid(values, "logits", axis, axis)
        blender = blender or tiles.TileBlender(tile, (side, side), field.shape[:2])
        blender.add(tile, top, left)
    return blender


def smooth_field(size_hw, classes):
    coarse = np.random.RandomState(0).normal(0, 3, (3, 4, classes))
    return dense(coarse, (150, 203), "corners")[: size_hw[0], : size_hw[1]].astype(np.float32)


@pytest.mark.parametrize("classes", [1, 5])
@pytest.mark.parametrize("size_hw", [(150, 203), (30, 140), (131, 9), (66, 66)])
def test_deciding_band_by_band_equals_keeping_every_score(monkeypatch, size_hw, classes):
    field = smooth_field(size_hw, classes)
    kept = blended(field, 16).result()
    monkeypatch.setattr(tiles, "_MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(tiles, "_STRIP_BYTES", 3000)
    decided = blended(field, 16).result()
    assert (kept.kind, decided.kind) == ("logits", "ids")
    mask = kept.mask(size_hw)
    assert (decided.mask(size_hw) == mask).mean() > 0.999
    assert np.abs(decided.confidence(mask) - kept.confidence(mask)).mean() < 0.02


@pytest.mark.parametrize(("stride", "most_band_bytes"), [(1, 1), (4, 1 << 30), (4, 1), (8, 1)])
def test_a_coarser_blending_grid_still_gives_the_true_mask(monkeypatch, stride, most_band_bytes):
    monkeypatch.setattr(tiles, "_MOST_BAND_BYTES", most_band_bytes)
    field = smooth_field((150, 203), 5)
    mask = blended(field, stride).result().mask((150, 203))
    assert (mask == field.argmax(axis=2)).mean() > 0.99


@pytest.mark.one_stack
@pytest.mark.parametrize("stride", [1, 8, 16])
def test_the_estimate_of_memory_is_near_the_truth(stride):
    axis, values = Axis(1 / stride), np.zeros((256 // stride + 1,) * 2 + (60,), np.uint8)
    tile, frame = Grid(values, "logits", axis, axis), np.zeros((800, 800, 3), np.uint8)
    blender = tiles.TileBlender(tile, (257, 257), (800, 800))
    tracemalloc.start()
    try:
        for top, left, _ in cut_tiles(frame, (257, 257)):
            blender.add(tile, top, left)
        blender.result()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert blender.bytes_per_pixel * 800 * 800 == pytest.approx(peak, rel=0.25, abs=8e6)


def wide_model(grid, side=513):
    """150 classes, of which the first three are red, green and blue."""
    net = Net((1, side, side, 3)).resize(grid, grid).mix(np.eye(150, 3))
    return (net.resize(side, side).argmax() if grid < side else net).save("wide.tflite")


@pytest.mark.one_stack
def test_150_classes_at_1080p_fit_in_400_mb():
    picture, truth = stripes(1080, 1920)
    Image.fromarray(picture).save("in.png")
    code = (
        "from coralseg_runtime import Segmenter; import json, numpy\n"
        "result = Segmenter(sys.argv[1], fit='tile', threads=1).segment('in.png')\n"
        "result.overlay(), result.confidence, numpy.save('mask', result.mask)\n"
        "print(json.dumps(open('/proc/self/status').read()))"
    )
    (status,) = records(run_script(code, wide_model(65)))
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 400_000_000 / 1024
    assert (np.load("mask.npy") == truth).mean() > 0.99


@pytest.mark.one_stack
def test_tiles_that_will_not_fit_are_refused_with_the_size_and_a_remedy(monkeypatch):
    need("prlimit")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    Image.fromarray(stripes(300, 16000)[0]).save("in.png")
    flags = ("--fit", "tile", "--threads", 1, "--input", "in.png", "--jsonl", "out.jsonl")
    capped = ("prlimit", "--data=900000000", *RUN, "--model", wide_model(257, 257))
    error = error_of(*capped, *flags, status=2)
    assert re.search(r"16000x300, which needs about 2\d\d\d MB", error) and "--fit stretch" in error
    assert not (Path("out.jsonl").exists() and Path("out.jsonl").read_text())
