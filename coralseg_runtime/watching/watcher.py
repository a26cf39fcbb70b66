"""What follows the model, in a stream's order: smoothing, tracks, zones and lines."""

from __future__ import annotations

import threading
from functools import partial
from typing import Any, Iterable, TypeVar

from ..errors import UsageError
from ..event import Event
from ..freshness import longest_gap_s
from ..ground import Ground
from ..imaging.obscured import LEAST_HW, Sight, sight_of
from ..labels.classes import Classes
from ..lines import Line
from ..results.result import ALL_BLIND, Findings, LineStatus, Result, wall_time
from ..results.scene import Scene
from ..system.log_once import LogOnce
from ..zones import Zone, ZoneStatus
from .ground_watch import GroundWatch
from .line_watch import LineWatch
from .smoother import Smoother
from .tracking import Tracked, Tracking
from .visits import Happening
from .zone_watch import Look, ZoneWatch

_OBSCURED = "The picture shows nothing. Check the lens and the light."
_SMEARED = "The picture is smeared. Clean the lens, and check its focus."
_Named = TypeVar("_Named", Zone, Line)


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
        lines: Iterable[Line] = (),
        track: bool = False,
    ) -> None:
        self._camera, self._classes, self._is_turned = camera, classes, is_turned
        self._max_age_s = longest_gap_s(max_fps)
        self._smoother = Smoother(max_fps) if smooth else None
        self._changing = threading.Lock()
        self._zones: dict[str, ZoneWatch] = {}  # replaced whole, so it is read without a lock
        self._lines: dict[str, LineWatch] = {}  # likewise
        self._track = track
        self._tracking: Tracking | None = None
        self._ground: GroundWatch | None = None
        self._log = LogOnce()
        self.watch(zones, lines)

    @property
    def lines(self) -> dict[str, Line]:
        return {name: watch.line for name, watch in self._lines.items()}

    @property
    def line_counts(self) -> dict[str, dict[str, int]]:
        return {name: dict(watch.counts) for name, watch in self._lines.items()}

    def set_ground(self, ground: Ground | None) -> None:
        """Raises UsageError, and then changes nothing."""
        self._ground = None if ground is None else GroundWatch(ground, self._classes)

    def watch(self, zones: Iterable[Zone], lines: Iterable[Line]) -> None:
        """A zone that is as it was keeps its state, and a line its counts, even if it has moved.

        Raises UsageError, and then changes nothing.
        """
        with self._changing:
            new_zones = {
                name: self._zone_watch(each) for name, each in _by_name(zones, Zone).items()
            }
            new_lines = {
                name: self._line_watch(each) for name, each in _by_name(lines, Line).items()
            }
            lingers = any(watch.zone.linger_s is not None for watch in new_zones.values())
            needs_tracks = self._track or new_lines or lingers
            self._tracking = (self._tracking or Tracking()) if needs_tracks else None
            self._zones, self._lines = new_zones, new_lines

    def finish(self, scene: Scene, at_s: float, age_s: float, doubt: str | None = None) -> Result:
        """For one scene at a time, in order. Both times are on the source's own clock.

        `doubt` says why the source cannot be trusted, although its frames come.
        """
        if self._smoother:
            scene = self._smoother.smooth(scene, at_s)
        with self._changing:
            zones, lines, tracking = self._zones, self._lines, self._tracking
        sight = sight_of(scene.frame.at_least(LEAST_HW), self._is_turned)
        blindness = _blindness(sight) or doubt
        blind_cells = ALL_BLIND if blindness else sight.blind_cells

        tracked = None
        if tracking and not blindness:
            waiting = [t for z in zones.values() for t in z.tracks_out_of_sight(scene, blind_cells)]
            tracked = tracking.update(scene, at_s, waiting)

        look = Look(scene, at_s, age_s, bool(blindness), blind_cells, tracked)
        statuses, happenings = {}, []
        for name, zone in zones.items():
            statuses[name], visits = zone.update(look)
            happenings += visits
        if tracked:
            happenings += [each for line in lines.values() for each in _crossings(line, tracked)]

        ground = self._ground
        scan, no_scan = ground.scan(scene, blind_cells) if ground else (None, None)
        problems = (
            blindness,
            _unseen(zones.values(), blindness),
            _slowness(zones.values()),
            no_scan,
        )
        findings = Findings(
            obscured=sight.is_obscured,
            zones=statuses,
            blind_zones=frozenset(name for name, zone in zones.items() if zone.is_blind),
            lines={name: LineStatus(line.line, line.counts) for name, line in lines.items()},
            tracks=tracked.marks() if tracked else (),
            blind_cells=blind_cells,
            ground=ground.ground if ground else None,
            scan=scan,
            problems=tuple(filter(None, problems)),
        )
        events = tuple(
            Event(kind, self._camera, name, wall_time(scene), label, track_id)
            for kind, name, label, track_id in happenings
        )
        return Result(scene, self._camera, findings, events)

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

    def _zone_watch(self, zone: Zone) -> ZoneWatch:
        watch = self._zones.get(zone.name)
        if watch and watch.given == zone:
            return watch
        prefix = f"{self._camera}: " * (self._camera != "default")
        warn = partial(self._log.warning, "%s%s", prefix)
        return ZoneWatch(zone, self._classes, zone.max_age_s or self._max_age_s, warn)

    def _line_watch(self, line: Line) -> LineWatch:
        before = self._lines.get(line.name)
        if before and before.line == line:
            return before
        try:
            ids = self._classes.ids_of(line.classes)
            if set(ids) <= set(self._classes.background):
                raise UsageError("The background has no objects to count. Name another class.")
        except UsageError as error:
            raise UsageError(f"Line {line.name!r}: {error}") from None
        watch = LineWatch(line, {self._classes.name_of(i) for i in ids})
        watch.counts = before.counts if before else watch.counts
        return watch


def _by_name(given: Any, kind: type[_Named]) -> dict[str, _Named]:
    named: dict[str, _Named] = {}
    plural = f"{kind.__name__.lower()}s"
    for each in [given] if isinstance(given, kind) else given:
        if not isinstance(each, kind):
            raise UsageError(f"{plural} is a list of {kind.__name__}, and cannot hold {each!r}.")
        if each.name in named:
            raise UsageError(f"Two {plural} are called {each.name!r}. Rename one.")
        named[each.name] = each
    return named


def _crossings(line: LineWatch, tracked: Tracked) -> list[Happening]:
    crossings = line.update(tracked.known, tracked.size_hw)
    return [Happening(kind, line.line.name, line.label_of(t), t.id) for kind, t in crossings]


def _blindness(sight: Sight) -> str | None:
    return _OBSCURED if sight.is_blank else _SMEARED if sight.is_smeared else None


def _unseen(watches: Iterable[ZoneWatch], blindness: str | None) -> str | None:
    names = " and ".join(repr(watch.zone.name) for watch in watches if watch.is_blind)
    if not names:
        return None
    if blindness:
        return f"The zone {names} cannot be seen."
    return f"Most of the zone {names} is black or burnt out. Check the lens and the light."


def _slowness(watches: Iterable[ZoneWatch]) -> str | None:
    """Why zones stay unknown although results come."""
    names = " and ".join(repr(watch.zone.name) for watch in watches if watch.is_starved)
    if not names:
        return None
    return (
        f"Results come too slowly for the zone {names}. "
        "Give it a longer max_age_s, or use a faster model or device."
    )
