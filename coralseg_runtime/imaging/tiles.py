"""Blends the predictions for overlapping tiles into one for the whole frame."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .axis import Axis, interpolate
from .prediction import Prediction

_CANVAS_VALUES = 6_000_000  # 24 MB, however large the frame


class Tile(NamedTuple):
    prediction: Prediction
    top: int
    left: int


def blend_tiles(
    tiles: list[Tile], tile_hw: tuple[int, int], frame_hw: tuple[int, int]
) -> Prediction:
    first = tiles[0].prediction
    channels = first.values.shape[2]
    if first.kind == "ids":  # no scores to blend, so the tiles vote
        channels = max(2, *(int(tile.prediction.values.max()) + 1 for tile in tiles))
    # Tiles' grids are shifted against each other, so the shared one is finer than theirs.
    finest = int(0.25 / max(first.rows.step, first.columns.step))
    step = max(
        1, finest, math.ceil(math.sqrt(frame_hw[0] * frame_hw[1] * channels / _CANVAS_VALUES))
    )
    points_hw = [(length - 1) // step + 1 for length in frame_hw]
    total = np.zeros((*points_hw, channels), np.float32)
    weights = np.zeros((*points_hw, 1), np.float32)

    for prediction, top, left in tiles:
        ys, down = _span(top, tile_hw[0], step, points_hw[0])
        xs, across = _span(left, tile_hw[1], step, points_hw[1])
        rows = Axis(step, ys.start * step).then(prediction.rows)
        columns = Axis(step, xs.start * step).then(prediction.columns)
        size_hw = (len(down), len(across))
        if first.kind == "ids":
            ids = prediction._replace(rows=rows, columns=columns).mask(size_hw)
            scores = ids[..., None] == np.arange(channels)
        else:
            scores = interpolate(prediction.real(), rows, columns, size_hw)
        weight = down[:, None, None] * across[:, None]
        total[ys, xs] += scores * weight
        weights[ys, xs] += weight

    total /= weights
    axis = Axis(1 / step)
    if first.kind == "ids":
        return Prediction(total.argmax(axis=2)[..., None], "ids", axis, axis)
    return Prediction(total, first.kind, axis, axis, threshold=first.threshold)


def _span(start: int, length: int, step: int, points: int) -> tuple[slice, np.ndarray]:
    """The grid points a tile covers, and weights that fade to nothing at its edges."""
    span = slice(-(-start // step), min(points, (start + length - 1) // step + 1))
    inside = np.arange(span.start, span.stop) * step - start + 0.5
    return span, (np.sin(np.pi * inside / length) ** 2).astype(np.float32)
