"""What follows the model, in a stream's order: smoothing, then zones, and then a whole result."""

from __future__ import annotations

import threading
from typing import Iterable

from ..errors import UsageError
from ..freshness import longest_gap_s
from ..ground import Ground
from ..imaging.obscured import is_obscured
from ..labels.classes import Classes
from ..results.result import ALL_BLIND, Findings, Result
from ..results.scene import Scene
from ..zones import Zone, ZoneStatus
from .ground_watch import GroundWatch
from .smoother import Smoother
from .zone_watch import ZoneWatch

_OBSCURED = "The picture shows nothing. Check the lens and the light."


class Watcher:
    def __init__(
        self,
        camera: str,
        classes: Classes,
        zones: Iterable[Zone],
        *,
        max_fps: float | None,
        smooth: bool,
        is_turned: bool,
    ) -> None:
        self._camera, self._classes, self._is_turned = camera, classes, is_turned
        self._max_age_s = longest_gap_s(max_fps)
        self._smoother = Smoother(max_fps) if smooth else None
        self._changing = threading.Lock()
        self._zones: dict[str, ZoneWatch] = {}  # replaced whole, so it is read without a lock
        self._ground: GroundWatch | None = None
        self.set_zones(zones)

    def set_ground(self, ground: Ground | None) -> None:
        """Raises UsageError, and then changes nothing."""
        self._ground = None if ground is None else GroundWatch(ground, self._classes)

    def set_zones(self, zones: Iterable[Zone]) -> None:
        """A zone that is as it was keeps its state. Raises UsageError, and then changes nothing."""
        with self._changing:
            watches: dict[str, ZoneWatch] = {}
            for zone in [zones] if isinstance(zones, Zone) else zones:
                if not isinstance(zone, Zone):
                    raise UsageError(f"zones is a list of Zone, and cannot hold {zone!r}.")
                if zone.name in watches:
                    raise UsageError(f"Two zones are called {zone.name!r}. Rename one.")
                watch = self._zones.get(zone.name)
                if not (watch and watch.zone == zone):
                    watch = ZoneWatch(zone, self._classes, zone.max_age_s or self._max_age_s)
                watches[zone.name] = watch
            self._zones = watches

    def finish(self, scene: Scene, at_s: float, age_s: float, doubt: str | None = None) -> Result:
        """For one scene at a time, in order. Both times are on the source's own clock.

        `doubt` says why the source cannot be trusted, although its frames come.
        """
        if self._smoother:
            scene = self._smoother.smooth(scene, at_s)
        obscured, watches = (
            is_obscured(scene.frame.at_least((60, 96)), self._is_turned),
            self._zones,
        )
        is_blind = obscured or bool(doubt)
        zones = {name: w.update(scene, is_blind, at_s, age_s) for name, w in watches.items()}
        blind_cells, ground = ALL_BLIND if is_blind else None, self._ground
        scan, no_scan = ground.scan(scene, blind_cells) if ground else (None, None)
        problems = (_OBSCURED if obscured else doubt, _slowness(watches.values()), no_scan)
        findings = Findings(
            obscured=obscured,
            zones=zones,
            blind_zones=frozenset(zones if is_blind else ()),
            blind_cells=blind_cells,
            ground=ground.ground if ground else None,
            scan=scan,
            problems=tuple(filter(None, problems)),
        )
        return Result(scene, self._camera, findings)

    def zones_as_of(self, found: Findings, age_s: float) -> dict[str, ZoneStatus]:
        """Today's zones, as far as findings of that age can tell of them."""
        zones = {}
        for name, watch in self._zones.items():
            status = None if name in found.blind_zones else found.zones.get(name)
            is_known = status and status.zone is watch.zone and age_s <= watch.max_age_s
            zones[name] = status if status and is_known else ZoneStatus(watch.zone)
        return zones

    def next_lapse_s(self, age_s: float) -> float | None:
        """How long until a result of that age is too old for one more zone."""
        left_s = (watch.max_age_s - age_s for watch in self._zones.values())
        return min((each for each in left_s if each >= 0), default=None)


def _slowness(watches: Iterable[ZoneWatch]) -> str | None:
    """Why zones stay unknown although results come."""
    names = [repr(watch.zone.name) for watch in watches if watch.is_starved]
    if not names:
        return None
    return (
        f"Results come too slowly for the zone {' and '.join(names)}. "
        "Give it a longer max_age_s, or use a faster model or device."
    )
