"""Overlays and masks as picture files."""

from __future__ import annotations

import io
import math
from pathlib import Path
from typing import ContextManager

import cv2
import numpy as np

from ...errors import OutputError
from ...imaging import kernel
from ...results.result import Result
from ...stream.health import Health
from ...system.memory import check_fits, reporting_memory
from ..base import Output, Painter, blind_card
from .dated import move_frames_aside
from .paths import FrameNames, write_whole

OUTPUT_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_LONGEST_SIDES = {".jpg": 65500, ".jpeg": 65500, ".webp": 16383}


def encode_picture(bgr: np.ndarray, suffix: str, quality: int = 92) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix in (".jpg", ".jpeg") else []
    try:
        ok, content = cv2.imencode(suffix, bgr, options)
    except cv2.error:
        ok = False
    if not ok:  # OpenCV does not say why
        is_too_long = max(bgr.shape[:2]) > _LONGEST_SIDES.get(suffix, math.inf)
        raise OutputError(
            f"A {bgr.shape[1]}x{bgr.shape[0]} picture cannot be saved as {suffix}"
            + (". Use .png." if is_too_long else ", for lack of memory. Shrink it, or free some.")
        )
    return content.tobytes()


def encode_mask(result: Result) -> bytes:
    """A palette PNG: its values are the class ids, and it shows in the classes' colours."""
    from PIL import Image

    image, content = Image.fromarray(result.scene.mask), io.BytesIO()
    image.putpalette(result.scene.classes.palette.tobytes())
    image.save(content, "PNG", compress_level=1)
    return content.getvalue()


class OverlayFile(Output):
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


class FrameFolder(Output):
    """A file for each frame."""

    SUFFIX: str

    def __init__(self, folder: Path, names: FrameNames, is_live: bool) -> None:
        self._folder, self._names, self._must_make_room = folder, names, is_live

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
            write_whole(path, encode_mask(result))


def _check_overlay_fits(result: Result) -> None:
    if result.frame.path:  # only still pictures are large enough for this to be worth its time
        name, bytes_per_pixel = f"The overlay of {result.frame.path}", 4 if kernel.library else 12
        check_fits(name, result.frame.size_hw, bytes_per_pixel)


def _making(path: Path, result: Result) -> ContextManager[None]:
    return reporting_memory(str(path), result.frame.size_hw, OutputError)
