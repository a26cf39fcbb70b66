"""What every file output shares: it writes whole or not at all, and never over an input."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import Iterable

from ...core.outputs import Output
from ...errors import OutputError, UsageError
from ...frames.frame import Frame
from ...system.atomic import write_atomically


class FileOutput(Output):
    is_in_step = True
    grows_in: Path | None = None  # the folder that it would fill, given time

    def pause(self) -> None:
        """Called once a second in place of all else, while `grows_in` is short of space."""


class FrameNames:
    """A file name for each frame: its picture's if it has one, and else its number."""

    def __init__(self, pictures: list[Path]) -> None:
        self._stems = {str(path): path.stem for path in pictures}
        # Names that collide, as a.jpg and a.png or x/a.jpg and y/a.jpg do, are kept whole.
        root = os.path.commonpath([os.path.abspath(path.parent) for path in pictures] or ["."])
        counts = Counter(stem.lower() for stem in self._stems.values())
        for path in pictures:
            if counts[path.stem.lower()] > 1:
                self._stems[str(path)] = os.path.relpath(path, root)

    def of(self, frame: Frame) -> str:
        return self._stems[frame.path] if frame.path else f"{frame.sequence:06d}"

    def in_folder(self, folder: Path, suffix: str) -> list[Path]:
        """The files that the pictures will get."""
        return [folder / (stem + suffix) for stem in self._stems.values()]


def protect_inputs(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Compares the files themselves, so that links and other spellings are caught too."""
    taken = {_identity(path): path for path in inputs}
    for path in outputs:
        original = taken.get(_identity(path))
        if original:
            raise UsageError(
                f"Writing {path} would overwrite {original}. Choose another name or folder."
            )
        taken[_identity(path)] = path


def protect_neighbours(pictures: list[Path], outputs: list[Path]) -> None:
    """Beside the input a.png, an a.jpg is more likely the user's photograph than an old overlay."""
    folders = {_identity(folder) for folder in {path.parent for path in pictures}}
    for path in outputs:
        if os.path.exists(path) and _identity(path.parent) in folders:
            raise UsageError(
                f"That would overwrite {path}, beside the input. Choose another folder."
            )


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another."
        ) from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"This user may not write to {folder}. Choose another folder.")


def write_whole(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror}. Free some space, or choose another place."
        ) from None


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
