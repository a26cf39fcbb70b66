"""A GStreamer pipeline as a camera."""

from __future__ import annotations

from typing import Any

from ...core.seams import Feature


class Pipelines(Feature):
    camera_prefix = "gst:"

    def camera(self, text: str, options: Any) -> Any:
        from .pipeline import GStreamer

        return GStreamer(text.partition(":")[2], options)


feature = Pipelines()
