"""Which events get a picture, and that picture: the same for the folder and for MQTT."""

from __future__ import annotations

import hashlib

import cv2

from ...core.overlay import Style, as_bgr, paint
from ...core.result import Event, Result
from ...model.labels.classes import Classes
from .zone import ARRIVED, CLEAR, LINGERING, OCCUPIED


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
    """The overlay as a JPEG, with the style's blur, and a comment that tells which that was."""
    jpeg = cv2.imencode(".jpg", as_bgr(paint(result, style), result))[1].tobytes()
    end = 4 + int.from_bytes(jpeg[4:6], "big")  # of the JFIF header, which must come first
    return jpeg[:end] + _blur_comment(style, result.classes) + jpeg[end:]


def has_blur_of(jpeg: bytes, style: Style, classes: Classes) -> bool:
    """Whether a snapshot, perhaps an earlier run's, was blurred as this style would."""
    return _blur_comment(style, classes) in jpeg


def _blur_comment(style: Style, classes: Classes) -> bytes:
    names = sorted({classes.name_of(class_id) for class_id in style.resolve(classes)[1]})
    text = f"coralseg blur {hashlib.sha256(ascii(names).encode()).hexdigest()[:16]}".encode()
    return b"\xff\xfe" + (2 + len(text)).to_bytes(2, "big") + text
