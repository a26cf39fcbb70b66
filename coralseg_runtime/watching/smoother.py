"""Smooths a stream's scenes, and starts afresh when the last says nothing of the next."""

from __future__ import annotations

import math

from ..freshness import longest_gap_s
from ..results.grid import Grid
from ..results.scene import Scene
from ..results.smoothing import GridSmoother


class Smoother:
    def __init__(self, max_fps: float | None) -> None:
        self._longest_gap_s = longest_gap_s(max_fps, least_s=1.0)
        self._grids: GridSmoother | None = None
        self._like: object = None
        self._last_at_s = -math.inf

    def smooth(self, scene: Scene, at_s: float) -> Scene:
        grid, frame = scene.prediction, scene.frame
        assert isinstance(grid, Grid)
        # Still pictures differ in their paths, and have nothing to do with each other.
        like = (frame.size_hw, frame.path, scene.device, grid.kind, grid.values.shape)
        if self._grids and like == self._like and at_s - self._last_at_s <= self._longest_gap_s:
            scene = scene.with_prediction(self._grids.smooth(grid, frame))
        else:
            self._grids = GridSmoother(grid, frame)
        self._like, self._last_at_s = like, at_s
        return scene
