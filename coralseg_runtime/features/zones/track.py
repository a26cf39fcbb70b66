"""What is known of one object: where it is, what it is, and how long it may go unseen."""

from __future__ import annotations

from collections import Counter
from typing import Hashable, NamedTuple

from ...imaging.boxes import Box, area, overlap, shared_area
from .motion import Course, Motion

# How long a track may go unseen. For a parked one, it is a share of the time that it has stood.
KEEP_MOVING_S = 2.0
_KEEP_SHARE, _LEAST_KEEP_S, _MOST_KEEP_S = 0.25, 6.0, 60.0
_WIDEST_POST = 3.5  # in the object's own length: one that went behind something is kept so far
_PARKING_S = 1.0
_COURSE_STEP_S = 0.3  # or a box that is slowly cut off would always pass for whole
NEXT_S = 0.35  # too short for one object to take the place of another
SAME_PLACE = 0.7  # an overlap, as intersection over union. A rider and their bicycle have less
_SAME_PICTURE = 0.99
INSIDE = 0.8  # the share of a box that lies in another, if it shows a part of that object
_ROUNDING_S = 1e-6
_NOWHERE = (0, 0, 0, 0)


class Sighting(NamedTuple):
    box: Box
    score: float | None
    label: Hashable


class Track:
    def __init__(self, sighting: Sighting, at_s: float) -> None:
        self.id: int | None = None  # until it has been seen well enough
        self.box = sighting.box  # as it was last seen
        self.labels = Counter([sighting.label])  # how often it was taken for each
        self.seen_at_s = at_s
        self.evidence = 0.0
        self.was_seen_once = True
        self.is_in_doubt = False  # it may as well be the next in a row of like things
        self.motion = Motion(sighting.box)
        self.course: Course | None = None  # as it was when all of it last showed
        self.is_cut = False  # only a slice of that shows, as beside a post
        self.is_frozen = False  # its last two boxes were the same
        self.parked: Box | None = None  # its whole box, of which a part may be hidden by now
        self._stop, self._stopped_at_s = sighting.box, at_s

    @property
    def label(self) -> Hashable:
        """What it mostly was."""
        return self.labels.most_common(1)[0][0]

    @property
    def stood_s(self) -> float:
        return self.seen_at_s - self._stopped_at_s if self.parked else 0.0

    def see(self, sighting: Sighting, at_s: float) -> None:
        box = sighting.box
        self._move(box, at_s)
        self._keep_course(box, at_s)
        self.box, self.seen_at_s = box, at_s
        self.labels[sighting.label] += 1
        self.was_seen_once = False
        if self.parked and shared_area(box, self.parked) >= INSIDE * area(box):
            return
        self.parked = None
        if overlap(box, self._stop) < SAME_PLACE:
            self._stop, self._stopped_at_s = box, at_s
        elif at_s - self._stopped_at_s >= _PARKING_S:
            self.parked = self._stop

    def is_as_it_was(self, box: Box) -> bool:
        return overlap(box, self.box) > _SAME_PICTURE

    def wait(self, at_s: float) -> None:
        """It cannot be seen where it is, so it is not missing."""
        self.seen_at_s = max(self.seen_at_s, at_s - NEXT_S)

    def row(self, at_s: float) -> tuple[float, ...]:
        """Its expected box and variance, its parked box, its time unseen, and 1 if it has no id."""
        unseen_s = at_s - self.seen_at_s
        return (*self.motion.expected(unseen_s), *(self.parked or _NOWHERE), unseen_s, not self.id)

    def is_lost(self, at_s: float) -> bool:
        keep_s = KEEP_MOVING_S
        if self.parked:
            keep_s = min(max(_KEEP_SHARE * self.stood_s, _LEAST_KEEP_S), _MOST_KEEP_S)
        elif self.is_cut and self.course:
            keep_s = min(max(keep_s, _WIDEST_POST * self.course.length_s), _LEAST_KEEP_S)
        return at_s - self.seen_at_s > keep_s + _ROUNDING_S

    def _move(self, box: Box, at_s: float) -> None:
        course = self.course if self.is_frozen and not self.is_as_it_was(box) else None
        if course and course.offset_of(box, at_s) < 1:  # it went on while the picture stood
            self.motion = Motion(box)
            self.motion.speed = course.speed
        else:
            self.motion.correct(box, at_s - self.seen_at_s)

    def _keep_course(self, box: Box, at_s: float) -> None:
        course = self.course
        self.is_cut = bool(course and course.has_slice(box, at_s))
        is_due = not course or at_s - course.at_s >= _COURSE_STEP_S
        self.is_frozen = self.is_as_it_was(box)
        if is_due and not (self.is_cut or self.is_frozen):
            self.course = Course(box, self.motion.speed, at_s)
