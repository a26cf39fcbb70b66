"""Frames in. One string names a source."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path
from typing import Any

from ..errors import InputError, UsageError
from ..frames.base import FileSource, LiveSource
from ..frames.feed import Feed, FeedReader
from ..frames.folders import Pictures, find_pictures
from ..frames.options import SourceOptions
from ..system.redaction import redact
from .seams import features
from .settings import Settings

log = logging.getLogger("coralseg")

_DEFAULTS = SourceOptions()
_MOST_CAMERAS = 64


def source_of(camera: Settings) -> FileSource | LiveSource:
    keys = [key for key in ("camera", "input", "demo", "source") if getattr(camera, key)]
    if len(keys) != 1:
        raise UsageError(
            "Give one source: --camera 0, --input FILE or --demo, or `cameras` in a config file."
        )
    if camera.demo or camera.source == "demo":
        return _demo(camera.source_options)
    opener: Any = {"camera": open_camera, "input": open_input, "source": open_source}[keys[0]]
    with camera.citing(*keys):
        return opener(getattr(camera, keys[0]), camera.source_options)


def open_source(source: Any, options: SourceOptions = _DEFAULTS) -> FileSource | LiveSource:
    if isinstance(source, (FileSource, LiveSource)):
        return source
    if isinstance(source, Feed):
        _warn_of_ignored(FeedReader.name, options.size_wh, options.fps)
        return FeedReader(source, options)
    if isinstance(source, bool) or not isinstance(source, (int, str, os.PathLike)):
        raise UsageError(
            f"A source is a camera number, a path, a URL or a Feed, not {type(source).__name__}."
        )
    text = str(source)
    if text == "demo" and not os.path.exists(text):
        return _demo(options)
    is_folder = text.isdecimal() and os.path.isdir(text) and not could_be_camera_number(text)
    if isinstance(source, int) or (is_live(text) and not (is_folder or os.path.isfile(text))):
        return open_camera(text, options)
    return open_input(text, options)


def is_live(text: str) -> bool:
    is_device = text.startswith("/dev/") and not text.startswith("/dev/shm/")
    return text.isdecimal() or is_device or bool(_feature_for(text))


def could_be_camera_number(text: str) -> bool:
    """Other numbers, such as 2024 or 01, are more likely the names of folders."""
    return text in map(str, range(_MOST_CAMERAS))


def open_camera(text: str, options: SourceOptions) -> LiveSource:
    feature = _feature_for(text)
    if feature:
        return feature.camera(text, options)
    if os.path.isfile(text) or os.path.isdir(text):
        raise InputError(f"{text} is a file or folder, not a camera. Use --input for it.")
    if not (text.isdecimal() or text.startswith("/")):
        raise InputError(
            f"{redact(text)!r} is not a camera. Give a number, a path such as /dev/video0, "
            "an rtsp:// or http:// address, or gst:PIPELINE."
        )
    from ..frames.camera import V4l2Camera

    return V4l2Camera(f"/dev/video{int(text)}" if text.isdecimal() else text, options)


def open_input(text: str, options: SourceOptions = _DEFAULTS) -> FileSource:
    if is_live(text) and not os.path.isfile(text) and not os.path.isdir(text):
        raise InputError(f"{redact(text)} is not a file. For a live source, use --camera.")
    path = Path(os.path.expanduser(text))
    pictures = find_pictures(path)
    others = () if pictures else (feature.files(path) for feature in features().values())
    files = next(filter(None, others), None) or Pictures(pictures or [path])
    may_set_rate = pictures and options.needs_full_picture  # of a video that is made of them
    _warn_of_ignored(text, options.size_wh, None if may_set_rate else options.fps)
    return files


def _feature_for(text: str) -> Any:
    takers = (each for each in features().values() if each.camera_prefix)
    return next((each for each in takers if re.match(each.camera_prefix, text)), None)


def _demo(options: SourceOptions) -> LiveSource:
    from ..frames.demo import Demo

    return Demo(options.size_wh, options.fps)


def _warn_of_ignored(name: str, size_wh: tuple[int, int] | None, fps: float | None) -> None:
    if size_wh:
        size = "x".join(map(str, size_wh))
        log.warning("%s keeps its own size, not the %s asked for, as it is no camera.", name, size)
    if fps:
        log.warning(
            "%s keeps its own rate, not the %g asked for. To take fewer frames of a video or a "
            "feed, use --max-fps (max_fps).",
            name,
            fps,
        )
