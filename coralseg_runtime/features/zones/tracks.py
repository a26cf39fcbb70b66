"""Follows objects by their boxes: each frame's sightings go to the tracks that fit them best."""

from __future__ import annotations

import itertools
from typing import Hashable, NamedTuple, Sequence

import numpy as np

from ..imaging.boxes import Box, area, overlap, overlaps, shared_area
from .motion import Motion, surprises

_SURE_SCORE = 0.9  # gets an id at once; weaker sightings must add up to as much
# How long a track may go unseen. For a parked one, it is a share of the time that it has stood.
_KEEP_MOVING_S = 2.0
_KEEP_SHARE, _LEAST_KEEP_S, _MOST_KEEP_S = 0.25, 6.0, 60.0
_MOST_HIDDEN = 100
_MOST_SURPRISE = 7.0
_DOUBT_COST = 2.0  # of two boxes that fit alike, the surer one continues a track
_PARKING_S = 1.0
_NEXT_S = 0.35  # too short for one object to take the place of another
# Overlaps of two boxes, as intersection over union:
_NEXT_BOX = 0.25  # enough after _NEXT_S, however the object has swerved
_SAME_OBJECT = 0.5
_SAME_PLACE = 0.7  # a rider and their bicycle overlap less
_INSIDE = 0.8  # the share of a box that lies in another, if it shows a part of that object
# How far a box may differ from a missing track's, in its own size, and still continue it:
_MOVED, _RESIZED = 1.0, 0.25
_GROWTH = 2.0  # a second, as of a car that comes close
_FIRST_SPEED, _FARTHEST = 8.0, 4.0  # a second, and in all, while its speed is unknown
_NOWHERE = (0, 0, 0, 0)


class Sighting(NamedTuple):
    box: Box
    score: float | None
    label: Hashable


class Track:
    def __init__(self, sighting: Sighting, at_s: float) -> None:
        self.id: int | None = None  # until it has been seen well enough
        self.box, self.label = sighting.box, sighting.label  # as it was last seen
        self.labels = {sighting.label}  # all that it was ever taken for
        self.seen_at_s = at_s
        self.evidence = 0.0
        self.was_seen_once = True
        self.motion = Motion(sighting.box)
        self.parked: Box | None = None  # its whole box, of which a part may be hidden by now
        self._stop, self._stopped_at_s = sighting.box, at_s

    def see(self, sighting: Sighting, at_s: float) -> None:
        box = sighting.box
        self.motion.correct(box, at_s - self.seen_at_s)
        self.box, self.label, self.seen_at_s = box, sighting.label, at_s
        self.labels.add(sighting.label)
        self.was_seen_once = False
        if self.parked and shared_area(box, self.parked) >= _INSIDE * area(box):
            return
        self.parked = None
        if overlap(box, self._stop) < _SAME_PLACE:
            self._stop, self._stopped_at_s = box, at_s
        elif at_s - self._stopped_at_s >= _PARKING_S:
            self.parked = self._stop

    def wait(self, at_s: float) -> None:
        """It cannot be seen where it is, so it is not missing."""
        self.seen_at_s = max(self.seen_at_s, at_s - _NEXT_S)

    def row(self, at_s: float) -> tuple[float, ...]:
        """Its expected box and variance, its parked box, its time unseen, and 1 if it has no id."""
        unseen_s = at_s - self.seen_at_s
        return (*self.motion.expected(unseen_s), *(self.parked or _NOWHERE), unseen_s, not self.id)

    def is_lost(self, at_s: float) -> bool:
        keep_s = _KEEP_MOVING_S
        if self.parked:
            stood_s = self.seen_at_s - self._stopped_at_s
            keep_s = min(max(_KEEP_SHARE * stood_s, _LEAST_KEEP_S), _MOST_KEEP_S)
        return at_s - self.seen_at_s > keep_s


