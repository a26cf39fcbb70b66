"""Follows objects by their boxes: each frame's sightings go to the tracks that fit them best."""

from __future__ import annotations

import itertools
from typing import Hashable, Sequence

import numpy as np

from ...imaging.boxes import Box, area, overlaps, shared_area
from .convoy import Convoy
from .motion import Course, Motion, surprises
from .track import INSIDE, KEEP_MOVING_S, NEXT_S, SAME_PLACE, Sighting, Track

_SURE_SCORE = 0.9  # gets an id at once; weaker sightings must add up to as much
_MOST_HIDDEN = 100
_MOST_SURPRISE = 7.0
_DOUBT_COST = 2.0  # of two boxes that fit alike, the surer one continues a track
_CLOSE_TO_COURSE = 0.6
_LONGEST_STEP_S = 1.0  # the rest of a gap between results is an outage
_LONG_PARKED_S = 30.0  # then it may be missed even in the first picture after one
# Overlaps of two boxes, as intersection over union:
_NEXT_BOX = 0.25  # enough after NEXT_S, however the object has swerved
_SAME_OBJECT = 0.5
# How far a box may differ from a missing track's, in its own size, and still continue it:
_MOVED, _RESIZED = 1.0, 0.25
_GROWTH = 2.0  # a second, as of a car that comes close
_FIRST_SPEED, _FARTHEST = 8.0, 4.0  # a second, and in all, while its speed is unknown


class Tracks:
    def __init__(self) -> None:
        self.known: list[Track] = []  # in view or hidden
        self._ids = itertools.count(1)
        self._updated_at_s = -np.inf
        self._convoys: dict[Hashable, tuple[Convoy, list[Track | None]]] = {}  # by label

    def update(self, sightings: Sequence[Sighting], at_s: float) -> list[Track | None]:
        """The track of each sighting; None if it shows a part of an object that has another."""
        at_s = max(at_s, self._updated_at_s)
        outage_s = max(0.0, at_s - self._updated_at_s - _LONGEST_STEP_S)
        known = [track for track in self.known if not track.is_lost(at_s - outage_s)]
        found = self._match(sightings, known, at_s, outage_s) if sightings else []
        if not sightings:
            self._convoys = {}
        in_view = dict.fromkeys(filter(None, found))
        hidden = [track for track in known if track not in in_view]
        if outage_s + _LONGEST_STEP_S > KEEP_MOVING_S:  # whoever is not there now has left
            hidden = [track for track in hidden if track.stood_s > _LONG_PARKED_S]
            for track in hidden:
                track.wait(at_s)
        for track in hidden:
            track.is_in_doubt = False
        hidden.sort(key=lambda track: not track.parked)
        self.known, self._updated_at_s = [*in_view, *hidden[:_MOST_HIDDEN]], at_s
        return found

    def _match(
        self, sightings: Sequence[Sighting], known: list[Track], at_s: float, outage_s: float
    ) -> list[Track | None]:
        boxes = np.array([sighting.box for sighting in sightings], float)
        scores = [1.0 if s.score is None else s.score for s in sightings]
        labels = [sighting.label for sighting in sightings]
        is_repeat = _repeats(boxes, np.array(scores), labels)
        columns_of: dict[Hashable, list[int]] = {}
        for column in np.flatnonzero(~is_repeat).tolist():
            columns_of.setdefault(labels[column], []).append(column)
        certain = self._move_convoys(boxes, columns_of, at_s - self._updated_at_s)
        costs, is_parked = _costs(known, boxes, labels, at_s, outage_s)
        costs += np.where(is_repeat, np.inf, _DOUBT_COST * (1 - np.array(scores)))
        for row, track in enumerate(known):
            if track.is_frozen and track.course and track.course.holds(at_s):
                _favour_course(costs[row], track, track.course, sightings, at_s)
        for column, track in certain.items():
            costs[known.index(track), column] = -2
        found: list[Track | None] = [None] * len(sightings)
        for row, column in _cheapest_pairs(costs):
            known[row].see(sightings[column], at_s)
            found[column] = known[row]
        for column in np.flatnonzero(~(is_repeat | is_parked)).tolist():
            found[column] = found[column] or self._unforeseen(sightings[column], known, at_s)
        for label, (convoy, tracks) in self._convoys.items():
            tracks[:] = [found[column] for column in columns_of[label]]
            for track in filter(None, tracks):
                track.is_in_doubt = convoy.is_in_doubt
        for seen, score in zip(found, scores):
            if seen and seen.id is None:
                seen.evidence += score
                seen.id = next(self._ids) if seen.evidence >= _SURE_SCORE else None
        return found

    def _move_convoys(
        self, boxes: np.ndarray, columns_of: dict[Hashable, list[int]], after_s: float
    ) -> dict[int, Track]:
        """Gives the tracks of a row its speed. Returns the boxes that are known to be theirs."""
        self._convoys = {each: self._convoys.get(each) or (Convoy(), []) for each in columns_of}
        certain = {}
        for label, (convoy, tracks) in self._convoys.items():
            convoy.update(boxes[columns_of[label]], after_s)
            if convoy.speed is not None:
                for track in filter(None, tracks):
                    track.motion.speed = convoy.speed
            certain.update(
                {columns_of[label][new]: tracks[old] for new, old in convoy.pairs.items()}
            )
        return {column: track for column, track in certain.items() if track}

    def _unforeseen(self, sighting: Sighting, known: list[Track], at_s: float) -> Track | None:
        """A new track, unless one has come out from behind something, has turned, or is fast."""
        box, like = sighting.box, [track for track in known if sighting.label in track.labels]
        for track in like:
            if track.seen_at_s == at_s and track.is_cut and _is_rest_of(track, box, at_s):
                lefts, tops, rights, bottoms = zip(track.box, box)
                track.box = min(lefts), min(tops), max(rights), max(bottoms)
                return None
        unseen = [track for track in like if track.seen_at_s < at_s]
        offsets = {t: t.course.offset_of(box, at_s) for t in unseen if t.course and t.is_cut}
        misfits = {t: _misfit(t, box, at_s) for t in unseen if t.seen_at_s == self._updated_at_s}
        for errors in (offsets, misfits):
            best = min(errors, key=errors.__getitem__, default=None)
            if best and errors[best] < 1:
                best.motion = Motion(best.box)
                best.see(sighting, at_s)
                return best
        return Track(sighting, at_s)


