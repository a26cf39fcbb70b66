"""Steadies a stream's masks from frame to frame."""

from __future__ import annotations

from typing import Any

from ...core.seams import Feature, Stage
from ...core.settings import FRAMES, Option, Settings


class Smoothing(Feature):
    settings = (
        Option(
            "smooth",
            FRAMES,
            "steady the mask where the picture stands still",
            default=False,
            per_camera=True,
        ),
    )

    def stage(self, settings: Settings, model: Any) -> Stage | None:
        if not settings.smooth:
            return None
        from .stage import Smoother

        return Smoother(settings.max_fps, model)


feature = Smoothing()
