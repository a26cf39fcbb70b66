"""Smooths a stream's results, and starts afresh when the last says nothing of the next."""

from __future__ import annotations

import math

from ...core.result import Result
from ...core.seams import Stage
from ...core.stream.health import longest_gap_s
from ...errors import UsageError
from ...imaging.grid import Grid
from ...model.description import Description
from .grids import GridSmoother


class Smoother(Stage):
    def __init__(self, max_fps: float | None, model: Description) -> None:
        if model.gives_instances:
            raise UsageError(
                "smooth averages a grid of scores, and this model gives instances. "
                "Leave it out; a zone's hold_s steadies its state."
            )
        self._longest_gap_s = longest_gap_s(max_fps, least_s=1.0)
        self._grids: GridSmoother | None = None
        self._like: object = None
        self._last_at_s = -math.inf

    def update(self, result: Result, at_s: float, age_s: float) -> None:
        grid, frame = result.prediction, result.frame
        assert isinstance(grid, Grid)
        # Still pictures differ in their paths, and have nothing to do with each other.
        like = (frame.size_hw, frame.path, result.device, grid.kind, grid.values.shape)
        if self._grids and like == self._like and at_s - self._last_at_s <= self._longest_gap_s:
            result.prediction = self._grids.smooth(grid, frame)
        else:
            self._grids = GridSmoother(grid, frame)
        self._like, self._last_at_s = like, at_s
