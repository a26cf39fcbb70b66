"""Which live source a string names."""

from __future__ import annotations

import os
import re

from ..errors import InputError
from ..system.redaction import redact
from .base import LiveSource
from .options import SourceOptions

_URL = re.compile(r"[a-zA-Z][\w+]*://")


def is_live(text: str) -> bool:
    is_device = text.startswith("/dev/") and not text.startswith("/dev/shm/")
    return text.isdecimal() or is_device or text.startswith("gst:") or bool(_URL.match(text))


def open_camera(text: str, options: SourceOptions) -> LiveSource:
    if text.startswith("gst:"):
        from .gstreamer import GStreamer

        return GStreamer(text[4:], options)
    if _URL.match(text):
        from .network import NetworkCamera

        return NetworkCamera(text, options)
    if os.path.isfile(text) or os.path.isdir(text):
        raise InputError(f"{text} is a file or folder, not a camera. Use --input for it.")
    if not (text.isdecimal() or text.startswith("/")):
        raise InputError(
            f"{redact(text)!r} is not a camera. Give a number, a path such as /dev/video0, "
            "an rtsp:// or http:// address, or gst:PIPELINE."
        )
    from .camera import V4l2Camera

    return V4l2Camera(f"/dev/video{int(text)}" if text.isdecimal() else text, options)
