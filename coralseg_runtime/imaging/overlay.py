"""Colours a mask and lays it over the picture."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np


def colorize(mask: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """`palette` is uint8 (256, 3). Packed into 32 bits, a colour takes one look-up, not three."""
    packed = np.zeros((256, 4), np.uint8)
    packed[:, :3] = palette
    colors = cv2.LUT(mask, packed.view(np.int32)).view(np.uint8)
    return cv2.cvtColor(colors.reshape(*mask.shape, 4), cv2.COLOR_RGBA2RGB)


def blend(
    image: np.ndarray, mask: np.ndarray, palette: np.ndarray, clear: Sequence[int], opacity: float
) -> np.ndarray:
    """The image tinted by class, apart from the classes in `clear`."""
    if not clear:
        return _tint(image, mask, palette, opacity)
    tinted = mask != clear[0]
    for class_id in clear[1:]:
        tinted &= mask != class_id
    overlay = image.copy()
    rows = np.flatnonzero(tinted.any(axis=1))
    if len(rows):
        columns = np.flatnonzero(tinted[rows[0] : rows[-1] + 1].any(axis=0))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        patch = _tint(image[box], mask[box], palette, opacity)
        # A masked copy: OpenCV 3 has no copyTo, and numpy's is ten times slower.
        cv2.bitwise_or(patch, patch, dst=overlay[box], mask=tinted[box].view(np.uint8))
    return overlay


def _tint(image: np.ndarray, mask: np.ndarray, palette: np.ndarray, opacity: float) -> np.ndarray:
    colors = colorize(mask, palette)
    return cv2.addWeighted(image, 1 - opacity, colors, opacity, 0, dst=colors)
