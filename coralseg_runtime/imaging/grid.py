"""A grid of class scores or ids, placed over a frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Callable, Sequence

import numpy as np

from .axis import Axis, interpolate
from .layers import decode_layers
from .overlay import Layers, Tinting, select
from .prediction import Prediction
from .probability import enlarged_probability

_MOST_ROUGH_BYTES = 200_000


@dataclass(frozen=True, eq=False)
class Grid(Prediction):
    values: np.ndarray  # (height, width, channels), as the model gave them
    kind: str  # "ids", "logits" or "probabilities"
    rows: Axis  # from the frame to `values`
    columns: Axis
    scale: float = 0.0  # 0 if `values` are real numbers
    zero_point: int = 0
    threshold: float = 0.5  # the probability above which a lone channel means foreground
    rounded: bool = False  # see `argmax_enlarged`
    certainty: np.ndarray | None = None  # the confidence of ids that were decided earlier
    certainty_step: int = 1  # the pixels between its points

    def mask(self, size_hw: tuple[int, int]) -> np.ndarray:
        return self.layers(size_hw, False, None).mask

    def layers(self, size_hw: tuple[int, int], count: bool, tinting: Tinting | None) -> Layers:
        if self.kind == "ids":
            values, rounded = self.values[..., 0].astype(np.uint8, copy=False), False
        elif self.values.shape[2] > 1:
            values, rounded = self.values, self.rounded
        else:
            values, rounded = self._against_threshold(), False
        return decode_layers(values, self.rows, self.columns, size_hw, rounded, count, tinting)

    def _against_threshold(self) -> np.ndarray:
        """A lone channel as the scores of two classes."""
        level = self.threshold
        if self.kind == "logits":
            level = math.log(level / (1 - level))
        scores = np.empty((*self.values.shape[:2], 2), np.float32)
        scores[..., 0], scores[..., 1] = level, self.real()[..., 0]
        return scores

    def confidence(self, mask: np.ndarray) -> np.ndarray | None:
        """The probability of the class that `mask` chose at each pixel."""
        if self.kind == "ids":
            return self._enlarged_certainty(mask.shape)
        best = self._probability(None, (mask.shape[0], mask.shape[1]))
        if self.values.shape[2] == 1:  # `best` is the foreground's: elsewhere, take it from 1
            best -= mask == 0
            np.abs(best, out=best)
        return best

    def probability(self, ids: Sequence[int], size_hw: tuple[int, int]) -> np.ndarray | None:
        if self.kind == "ids":
            return None
        if self.values.shape[2] > 1:
            return self._probability(ids, size_hw)
        foreground = self._probability(None, size_hw)
        return foreground * (1 in ids) + (1 - foreground) * (0 in ids)

    def rough(self, size_hw: tuple[int, int], side: int) -> Callable[[Sequence[int]], np.ndarray]:
        rows = Axis.between(side, size_hw[0]).then(self.rows)
        columns = Axis.between(side, size_hw[1]).then(self.columns)
        small = replace(self, rows=rows, columns=columns, certainty=None)
        if small.values.nbytes > _MOST_ROUGH_BYTES:
            values = self.values.take(rows.nearest(side, self.values.shape[0]), 0)
            values = values.take(columns.nearest(side, self.values.shape[1]), 1)
            small = replace(small, values=values, rows=Axis(), columns=Axis())
        if small.values.nbytes > _MOST_ROUGH_BYTES:
            ids = small.values.argmax(axis=2).astype(np.uint8)
            small = Grid(ids[..., None], "ids", Axis(), Axis())
        return partial(small._cells_of, side)

    def _cells_of(self, side: int, ids: Sequence[int]) -> np.ndarray:
        return select(self.mask((side, side)), ids)

    def _enlarged_certainty(self, size_hw: tuple[int, ...]) -> np.ndarray | None:
        if self.certainty is None or self.certainty_step == 1:
            return self.certainty
        axis = Axis(1 / self.certainty_step)
        return interpolate(interpolate(self.certainty, axis, size_hw[1], 1), axis, size_hw[0], 0)

    def _probability(self, ids: Sequence[int] | None, size_hw: tuple[int, int]) -> np.ndarray:
        is_logits = self.kind == "logits"
        return enlarged_probability(self.real(), is_logits, ids, self.rows, self.columns, size_hw)

    def real(self) -> np.ndarray:
        values = self.values.astype(np.float32)
        return (values - self.zero_point) * np.float32(self.scale) if self.scale else values