def _favour_course(
    costs: np.ndarray, track: Track, course: Course, sightings: Sequence[Sighting], at_s: float
) -> None:
    """When a frozen picture moves again, an object is where it would have gone meanwhile."""
    if not any(track.is_as_it_was(each.box) for each in sightings):
        for column, (box, _, label) in enumerate(sightings):
            offset = course.offset_of(box, at_s)
            if offset < 1 and label in track.labels:
                costs[column] = offset - 1


def _is_rest_of(track: Track, box: Box, at_s: float) -> bool:
    """Whether the box shows its other side, where a thin post stands before it."""
    course = track.course
    if not course or shared_area(box, track.box):
        return False
    return course.has_slice(box, at_s) and course.offset_of(box, at_s) < _CLOSE_TO_COURSE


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
    known: list[Track], boxes: np.ndarray, labels: list[Hashable], at_s: float, outage_s: float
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

    is_parked = (in_place > _SAME_OBJECT) | (is_like & (inside[len(known) :] > INSIDE))
    follows_on = (on_course > _NEXT_BOX) & (unseen_s <= NEXT_S)
    by_overlap = _MOST_SURPRISE * (1 - np.maximum(on_course * follows_on, in_place))
    costs = surprises(expected, boxes)
    np.minimum(costs, by_overlap, out=costs, where=follows_on | is_parked)
    may_move_there = (is_like | (on_course > _SAME_OBJECT)) & (unseen_s <= KEEP_MOVING_S + outage_s)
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
    is_same = is_like & ((overlapping > _SAME_OBJECT) | (inside > INSIDE))
    is_same |= overlapping > SAME_PLACE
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
