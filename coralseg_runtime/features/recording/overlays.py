"""Chooses the output for an overlay from its path: a picture, a video or a folder."""

from __future__ import annotations

import os
from pathlib import Path

from ...core.overlay import Painter
from ...core.settings import Settings
from ...errors import UsageError
from ...frames.base import FileSource
from .paths import FileOutput, FrameNames
from .pictures import OUTPUT_SUFFIXES, OverlayFile, OverlayFolder
from .splitting import Splitting
from .video.encoder import CONTAINERS
from .video.live import LiveVideo
from .video.output import VideoFile

_SLIDESHOW_FPS = 10.0


def names_folder(text: str) -> bool:
    path = Path(text).expanduser()
    return text.endswith(("/", os.sep)) or os.path.isdir(path) or not path.suffix[1:2].isalpha()


def overlay_output(
    text: str,
    files: FileSource | None,
    names: FrameNames,
    paint: Painter,
    settings: Settings,
    splitting: Splitting | None = None,
) -> FileOutput:
    """`files` is None for a live source."""
    path = Path(text).expanduser()
    suffix = path.suffix.lower()
    if names_folder(text):
        return OverlayFolder(path, names, not files, paint)
    if suffix in CONTAINERS:
        if not files:
            return LiveVideo(path, paint, splitting)
        own_fps = files.fps and min(files.fps, settings.max_fps or files.fps)
        return VideoFile(path, own_fps or settings.fps or _SLIDESHOW_FPS, paint)
    if suffix not in OUTPUT_SUFFIXES:
        kinds = " ".join([*OUTPUT_SUFFIXES, *CONTAINERS])
        raise UsageError(
            f"Cannot write {suffix} files. Use one of {kinds}, or end a folder's name with /."
        )
    if files and files.count != 1 and settings.frames != 1:
        raise UsageError(
            f"{path} holds one picture, and the input has more. Give a folder or a video, "
            "or add --frames 1."
        )
    return OverlayFile(path, paint, is_live=not files)
