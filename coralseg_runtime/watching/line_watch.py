"""Counts the tracks that cross one line."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Collection, Hashable, Sequence

from ..imaging.boxes import area
from ..lines import IN, OUT, Line
from .tracks import Track

# The dead band on each side of a line, in the object's size, but within these shares of the frame.
_BAND, _NARROWEST, _WIDEST = 0.25, 0.025, 0.05
_ROUNDING = 1e-6


@dataclass
class _Walker:
    along: float  # 0 at the line's first point, 1 at its second
    across: float  # in pixels, above 0 on the "in" side
    side: bool  # where it counts as being: True is "in"
    has_left_band: bool = False
    went_through: bool = False  # at its last change of side, and not round an end


class LineWatch:
    def __init__(self, line: Line, labels: Collection[Hashable]) -> None:
        self.line, self._labels = line, labels
        self.counts = {IN: 0, OUT: 0}  # replaced whole, so a result may keep it
        self._walkers: dict[Track, _Walker] = {}

    def update(self, known: Sequence[Track], size_hw: tuple[int, int]) -> list[tuple[str, Track]]:
        """The crossings since the last call. `known` are all the tracks, hidden ones too."""
        before, self._walkers = self._walkers, {}
        crossings = []
        for track in known:
            if track.labels.isdisjoint(self._labels):
                continue
            along, across = self._foot_of(track, size_hw)
            walker = before.pop(track, None) or _Walker(along, across, across > 0)
            self._walkers[track] = walker
            _move(walker, along, across)
            if abs(across) > _band(track, size_hw):
                walker.has_left_band = True
                if track.id is not None:
                    crossings += _settle(walker, track)
        for track, walker in before.items():
            if track.id is not None and walker.has_left_band:  # as through a door just past it
                crossings += _settle(walker, track)
        for direction, _ in crossings:
            self.counts = {**self.counts, direction: self.counts[direction] + 1}
        return crossings

    def label_of(self, track: Track) -> str:
        """One of the line's classes, although the track may be taken for another just now."""
        is_own = track.label in self._labels
        return str(
            track.label if is_own else min(map(str, track.labels.intersection(self._labels)))
        )

    def _foot_of(self, track: Track, size_hw: tuple[int, int]) -> tuple[float, float]:
        (height, width), ((x0, y0), (x1, y1)) = size_hw, self.line.points
        left, _, right, bottom = track.box
        x, y = (left + right) / 2 - x0 * width, bottom - y0 * height
        dx, dy = (x1 - x0) * width, (y1 - y0) * height
        length = math.hypot(dx, dy)
        return (x * dx + y * dy) / length**2, (x * dy - y * dx) / length


def _band(track: Track, size_hw: tuple[int, int]) -> float:
    narrowest, widest = _NARROWEST * max(size_hw), _WIDEST * max(size_hw)
    return min(max(_BAND * math.sqrt(area(track.box)), narrowest), widest)


def _move(walker: _Walker, along: float, across: float) -> None:
    if (across > 0) != (walker.across > 0):
        crossed_at = along + (walker.along - along) * across / (across - walker.across)
        walker.went_through = -_ROUNDING <= crossed_at <= 1 + _ROUNDING
    walker.along, walker.across = along, across


def _settle(walker: _Walker, track: Track) -> list[tuple[str, Track]]:
    """Take it to be on the side where it is. That is a crossing, or none."""
    was, walker.side = walker.side, walker.across > 0
    has_crossed = walker.went_through and was != walker.side
    return [(IN if walker.side else OUT, track)] if has_crossed else []
