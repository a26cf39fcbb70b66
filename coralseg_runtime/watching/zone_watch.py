"""Follows a stream's zones from result to result. In doubt, a zone is unknown."""

from __future__ import annotations

import math
from typing import Iterable

from ..errors import UsageError
from ..imaging.areas import check_shares
from ..labels.classes import Classes
from ..results.segmentation import Segmentation
from ..zones import CLEAR, OCCUPIED, UNKNOWN, Zone, ZoneStatus

_DEFAULT_MAX_AGE_S = 2.0
_ROUNDING_S = 1e-6
_MOST_LATE = 3  # results in a row, before that counts as a problem


class ZoneWatch:
    def __init__(self, zones: Iterable[Zone], classes: Classes, max_fps: float | None) -> None:
        max_age_s = max(_DEFAULT_MAX_AGE_S, 2 / (max_fps or math.inf))
        self._trackers: dict[str, _Tracker] = {}
        for zone in [zones] if isinstance(zones, Zone) else zones:
            if not isinstance(zone, Zone):
                raise UsageError(f"zones is a list of Zone, and cannot hold {zone!r}.")
            if zone.name in self._trackers:
                raise UsageError(f"Two zones are called {zone.name!r}. Rename one.")
            self._trackers[zone.name] = _Tracker(zone, classes, zone.max_age_s or max_age_s)

    def update(self, result: Segmentation, at_s: float, age_s: float) -> dict[str, ZoneStatus]:
        """Both times are on the source's own clock."""
        return {name: each.update(result, at_s, age_s) for name, each in self._trackers.items()}

    @property
    def problem(self) -> str | None:
        """Why zones stay unknown although results come."""
        names = [repr(name) for name, t in self._trackers.items() if t.late_results > _MOST_LATE]
        if not names:
            return None
        return (
            f"Results come too slowly for the zone {' and '.join(names)}. "
            "Give it a longer max_age_s, or use a faster model or device."
        )

    def as_of(self, age_s: float) -> dict[str, ZoneStatus]:
        """`age_s` is that of the newest result."""
        return {name: tracker.as_of(age_s) for name, tracker in self._trackers.items()}


class _Tracker:
    def __init__(self, zone: Zone, classes: Classes, max_age_s: float) -> None:
        try:
            self._ids = classes.ids_of(zone.classes)
            self._points = None if zone.region is None else check_shares(zone.region)
        except UsageError as error:
            raise UsageError(f"Zone {zone.name!r}: {error}") from None
        self._zone, self._max_age_s = zone, max_age_s
        self._status = ZoneStatus(zone)
        self.late_results = 0  # in a row
        self._is_above: bool | None = None  # since `_since_s`, without a break
        self._since_s = self._seen_at_s = -math.inf
        self._first_above_s = math.inf  # since it was last below for hold_s

    def update(self, result: Segmentation, at_s: float, age_s: float) -> ZoneStatus:
        at_s = max(at_s, self._seen_at_s)  # a late frame must not backdate the hold
        state = self._status.state
        coverage = result.coverage(self._ids, self._points, units="shares")
        follows_gap = at_s - self._seen_at_s > self._max_age_s + _ROUNDING_S
        self.late_results = self.late_results + 1 if follows_gap or age_s > self._max_age_s else 0
        # Time in which nothing was seen counts towards neither state.
        if result.obscured or follows_gap:
            state, self._is_above = UNKNOWN, None
        if not result.obscured:
            state = self._next_state(state, coverage > self._zone.above, at_s)
        self._seen_at_s = at_s
        count = result._count_instances(self._ids, self._points)
        self._status = ZoneStatus(self._zone, state, coverage, count)
        return self._status

    def _next_state(self, state: str, is_above: bool, at_s: float) -> str:
        def has_lasted(since_s: float, needed_s: float) -> bool:
            return at_s - since_s >= needed_s - _ROUNDING_S

        if is_above != self._is_above:
            self._is_above, self._since_s = is_above, at_s
        if is_above:
            self._first_above_s = min(self._first_above_s, at_s)
            if has_lasted(self._since_s, self._zone.confirm_s):
                return OCCUPIED
            if state == CLEAR and has_lasted(self._first_above_s, self._zone.confirm_s):
                return UNKNOWN  # someone whom the model sees on and off is never confirmed
        elif has_lasted(self._since_s, self._zone.hold_s):
            self._first_above_s = math.inf
            return CLEAR
        return state

    def as_of(self, age_s: float) -> ZoneStatus:
        is_blind = age_s > self._max_age_s or self._is_above is None
        return ZoneStatus(self._zone) if is_blind else self._status
