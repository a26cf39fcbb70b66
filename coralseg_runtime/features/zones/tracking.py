"""Gives each object of a stream's results its track."""

from __future__ import annotations

from collections import deque
from statistics import median_low
from typing import Iterable, NamedTuple

import cv2
import numpy as np

from ...core.result import Result, TrackMark
from ...frames.frame import Size
from ...imaging.prediction import Instance
from .track import Sighting, Track
from .tracks import Tracks

_USUAL_GAPS = 7  # the latest, whose median is the usual one
_MASK_SIDE = 256  # a semantic model's regions are found in a mask of this size
_SPECK = 0.0005  # of the frame
_MOST_REGIONS = 100


class Tracked(NamedTuple):
    """One result's objects."""

    size_hw: Size  # of the picture in whose pixels they are
    objects: list[Instance]
    tracks: list[Track | None]  # for each of those
    known: list[Track]  # hidden ones too

    def marks(self) -> tuple[TrackMark, ...]:
        height, width = self.size_hw
        return tuple(
            TrackMark(
                track.id if track else None,
                class_id,
                (x0 / width, y0 / height, x1 / width, y1 / height),
            )
            for (class_id, _, (x0, y0, x1, y1), _), track in zip(self.objects, self.tracks)
        )


class Tracking:
    def __init__(self) -> None:
        self._tracks = Tracks()
        self._clock_s = 0.0
        self._last_at_s: float | None = None
        self._gaps_s: deque[float] = deque(maxlen=_USUAL_GAPS)

    def update(self, result: Result, at_s: float, out_of_sight: Iterable[Track]) -> Tracked:
        """The tracks `out_of_sight` are in a blind zone, and so are not lost by going unseen."""
        self._advance_clock(at_s)
        for track in out_of_sight:
            track.wait(self._clock_s)
        size_hw, objects = result.frame.size_hw, result.instances
        if objects is None:
            size_hw, objects = _regions_of(result)
        name_of = result.classes.name_of
        sightings = [Sighting(each.box, each.score, name_of(each.class_id)) for each in objects]
        tracks = self._tracks.update(sightings, self._clock_s)
        return Tracked(size_hw, objects, tracks, self._tracks.known)

    def _advance_clock(self, at_s: float) -> None:
        """A usual gap is at most a second, or a slow stream would lose a track at each miss."""
        if self._last_at_s is not None:
            at_s = max(at_s, self._last_at_s)
            self._gaps_s.append(at_s - self._last_at_s)
            self._clock_s += self._gaps_s[-1] / max(1.0, median_low(self._gaps_s))
        self._last_at_s = at_s


def _regions_of(result: Result) -> tuple[Size, list[Instance]]:
    """The largest first. Each counts as sure: its mean confidence would cost more than the rest."""
    height, width = result.frame.size_hw
    scale = min(1.0, _MASK_SIDE / max(height, width))
    height, width = max(1, round(height * scale)), max(1, round(width * scale))
    in_view = [i for i, share in result.shares() if share >= _SPECK]
    mask = cv2.resize(result.mask, (width, height), interpolation=cv2.INTER_NEAREST)
    found = []
    for class_id in (i for i in in_view if i not in result.classes.background):
        selected: np.ndarray = cv2.inRange(mask, (class_id,), (class_id,))
        for outline in cv2.findContours(selected, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, box_w, box_h = cv2.boundingRect(outline)
            if box_w * box_h >= _SPECK * mask.size:
                patch = np.zeros((box_h, box_w), np.uint8)
                cv2.drawContours(patch, [outline], 0, (1,), cv2.FILLED, offset=(-left, -top))
                patch &= selected[top : top + box_h, left : left + box_w]
                box = left, top, left + box_w, top + box_h
                found.append(Instance(class_id, 1.0, box, patch.view(bool)))
    return (height, width), sorted(found, key=lambda each: -each.patch.size)[:_MOST_REGIONS]
