"""Follows one zone from scene to scene. In doubt, it is unknown."""

from __future__ import annotations

import math

from ..errors import UsageError
from ..imaging.areas import Area, area_of, check_shares
from ..labels.classes import Classes
from ..results.scene import Scene
from ..zones import CLEAR, OCCUPIED, UNKNOWN, Zone, ZoneStatus

_ROUNDING_S = 1e-6
_MOST_LATE = 3  # results in a row, before that counts as a problem


class ZoneWatch:
    def __init__(self, zone: Zone, classes: Classes, max_age_s: float) -> None:
        try:
            self._ids = classes.ids_of(zone.classes)
            self._points = None if zone.region is None else check_shares(zone.region)
        except UsageError as error:
            raise UsageError(f"Zone {zone.name!r}: {error}") from None
        self.zone, self.max_age_s = zone, max_age_s
        self._areas: dict[tuple[int, int], Area] = {}  # for the last frame's size
        self._state = UNKNOWN
        self._late_results = 0  # in a row
        self._is_above: bool | None = None  # since `_since_s`, without a break
        self._since_s = self._seen_at_s = -math.inf
        self._first_above_s = math.inf  # since it was last below for hold_s

    @property
    def is_starved(self) -> bool:
        """Whether results keep coming too late or too seldom for it."""
        return self._late_results > _MOST_LATE

    def update(self, scene: Scene, is_blind: bool, at_s: float, age_s: float) -> ZoneStatus:
        at_s = max(at_s, self._seen_at_s)  # a late frame must not backdate the hold
        area = self._area_in(scene.frame.size_hw)
        coverage, instances = scene.coverage(self._ids, area), scene.instances_in(self._ids, area)
        follows_gap = at_s - self._seen_at_s > self.max_age_s + _ROUNDING_S
        self._late_results = self._late_results + 1 if follows_gap or age_s > self.max_age_s else 0
        # Time in which nothing was seen counts towards neither state.
        if is_blind or follows_gap:
            self._state, self._is_above = UNKNOWN, None
        if not is_blind:
            self._state = self._next_state(self._state, coverage > self.zone.above, at_s)
        self._seen_at_s = at_s
        count = None if instances is None else len(instances)
        return ZoneStatus(self.zone, self._state, coverage, count)

    def _area_in(self, size_hw: tuple[int, int]) -> Area:
        if size_hw not in self._areas:
            self._areas = {size_hw: area_of(self._points, "shares", size_hw)}
        return self._areas[size_hw]

    def _next_state(self, state: str, is_above: bool, at_s: float) -> str:
        def has_lasted(since_s: float, needed_s: float) -> bool:
            return at_s - since_s >= needed_s - _ROUNDING_S

        if is_above != self._is_above:
            self._is_above, self._since_s = is_above, at_s
        if is_above:
            self._first_above_s = min(self._first_above_s, at_s)
            if has_lasted(self._since_s, self.zone.confirm_s):
                return OCCUPIED
            if state == CLEAR and has_lasted(self._first_above_s, self.zone.confirm_s):
                return UNKNOWN  # someone whom the model sees on and off is never confirmed
        elif has_lasted(self._since_s, self.zone.hold_s):
            self._first_above_s = math.inf
            return CLEAR
        return state
