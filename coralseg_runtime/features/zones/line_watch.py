"""Counts the tracks that cross one line. Places are complex numbers, x + iy, in pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Collection, Hashable, Sequence

from ...imaging.boxes import Box, area
from .line import IN, OUT, Line
from .track import Track

# The dead band on each side of a line, in the object's size, but within these shares of the frame.
_BAND, _NARROWEST, _WIDEST = 0.25, 0.025, 0.05
_EDGE = 0.03  # of the picture. A box that comes so near its edge may be cut off there
_REACH = 0.25  # of the height: how far past its end a line goes on, for feet below the picture
_IN_PROPORTION = 2 / 3  # of one side's change that the other has too, as with a change of distance
_ROUNDING = 1e-6


@dataclass
class _Walker:
    foot: complex
    side: bool  # where it counts as being: True is "in"
    first_box: Box
    home_box: Box  # when it was last clearly on that side
    has_left_band: bool = False
    went_through: bool = False  # at its foot's last change of side, and not round an end


class LineWatch:
    def __init__(self, line: Line, labels: Collection[Hashable]) -> None:
        self.line, self._labels = line, labels
        self.counts = {IN: 0, OUT: 0}  # replaced whole, so a result may keep it
        self.is_in_doubt = False
        self._walkers: dict[Track, _Walker] = {}

    def take_over(self, old: LineWatch, is_turned: bool) -> None:
        self.counts = {IN: old.counts[OUT], OUT: old.counts[IN]} if is_turned else old.counts
        if old is not self and set(old.line.points) == set(self.line.points):
            walkers = old._walkers.copy().items()
            self._walkers = {t: replace(each, side=each.side != is_turned) for t, each in walkers}

    def update(self, known: Sequence[Track], size_hw: tuple[int, int]) -> list[tuple[str, Track]]:
        """The crossings since the last call. `known` are all the tracks, hidden ones too."""
        self._size_hw = height, width = size_hw
        self._start, end = (complex(x * width, y * height) for x, y in self.line.points)
        self._length = abs(end - self._start)
        self._way = (end - self._start) / self._length
        before, self._walkers = self._walkers, {}
        crossings = []
        for track in known:
            walker = before.pop(track, None)
            if not track.is_in_doubt:
                crossings += self._follow(track, walker)
        for track, walker in before.items():  # lost, as through a door just past the line
            was_going = not track.parked and self._has_come_over(walker, walker.first_box, track)
            if walker.has_left_band and (
                was_going or self._has_come_over(walker, walker.home_box, track)
            ):
                crossings += self._settle(walker, track)
        self.is_in_doubt = any(t.is_in_doubt and t.label in self._labels for t in known)
        for direction, _ in crossings:
            self.counts = {**self.counts, direction: self.counts[direction] + 1}
        return crossings

    def _follow(self, track: Track, walker: _Walker | None) -> list[tuple[str, Track]]:
        box, band, height = track.box, self._band(track), self._size_hw[0]
        is_below = box[3] > (1 - _EDGE) * height
        foot = _foot_of(box) + 1j * band * is_below
        across = self._across(foot)
        walker = self._walkers[track] = walker or _Walker(foot, across > 0, box, box)
        was = self._across(walker.foot)
        if (across > 0) != (was > 0):
            crossed_at = foot + (walker.foot - foot) * across / (across - was)
            along = ((crossed_at - self._start) / self._way).real
            reach = _REACH * height if is_below else _ROUNDING
            walker.went_through = -reach <= along <= self._length + reach
        walker.foot = foot
        if abs(across) <= band:
            return []
        walker.has_left_band = True
        if (across > 0) == walker.side:
            whole = track.parked or box
            is_home = (self._across(_foot_of(whole)) > 0) == walker.side
            walker.home_box = whole if is_home else box
        elif self._has_come_over(walker, walker.home_box, track):
            return self._settle(walker, track)
        elif track.parked and area(box) > area(walker.home_box):  # it stood here, partly hidden
            walker.side, walker.home_box = across > 0, box
        return []

    def _has_come_over(self, walker: _Walker, since: Box, track: Track) -> bool:
        """A foot also seems to move when legs are hidden, so the whole object must have moved."""
        moved = self._across(self._start + _move_of(since, track.box, self._size_hw))
        return (-moved if walker.side else moved) > self._band(track) / 2

    def _settle(self, walker: _Walker, track: Track) -> list[tuple[str, Track]]:
        """Take it to be on the side where it is. That is a crossing, or none."""
        if track.id is None:
            return []
        was, walker.side, walker.home_box = walker.side, self._across(walker.foot) > 0, track.box
        has_crossed = walker.went_through and was != walker.side and track.label in self._labels
        return [(IN if walker.side else OUT, track)] if has_crossed else []

    def _across(self, place: complex) -> float:
        """Above 0 on the "in" side."""
        return -((place - self._start) / self._way).imag

    def _band(self, track: Track) -> float:
        narrowest, widest = _NARROWEST * max(self._size_hw), _WIDEST * max(self._size_hw)
        return min(max(_BAND * math.sqrt(area(track.box)), narrowest), widest)


def _foot_of(box: Box) -> complex:
    return complex((box[0] + box[2]) / 2, box[3])


def _move_of(old: Box, new: Box, size_hw: tuple[int, int]) -> complex:
    """How far it has surely moved: as far as two opposite edges agree."""
    agreed, growths = [], []
    for axis, size in enumerate(size_hw[::-1]):
        (old_start, old_end), (start, end) = old[axis::2], new[axis::2]
        moves = [start - old_start, end - old_end]
        is_cut = min(old_start, start) < _EDGE * size, max(old_end, end) > (1 - _EDGE) * size
        moves = [move for move, cut in zip(moves, is_cut) if not cut] or [0]
        agreed.append(sorted([moves[0], moves[-1], 0])[1])
        growths.append(0 if any(is_cut) else math.log((end - start) / (old_end - old_start)))
    is_in_proportion = growths[0] * growths[1] > _IN_PROPORTION * max(map(abs, growths)) ** 2
    return _foot_of(new) - _foot_of(old) if is_in_proportion else complex(*agreed)
