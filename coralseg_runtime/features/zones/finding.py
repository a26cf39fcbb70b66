"""A camera's zones and lines at one moment: as JSON, as metrics, and on the overlay."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping

import cv2
import numpy as np

from ...core.result import Event
from ...core.seams import Finding, Metric
from ...imaging.areas import outline_of
from ...imaging.boxes import Box
from ...imaging.legend import draw_tag
from ...imaging.marks import line_width
from .line import IN, OUT, Line
from .zone import CLEAR, OCCUPIED, STATES, UNKNOWN, ZoneStatus

# Where zones lie on each other, the earlier state shows.
ZONE_COLORS = {OCCUPIED: (255, 70, 60), UNKNOWN: (255, 200, 40), CLEAR: (60, 220, 110)}
LINE_COLOR = (70, 200, 255)


@dataclass(frozen=True, eq=False)
class Watched(Finding):
    zones: Mapping[str, ZoneStatus] = field(default_factory=dict)
    lines: Mapping[Line, Mapping[str, int]] = field(default_factory=dict)  # "in" and "out"
    events: tuple[Event, ...] = ()
    problems: tuple[str, ...] = ()
    in_doubt: tuple[str, ...] = ()  # the lines that cannot count just now

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        return {line.name: dict(counts) for line, counts in self.lines.items()}

    def to_dict(self) -> dict[str, Any]:
        zones = {name: status.to_dict() for name, status in self.zones.items()}
        return {"zones": zones or None, "lines": self.counts or None}

    def metrics(self) -> Iterator[Metric]:
        zones = self.zones.items()
        states: Any = {(name, s): float(zone.state == s) for name, zone in zones for s in STATES}
        yield Metric("zone_state", "1 for its state.", ["zone", "state"], states)
        shares: Any = {(name,): zone.coverage for name, zone in zones}
        yield Metric("zone_coverage_ratio", "Share of the zone.", ["zone"], shares)
        counts: Any = {(name,): zone.count for name, zone in zones}
        yield Metric("zone_instances", "Instances in the zone.", ["zone"], counts)
        counts = {(name, way): n for name, ways in self.counts.items() for way, n in ways.items()}
        yield Metric("line_crossings", "Objects that crossed.", ["line", "direction"], counts, True)

    def draw(self, overlay: np.ndarray, order: int) -> None:
        self._draw_zones(overlay, order)
        self._draw_lines(overlay, LINE_COLOR[::order])

    def _draw_zones(self, image: np.ndarray, order: int) -> None:
        zones = [
            (outline_of(status.zone.region, image.shape[:2]), f"{name}: {state}", color[::order])
            for state, color in ZONE_COLORS.items()
            for name, status in self.zones.items()
            if status.state == state
        ]
        for corners, _, color in reversed(zones):
            cv2.polylines(image, [corners], True, color, line_width(image) + 1)
        taken: list[Box] = []  # so that no text hides another
        for corners, text, color in zones:  # at the bottom, away from the legend
            left, bottom = max(corners.tolist(), key=lambda corner: (corner[1], -corner[0]))
            taken.append(draw_tag(image, text, (left, bottom), color, taken))

    def _draw_lines(self, image: np.ndarray, color: tuple[int, ...]) -> None:
        """Each has an arrow that points "in"."""
        width, length = line_width(image) + 1, max(8, min(image.shape[:2]) // 14)
        taken: list[Box] = []
        for line, counts in self.lines.items():
            ends = outline_of(line.points, image.shape[:2]).tolist()
            _, start, end = cv2.clipLine((0, 0, *image.shape[1::-1]), *map(tuple, ends))
            dx, dy = end[0] - start[0], end[1] - start[1]
            scale = length / max(1.0, math.hypot(dx, dy))
            x, y = start[0] + dx // 2, start[1] + dy // 2
            tip = x + round(dy * scale), y - round(dx * scale)
            cv2.line(image, start, end, color, width)
            cv2.arrowedLine(image, (x, y), tip, color, width, tipLength=0.35)
            text = f"{line.name}: {counts[IN]} in, {counts[OUT]} out"
            corner = x + width, min(y, tip[1]) - length // 3
            taken.append(draw_tag(image, text, corner, color, taken))
