"""Follows beams along the ground through a mask, as a laser scanner would."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Sequence

import cv2
import numpy as np

from ...imaging.overlay import select
from .projection import Projection, is_inside

BEAM_STEP_RAD = math.radians(1)
_ANGLES = BEAM_STEP_RAD * np.arange(-179, 181)
_STEP = 0.015  # from one sample to the next, as a share of its distance


class Beams:
    """Which pixels each beam passes, from near to far. Made once for a camera."""

    def __init__(self, distances: np.ndarray, rows: list[np.ndarray], spans: np.ndarray) -> None:
        """For each of all the angles: its samples' shares, and which of them are in view."""
        used = np.flatnonzero(spans[:, 1])
        kept = slice(used[0], used[-1] + 1)
        self.angles_rad = _ANGLES[kept]
        self._starts, self._lengths = spans[kept].T
        self._shares = np.zeros((len(self.angles_rad), self._lengths.max()), np.complex128)
        for samples, row, (start, length) in zip(self._shares, rows[kept], spans[kept]):
            if length:  # a short beam repeats its last sample
                samples[:] = row[start + length - 1]
                samples[:length] = row[start : start + length]
        self._places: dict[tuple[int, ...], np.ndarray] = {}
        self._distances = (distances + np.r_[0, distances[:-1]]) / 2  # edges lie between samples
        ends = self._starts + self._lengths
        self._when_free = np.where(ends == len(distances), np.inf, np.nan)
        self._in_view_m = np.r_[0, distances][ends]
        self.min_range_m = float(self._distances[spans[used, 0].min()])
        self.farthest_m = float(self._in_view_m.max())
        self.can_be_free = bool(np.isinf(self._when_free).any())
        # How far all the beams get that do not leave by a side: a steep camera's top edge.
        tops = [e for row, e in zip(rows[kept], ends) if 0 < e < len(row) and row[e].imag < 0]
        self.sight_m = float(distances[min(tops) - 1]) if tops else self.farthest_m

    def trace(
        self, mask: np.ndarray, free: Sequence[int], blind: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A Scan's `ranges_m`, `reach_m` and `is_blinded`. `blind` is cells over the picture."""
        stops = ~select(self._samples(mask), free)
        is_unseen = np.zeros(stops.shape, bool)
        if blind is not None and blind.any():
            is_unseen = self._samples(blind.view(np.uint8)).view(bool)
            stops |= is_unseen
        beams, first = np.arange(len(stops)), stops.argmax(axis=1)
        is_stopped = stops[beams, first] & (self._lengths > 0)
        is_blinded = is_stopped & is_unseen[beams, first]
        reach = np.where(is_stopped, self._distances[self._starts + first], self._in_view_m)
        ranges = np.where(is_stopped, reach, self._when_free)
        ranges[is_blinded] = np.nan
        return ranges, reach, is_blinded

    def _samples(self, pixels: np.ndarray) -> np.ndarray:
        """A row for each beam. `remap` takes under half the time of numpy's indexing."""
        if pixels.shape not in self._places:
            xy = self._shares.real * pixels.shape[1], self._shares.imag * pixels.shape[0]
            self._places[pixels.shape] = np.dstack(xy).astype(np.int16)
        return cv2.remap(pixels, self._places[pixels.shape], None, cv2.INTER_NEAREST)


@lru_cache(maxsize=16)
def beams_of(view: Projection, max_range_m: float) -> Beams | None:
    """None if no ground is in view."""
    near_m = view.height_m / 2  # within this the steps are even, and do not shrink to nothing
    end = math.asinh(max_range_m / near_m)
    distances = near_m * np.sinh(np.linspace(0, end, 2 + int(end / _STEP)))
    # Row by row, since all at once would take tens of megabytes.
    rows = [view.to_shares(distances * np.exp(1j * angle)) for angle in _ANGLES]
    spans = np.array([_span(row) for row in rows])
    return Beams(distances, rows, spans) if spans.any() else None


def _span(shares: np.ndarray) -> tuple[int, int]:
    """The first sample of a beam that is in the picture, and how many follow without a break."""
    inside = is_inside(shares)
    start = int(inside.argmax())
    # One that comes in from a side has crossed ground that its neighbours see, and it does not.
    if not inside[start] or (start and shares[start - 1].imag < 1):
        return 0, 0
    return start, int(np.append(inside[start:], False).argmin())
