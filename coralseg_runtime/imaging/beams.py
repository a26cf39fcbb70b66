"""Follows beams along the ground through a mask, as a laser scanner would."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Sequence

import numpy as np

from ..errors import UsageError
from .overlay import select
from .projection import Projection, is_inside

BEAM_STEP_RAD = math.radians(1)
_GROWTH = 1.0125  # from one sample's distance to the next one's
_NEAREST = 0.02  # of the camera's height


class Beams:
    """Which pixels each beam passes, from near to far. Made once for a camera and a size."""

    def __init__(self, view: Projection, size_hw: tuple[int, int], max_range_m: float) -> None:
        steps = max(1, int(math.log(max_range_m / (_NEAREST * view.height_m), _GROWTH)))
        distances = max_range_m * _GROWTH ** np.arange(-steps, 1.0)
        angles = BEAM_STEP_RAD * np.arange(-179, 181)
        # Row by row, since all at once would take tens of megabytes.
        rows = [view.to_shares(distances * np.exp(1j * angle)) for angle in angles]
        spans = np.array([_span(row) for row in rows])
        used = np.flatnonzero(spans[:, 1])
        if not used.size:
            raise UsageError(
                f"The picture shows no ground within {max_range_m:g} m. Check height_m, pitch_deg "
                "(downwards is positive) and the crop, or raise max_range_m."
            )
        kept = slice(used[0], used[-1] + 1)
        self.angles_rad = angles[kept]
        self._starts, self._lengths = spans[kept].T
        self._shares = np.zeros((len(self.angles_rad), self._lengths.max()), np.complex128)
        for samples, row, start, length in zip(self._shares, rows[kept], *spans[kept].T):
            if length:  # a short beam repeats its last sample
                samples[:] = row[start + length - 1]
                samples[:length] = row[start : start + length]
        self._indices: dict[tuple[int, ...], np.ndarray] = {}
        self._index(size_hw)
        self._distances = distances / math.sqrt(_GROWTH)  # an edge lies between two samples
        self._when_free = np.where(self._starts + self._lengths == len(distances), np.inf, np.nan)
        self.min_range_m = float(self._distances[spans[used, 0].min()])

    def trace(
        self, mask: np.ndarray, free: Sequence[int], blind: np.ndarray | None
    ) -> tuple[np.ndarray, bool]:
        """The ranges, and whether any beam ended in `blind`: bool cells over the whole picture."""
        stops = ~select(mask.take(self._index(mask.shape)), free)
        is_unseen = np.zeros(stops.shape, bool)
        if blind is not None and blind.any():
            is_unseen = blind.take(self._index(blind.shape))
            stops |= is_unseen
        beams, first = np.arange(len(stops)), stops.argmax(axis=1)
        ranges = np.where(
            stops[beams, first], self._distances[self._starts + first], self._when_free
        )
        is_blinded = is_unseen[beams, first] & (self._lengths > 0)
        ranges[is_blinded | (self._lengths == 0)] = np.nan
        return ranges, bool(is_blinded.any())

    def _index(self, shape: tuple[int, ...]) -> np.ndarray:
        """The samples' places in a flattened array of this shape."""
        if shape not in self._indices:
            rows = (self._shares.imag * shape[0]).astype(np.intp)
            self._indices[shape] = rows * shape[1] + (self._shares.real * shape[1]).astype(np.intp)
        return self._indices[shape]


@lru_cache(maxsize=16)
def beams_of(view: Projection, size_hw: tuple[int, int], max_range_m: float) -> Beams:
    return Beams(view, size_hw, max_range_m)


def _span(shares: np.ndarray) -> tuple[int, int]:
    """The first sample of a beam that is in the picture, and how many follow without a break."""
    inside = is_inside(shares)
    start = int(inside.argmax())
    # One that comes in from a side has crossed ground that its neighbours see, and it does not.
    if not inside[start] or (start and shares[start - 1].imag < 1):
        return 0, 0
    return start, int(np.append(inside[start:], False).argmin())
