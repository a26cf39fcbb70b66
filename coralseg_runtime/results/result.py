"""One finished result: a scene, and what its stream made of it. Nothing changes it later."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from ..event import Event
from ..frame import Frame
from ..ground import Ground, Scan
from ..imaging.areas import Area, area_of
from ..imaging.boxes import Box, overlaps
from ..imaging.obscured import LEAST_HW, sight_of
from ..lines import Line
from ..zones import ZoneStatus
from .regions import Region
from .scene import Scene

ALL_BLIND = np.ones((1, 1), bool)


class TrackMark(NamedTuple):
    id: int | None
    class_id: int
    box: Box  # in shares


class LineStatus(NamedTuple):
    line: Line
    counts: Mapping[str, int]  # "in" and "out"


@dataclass(frozen=True, eq=False)
class Findings:
    """What a stream made of a scene. It holds no pixels, so it may outlive a large picture."""

    obscured: bool | None = None  # None outside a stream, where it is judged only when asked
    zones: Mapping[str, ZoneStatus] = field(default_factory=dict)
    blind_zones: frozenset[str] = frozenset()  # whose coverage says nothing
    lines: Mapping[str, LineStatus] = field(default_factory=dict)
    tracks: tuple[TrackMark, ...] = ()  # one for each instance, or for each larger region
    blind_cells: np.ndarray | None = None  # over the frame; all of it if obscured or in doubt
    ground: Ground | None = None
    scan: Scan | None = None  # None also if that ground does not suit the picture
    problems: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Result:
    scene: Scene
    camera: str = "default"
    findings: Findings = field(default_factory=Findings)
    events: tuple[Event, ...] = ()  # without their `result`, which is this one

    @property
    def frame(self) -> Frame:
        return self.scene.frame

    @property
    def obscured(self) -> bool:
        judged = self.findings.obscured
        return sight_of(self.frame.at_least(LEAST_HW)).is_obscured if judged is None else judged

    @property
    def blind_cells(self) -> np.ndarray | None:
        if self.findings.obscured is not None:
            return self.findings.blind_cells
        sight = sight_of(self.frame.at_least(LEAST_HW))
        return ALL_BLIND if sight.is_obscured else sight.blind_cells

    @property
    def line_counts(self) -> dict[str, dict[str, int]]:
        return {name: dict(status.counts) for name, status in self.findings.lines.items()}

    @property
    def latency_ms(self) -> float:
        """From capture to now. A file's frames are read ahead, so for them only the work counts."""
        is_read = self.frame.path is not None or self.frame.position_s is not None
        return sum(self.scene.timings.values()) if is_read else 1000 * self.scene.age_s

    def regions(self, ids: Sequence[int], area: Area, min_area: int = 1) -> list[Region]:
        """The scene's, each with the id of the track that it fits best."""
        regions, marks = self.scene.regions(ids, area, min_area), self.findings.tracks
        if not (regions and marks):
            return regions
        boxes = np.array([region.box for region in regions]) / (self.frame.size_hw[::-1] * 2)
        fits, _ = overlaps(boxes, np.array([mark.box for mark in marks]))
        labels = [self.scene.classes.name_of(mark.class_id) for mark in marks]
        fits *= [[region.label == label for label in labels] for region in regions]
        best_regions = fits.argmax(axis=0)
        for row, column in enumerate(fits.argmax(axis=1).tolist()):
            if fits[row, column] and best_regions[column] == row:
                regions[row].track_id = marks[column].id
        return regions

    def to_dict(self) -> dict[str, Any]:
        """Its JSON line."""
        scene, frame, zones = self.scene, self.frame, self.findings.zones
        record = {
            "sequence": frame.sequence,
            "time": wall_time(scene),
            "camera": self.camera,
            "device": scene.device,
            "latency_ms": round(self.latency_ms, 2),
            "width": frame.size_hw[1],
            "height": frame.size_hw[0],
            "obscured": self.obscured,
            "coverage": {name: round(share, 8) for name, share in scene.coverages().items()},
            "zones": {name: status.to_dict() for name, status in zones.items()} or None,
            "nearest": self._nearest() if self.findings.ground else None,
            "lines": self.line_counts or None,
            "events": [event.to_dict() for event in self.events] or None,
            "instances": None if scene.instances is None else self._instance_records(),
            "path": frame.path,
            "position_s": frame.position_s and round(frame.position_s, 3),
        }
        return {key: value for key, value in record.items() if value is not None}

    def _nearest(self) -> dict[str, Any]:
        return self.findings.scan.to_dict() if self.findings.scan else {"state": "unknown"}

    def _instance_records(self) -> list[dict[str, Any]]:
        whole = area_of(None, None, self.frame.size_hw)
        return [_as_record(r) for r in self.regions(self.scene.classes.foreground, whole)]


def wall_time(scene: Scene) -> float:
    """When its picture was captured, as `time.time()` counts."""
    return round(time.time() - scene.age_s, 3)


def _as_record(region: Region) -> dict[str, Any]:
    score = round(region.score or 0.0, 4)
    record = {"label": region.label, "score": score, "box": list(region.box), "area": region.area}
    return record if region.track_id is None else {**record, "track_id": region.track_id}
