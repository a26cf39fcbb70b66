"""Scans each result of a stream that has a ground."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Callable

import numpy as np

from ...core.result import Result
from ...core.seams import Finding, Stage
from ...core.settings import Settings
from ...errors import UsageError
from ...frames.frame import Size
from ...model.labels.classes import Classes, Names
from .beams import beams_of
from .ground import GivenGround, Ground, Scan, scan_of
from .marks import draw_ground


@dataclass(frozen=True, eq=False)
class Scanned(Finding):
    ground: Ground
    scan: Scan | None  # None if that ground does not suit the picture
    problems: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {"nearest": self.scan.to_dict() if self.scan else {"state": "unknown"}}

    def draw(self, overlay: np.ndarray, order: int) -> None:
        if self.scan:
            draw_ground(overlay, self.scan, order)


class Scanner(Stage):
    def __init__(self, classes: Classes) -> None:
        self._classes = classes
        self._in_force: tuple[Ground, list[int], bool] | None = None

    def prepare(self, settings: Settings, size_hw: Size | None) -> Callable[[], None]:
        with settings.citing("ground"):
            wanted = None if settings.ground is None else self._checked(settings.ground)

        def commit() -> None:
            self._in_force = wanted

        return commit

    def update(self, result: Result, at_s: float, age_s: float) -> Scanned | None:
        """A problem does not end the stream, since a ground may change during a run."""
        in_force = self._in_force
        if not in_force:
            return None
        (ground, free, fits_range), blind = in_force, result.sight.blind_cells
        try:
            scan = scan_of(ground, result.frame, result.mask, free, blind, fits_range)
        except UsageError as error:
            return Scanned(ground, None, (str(error),))
        beams = beams_of(scan.view, scan.max_range_m)
        if not beams or beams.can_be_free:
            return Scanned(ground, scan)
        problem = (
            f"The picture ends {beams.farthest_m:.2f} m away, so no direction can be free for "
            f"{scan.max_range_m:g} m. Lower max_range_m, or tilt the camera up."
        )
        return Scanned(ground, scan, (problem,))

    def _checked(self, given: Any) -> tuple[Ground, list[int], bool]:
        is_keys = isinstance(given, GivenGround)
        ground = Ground(**given.keywords) if is_keys else given
        if not (isinstance(ground, Ground) and ground.free):
            raise UsageError(
                "A stream's ground must be a Ground that names the classes to drive on, such as "
                "Ground(height_m=0.5, pitch_deg=12, fov_deg=70, free='floor')."
            )
        return ground, self._classes.ids_of(ground.free), is_keys and given.fits_range


def scan_result(
    result: Result, ground: Ground | None, free: Names | None, max_range_m: float | None
) -> Scan:
    found = result.findings.get("ground")
    ground = ground or (found.ground if isinstance(found, Scanned) else None)
    if isinstance(ground, Ground) and free is None:
        free = ground.free
    if not isinstance(ground, Ground) or free is None:
        raise UsageError('scan needs a Ground and its free classes: scan(ground, "floor").')
    if max_range_m is not None:
        ground = replace(ground, max_range_m=max_range_m)
    ids = result.classes.ids_of(free)
    return scan_of(ground, result.frame, result.mask, ids, result.sight.blind_cells)
