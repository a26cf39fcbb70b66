"""Metres and laser-like scans, for a camera above flat ground."""

from __future__ import annotations

from typing import Any, Sequence

from ...core.seams import Feature, PagePart, Stage
from ...core.settings import FRAMES, Option, Settings


def _read(entry: Any) -> Any:
    from .keys import read_ground

    return read_ground(entry)


class FlatGround(Feature):
    settings = (Option("ground", FRAMES, None, per_camera=True, read=_read, is_followed=True),)
    saved_keys = ("ground.pitch_deg",)  # what the page may change in the config file

    def stage(self, settings: Settings, model: Any) -> Stage | None:
        if settings.ground is None:
            return None
        from .stage import Scanner

        return Scanner(model.classes)

    def page_part(self, streams: Sequence[Any], own: Any) -> PagePart | None:
        from .page import GroundPart

        return GroundPart(streams)

    def scan(self, *arguments: Any) -> Any:
        """For `Segmentation.scan`."""
        from .stage import scan_result

        return scan_result(*arguments)


feature = FlatGround()
