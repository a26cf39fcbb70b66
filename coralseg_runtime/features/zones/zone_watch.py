"""Follows one zone from result to result. In doubt, it is unknown."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace
from statistics import median_low
from typing import TYPE_CHECKING, Callable, NamedTuple

import numpy as np

from ...core.result import Result
from ...errors import UsageError
from ...frames.frame import Frame, Size
from ...imaging.areas import check_shares, untangled
from ...model.labels.classes import Classes
from .track import Track
from .tracking import Tracked
from .visits import Happening, Visits
from .zone import CLEAR, OCCUPIED, UNKNOWN, Zone, ZoneStatus, has_lasted
from .zone_gauge import Reading, ZoneGauge

if TYPE_CHECKING:
    from ...core.typed import ZoneState

_ROUNDING_S = 1e-6
_MOST_LATE = 3  # results in a row, before that counts as a problem
_FEW_PIXELS, _FEW_SHARE = 50, 0.0005  # of the frame
_STALL = 1.5  # times the usual gap between results
_USUAL_GAPS = 7  # the latest, whose median is the usual one
_JITTER_S = 0.25  # a shorter gap is no stall, unless it is over a quarter of hold_s
_FAINT_S = 2.0  # for which a class stays below `above`, before that is said


class Look(NamedTuple):
    """One frame, as the zones get it. Both times are on the source's own clock."""

    result: Result
    at_s: float
    age_s: float
    is_blind: bool  # all over
    blind_cells: np.ndarray
    tracked: Tracked | None


