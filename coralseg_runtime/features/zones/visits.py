"""Who comes into one zone, stays and leaves: each class, or with tracks each object."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

from .track import Track
from .tracking import Tracked
from .zone import ARRIVED, DEPARTED, LINGERING, Zone, has_lasted
from .zone_gauge import Occupant


class Happening(NamedTuple):
    """An Event, but for its camera and time."""

    kind: Any
    name: str
    label: str
    track_id: int | None


@dataclass
class _Visit:
    label: str
    track: Track | None
    began_s: float
    was_there: bool  # at the start, and so it has not arrived
    began_blind: bool  # in the lit part of a blind zone
    present_since_s: float | None = None  # without a break
    absent_since_s: float | None = None
    is_confirmed: bool = False
    has_lingered: bool = False


class Visits:
    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self._visits: dict[object, _Visit] = {}  # by track, or else by label
        self._has_looked = False

    def __contains__(self, track: object) -> bool:
        return track in self._visits

    @property
    def tracks_in_the_dark(self) -> list[Track]:
        """Those that cannot be seen to leave while the zone is blind."""
        return [v.track for v in self._visits.values() if v.track and not v.began_blind]

    def interrupt(self) -> None:
        """Time in which nothing was seen counts towards neither coming nor going."""
        for visit in self._visits.values():
            visit.present_since_s = visit.absent_since_s = None

    def postpone_departures(self, by_s: float) -> None:
        for visit in self._visits.values():
            if visit.absent_since_s is not None:
                visit.absent_since_s += by_s

    def update(
        self, present: Sequence[Occupant], tracked: Tracked | None, at_s: float, is_blind: bool
    ) -> list[Happening]:
        is_start = not (self._has_looked or is_blind)
        self._has_looked |= is_start
        keys = {each.track or each.label for each in present}
        for label, track, _, _ in present:
            self._visits.setdefault(track or label, _Visit(label, track, at_s, is_start, is_blind))
        hidden = set(tracked.known).difference(tracked.tracks) if tracked else ()
        happenings = []
        for key, visit in list(self._visits.items()):
            if key in keys:
                kinds = self._stay(visit, at_s)
            elif is_blind and not visit.began_blind:
                kinds, visit.present_since_s, visit.absent_since_s = [], None, None
            else:
                kinds = self._be_away(key, visit, at_s, key in hidden)
            track_id = visit.track.id if visit.track else None
            happenings += [
                Happening(kind, self._zone.name, visit.label, track_id) for kind in kinds
            ]
        return happenings

    def _stay(self, visit: _Visit, at_s: float) -> list[Any]:
        kinds, linger_s = [], self._zone.linger_s
        visit.absent_since_s = None
        if visit.present_since_s is None:
            visit.present_since_s = at_s
        is_sure = visit.track is None or visit.track.id is not None
        is_sure &= has_lasted(visit.present_since_s, at_s, self._zone.confirm_s)
        if is_sure and not visit.is_confirmed:
            visit.is_confirmed = True
            kinds += [] if visit.was_there else [ARRIVED]
        may_linger = visit.is_confirmed and not visit.has_lingered
        if may_linger and linger_s is not None and has_lasted(visit.began_s, at_s, linger_s):
            visit.has_lingered = True
            kinds.append(LINGERING)
        return kinds

    def _be_away(self, key: object, visit: _Visit, at_s: float, is_hidden: bool) -> list[Any]:
        visit.present_since_s = None
        if visit.absent_since_s is None:
            visit.absent_since_s = at_s
        if is_hidden or not has_lasted(visit.absent_since_s, at_s, self._zone.hold_s):
            return []
        del self._visits[key]
        return [DEPARTED] if visit.is_confirmed else []
