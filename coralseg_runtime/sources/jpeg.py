"""A camera's JPEG: decoded no larger than is needed, and refused if part of it was lost."""

from __future__ import annotations

import struct
from typing import Any

import cv2
import numpy as np

from ..errors import SourceError
from ..frame import Size
from .view import Undecoded, Window

JPEG = "MJPG"  # its name among V4L2's formats
_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_SIZE_MARKERS = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_MOST_PIXELS = 50_000_000
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    1: cv2.IMREAD_COLOR,
}


class JpegFrame(Undecoded):
    def __init__(self, data: bytes, captured_at: float, header: Any = None) -> None:
        self.data, self.captured_at, self.header = data, captured_at, header
        self.size_hw, self._scan_at = _read_headers(data)

    def check(self) -> None:
        if not 0 < self.size_hw[0] * self.size_hw[1] <= _MOST_PIXELS:
            raise SourceError("a JPEG that cannot be decoded")
        if self.data.rfind(_END) < self._scan_at:  # a decoder would fill the rest with grey
            raise SourceError("a JPEG that is cut off")

    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        spare = min(have // need for have, need in zip(window.size_hw, least_hw))
        times = next(times for times in _REDUCTIONS if times <= spare)
        bgr = window.shrunk(times).of(_decode(self.data, times))
        return bgr if color == "bgr" else cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def is_cut_off(jpeg: bytes) -> bool:
    return jpeg.rfind(_END) <= jpeg.rfind(_START_OF_SCAN)


def _decode(jpeg: bytes, times_smaller: int) -> np.ndarray:
    flags = _REDUCTIONS[times_smaller] | cv2.IMREAD_IGNORE_ORIENTATION
    bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), flags)
    if bgr is None:
        raise SourceError("a JPEG that cannot be decoded")
    return bgr


def _read_headers(jpeg: bytes) -> tuple[Size, int]:
    """The picture's size, which is 0 if there is none, and where its first scan starts."""
    size_hw, at = (0, 0), jpeg.find(b"\xff", 2)
    while 0 < at < len(jpeg) - 9 and not jpeg.startswith(_START_OF_SCAN, at):
        marker, length, _, height, width = struct.unpack_from(">BHBHH", jpeg, at + 1)
        if marker in _SIZE_MARKERS:
            size_hw = height, width
        at = jpeg.find(b"\xff", at + (1 if marker in (0, 0xFF) else 2 + length))  # or padding
    return size_hw, at if at > 0 else len(jpeg)
