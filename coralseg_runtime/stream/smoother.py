"""Smooths a stream's results, and starts afresh when the last says nothing of the next."""

from __future__ import annotations

import math

from ..results.grid import Grid
from ..results.segmentation import Segmentation
from ..results.smoothing import GridSmoother

_LONGEST_GAP_S = 1.0


class Smoother:
    def __init__(self, max_fps: float | None) -> None:
        self._longest_gap_s = max(_LONGEST_GAP_S, 2 / (max_fps or math.inf))
        self._grids: GridSmoother | None = None
        self._like: object = None
        self._last_at_s = -math.inf

    def smooth(self, result: Segmentation, at_s: float) -> None:
        """Before anything has been read from the result."""
        grid, frame = result._prediction, result.frame
        assert isinstance(grid, Grid)
        # Still pictures differ in their paths, and have nothing to do with each other.
        like = (frame.size_hw, frame.path, result.device, grid.kind, grid.values.shape)
        if self._grids and like == self._like and at_s - self._last_at_s <= self._longest_gap_s:
            result._prediction = self._grids.smooth(grid, frame.image)
        else:
            self._grids = GridSmoother(grid, frame.image)
        self._like, self._last_at_s = like, at_s
