"""Measures what one result has in a zone. It remembers nothing of earlier ones."""

from __future__ import annotations

from typing import Container, NamedTuple, Sequence

import cv2
import numpy as np

from ...core.result import Result
from ...frames.frame import Size
from ...imaging.areas import Area, Points, area_of, resized_area, shared_part, union_pixels
from ...imaging.overlay import select
from ...imaging.prediction import Instance
from ...model.labels.classes import Classes
from .track import Track
from .tracking import Tracked
from .zone import DEFAULT_ABOVE

_MOST_BLIND = 0.6  # of the zone
_GRAZING = 0.15  # an instance with less of itself in the zone, and little of that, is not counted


class Occupant(NamedTuple):
    label: str
    track: Track | None  # None for all of a class
    share: float  # of the zone
    is_counted: bool = False


class Reading(NamedTuple):
    coverage: float
    counted: int | None  # instances; None with a semantic model
    is_above: bool
    classes: list[Occupant]  # those with any pixel in the zone


class ZoneGauge:
    def __init__(
        self, ids: Sequence[int], points: Points | None, above: float | None, classes: Classes
    ) -> None:
        self.above = DEFAULT_ABOVE if above is None else above
        self._ids, self._points, self._classes = ids, points, classes
        self._goes_by_count = above is None
        self._has_background = not set(ids).isdisjoint(classes.background)
        self._frame_hw = (0, 0)
        self._areas: dict[Size, Area] = {}  # at the frame's size, and at smaller ones

    def area(self, frame_hw: Size, size_hw: Size | None = None) -> Area:
        if frame_hw != self._frame_hw:
            self._areas = {frame_hw: area_of(self._points, "shares", frame_hw)}
            self._frame_hw = frame_hw
        if size_hw and size_hw not in self._areas:
            self._areas[size_hw] = resized_area(self._areas[frame_hw], frame_hw, size_hw)
        return self._areas[size_hw or frame_hw]

    def read(self, result: Result) -> Reading:
        area, instances = self.area(result.frame.size_hw), result.instances
        own = [each for each in instances or () if each.class_id in self._ids]
        parts = [(each, part) for each in own for part in [shared_part(area, *each[2:])] if part]
        counted = [each.class_id for each, part in parts if _is_counted(each, part, area)]
        if instances is None or self._has_background:
            shares = {i: result.coverage([i], area) for i, _ in result.shares() if i in self._ids}
            coverage = sum(shares.values(), 0.0)
        else:  # not from the mask, in which another class's instance may lie over them
            shares = {
                i: union_pixels([part for each, part in parts if each.class_id == i]) / area.pixels
                for i in dict.fromkeys(each.class_id for each, _ in parts)
            }
            coverage = sum(shares.values(), 0.0)
            if len(shares) > 1:
                coverage = union_pixels([part for _, part in parts]) / area.pixels
        name_of = self._classes.name_of
        return Reading(
            coverage,
            None if instances is None else len(counted),
            coverage > self.above or (self._goes_by_count and bool(counted)),
            [
                Occupant(name_of(i), None, share, i in counted)
                for i, share in shares.items()
                if share
            ],
        )

    def objects(
        self, result: Result, tracked: Tracked, of_any_class: Container[object]
    ) -> list[Occupant]:
        """Those with any pixel in the zone: of its classes, and the tracks `of_any_class`."""
        area, found = self.area(result.frame.size_hw, tracked.size_hw), []
        for each, track in zip(tracked.objects, tracked.tracks):
            if track and (each.class_id in self._ids or track in of_any_class):
                part = shared_part(area, each.box, each.patch)
                if part:
                    label, share = self._classes.name_of(each.class_id), part.pixels / area.pixels
                    is_counted = result.instances is not None and _is_counted(each, part, area)
                    found.append(Occupant(label, track, share, is_counted))
        return found

    def filling(self, occupants: list[Occupant], reading: Reading) -> list[Occupant]:
        """Those that would each occupy the zone. If only all of them together do, the largest."""
        found = [
            each
            for each in occupants
            if each.share > self.above or (self._goes_by_count and each.is_counted)
        ]
        if reading.is_above and not found:
            return sorted(occupants, key=lambda each: -each.share)[:1]
        return found

    def is_blind(self, result: Result, blind_cells: np.ndarray) -> bool:
        area = self.area(result.frame.size_hw, blind_cells.shape[:2])
        return area.pixels_of(blind_cells.view(np.uint8), [1]) > _MOST_BLIND * area.pixels

    def shows_in_light(self, result: Result, blind_cells: np.ndarray, reading: Reading) -> bool:
        """Whether it is occupied even by what is outside the blind cells, as by torchlight."""
        if reading.counted or not reading.is_above:
            return reading.is_above
        size_hw = blind_cells.shape[:2]
        area = self.area(result.frame.size_hw, size_hw)
        mask = cv2.resize(result.mask, size_hw[::-1], interpolation=cv2.INTER_NEAREST)
        is_lit = cv2.dilate(blind_cells.view(np.uint8), np.ones((5, 5), np.uint8)) == 0
        seen = select(mask, self._ids) & is_lit
        return area.pixels_of(seen.view(np.uint8), [1]) > self.above * area.pixels


def _is_counted(instance: Instance, part: Area, zone: Area) -> bool:
    if part.pixels > DEFAULT_ABOVE * zone.pixels:
        return True
    return part.pixels >= _GRAZING * cv2.countNonZero(instance.patch.view(np.uint8))
