"""Turns the states of a stream's zones into an event for each change."""

from __future__ import annotations

from typing import Mapping

from ..event import Event
from ..zones import UNKNOWN


class Announcer:
    """A state changes with a result, and also without one: a zone lapses when the camera stops."""

    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._told: Mapping[str, str] = {}

    def changes(self, states: Mapping[str, str], time: float) -> tuple[Event, ...]:
        told, self._told = self._told, states
        return tuple(
            Event(state, self._camera, name, time)
            for name, state in states.items()
            if state != told.get(name, UNKNOWN)
        )

    def lapses(self, states: Mapping[str, str], time: float) -> tuple[Event, ...]:
        """Only the changes to "unknown": without a new result there is nothing else to tell."""
        told = {name: self._told.get(name, UNKNOWN) for name in states}
        return self.changes({n: s if s == UNKNOWN else told[n] for n, s in states.items()}, time)
