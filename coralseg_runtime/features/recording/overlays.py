"""Chooses the output for an overlay from its path: a picture, a video or a folder."""

from __future__ import annotations

import os
from pathlib import Path

from ...errors import UsageError
from ...sources.base import FileSource
from ..base import Output, Painter
from ..video.encoder import CONTAINERS
from ..video.live import LiveVideo
from ..video.output import VideoFile
from .dated import Splitting
from .paths import FrameNames
from .pictures import OUTPUT_SUFFIXES, OverlayFile, OverlayFolder

_SLIDESHOW_FPS = 10.0


def names_folder(text: str) -> bool:
    path = Path(text).expanduser()
    return text.endswith(("/", os.sep)) or os.path.isdir(path) or not path.suffix[1:2].isalpha()


def overlay_output(
    text: str,
    files: FileSource | None,
    names: FrameNames,
    paint: Painter,
    fps: float | None = None,
    frames: int | None = None,
    max_fps: float | None = None,
    splitting: Splitting | None = None,
) -> Output:
    """`files` is None for a live source. The numbers are those of the flags."""
    path = Path(text).expanduser()
    suffix = path.suffix.lower()
    if names_folder(text):
        return OverlayFolder(path, names, not files, paint)
    if suffix in CONTAINERS:
        if not files:
            return LiveVideo(path, paint, splitting)
        rate = min(files.fps, max_fps or files.fps) if files.fps else fps or _SLIDESHOW_FPS
        return VideoFile(path, rate, paint)
    if suffix not in OUTPUT_SUFFIXES:
        kinds = " ".join([*OUTPUT_SUFFIXES, *CONTAINERS])
        raise UsageError(
            f"Cannot write {suffix} files. Use one of {kinds}, or end a folder's name with /."
        )
    if files and files.count != 1 and frames != 1:
        raise UsageError(
            f"{path} holds one picture, and the input has more. Give a folder or a video, "
            "or add --frames 1."
        )
    return OverlayFile(path, paint, is_live=not files)
