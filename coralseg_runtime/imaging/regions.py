"""Measures masks: pixel counts, parts of a frame, and connected areas."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np

from ..errors import UsageError

_EXACT_COUNT = 1 << 24  # calcHist counts in float32


class Region(NamedTuple):
    """A connected area of one class, in the frame's pixels."""

    box: tuple[int, int, int, int]  # left, top, right, bottom; right and bottom are exclusive
    centroid: tuple[float, float]  # x, y
    area: int


def count_classes(mask: np.ndarray) -> np.ndarray:
    counts = np.zeros(256, np.int64)
    rows = max(1, _EXACT_COUNT // mask.shape[1])
    for top in range(0, mask.shape[0], rows):
        histogram = cv2.calcHist([mask[top : top + rows]], [0], None, [256], [0, 256])
        counts += histogram.ravel().astype(np.int64)
    return counts


def connected_regions(selected: np.ndarray, min_area: int) -> list[Region]:
    _, _, stats, centroids = cv2.connectedComponentsWithStats(selected.view(np.uint8))
    regions = [
        Region((left, top, left + width, top + height), (x, y), area)
        for (left, top, width, height, area), (x, y) in zip(
            stats[1:].tolist(), centroids[1:].tolist()
        )
        if area >= min_area
    ]
    return sorted(regions, key=lambda region: -region.area)


def pixels_within(mask: np.ndarray, region: Any) -> np.ndarray:
    """The mask's values inside a box or polygon. Numbers all up to 2 are shares of the frame."""
    height, width = mask.shape
    try:
        points = np.array(region, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    is_box = points.shape == (4,)
    is_polygon = points.ndim == 2 and points.shape[0] >= 3 and points.shape[1] == 2
    if not (is_box or is_polygon) or not np.isfinite(points).all():
        raise UsageError(
            f"region must be (left, top, right, bottom) or three or more (x, y), not {region!r}."
        )
    points = points.reshape(-1, 2)
    if np.abs(points).max() <= 2:  # not 1: a share may reach past the frame's edge
        points = points * (width, height)
    corners = np.rint(np.clip(points, -30_000, 30_000)).astype(np.int32)
    if is_box:
        left, top, right, bottom = np.maximum(corners.ravel(), 0)
        inside = mask[top:bottom, left:right]
    else:
        stencil = np.zeros(mask.shape, np.uint8)
        cv2.fillPoly(stencil, [corners], (1,))
        inside = mask[stencil.view(bool)]
    if not inside.size:  # a coverage of 0 would read as "all clear"
        raise UsageError(f"region {region!r} holds no pixel of the {width}x{height} frame.")
    return inside
