"""Still pictures as a source: a file, a folder or a pattern."""

from __future__ import annotations

import glob
import os
import re
import time
from pathlib import Path
from typing import Any, Iterator

from ..errors import InputError
from ..system.redaction import redact
from .base import FileSource
from .formats import looks_like_picture
from .frame import Frame
from .pictures import PICTURE_SUFFIXES, as_image


class Pictures(FileSource):
    def __init__(self, paths: list[Path]) -> None:
        self.paths, self.count = paths, len(paths)

    def frames(self, max_fps: float | None = None) -> Iterator[Frame | InputError]:
        for sequence, path in enumerate(self.paths):
            try:
                yield _frame_of(path, sequence)
            except InputError as error:
                if len(self.paths) == 1:
                    raise
                yield error


def _frame_of(path: Path, sequence: int) -> Frame:
    rgb, origin = as_image(path, "rgb")
    return Frame(rgb, "rgb", sequence, time.monotonic(), **origin)


def list_pictures(folder: Path, recursive: bool = False) -> list[Path]:
    try:
        paths = list(folder.rglob("*") if recursive else folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check the path.") from None
    # Hidden files are left out: macOS leaves a "._name.jpg" beside each picture.
    pictures = [
        p for p in paths if p.suffix.lower() in PICTURE_SUFFIXES and not p.name.startswith(".")
    ]
    return sorted((p for p in pictures if not p.is_dir()), key=natural_order)


def natural_order(path: Path) -> list[Any]:
    """frame2 before frame10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def find_pictures(path: Path) -> list[Path]:
    """None only for a file of another kind, such as a video."""
    if os.path.isfile(path):
        return [path] if path.suffix.lower() in PICTURE_SUFFIXES or looks_like_picture(path) else []
    if os.path.isdir(path):
        paths = list_pictures(path)
    elif re.search(r"[*?\[]", str(path)):
        paths = _matching_pictures(path)
    else:
        raise InputError(f"There is no file or folder {redact(str(path))}. Check the path.")
    if not paths:
        raise InputError(
            f"There are no pictures in {redact(str(path))}. Check the path; a picture's name ends "
            f"in {' '.join(PICTURE_SUFFIXES)}. Give a video by its own name, and subfolders by a "
            "pattern such as 'DIR/**/*.jpg'."
        )
    return paths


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
