"""Overlays and masks as picture files."""

from __future__ import annotations

from pathlib import Path
from typing import ContextManager

import numpy as np

from ...core.overlay import Painter, blind_card
from ...core.result import Result
from ...core.stream.health import Health
from ...errors import OutputError
from ...imaging import kernel
from ...imaging.encoding import encode_mask, encode_picture
from ...system.memory import check_fits, reporting_memory
from .dated import move_frames_aside
from .paths import FileOutput, FrameNames, write_whole

OUTPUT_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class OverlayFile(FileOutput):
    """One picture, which a live run keeps replacing with the newest."""

    def __init__(self, path: Path, paint: Painter, is_live: bool) -> None:
        self._path, self._paint, self._is_live = path, paint, is_live
        self._shown_hw: tuple[int, int] | None = None

    def write(self, result: Result) -> None:
        _check_overlay_fits(result)
        with _making(self._path, result):
            self._save(self._paint(result))
        self._shown_hw = result.frame.size_hw

    def idle(self, health: Health) -> None:
        card = blind_card(health, self._shown_hw) if self._is_live and self._shown_hw else None
        if card is not None:
            self._save(card)
            self._shown_hw = None

    def _save(self, picture: np.ndarray) -> None:
        write_whole(self._path, encode_picture(picture, self._path.suffix.lower()))


class FrameFolder(FileOutput):
    """A file for each frame."""

    SUFFIX: str

    def __init__(self, folder: Path, names: FrameNames, is_live: bool) -> None:
        self._folder, self._names, self._must_make_room = folder, names, is_live
        self.grows_in = folder.absolute()

    def _path_for(self, result: Result) -> Path:
        if self._must_make_room:
            move_frames_aside(self._folder, self.SUFFIX)
            self._must_make_room = False
        return self._folder / (self._names.of(result.frame) + self.SUFFIX)


class OverlayFolder(FrameFolder):
    SUFFIX = ".jpg"

    def __init__(self, folder: Path, names: FrameNames, is_live: bool, paint: Painter) -> None:
        super().__init__(folder, names, is_live)
        self._paint = paint

    def write(self, result: Result) -> None:
        path = self._path_for(result)
        _check_overlay_fits(result)
        with _making(path, result):
            write_whole(path, encode_picture(self._paint(result), self.SUFFIX))


class MaskFolder(FrameFolder):
    SUFFIX = ".png"

    def write(self, result: Result) -> None:
        path = self._path_for(result)
        with _making(path, result):
            write_whole(path, encode_mask(result.mask, result.classes.palette))


def _check_overlay_fits(result: Result) -> None:
    if result.frame.path:  # only still pictures are large enough for this to be worth its time
        name, bytes_per_pixel = f"The overlay of {result.frame.path}", 4 if kernel.library else 12
        check_fits(name, result.frame.size_hw, bytes_per_pixel)


def _making(path: Path, result: Result) -> ContextManager[None]:
    return reporting_memory(str(path), result.frame.size_hw, OutputError)
