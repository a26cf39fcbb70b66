"""Zones, lines and tracks, followed from frame to frame, and their events."""

from __future__ import annotations

from typing import Any, Sequence

from ...core.seams import Feature, PagePart, Stage
from ...core.settings import FRAMES, Option, Settings


def _listed(key: str) -> Option:
    def read(entry: Any) -> Any:
        from .keys import read_listed

        return read_listed(key, entry)

    def merge(top: Any, cameras: dict[str, Any]) -> Any:
        from .keys import of_all_cameras

        return top or of_all_cameras(cameras)

    return Option(key, FRAMES, None, per_camera=True, read=read, is_followed=True, merge=merge)


class Zones(Feature):
    settings = (
        Option(
            "track",
            FRAMES,
            "give each object an id that it keeps",
            default=False,
            per_camera=True,
            merge=lambda top, cameras: top or any(cameras.values()),
        ),
        _listed("zones"),
        _listed("lines"),
    )
    saved_keys = ("zones", "lines")  # what the page may change in the config file

    def stage(self, settings: Settings, model: Any) -> Stage | None:
        if not (settings.zones or settings.lines or settings.track):
            return None
        from .stage import Watcher

        return Watcher(settings, model.classes)

    def page_part(self, streams: Sequence[Any], own: Any) -> PagePart | None:
        from .page import ZonesPart

        return ZonesPart()


feature = Zones()
