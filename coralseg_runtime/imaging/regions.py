"""The connected areas of a class, and the objects that an instance model found."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, NamedTuple

import cv2
import numpy as np

from .areas import Area
from .prediction import Instance


class _Extent(NamedTuple):
    box: tuple[int, int, int, int]  # left, top, right, bottom; right and bottom are exclusive
    centroid: tuple[float, float]  # x, y
    area: int


class Region(_Extent):
    """A connected area of one class, or one instance, in the frame's pixels.

    box, centroid, area = region
    print(region.label, region.score, region.polygon)
    """

    label: str | None = None
    track_id: int | None = None  # in a stream with `track`, once it has been seen well enough
    _frame_hw = (0, 0)
    # Each is a value, or a function that gives it when it is first read.
    _patch: Any = None
    _score: Any = None

    @property
    def score(self) -> float | None:
        """An instance's score, or else the mean confidence. None if the model gives only ids."""
        if callable(self._score):
            self._score = self._score(self.box, self._inside())
        return self._score

    @property
    def mask(self) -> np.ndarray:
        """bool, at the frame's size."""
        return Area(self.box, self._inside(), self.area).as_mask(self._frame_hw)

    @property
    def polygon(self) -> np.ndarray:
        """int32 (points, 2): x and y around its largest piece, without holes."""
        outlines, _ = cv2.findContours(
            self._inside().astype(np.uint8),
            cv2.RETR_EXTERNAL,
            cv2.CHAIN_APPROX_SIMPLE,
            offset=self.box[:2],
        )
        return max(outlines, key=cv2.contourArea).reshape(-1, 2)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled region carries its own pixels, and not the whole result."""
        return {**vars(self), "_score": self.score, "_patch": self._inside()}

    def _inside(self) -> np.ndarray:
        if callable(self._patch):
            self._patch = self._patch()
        return self._patch


def connected_regions(
    selected: np.ndarray, min_area: int, label: str, score_of: Callable[..., float | None]
) -> list[Region]:
    """`score_of` takes a region's box, and its pixels within that."""
    _, numbers, stats, centroids = cv2.connectedComponentsWithStats(selected.view(np.uint8))
    regions = []
    for number in (1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= min_area)).tolist():
        left, top, width, height, area = stats[number].tolist()
        x, y = centroids[number].tolist()
        region = Region((left, top, left + width, top + height), (x, y), area)
        region.label, region._frame_hw, region._score = label, selected.shape[:2], score_of
        region._patch = partial(np.equal, numbers[top : top + height, left : left + width], number)
        regions.append(region)
    return regions


def instance_region(instance: Instance, label: str, frame_hw: tuple[int, int]) -> Region:
    # Sums along each axis take a tenth of the time of cv2.moments.
    pixels = instance.patch.view(np.uint8)
    sums = [cv2.reduce(pixels, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() for axis in (0, 1)]
    area = int(sums[0].sum())
    x, y = (
        start + int((counts * np.arange(len(counts))).sum()) / area
        for start, counts in zip(instance.box, sums)
    )
    region = Region(instance.box, (x, y), area)
    region.label, region._frame_hw = label, frame_hw
    region._score, region._patch = instance.score, instance.patch
    return region
