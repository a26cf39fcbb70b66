"""Turns 8-bit pixels into the numbers a model's input tensor wants, with one look-up or none."""

from __future__ import annotations

from typing import Sequence

import cv2
import numpy as np

_TO_GREY = {"rgb": cv2.COLOR_RGB2GRAY, "bgr": cv2.COLOR_BGR2GRAY}


def input_table(
    mean: Sequence[float], std: Sequence[float], dtype: str, scale: float, zero_point: int
) -> np.ndarray | None:
    """The tensor's value for each pixel value, per channel. None if pixels go in as they are."""
    pixels = np.arange(256)[:, None]
    real = (pixels - np.array(mean)) / np.array(std)
    if (real == real[:, :1]).all():
        real = real[:, :1]
    if dtype == "float32":
        return real.astype(np.float32)[None]
    limits = np.iinfo(dtype)
    raw = pixels + limits.min
    table = np.clip(np.rint(real / scale + zero_point), limits.min, limits.max) if scale else raw
    if np.abs(table - raw).max() <= 1:  # 127.5 against 128: the model was made for raw pixels
        return None if dtype == "uint8" else raw.astype(dtype)[None]
    return table.astype(dtype)[None]


def to_tensor(
    pixels: np.ndarray, color: str, wanted: str, table: np.ndarray | None, channels_first: bool
) -> np.ndarray:
    """`color` is the pixels' channel order, and `wanted` the model's: "rgb", "bgr" or "grey"."""
    if wanted == "grey":
        pixels = cv2.cvtColor(pixels, _TO_GREY[color])
    elif wanted != color:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    if table is not None:
        pixels = cv2.LUT(pixels, table)
    if channels_first and pixels.ndim == 3:
        pixels = pixels.transpose(2, 0, 1)
    return np.ascontiguousarray(pixels)
