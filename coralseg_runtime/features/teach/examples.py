"""A labelled picture, reduced to what the fit needs: cells, and the classes that cover them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...imaging.axis import Axis
from .base_model import Features
from .refining import extremes_of

_SAMPLES_A_SIDE = 513  # the model sees no more of the picture


class Example(NamedTuple):
    cells: np.ndarray  # uint8 (cells, 256)
    shares: np.ndarray  # float32 (cells, classes); all 0 where nothing is labelled
    decoys: np.ndarray  # more cells, all of them background
    extremes: np.ndarray  # of each cell's looks

    @classmethod
    def of(cls, features: Features, mask: np.ndarray, count: int) -> Example:
        """`mask` has the picture's size. Its ids from `count` up are unlabelled."""
        grid = features.grid
        height, width, depth = grid.values.shape
        rows, row_weights = _samples(grid.rows, mask.shape[0], height)
        columns, column_weights = _samples(grid.columns, mask.shape[1], width)
        sampled = mask[np.ix_(rows, columns)]
        shares = np.zeros((height, width, count), np.float32)
        for class_id in np.flatnonzero(np.bincount(sampled.ravel())[:count]):
            shares[..., class_id] = row_weights.T @ (sampled == class_id) @ column_weights
        cells, extremes = grid.values.reshape(-1, depth), extremes_of(features.glance)
        return cls(cells, shares.reshape(-1, count), features.decoys, extremes)

    def thinned(self, count: int, random: np.random.RandomState) -> Example:
        """About `count` of its cells. Those of rare classes are likelier, and weigh less for it."""
        if count >= len(self.cells):
            return self
        kinds = np.column_stack([self.shares > 0, ~self.shares.any(axis=1)])
        rarity = (kinds / np.sqrt(np.maximum(kinds.sum(axis=0), 1))).max(axis=1)
        chance = np.minimum(rarity * count / rarity.sum(), 1).astype(np.float32)
        kept = random.random_sample(len(chance)) < chance
        shares = self.shares[kept] / chance[kept, None]
        return Example(self.cells[kept], shares, self.decoys, self.extremes[kept])


def _samples(axis: Axis, pixels: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixels along one side, and how much each counts for each cell, as in a bilinear resize."""
    chosen = Axis.between(_SAMPLES_A_SIDE, pixels).nearest(_SAMPLES_A_SIDE, pixels)
    positions = axis.positions(pixels)[chosen]
    weights = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(cells)))
    return chosen, weights / weights.sum(axis=0).max()
