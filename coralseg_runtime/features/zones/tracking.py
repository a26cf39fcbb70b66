"""Gives each object of a stream's scenes its track."""

from __future__ import annotations

import math
from typing import Iterable, NamedTuple

import cv2
import numpy as np

from ..frame import Size
from ..results.prediction import Instance
from ..results.result import TrackMark
from ..results.scene import Scene
from .tracks import Sighting, Track, Tracks

_LONGEST_STEP_S = 1.0  # nobody goes missing while the camera sees nothing
_MASK_SIDE = 256  # a semantic model's regions are found in a mask of this size
_SPECK = 0.0005  # of the frame
_MOST_REGIONS = 100


class Tracked(NamedTuple):
    """One scene's objects."""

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
        self._clock_s, self._last_at_s = 0.0, -math.inf

    def update(self, scene: Scene, at_s: float, out_of_sight: Iterable[Track]) -> Tracked:
        """The tracks `out_of_sight` are in a blind zone, and so are not lost by going unseen."""
        self._clock_s += min(max(at_s - self._last_at_s, 0.0), _LONGEST_STEP_S)
        self._last_at_s = max(at_s, self._last_at_s)
        for track in out_of_sight:
            track.wait(self._clock_s)
        size_hw, objects = scene.frame.size_hw, scene.instances
        if objects is None:
            size_hw, objects = _regions_of(scene)
        name_of = scene.classes.name_of
        sightings = [Sighting(each.box, each.score, name_of(each.class_id)) for each in objects]
        tracks = self._tracks.update(sightings, self._clock_s)
        return Tracked(size_hw, objects, tracks, self._tracks.known)


def _regions_of(scene: Scene) -> tuple[Size, list[Instance]]:
    """The largest first. Each counts as sure: its mean confidence would cost more than the rest."""
    height, width = scene.frame.size_hw
    scale = min(1.0, _MASK_SIDE / max(height, width))
    height, width = max(1, round(height * scale)), max(1, round(width * scale))
    in_view = [i for i, share in scene.shares() if share >= _SPECK]
    mask = cv2.resize(scene.mask, (width, height), interpolation=cv2.INTER_NEAREST)
    found = []
    for class_id in (i for i in in_view if i not in scene.classes.background):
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
