"""The files that a run writes, checked against each other and against what it reads."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Callable, ContextManager, Iterable

from ...errors import UsageError
from ...sources.base import FileSource
from ...sources.pictures import Pictures
from ..base import Output, Painter
from .dated import Splitting
from .jsonl import JsonLines
from .overlays import names_folder, overlay_output
from .paths import FrameNames, prepare_folder, protect_inputs, protect_neighbours
from .pictures import MaskFolder, OverlayFolder

Citing = Callable[[], ContextManager[None]]  # adds to an error where its path was given


class FilePlan:
    """Add every input and output, and then call `prepare`. Nothing is made before that."""

    def __init__(self, splitting: Splitting | None = None) -> None:
        self._splitting = splitting
        self.json_lines: dict[str, JsonLines] = {}  # by real path, or "-"
        self._inputs: list[Path] = []
        self._pictures: list[Path] = []
        self._files: list[Path] = []
        self._named_for_pictures: list[Path] = []
        self._folders: list[tuple[Path, Citing]] = []

    def add_inputs(self, files: FileSource | None, others: Iterable[Path] = ()) -> None:
        self._inputs += [*others, *(files.paths if files else ())]
        self._pictures += _pictures_of(files)

    def add_overlays(
        self,
        text: str,
        files: FileSource | None,
        paint: Painter,
        *,
        fps: float | None = None,
        frames: int | None = None,
        max_fps: float | None = None,
        citing: Citing = nullcontext,
    ) -> Output:
        path, names = Path(text).expanduser(), FrameNames(_pictures_of(files))
        output = overlay_output(text, files, names, paint, fps, frames, max_fps, self._splitting)
        output.name = f"The output {text}"
        if names_folder(text):
            self._named_for_pictures += names.in_folder(path, OverlayFolder.SUFFIX)
        else:
            self._files.append(path)
        self._folders.append((path if names_folder(text) else path.parent, citing))
        return output

    def add_masks(self, text: str, files: FileSource | None, citing: Citing) -> Output:
        path, names = Path(text).expanduser(), FrameNames(_pictures_of(files))
        self._named_for_pictures += names.in_folder(path, MaskFolder.SUFFIX)
        self._folders.append((path, citing))
        output = MaskFolder(path, names, is_live=not files)
        output.name = f"The output {text}"
        return output

    def add_json_lines(self, text: str, files: FileSource | None, citing: Citing) -> Output:
        """Cameras that name the same file share it, since each line says whose it is."""
        path = None if text == "-" else Path(text).expanduser()
        key = os.path.realpath(path) if path else text
        if key not in self.json_lines:
            self.json_lines[key] = JsonLines(path)
            if path and os.path.isdir(path):
                raise UsageError(f"--jsonl takes a file or -, and {path} is a folder.")
            if path:
                self._files.append(path)
                self._folders += [] if os.path.exists(path) else [(path.parent, citing)]
        if not files:
            self.json_lines[key].make_live(self._splitting)
        return self.json_lines[key].for_camera()

    def prepare(self) -> None:
        protect_inputs(self._inputs, self._files + self._named_for_pictures)
        protect_neighbours(self._pictures, self._named_for_pictures)
        for folder, citing in self._folders:
            with citing():
                prepare_folder(folder)


def _pictures_of(files: FileSource | None) -> list[Path]:
    return files.paths if isinstance(files, Pictures) else []
