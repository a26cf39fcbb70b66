"""A part of the picture to watch for some classes, and what is known of it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

from ...errors import UsageError
from ...model.labels.classes import Names, as_names

if TYPE_CHECKING:
    from ...core.typed import EventKind, ZoneState

DEFAULT_ABOVE = 0.02
_ROUNDING_S = 1e-6
STATES: tuple[ZoneState, ...] = ("occupied", "clear", "unknown")
OCCUPIED, CLEAR, UNKNOWN = STATES
VISITS: tuple[EventKind, ...] = ("arrived", "departed", "lingering")
ARRIVED, DEPARTED, LINGERING = VISITS


@dataclass(frozen=True)
class Zone:
    """Occupied once `classes` have covered more than `above` of it for `confirm_s`, and clear only
    after `hold_s` below that. `region` is a box or polygon in shares; the default is all.

        Zone("path", ["person", "rider"], region=[(0.4, 0.4), (0.6, 0.4), (0.9, 1), (0.1, 1)])

    Raises UsageError for a wrong number. The classes and region are checked when a stream opens.
    """

    name: str
    classes: Names
    region: Any = None
    above: float | None = None  # 0.02; and with an instance model, anyone who is counted
    hold_s: float = 1.0
    confirm_s: float = 0.0
    max_age_s: float | None = None  # 2 s, or two periods of the stream's max_fps if that is longer
    linger_s: float | None = None  # the stay after which an object is "lingering"

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise UsageError(f"A zone's name cannot be {self.name!r}. Use a text such as 'path'.")
        object.__setattr__(self, "classes", as_names(self.classes))
        if self.above is not None:
            self._check("above", 1, "a share of the zone, from 0 to under 1")
        self._check("hold_s", math.inf, "seconds, from 0 up")
        self._check("confirm_s", math.inf, "seconds, from 0 up")
        if self.max_age_s is not None:
            self._check("max_age_s", math.inf, "seconds above 0", least=1e-9)
        if self.linger_s is not None:
            self._check("linger_s", math.inf, "seconds, from 0 up")

    def _check(self, name: str, limit: float, expected: str, least: float = 0) -> None:
        value = getattr(self, name)
        if isinstance(value, bool) or not (
            isinstance(value, Real) and least <= float(value) < limit
        ):
            raise UsageError(f"In zone {self.name!r}, {name} cannot be {value!r}. Use {expected}.")


@dataclass(frozen=True)
class ZoneStatus:
    zone: Zone = field(repr=False)
    state: ZoneState = UNKNOWN
    coverage: float | None = None  # None while the stream is blind: 0 would read as "all clear"
    count: int | None = None  # of instances, if the model tells them apart

    def to_dict(self) -> dict[str, Any]:
        coverage = None if self.coverage is None else round(self.coverage, 8)
        count = {} if self.count is None else {"count": self.count}
        return {"state": self.state, "coverage": coverage, **count}


def has_lasted(since_s: float, at_s: float, needed_s: float) -> bool:
    return at_s - since_s >= needed_s - _ROUNDING_S
