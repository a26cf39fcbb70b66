"""One finished result: a scene, and what its stream made of it. Nothing changes it later."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, Mapping

import numpy as np

from ..event import Event
from ..frame import Frame
from ..ground import Ground, Scan
from ..imaging.areas import area_of
from ..imaging.obscured import is_obscured
from ..zones import ZoneStatus
from .regions import Region
from .scene import Scene

ALL_BLIND = np.ones((1, 1), bool)


@dataclass(frozen=True, eq=False)
class Findings:
    """What a stream made of a scene. It holds no pixels, so it may outlive a large picture."""

    obscured: bool | None = None  # None outside a stream, where it is judged only when asked
    zones: Mapping[str, ZoneStatus] = field(default_factory=dict)
    blind_zones: frozenset[str] = frozenset()  # whose coverage says nothing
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
        return is_obscured(self.frame.image) if judged is None else judged

    @property
    def blind_cells(self) -> np.ndarray | None:
        return ALL_BLIND if self.obscured else self.findings.blind_cells

    @property
    def latency_ms(self) -> float:
        """From capture to now. A file's frames are read ahead, so for them only the work counts."""
        is_read = self.frame.path is not None or self.frame.position_s is not None
        return sum(self.scene.timings.values()) if is_read else 1000 * self.scene.age_s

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
        return [_as_record(r) for r in self.scene.regions(self.scene.classes.foreground, whole)]


def wall_time(scene: Scene) -> float:
    """When its picture was captured, as `time.time()` counts."""
    return round(time.time() - scene.age_s, 3)


def _as_record(region: Region) -> dict[str, Any]:
    score = round(region.score or 0.0, 4)
    return {"label": region.label, "score": score, "box": list(region.box), "area": region.area}
