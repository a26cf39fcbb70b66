"""The array functions, against plain references. Masks and overlays are in test_kernel.py."""

import cv2
import numpy as np
import pytest
from kernel_cases import axes, dense

from coralseg_runtime import Segmentation
from coralseg_runtime.imaging.fit import fit_frame
from coralseg_runtime.imaging.grid import Grid
from coralseg_runtime.imaging.scale import input_table


@pytest.mark.parametrize(
    ("mean_std", "tensor", "expected"),
    [
        ((0, 255), ("uint8", 0.0125, 0), [0, 40, 80]),
        ((0, 255), ("int8", 1 / 255, -128), [-128, 0, 127]),
        ((127.5, 127.5), ("uint8", 1 / 255, 0), [0, 1, 255]),  # clipped, not wrapped round
        ((127.5, 127.5), ("int8", 0.001, 0), [-128, 4, 127]),
        ((127.5, 127.5), ("float32", 0, 0), [-1, 0.0039, 1]),
    ],
)
def test_input_table(mean_std, tensor, expected):
    table = input_table([mean_std[0]] * 3, [mean_std[1]] * 3, *tensor)
    assert table.dtype == tensor[0]
    assert table[0, [0, 128, 255], 0].tolist() == pytest.approx(expected, abs=1e-4)


def test_coral_input_needs_no_table():
    assert input_table([127.5] * 3, [127.5] * 3, "uint8", 1 / 128, 128) is None


def test_padding_is_mid_grey_and_keeps_proportions():
    pixels, _ = fit_frame(np.zeros((50, 200, 3), np.uint8), (50, 200), (100, 100), "pad")
    assert (pixels[:25] == 0).all() and (pixels[25:] == 128).all()


@pytest.mark.parametrize("classes", [1, 2, 19, 150])
@pytest.mark.parametrize("size_hw", [(1, 1), (40, 31), (1, 900), (270, 480)])
def test_probabilities_are_near_the_dense_softmax(classes, size_hw):
    logits = np.random.RandomState(0).normal(0, 3, (9, 9, classes)).astype(np.float32)
    grid = Grid(logits, "logits", *axes(logits, size_hw, "corners"))
    odds = np.exp(dense(logits, size_hw, "corners"))
    if classes == 1:
        odds = np.dstack([np.ones(size_hw), odds])
    shares = odds / odds.sum(axis=2, keepdims=True)
    for found, expected in (
        (grid.confidence(grid.mask(size_hw)), shares.max(axis=2)),
        (grid.probability([1], size_hw), shares[..., 1]),
        (grid.probability(range(shares.shape[2]), size_hw), 1),
    ):
        assert (found.shape, found.dtype) == (size_hw, np.float32)
        assert found.min() >= 0 and found.max() <= 1
        assert np.abs(found - expected).mean() < 0.01


def test_huge_logits_do_not_overflow():
    logits = np.array([[[4000, -4000], [-4000, 4000]]], np.float32)
    grid = Grid(logits, "logits", *axes(logits, (1, 5), "corners"))
    assert grid.probability([1], (1, 5))[0] == pytest.approx([0, 0, 0.5, 1, 1])


@pytest.mark.parametrize("size_hw", [(1, 1), (4, 1), (1, 4), (2, 2), (50, 70)])
@pytest.mark.parametrize("ids", [[0], [1, 2], [3], [2, 3]])
def test_coverage_of_a_region_is_that_of_its_pixels(size_hw, ids):
    mask = np.random.RandomState(1).randint(0, 3, size_hw)
    result = Segmentation.from_mask(mask, ["a", "b", "c", "absent"])
    corners = [(0, 0), (size_hw[1], 0), (0, size_hw[0])]
    inside = cv2.fillPoly(np.zeros(size_hw, np.uint8), [np.array(corners, np.int32)], 1) == 1
    assert result.coverage(ids, corners, units="pixels") == np.isin(mask[inside], ids).mean()
    assert result.coverage(ids, (0, 0, 1, 1)) == np.isin(mask, ids).mean()
