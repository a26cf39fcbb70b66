"""RTSP and HTTP cameras."""

from __future__ import annotations

from typing import Any

from ...core.seams import Feature


class Network(Feature):
    camera_prefix = r"[a-zA-Z][\w+]*://"

    def camera(self, text: str, options: Any) -> Any:
        from .camera import NetworkCamera

        return NetworkCamera(text, options)


feature = Network()
