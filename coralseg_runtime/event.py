"""Something that happened in a camera's view."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

__all__ = ["Event"]

ARRIVED, DEPARTED, LINGERING = "arrived", "departed", "lingering"


@dataclass(frozen=True)
class Event:
    """What `on_event` is called with.

    def on_event(event):
        if event.kind == "occupied":
            print(event.camera, event.name, event.result.coverages())
    """

    kind: str  # a zone's new state; "arrived", "departed" or "lingering"; a line's "in" or "out"
    camera: str
    name: str  # the zone's or line's
    time: float  # as time.time()
    label: str | None = None
    track_id: int | None = None
    result: Any = field(default=None, repr=False, compare=False)  # its frame's Segmentation

    def to_dict(self) -> dict[str, Any]:
        """As it stands in a JSON line."""
        return {key: getattr(self, key) for key in ("kind", "name", "label", "track_id")}
