"""Scans each scene of a stream that has a ground."""

from __future__ import annotations

import numpy as np

from ..errors import UsageError
from ..ground import Ground, Scan, scan_of
from ..imaging.beams import beams_of
from ..labels.classes import Classes
from ..results.scene import Scene


class GroundWatch:
    def __init__(self, ground: Ground, classes: Classes) -> None:
        if not (isinstance(ground, Ground) and ground.free):
            raise UsageError(
                "A stream's ground must be a Ground that names the classes to drive on, such as "
                "Ground(height_m=0.5, pitch_deg=12, fov_deg=70, free='floor')."
            )
        self.ground, self._free = ground, classes.ids_of(ground.free)

    def scan(self, scene: Scene, blind: np.ndarray | None) -> tuple[Scan | None, str | None]:
        """With any problem, which does not end the stream: a ground may change during a run."""
        try:
            scan = scan_of(self.ground, scene.frame, scene.mask, self._free, blind)
        except UsageError as error:
            return None, str(error)
        beams = beams_of(scan.view, scan.max_range_m)
        if not beams or beams.can_be_free:
            return scan, None
        return scan, (
            f"The picture ends {beams.farthest_m:.2f} m away, so no direction can be free for "
            f"{scan.max_range_m:g} m. Lower max_range_m, or tilt the camera up."
        )
