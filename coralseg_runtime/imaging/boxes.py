"""How boxes (left, top, right, bottom) overlap."""

from __future__ import annotations

from typing import Tuple

import numpy as np

Box = Tuple[float, float, float, float]


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def shared_area(first: Box, second: Box) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return width * height if width > 0 and height > 0 else 0.0


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    shared = shared_area(first, second)
    return shared / (area(first) + area(second) - shared)


def overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of rows: intersection over union, and the share of `second` inside `first`."""
    left, top, right, bottom = first.T[..., None]
    lefts, tops, rights, bottoms = second.T
    shared = np.maximum(np.minimum(right, rights) - np.maximum(left, lefts), 0.0)
    shared *= np.maximum(np.minimum(bottom, bottoms) - np.maximum(top, tops), 0.0)
    areas = (rights - lefts) * (bottoms - tops)
    return shared / ((right - left) * (bottom - top) + areas - shared), shared / areas
