"""Steadies a grid from frame to frame, except where the picture itself has changed."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from ...frames.frame import Frame
from ...imaging.axis import Axis
from ...imaging.grid import Grid

_NEW_SHARE = 0.12  # of each frame in the running mean
_MOST_CREDIT = 6  # frames in which another id must lead to replace a settled one
_CELLS, _SAMPLES = 40, 6  # changes are seen on so many cells a side, each of 6 x 6 samples
_LEAST_CHANGE = 4.0  # in levels of 255
_NOISE_CHANGE = 0.7  # the most that noise moves a cell, for each level between two samples
_MOST_CHANGE = 12.0  # what counts as a change in the noisiest picture


class GridSmoother:
    """For frames of one size from one model."""

    def __init__(self, grid: Grid, frame: Frame) -> None:
        self._samples = _sample(frame)
        self._cells = _cell_means(self._samples)
        self._values = grid.values.astype(np.uint8 if grid.kind == "ids" else np.float32)
        self._credit = np.ones((*grid.values.shape[:2], 1), np.int8)
        self._cell_rows, self._cell_columns = (
            Axis(1 / axis.step, -axis.offset / axis.step)
            .then(Axis.between(pixels, _CELLS))
            .nearest(points, _CELLS)
            for axis, pixels, points in zip(
                (grid.rows, grid.columns), frame.size_hw, grid.values.shape
            )
        )

    def smooth(self, grid: Grid, frame: Frame) -> Grid:
        changed = (
            self._changes(frame).take(self._cell_rows, 0).take(self._cell_columns, 1)[..., None]
        )
        if grid.kind == "ids":
            self._values = self._vote(grid.values.astype(np.uint8), changed)
        else:
            share = np.where(changed, np.float32(1), np.float32(_NEW_SHARE))
            self._values = self._values * (1 - share) + grid.values.astype(np.float32) * share
        return replace(grid, values=self._values, rounded=False)

    def _vote(self, ids: np.ndarray, changed: np.ndarray) -> np.ndarray:
        """Ids have no mean. The one that stands gains credit when it wins, else loses it."""
        self._credit += 2 * (ids == self._values).view(np.int8) - 1
        replaced = changed | (self._credit <= 0)
        np.minimum(self._credit, _MOST_CREDIT, out=self._credit)
        np.copyto(self._credit, 2, where=replaced)
        return np.where(replaced, ids, self._values)

    def _changes(self, frame: Frame) -> np.ndarray:
        """Against a running mean of the picture, so that a slow pan adds up to a change."""
        samples = _sample(frame)
        cells = _cell_means(samples)
        # The quietest quarter of the cells shows the noise, whatever moves in the rest.
        noise = np.percentile(_cell_means(cv2.absdiff(samples, self._samples)), 25)
        level = min(_LEAST_CHANGE + _NOISE_CHANGE * noise, _MOST_CHANGE)
        changed = np.abs(cells - self._cells).max(axis=2) > level
        # A model's answer changes around a change too.
        changed = cv2.dilate(changed.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        self._cells += (cells - self._cells) * np.where(changed, 1, _NEW_SHARE)[..., None]
        self._samples = samples
        return changed


def _sample(frame: Frame) -> np.ndarray:
    return cv2.resize(frame.at_least((_CELLS, _CELLS)), (_CELLS * _SAMPLES,) * 2)  # the model's


def _cell_means(samples: np.ndarray) -> np.ndarray:
    return cv2.resize(samples, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).astype(np.float32)
