"""Frames in. One string names a source."""

from __future__ import annotations

import glob
import logging
import os
import re
from pathlib import Path
from typing import Any

from ..errors import InputError, UsageError
from ..system.redaction import redact
from .base import FileSource, LiveSource
from .feed import Feed, FeedReader
from .formats import looks_like_picture
from .live_choice import is_live, open_camera
from .options import SourceOptions
from .pictures import PICTURE_SUFFIXES, Pictures, list_pictures, natural_order

log = logging.getLogger("coralseg")

_DEFAULTS = SourceOptions()


def open_source(
    source: Any, options: SourceOptions = _DEFAULTS, makes_video: bool = False
) -> FileSource | LiveSource:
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
        from .demo import Demo

        return Demo(options.size_wh, options.fps)
    if isinstance(source, int) or (is_live(text) and not os.path.isfile(text)):
        return open_camera(text, options)
    return open_input(text, options, makes_video)


def open_input(
    text: str, options: SourceOptions = _DEFAULTS, makes_video: bool = False
) -> FileSource:
    """`makes_video` says that the run writes one, which gets the rate `fps` if made of pictures."""
    files = _open_files(text)
    sets_rate = makes_video and isinstance(files, Pictures)
    _warn_of_ignored(text, options.size_wh, None if sets_rate else options.fps)
    return files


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


def _open_files(text: str) -> FileSource:
    if is_live(text) and not os.path.isfile(text) and not os.path.isdir(text):
        raise InputError(f"{redact(text)} is not a file. For a live source, use --camera.")
    path = Path(os.path.expanduser(text))
    if os.path.isfile(path):
        if path.suffix.lower() in PICTURE_SUFFIXES or looks_like_picture(path):
            return Pictures([path])
        from .video import Video

        return Video(path)
    if os.path.isdir(path):
        paths = list_pictures(path)
    elif re.search(r"[*?\[]", text):
        paths = _matching_pictures(path)
    else:
        raise InputError(f"There is no file or folder {redact(text)}. Check the path.")
    if not paths:
        raise InputError(
            f"There are no pictures in {redact(text)}. Check the path; a picture's name ends in "
            f"{' '.join(PICTURE_SUFFIXES)}. Give a video by its own name, and subfolders by a "
            "pattern such as 'DIR/**/*.jpg'."
        )
    return Pictures(paths)


def _matching_pictures(pattern: Path) -> list[Path]:
    """Brackets are first taken as typed, as in `trip [2024]`, and then as a set of characters."""
    folder = next((parent for parent in pattern.parents if os.path.isdir(parent)), Path())
    rest = str(pattern.relative_to(folder))
    for reading in dict.fromkeys([rest.replace("[", "[[]"), rest]):
        matches = glob.glob(os.path.join(glob.escape(str(folder)), reading), recursive=True)
        pictures = [p for p in map(Path, matches) if p.suffix.lower() in PICTURE_SUFFIXES]
        if pictures:
            return sorted(pictures, key=natural_order)
    return []
