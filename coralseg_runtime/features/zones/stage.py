"""Follows a stream's tracks, zones and lines, and tells of each change."""

from __future__ import annotations

import logging
import threading
import time
from functools import partial
from typing import Any, Callable, Iterable, Mapping, TypeVar

from ...core.result import Event, Result
from ...core.seams import Stage
from ...core.settings import Settings
from ...core.stream.health import longest_gap_s
from ...errors import UsageError
from ...frames.frame import Size
from ...model.labels.classes import Classes
from ...system.log_once import LogOnce
from .finding import Watched
from .line import Line, predecessors
from .line_watch import LineWatch
from .tracking import Tracked, Tracking
from .visits import Happening
from .zone import CLEAR, UNKNOWN, Zone, ZoneStatus
from .zone_watch import Look, ZoneWatch

log = logging.getLogger("coralseg")

_Named = TypeVar("_Named", Zone, Line)


class Watcher(Stage):
    def __init__(self, settings: Settings, classes: Classes) -> None:
        self._camera, self._classes = settings.name, classes
        self._max_age_s = longest_gap_s(settings.max_fps)
        self._changing = threading.Lock()
        self._zones: dict[str, ZoneWatch] = {}  # replaced whole, so it is read without a lock
        self._lines: dict[str, LineWatch] = {}  # likewise
        self._tracking: Tracking | None = None
        self._log = LogOnce()
        self._may_refuse = True  # a zone that does not fit ends only a stream that has just opened
        self._published: Mapping[str, ZoneStatus] = {}
        self._told: Mapping[str, Any] = {}  # each zone's state, as its last event gave it

    def prepare(self, settings: Settings, size_hw: Size | None) -> Callable[[], None]:
        """A zone that is as it was keeps its state. A line keeps its counts if it is moved or
        renamed, and swaps them if it is turned round."""
        zones, lines = {}, {}
        for name, zone in _by_name(settings.zones, Zone).items():
            with settings.citing(f"zones.{name}"):
                zones[name] = self._zone_watch(zone, size_hw)
        for name, line in _by_name(settings.lines, Line).items():
            with settings.citing(f"lines.{name}"):
                lines[name] = self._line_watch(line)
        given = [watch.line for watch in lines.values()]
        lingers = any(watch.zone.linger_s is not None for watch in zones.values())
        needs_tracks = settings.track or lines or lingers

        def commit() -> None:
            gone = ", ".join(sorted({*self._zones, *self._lines} - {*zones, *lines}))
            if gone:  # also by a file that was cut short and is still valid
                log.warning("The camera %s no longer watches %s.", self._camera, gone)
            with self._changing:
                olds = {watch.line: watch for watch in self._lines.values()}
                for new, (old, is_turned) in predecessors(olds, given).items():
                    lines[new.name].take_over(olds[old], is_turned)
                self._tracking = (self._tracking or Tracking()) if needs_tracks else None
                self._zones, self._lines = zones, lines
                self._may_refuse &= not settings.reloads

        return commit

    def update(self, result: Result, at_s: float, age_s: float) -> Watched:
        with self._changing:
            all_zones, lines, tracking = self._zones, self._lines, self._tracking
        misfits = self._misfits(all_zones, result.frame.size_hw)
        zones = [zone for name, zone in all_zones.items() if name not in misfits]
        blindness, blind_cells = result.sight

        tracked = None
        if tracking and not blindness:
            waiting = [t for zone in zones for t in zone.tracks_out_of_sight(result, blind_cells)]
            tracked = tracking.update(result, at_s, waiting)
        if tracking:
            result.tracks = tracked.marks() if tracked else ()

        look = Look(result, at_s, age_s, bool(blindness), blind_cells, tracked)
        statuses = {name: ZoneStatus(zone.zone) for name, zone in all_zones.items()}
        happenings = []
        for zone in zones:
            statuses[zone.zone.name], visits = zone.update(look)
            happenings += visits
        if tracked:
            happenings += [each for line in lines.values() for each in _crossings(line, tracked)]

        events = (
            Event(kind, self._camera, name, result.time, label, track_id)
            for kind, name, label, track_id in happenings
        )
        in_doubt = tuple(name for name, line in lines.items() if tracked and line.is_in_doubt)
        problems = _unseen(zones, blindness), _slowness(zones), _doubt(in_doubt), *misfits.values()
        counts = {line.line: line.counts for line in lines.values()}
        return Watched(statuses, counts, tuple(events), tuple(filter(None, problems)), in_doubt)

    def publish(self, result: Result, age_s: float) -> tuple[Event, ...]:
        """A result that comes too late may still raise an alarm, but never call a zone clear."""
        found = result.findings.get("zones")  # none if a reload has only just brought the stage
        self._published = found.zones if isinstance(found, Watched) else {}
        seen, now = self._statuses(0), self._statuses(age_s)
        states = {
            n: (now[n] if s.state == CLEAR and n in now else s).state for n, s in seen.items()
        }
        return self._changes(states, result.time)

    def as_of(self, age_s: float) -> Watched:
        return Watched(self._statuses(age_s), {w.line: w.counts for w in self._lines.values()})

    def lapses(self, age_s: float) -> tuple[Event, ...]:
        """Only the changes to "unknown": without a new result there is nothing else to tell."""
        states = {
            name: UNKNOWN if status.state == UNKNOWN else self._told.get(name, UNKNOWN)
            for name, status in self._statuses(age_s).items()
        }
        return self._changes(states, round(time.time(), 3))

    def next_lapse_s(self, age_s: float) -> float | None:
        left_s = (watch.max_age_s - age_s for watch in self._zones.values())
        return min((each for each in left_s if each >= 0), default=None)

    def _statuses(self, age_s: float) -> dict[str, ZoneStatus]:
        """Today's zones, as far as the last result can tell of them at that age."""
        zones = {}
        for name, watch in self._zones.items():
            status = self._published.get(name)
            is_known = status and status.zone is watch.zone and age_s <= watch.max_age_s
            zones[name] = status if status and is_known else ZoneStatus(watch.zone)
        return zones

    def _changes(self, states: Mapping[str, Any], at: float) -> tuple[Event, ...]:
        told, self._told = self._told, states
        return tuple(
            Event(state, self._camera, name, at)
            for name, state in states.items()
            if state != told.get(name, UNKNOWN)
        )

    def _misfits(self, zones: dict[str, ZoneWatch], size_hw: Size) -> dict[str, str]:
        """Why zones cannot be watched, as when a camera comes back with a smaller picture."""
        misfits = {}
        for name, zone in zones.items():
            try:
                zone.check_fit(size_hw)
            except UsageError as error:
                if self._may_refuse:
                    raise
                misfits[name] = str(error)
        self._may_refuse = False
        return misfits

    def _zone_watch(self, zone: Zone, size_hw: Size | None) -> ZoneWatch:
        watch = self._zones.get(zone.name)
        if watch and watch.given == zone:
            return watch
        prefix = f"{self._camera}: " * (self._camera != "default")
        warn = partial(self._log.warning, "%s%s", prefix)
        watch = ZoneWatch(zone, self._classes, zone.max_age_s or self._max_age_s, warn)
        if size_hw:
            watch.check_fit(size_hw)
        return watch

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
        return LineWatch(line, {self._classes.name_of(i) for i in ids})


