"""Blends the predictions for overlapping tiles into one for the whole frame.

Scores are summed on a grid over the frame, weighted towards each tile's centre. If that grid is
small, it is the result. If not, one row of tiles is held at a time, and decided as it is finished.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .axis import Axis, interpolate
from .grid import Grid

_COARSE_STRIDE = 16
_MOST_BAND_BYTES = 48 << 20  # above this, a row of tiles is blended on a coarser grid
_MOST_KEPT_BYTES = 64 << 20  # above this, the result holds ids and their confidence, not scores
_STRIP_BYTES = 2 << 20  # worked on at once


class TileBlender:
    """Takes tiles row by row. Nothing is allocated before the first `add`."""

    def __init__(self, first: Grid, tile_hw: tuple[int, int], frame_hw: tuple[int, int]) -> None:
        self._like, self._tile_hw, self._frame_hw = first, tile_hw, frame_hw
        self._point_bytes = 4 * first.values.shape[2]
        self._step = self._choose_step()
        height, width = self._points_hw = self._points(frame_hw, self._step)
        self._keeps_scores = (
            first.kind != "ids"
            and self._step > 1
            and height * width * self._point_bytes <= _MOST_KEPT_BYTES
        )
        # The extra row is the last finished one, which the pixels below it still need.
        band = self._points(tile_hw, self._step)[0] + 1
        self._band_hw = (height if self._keeps_scores else min(band, height), width)
        self._strip = max(1, _STRIP_BYTES // (width * self._point_bytes))
        self._band_top = 0

    @property
    def bytes_per_pixel(self) -> float:
        """About the most memory that it will take, for each pixel of the frame."""
        pixels = self._frame_hw[0] * self._frame_hw[1]
        band = self._band_hw[0] * self._band_hw[1] * (self._point_bytes + 4)
        widened = self._like.values.shape[0] * self._tile_hw[1] // self._step * self._point_bytes
        decided = pixels + 4 * self._points_hw[0] * self._points_hw[1]
        return (band + 3 * widened + decided) / pixels

    def add(self, tile: Grid, top: int, left: int) -> None:
        if top == left == 0:
            self._allocate()
        ys, down = self._span(0, top)
        xs, across = self._span(1, left)
        if not self._keeps_scores:
            self._move_band(max(0, ys.start - 1))
        rows = Axis(self._step, ys.start * self._step - top).then(tile.rows)
        columns = Axis(self._step, xs.start * self._step - left).then(tile.columns)
        place = np.s_[ys.start - self._band_top : ys.stop - self._band_top, xs]
        total, weights = self._total[place], self._weights[place]
        weight = down[:, None, None] * across[:, None]
        if tile.kind == "ids":  # no scores to blend, so the tile with the nearest centre decides
            ids = replace(tile, rows=rows, columns=columns).mask((len(down), len(across)))
            np.copyto(total, ids[..., None], where=weight > weights)
            np.maximum(weights, weight, out=weights)
            return
        widened = interpolate(tile.real(), columns, len(across), 1)
        for start in range(0, len(down), self._strip):
            strip = np.s_[start : start + self._strip]
            scores = interpolate(widened, Axis(1, start).then(rows), len(down[strip]), 0)
            scores *= weight[strip]
            total[strip] += scores
        weights += weight

    def result(self) -> Grid:
        if self._keeps_scores:
            self._total /= self._weights
            return self._grid(self._total, Axis(1 / self._step))
        self._move_band(self._points_hw[0])
        ids = Grid(self._ids[..., None], "ids", Axis(), Axis())
        if self._like.kind == "ids":
            return ids
        return replace(ids, certainty=self._certainty, certainty_step=self._step)

    def _choose_step(self) -> int:
        """The pixels between grid points: fewer than the model's own, as tiles are shifted."""
        if self._like.kind == "ids":
            return 1
        stride = round(1 / max(self._like.rows.step, self._like.columns.step, 1 / self._tile_hw[0]))
        step = stride // 4 if stride >= _COARSE_STRIDE else 1
        band_bytes = self._tile_hw[0] * self._frame_hw[1] * self._point_bytes
        return max(step, min(math.ceil(math.sqrt(band_bytes / _MOST_BAND_BYTES)), stride // 2))

    def _allocate(self) -> None:
        self._total = np.zeros((*self._band_hw, self._like.values.shape[2]), np.float32)
        self._weights = np.zeros((*self._band_hw, 1), np.float32)
        if not self._keeps_scores:
            self._ids = np.empty(self._frame_hw, np.uint8)
            self._certainty = np.empty(self._points_hw, np.float32)

    def _move_band(self, top: int) -> None:
        """Decide the rows of the grid above `top`, and drop them."""
        count = top - self._band_top
        if count <= 0:
            return
        for start in range(0, count, self._strip):
            self._decide(start, min(start + self._strip, count))
        for band in (self._total, self._weights):
            for row in range(count, len(band)):  # all at once, numpy would copy the whole band
                band[row - count] = band[row]
            band[-count:] = 0
        self._band_top = top

    def _decide(self, start: int, stop: int) -> None:
        """These rows of the band, and the pixels down to the next."""
        step, top, bottom = self._step, self._band_top + start, self._band_top + stop
        pixels = self._ids[top * step : bottom * step]
        if self._like.kind == "ids":
            pixels[...] = self._total[start:stop, :, 0]
            return
        with_next = np.s_[start : stop + (step > 1 and bottom < self._points_hw[0])]
        scores = self._total[with_next] / self._weights[with_next]
        pixels[...] = self._grid(scores, Axis(1 / step)).mask((len(pixels), pixels.shape[1]))
        at_points = self._grid(scores[: stop - start], Axis())
        self._certainty[top:bottom] = at_points.confidence(pixels[::step, ::step])

    def _grid(self, scores: np.ndarray, axis: Axis) -> Grid:
        return Grid(scores, self._like.kind, axis, axis, threshold=self._like.threshold)

    @staticmethod
    def _points(size_hw: tuple[int, int], step: int) -> tuple[int, int]:
        return (size_hw[0] - 1) // step + 1, (size_hw[1] - 1) // step + 1

    def _span(self, dimension: int, start: int) -> tuple[slice, np.ndarray]:
        """The grid points a tile covers, and weights that fade to nothing at its edges."""
        length, step = self._tile_hw[dimension], self._step
        end = min(self._points_hw[dimension], (start + length - 1) // step + 1)
        span = slice(-(-start // step), end)
        inside = np.arange(span.start, span.stop) * step - start + 0.5
        return span, (np.sin(np.pi * inside / length) ** 2).astype(np.float32)