class ZoneWatch:
    def __init__(
        self, zone: Zone, classes: Classes, max_age_s: float, warn: Callable[[str], None]
    ) -> None:
        try:
            ids = classes.ids_of(zone.classes)
            given = None if zone.region is None else check_shares(zone.region)
        except UsageError as error:
            raise UsageError(f"Zone {zone.name!r}: {error}") from None
        self.given = self.zone = zone
        self.max_age_s, self._warn = max_age_s, warn
        points = given and untangled(given)
        if points != given:
            self.zone = replace(zone, region=points)
            warn(
                f"The corners of the zone {zone.name!r} cross or are listed twice, so it covers "
                "all that they span. List each once, in order around the zone."
            )
        self._gauge = ZoneGauge(ids, points, zone.above, classes)
        self._background = {classes.name_of(i) for i in classes.background}
        self._visits, self._has_tracks = Visits(zone), False
        self.is_blind = False  # in the last frame
        self._state = UNKNOWN
        self._late_results = 0  # in a row
        self._is_above: bool | None = None  # since `_since_s`, without a break
        self._since_s = self._seen_at_s = -math.inf
        self._first_above_s = math.inf  # since it was last below for hold_s
        self._gaps_s: deque[float] = deque(maxlen=_USUAL_GAPS)
        self._faint_since_s: dict[str, float] = {}

    @property
    def is_starved(self) -> bool:
        """Whether results keep coming too late or too seldom for it."""
        return self._late_results > _MOST_LATE

    def check_fit(self, size_hw: Size) -> None:
        """Raises UsageError if it has no pixel in a picture of that size."""
        try:
            self._gauge.area(size_hw)
        except UsageError as error:
            raise UsageError(f"Zone {self.zone.name!r}: {error} Make it larger.") from None

    def tracks_out_of_sight(self, result: Result, blind_cells: np.ndarray) -> list[Track]:
        return self._visits.tracks_in_the_dark if self._gauge.is_blind(result, blind_cells) else []

    def update(self, look: Look) -> tuple[ZoneStatus, list[Happening]]:
        result, cells = look.result, look.blind_cells
        at_s = max(look.at_s, self._seen_at_s)  # a late frame must not backdate the hold
        reading = self._gauge.read(result)
        is_dark = not look.is_blind and self._gauge.is_blind(result, cells)
        self.is_blind = look.is_blind or (
            is_dark and not self._gauge.shows_in_light(result, cells, reading)
        )
        follows_gap = at_s - self._seen_at_s > self.max_age_s + _ROUNDING_S
        is_late = follows_gap or look.age_s > self.max_age_s
        self._late_results = self._late_results + 1 if is_late else 0
        if self._seen_at_s == -math.inf:
            self._check_size(result)
        else:
            self._leave_out_stall(at_s - self._seen_at_s, result.frame)
        self._seen_at_s = at_s
        # Time in which nothing was seen counts towards neither state.
        if self.is_blind or follows_gap:
            self._state, self._is_above = UNKNOWN, None
        if look.is_blind or follows_gap:
            self._visits.interrupt()
        if not self.is_blind:
            self._state = self._next_state(self._state, reading.is_above, at_s)
            self._note_faint(reading, at_s)
        happenings = [] if look.is_blind else self._visit(look, reading, at_s, is_dark)
        if self.is_blind:
            return ZoneStatus(self.zone), happenings
        return ZoneStatus(self.zone, self._state, reading.coverage, reading.counted), happenings

    def _leave_out_stall(self, gap_s: float, frame: Frame) -> None:
        """A gap counts towards hold_s only if it is like those before it."""
        if self._gaps_s:
            usual_s = median_low(self._gaps_s)
        else:  # a camera must first show its pace
            usual_s = gap_s if frame.path or frame.position_s is not None else 0.0
        self._gaps_s.append(gap_s)
        if gap_s > max(_STALL * usual_s, min(_JITTER_S, self.zone.hold_s / 4)) + _ROUNDING_S:
            self._visits.postpone_departures(gap_s)
            if not self._is_above:
                self._since_s += gap_s

    def _next_state(self, state: ZoneState, is_above: bool, at_s: float) -> ZoneState:
        if is_above != self._is_above:
            self._is_above, self._since_s = is_above, at_s
        if is_above:
            self._first_above_s = min(self._first_above_s, at_s)
            if has_lasted(self._since_s, at_s, self.zone.confirm_s):
                return OCCUPIED
            if state == CLEAR and has_lasted(self._first_above_s, at_s, self.zone.confirm_s):
                return UNKNOWN  # someone whom the model sees on and off is never confirmed
        elif has_lasted(self._since_s, at_s, self.zone.hold_s):
            self._first_above_s = math.inf
            return CLEAR
        return state

    def _visit(self, look: Look, reading: Reading, at_s: float, is_dark: bool) -> list[Happening]:
        gauge, tracked = self._gauge, look.tracked
        if self._has_tracks != bool(tracked):  # as after a reload, which is no arrival
            self._visits, self._has_tracks = Visits(self.zone), bool(tracked)
        if self.is_blind:
            present = []
        elif tracked:
            # An object stays while any of it is in the zone, whatever it is taken for by now.
            objects = gauge.objects(look.result, tracked, self._visits)
            # The background has no objects, so it comes and goes as a class.
            objects += [each for each in reading.classes if each.label in self._background]
            present = gauge.filling(objects, reading)
            present += [each for each in objects if each.track in self._visits]
        else:
            present = gauge.filling(reading.classes, reading)
        return self._visits.update(present, tracked, at_s, is_dark)

    def _check_size(self, result: Result) -> None:
        height, width = result.frame.size_hw
        pixels = self._gauge.area((height, width)).pixels
        if self.zone.region is not None and pixels < max(_FEW_PIXELS, _FEW_SHARE * height * width):
            self._warn(
                f"The zone {self.zone.name!r} has only {pixels} pixels of the {width}x{height} "
                "picture, so the model can miss what is in it. Make it larger."
            )

    def _note_faint(self, reading: Reading, at_s: float) -> None:
        """A semantic model's distant person leaves a zone clear, which must not pass in silence."""
        if reading.counted is not None:
            return
        above, since = self._gauge.above, self._faint_since_s
        faint = [] if reading.is_above else reading.classes
        said = {label: since_s for label, since_s in since.items() if since_s == math.inf}
        self._faint_since_s = {
            **{each.label: since.get(each.label, at_s) for each in faint},
            **said,
        }
        for label, _, share, _ in faint:
            if has_lasted(self._faint_since_s[label], at_s, _FAINT_S):
                self._faint_since_s[label] = math.inf
                self._warn(
                    f"The zone {self.zone.name!r} has {label} in {100 * share:.2g}% of it, which "
                    f"is not over its `above` of {above:g}. If that should count, lower `above`."
                )
