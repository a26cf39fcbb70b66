"""Like things in a row, as on a belt, which move as one.

Once they move over half their spacing between results, the nearest is not the same one. Places and
shifts are complex numbers, x + iy.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_LIKE_SIZE = 0.2  # as a logarithm
_SAME_SPOT = 0.2  # of their size
_CUT_ENDS = 4  # both of each row's
_NEAREST = 6  # of the things, that one is tried as having become
_FARTHEST = 8.0  # of their size, between results
_CLEARLY_SHORTER = 0.5
_STEADY = 0.25  # the share by which their speed may change between results
_FAST = 0.4  # of their spacing, between results


class _Shift(NamedTuple):
    by: complex
    pairs: dict[int, int]  # each thing's index now, with that in the last result
    has_gaps: bool  # a thing inside the row has no counterpart
    has_newcomer_ahead: bool


class Convoy:
    """For one class. `update` takes each result's boxes, and sets the answers about them."""

    def __init__(self) -> None:
        self.speed: complex | None = None  # None unless they move as one
        self.pairs: dict[int, int] = {}
        self.is_in_doubt = False
        self._boxes = self._first_boxes = np.empty((0, 4))
        self._had_speed: complex | None = None  # when it last moved

    def update(self, boxes: np.ndarray, after_s: float) -> None:
        before, self._boxes = self._boxes, boxes
        self.speed, self.pairs, self.is_in_doubt = None, {}, False
        if not len(before):
            self._first_boxes = boxes
        elif after_s > 0 and (self._had_speed or min(len(before), len(boxes)) > 1):
            shift = self._choose(_shifts(before, boxes), after_s)
            if shift:
                self.speed, self.pairs = shift.by / after_s, shift.pairs
            self._had_speed = (self.speed or self._had_speed) if shift else None

    def _choose(self, shifts: list[_Shift], after_s: float) -> _Shift | None:
        if not shifts or not shifts[0].by:  # it stands, or is slow enough for any tracker
            return shifts[0] if shifts and self._had_speed else None
        clean = [each for each in shifts if len(each.pairs) > 1 and not each.has_gaps]
        if self._had_speed:
            expected = self._had_speed * after_s
            steady = [each for each in shifts if abs(each.by / expected - 1) < _STEADY]
            onward = [each for each in clean if (each.by / expected).real > 0]
            likely = [each for each in steady if len(each.pairs) > 1] or onward or steady
            return min(likely, key=lambda each: abs(each.by - expected), default=None)
        clean = [each for each in clean if not each.has_newcomer_ahead]
        if not clean:
            return None
        shift = clean[0]
        back = next((each for each in clean if (each.by / shift.by).real < 0), None)
        if not back:
            is_all = len(shift.pairs) >= len(self._boxes) - 1
            return shift if is_all and abs(shift.by) > _FAST * self._spacing() else None
        heading = self._heading(shift.by - back.by)
        self.is_in_doubt = not heading and abs(shift.by) > _CLEARLY_SHORTER * abs(back.by)
        return None if self.is_in_doubt else back if heading < 0 else shift

    def _spacing(self) -> float:
        centres = _centres(self._boxes)
        return np.median(np.sort(np.abs(centres[:, None] - centres))[:, 1])

    def _heading(self, spacing: complex) -> int:
        """A row that has come into view has grown at its front. 0 if it was all there."""
        first, now = ((_centres(each) / spacing).real for each in (self._first_boxes, self._boxes))
        return int(now.max() > first.max() + 1) - int(now.min() < first.min() - 1)


def _shifts(before: np.ndarray, boxes: np.ndarray) -> list[_Shift]:
    """Those that lay most of the earlier row on the present one, from the shortest."""
    both = np.concatenate([before, boxes])
    sides = np.log(both[:, 2:] - both[:, :2])
    usual = np.median(sides, axis=0)
    is_whole = (np.abs(sides - usual) < _LIKE_SIZE).all(axis=1)  # the ends may be cut off
    olds, news = np.flatnonzero(is_whole[: len(before)]), np.flatnonzero(is_whole[len(before) :])
    if not (len(olds) and len(news)) or np.count_nonzero(~is_whole) > _CUT_ENDS:
        return []
    old, new = _centres(before[olds]), _centres(boxes[news])
    moves, size = new[:, None] - old, np.exp(usual.min())
    slack = _SAME_SPOT * size
    from_middle = moves[:, np.abs(old - old.mean()).argmin()]
    shifts = []
    for by in [0, *from_middle[np.abs(from_middle).argsort()[:_NEAREST]].tolist()]:
        rows, columns = np.nonzero(np.abs(moves - by) < slack)
        pairs = dict(zip(news[rows].tolist(), olds[columns].tolist()))
        if not by and pairs:
            return [_Shift(0, pairs, False, False)]
        if slack <= abs(by) <= _FARTHEST * size and len(pairs) >= min(len(old), len(new)) / 2:
            along_old, along_new = ((old + by) / by).real, (new / by).real
            lone_old, lone_new = np.delete(along_old, columns), np.delete(along_new, rows)
            rear, front = along_new[rows].min(), along_new[rows].max()
            has_gaps = (lone_old < front).any() or ((rear < lone_new) & (lone_new < front)).any()
            shifts.append(_Shift(by, pairs, has_gaps, (lone_new > front).any()))
    return shifts


def _centres(boxes: np.ndarray) -> np.ndarray:
    return boxes @ np.array([0.5, 0.5j, 0.5, 0.5j])