class Tracks:
    def __init__(self) -> None:
        self.known: list[Track] = []  # in view or hidden
        self._ids = itertools.count(1)
        self._updated_at_s = -np.inf

    def update(self, sightings: Sequence[Sighting], at_s: float) -> list[Track | None]:
        """The track of each sighting; None if it shows a part of an object that has another."""
        at_s = max(at_s, self._updated_at_s)
        known = [track for track in self.known if not track.is_lost(at_s)]
        found: list[Track | None] = [None] * len(sightings)
        if sightings:
            boxes = np.array([sighting.box for sighting in sightings], float)
            scores = [1.0 if s.score is None else s.score for s in sightings]
            labels = [sighting.label for sighting in sightings]
            is_repeat = _repeats(boxes, np.array(scores), labels)
            costs, is_parked = _costs(known, boxes, labels, at_s)
            costs += np.where(is_repeat, np.inf, _DOUBT_COST * (1 - np.array(scores)))
            for row, column in _cheapest_pairs(costs):
                known[row].see(sightings[column], at_s)
                found[column] = known[row]
            for column in np.flatnonzero(~(is_repeat | is_parked)).tolist():
                found[column] = found[column] or self._unforeseen(sightings[column], known, at_s)
            for track, score in zip(found, scores):
                if track and track.id is None:
                    track.evidence += score
                    track.id = next(self._ids) if track.evidence >= _SURE_SCORE else None
        in_view = dict.fromkeys(filter(None, found))
        hidden = [track for track in known if track not in in_view]
        hidden.sort(key=lambda track: not track.parked)
        self.known, self._updated_at_s = [*in_view, *hidden[:_MOST_HIDDEN]], at_s
        return found

    def _unforeseen(self, sighting: Sighting, known: list[Track], at_s: float) -> Track:
        """A new track, unless one has gone missing just now close by: it has turned or is fast."""
        missing = (t for t in known if t.seen_at_s == self._updated_at_s < at_s)
        misfits = {t: _misfit(t, sighting.box, at_s) for t in missing if sighting.label in t.labels}
        track = min(misfits, key=misfits.__getitem__, default=None)
        if track is None or misfits[track] >= 1:
            return Track(sighting, at_s)
        track.motion = Motion(track.box)
        track.see(sighting, at_s)
        return track


def _misfit(track: Track, box: Box, at_s: float) -> float:
    """How much its box has moved or changed shape, as a share of what is believable."""
    left, top, right, bottom = (after - before for before, after in zip(track.box, box))
    size = max(area(track.box), area(box)) ** 0.5
    moved = max(abs(left + right), abs(top + bottom)) / 2 / size
    resized = (abs(right - left) + abs(bottom - top)) / size
    moving_s = 0.0 if track.parked else at_s - track.seen_at_s
    misfit = max(moved / _MOVED, resized / (_RESIZED + _GROWTH * moving_s))
    if track.was_seen_once:  # far off, only a box of the same shape is taken for it
        reach = min(_MOVED + _FIRST_SPEED * moving_s, _FARTHEST)
        return min(misfit, max(moved / reach, resized / _RESIZED))
    return misfit


def _costs(
    known: list[Track], boxes: np.ndarray, labels: list[Hashable], at_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """A row for each track and a column for each box; and the boxes that show a parked one."""
    if not known:
        return np.empty((0, len(boxes))), np.zeros(len(boxes), bool)
    table = np.array([track.row(at_s) for track in known], float)
    expected, places, unseen_s, is_new = table[:, :5], table[:, 5:9], table[:, 9:10], table[:, 10:]
    likeness = {label: [label in track.labels for track in known] for label in set(labels)}
    is_like = np.array([likeness[label] for label in labels]).T
    both, inside = overlaps(np.concatenate([expected[:, :4], places]), boxes)
    on_course, in_place = both[: len(known)], both[len(known) :]

    is_parked = (in_place > _SAME_OBJECT) | (is_like & (inside[len(known) :] > _INSIDE))
    follows_on = (on_course > _NEXT_BOX) & (unseen_s <= _NEXT_S)
    by_overlap = _MOST_SURPRISE * (1 - np.maximum(on_course * follows_on, in_place))
    costs = surprises(expected, boxes)
    np.minimum(costs, by_overlap, out=costs, where=follows_on | is_parked)
    may_move_there = (is_like | (on_course > _SAME_OBJECT)) & (unseen_s <= _KEEP_MOVING_S)
    is_possible = is_parked | (may_move_there & (costs <= _MOST_SURPRISE))
    # In doubt, a track that has an id goes first.
    return np.where(is_possible, costs + is_new, np.inf), is_parked.any(axis=0)


def _repeats(boxes: np.ndarray, scores: np.ndarray, labels: list[Hashable]) -> np.ndarray:
    """The doubtful boxes that show the same object as a better one."""
    overlapping, inside = overlaps(boxes, boxes)
    if np.count_nonzero(inside > _SAME_OBJECT) == len(boxes):  # the usual case, and quicker
        return np.zeros(len(boxes), bool)
    numbers = np.array([labels.index(label) for label in labels])
    is_like = numbers[:, None] == numbers
    is_same = is_like & ((overlapping > _SAME_OBJECT) | (inside > _INSIDE))
    is_same |= overlapping > _SAME_PLACE
    return (is_same & (scores[:, None] > scores)).any(axis=0) & (scores < _SURE_SCORE)


def _cheapest_pairs(costs: np.ndarray) -> list[tuple[int, int]]:
    """Rows and columns, each used once, from the lowest finite cost up."""
    rows, columns = np.nonzero(costs < np.inf)
    row_of: dict[int, int] = {}
    taken = set()
    order = costs[rows, columns].argsort(kind="stable")
    for row, column in zip(rows[order].tolist(), columns[order].tolist()):
        if row not in taken and column not in row_of:
            row_of[column] = row
            taken.add(row)
    return [(row, column) for column, row in row_of.items()]
