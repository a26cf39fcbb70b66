"""Which events get a picture, and that picture: the same for the folder and for MQTT."""

from __future__ import annotations

import cv2

from ...drawing.style import Style
from ...event import ARRIVED, LINGERING, Event
from ...results.painting import paint
from ...results.result import Result
from ...zones import CLEAR, OCCUPIED
from ..base import as_bgr


class News:
    """Arrivals, lingering, and what a zone holds at the start. Ask it about each event, in turn."""

    def __init__(self) -> None:
        self._known_zones: set[str] = set()  # those that have been occupied or clear

    def is_news(self, event: Event, result: Result | None) -> bool:
        """A zone that is occupied again after an outage is no news, unless something arrived."""
        if event.kind not in (OCCUPIED, CLEAR):
            return event.kind in (ARRIVED, LINGERING)
        is_first = event.name not in self._known_zones
        self._known_zones.add(event.name)
        same_frame = result.events if result else ()
        has_arrival = any((e.kind, e.name) == (ARRIVED, event.name) for e in same_frame)
        return is_first and event.kind == OCCUPIED and not has_arrival


def snapshot_of(result: Result, style: Style) -> bytes:
    """The overlay as a JPEG, with the style's blur."""
    return cv2.imencode(".jpg", as_bgr(paint(result, style), result))[1].tobytes()
