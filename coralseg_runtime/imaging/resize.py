"""Resizes a picture cheaply, and without skipping most of its pixels."""

from __future__ import annotations

import cv2
import numpy as np


def resize(image: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """Bilinear. A large picture is halved first, which aliases less and is faster on a board."""
    height, width = size_hw
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == size_hw else cv2.resize(image, (width, height))
