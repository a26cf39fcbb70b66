"""Fits a frame to the model's input size: stretched, padded or cut into tiles."""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple, Tuple

import cv2
import numpy as np

from .axis import Axis
from .resize import resize

Size = Tuple[int, int]

_PADDING = 128  # mid-grey, which DeepLab was trained with
_ULTRALYTICS_PADDING = 114
_TILE_OVERLAP = 0.25


class Placement(NamedTuple):
    """Where a frame's pixels lie in the model's input."""

    rows: Axis
    columns: Axis


def fitted_hw(frame_hw: Size, input_hw: Size, fit: str) -> Size:
    """The size that a frame takes in the model's input."""
    return input_hw if fit == "stretch" else _within(frame_hw, input_hw)


def fit_frame(
    image: np.ndarray, frame_hw: Size, input_hw: Size, fit: str
) -> tuple[np.ndarray, Placement]:
    """`image` is the whole frame, at any size."""
    new_hw = fitted_hw(frame_hw, input_hw, fit)
    return _pad(resize(image, new_hw), input_hw), Placement(*map(Axis.between, frame_hw, new_hw))


def fit_as_ultralytics(
    image: np.ndarray, frame_hw: Size, input_hw: Size, fit: str
) -> tuple[np.ndarray, Placement]:
    """As its models are trained: in one bilinear step, and with the padding on both sides."""
    new_h, new_w = fitted_hw(frame_hw, input_hw, fit)
    top, left = (input_hw[0] - new_h) // 2, (input_hw[1] - new_w) // 2
    margins = top, input_hw[0] - new_h - top, left, input_hw[1] - new_w - left
    pixels = cv2.resize(image, (new_w, new_h))
    pixels = cv2.copyMakeBorder(
        pixels, *margins, cv2.BORDER_CONSTANT, value=(_ULTRALYTICS_PADDING,) * 3
    )
    rows = Axis.between(frame_hw[0], new_h).then(Axis(1, top))
    columns = Axis.between(frame_hw[1], new_w).then(Axis(1, left))
    return pixels, Placement(rows, columns)


def cut_tiles(image: np.ndarray, size_hw: tuple[int, int]) -> Iterator[tuple[int, int, np.ndarray]]:
    """The top, left and pixels of overlapping tiles, row by row."""
    for top in _tile_starts(image.shape[0], size_hw[0]):
        for left in _tile_starts(image.shape[1], size_hw[1]):
            yield top, left, _pad(image[top : top + size_hw[0], left : left + size_hw[1]], size_hw)


def letterbox(image: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """The image at `size_hw`, in its own proportions, centred on black."""
    if image.shape[:2] == size_hw:
        return image
    height, width = _within(image.shape[:2], size_hw)
    top, left = (size_hw[0] - height) // 2, (size_hw[1] - width) // 2
    canvas = np.zeros((*size_hw, 3), np.uint8)
    canvas[top : top + height, left : left + width] = resize(image, (height, width))
    return canvas


def _within(size_hw: tuple[int, ...], limit_hw: tuple[int, int]) -> tuple[int, int]:
    scale = min(limit_hw[0] / size_hw[0], limit_hw[1] / size_hw[1])
    return max(1, round(size_hw[0] * scale)), max(1, round(size_hw[1] * scale))


def _pad(image: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    below, right = size_hw[0] - image.shape[0], size_hw[1] - image.shape[1]
    if not below and not right:
        return image
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(_PADDING,) * 3)


def _tile_starts(length: int, tile: int) -> list[int]:
    spare = max(0, length - tile)
    count = math.ceil(spare / (tile * (1 - _TILE_OVERLAP))) + 1
    return np.rint(np.linspace(0, spare, count)).astype(int).tolist()