def _by_name(given: Any, kind: type[_Named]) -> dict[str, _Named]:
    named: dict[str, _Named] = {}
    plural = f"{kind.__name__.lower()}s"
    for each in [given] if isinstance(given, kind) else given or ():
        if not isinstance(each, kind):
            raise UsageError(f"{plural} is a list of {kind.__name__}, and cannot hold {each!r}.")
        if each.name in named:
            raise UsageError(f"Two {plural} are called {each.name!r}. Rename one.")
        named[each.name] = each
    return named


def _crossings(line: LineWatch, tracked: Tracked) -> list[Happening]:
    crossings = line.update(tracked.known, tracked.size_hw)
    return [Happening(kind, line.line.name, str(t.label), t.id) for kind, t in crossings]


def _unseen(watches: Iterable[ZoneWatch], blindness: str | None) -> str | None:
    names = " and ".join(repr(watch.zone.name) for watch in watches if watch.is_blind)
    if not names:
        return None
    if blindness:
        return f"The zone {names} cannot be seen."
    return f"Most of the zone {names} is black or burnt out. Check the lens and the light."


def _doubt(lines: Iterable[str]) -> str | None:
    names = " and ".join(map(repr, lines))
    return (names or None) and (
        f"The line {names} cannot tell which way a row of like things moves, and counts none of "
        "them. Get more results a second, or start with the row out of view."
    )


def _slowness(watches: Iterable[ZoneWatch]) -> str | None:
    """Why zones stay unknown although results come."""
    names = " and ".join(repr(watch.zone.name) for watch in watches if watch.is_starved)
    if not names:
        return None
    return (
        f"Results come too slowly for the zone {names}. "
        "Give it a longer max_age_s, or use a faster model or device."
    )
