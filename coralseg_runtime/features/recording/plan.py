"""The files that a run writes, checked against each other and against what it reads."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Callable, ContextManager, Iterable

from ...core.overlay import Painter
from ...core.settings import Settings
from ...errors import UsageError
from ...frames.base import FileSource
from ...frames.folders import Pictures
from .lines import LineFile
from .overlays import names_folder, overlay_output
from .paths import FileOutput, FrameNames, prepare_folder, protect_inputs, protect_neighbours
from .pictures import MaskFolder, OverlayFolder
from .splitting import Splitting

Citing = Callable[[], ContextManager[None]]  # adds to an error where its path was given


class FilePlan:
    """Add every input and output, and then call `prepare`. Nothing is made before that."""

    def __init__(self, splitting: Splitting | None = None) -> None:
        self._splitting = splitting
        self.line_files: dict[tuple[str, str], LineFile] = {}  # by flag, and real path or "-"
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
        settings: Settings,
        citing: Citing = nullcontext,
    ) -> FileOutput:
        path, names = Path(text).expanduser(), FrameNames(_pictures_of(files))
        output = overlay_output(text, files, names, paint, settings, self._splitting)
        output.name = f"The output {text}"
        if names_folder(text):
            self._named_for_pictures += names.in_folder(path, OverlayFolder.SUFFIX)
        else:
            self._files.append(path)
        self._folders.append((path if names_folder(text) else path.parent, citing))
        return output

    def add_masks(self, text: str, files: FileSource | None, citing: Citing) -> FileOutput:
        path, names = Path(text).expanduser(), FrameNames(_pictures_of(files))
        self._named_for_pictures += names.in_folder(path, MaskFolder.SUFFIX)
        self._folders.append((path, citing))
        output = MaskFolder(path, names, is_live=not files)
        output.name = f"The output {text}"
        return output

    def add_lines(self, flag: str, text: str, files: FileSource | None, citing: Citing) -> LineFile:
        """Cameras that name the same file share it, since each line says whose it is."""
        path = None if text == "-" else Path(text).expanduser()
        key = flag, os.path.realpath(path) if path else text
        if key not in self.line_files:
            if any(key[1] == taken for _, taken in self.line_files):
                raise UsageError(f"--jsonl and --csv cannot both write to {text}. Change one.")
            if path and os.path.isdir(path):
                raise UsageError(f"{flag} takes a file or -, and {path} is a folder.")
            self.line_files[key] = LineFile(path)
            if path:
                self._files.append(path)
                self._folders += [] if os.path.exists(path) else [(path.parent, citing)]
        if not files:
            self.line_files[key].make_live(self._splitting)
        return self.line_files[key]

    def prepare(self) -> None:
        protect_inputs(self._inputs, self._files + self._named_for_pictures)
        protect_neighbours(self._pictures, self._named_for_pictures)
        for folder, citing in self._folders:
            with citing():
                prepare_folder(folder)


def _pictures_of(files: FileSource | None) -> list[Path]:
    return files.paths if isinstance(files, Pictures) else []
