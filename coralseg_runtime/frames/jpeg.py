"""A camera's JPEG: decoded no larger than is needed, and refused if part of it was lost."""

from __future__ import annotations

import functools
import io
import re
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..errors import SourceError
from .frame import Size
from .view import Undecoded, Window

JPEG = "MJPG"  # its name among V4L2's formats, and FFmpeg's
_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_SIZE_MARKERS, _RESTART_INTERVAL = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA), 0xDD
_BEFORE_RESTART = re.compile(rb"\xff{1,16}(?=[\xd0-\xd7])")
_MOST_PIXELS = 50_000_000
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    1: cv2.IMREAD_COLOR,
}
_FILLING = 128  # the grey that a decoder gives the blocks for which it has no data
_NOISE = bytes(n * 97 % 255 for n in range(510))  # with no marker in it


class _Headers(NamedTuple):
    size_hw: Size  # 0 by 0 if there is none
    scan_at: int
    unit_hw: Size  # of the 8x8 blocks that share their colour, and are coded together
    interval: int  # units from one restart marker to the next, or 0


class JpegFrame(Undecoded):
    def __init__(self, data: bytes, captured_at: float, header: Any = None) -> None:
        self.data, self.captured_at, self.header = data, captured_at, header
        self._headers = _read_headers(data)
        self.size_hw = self._headers.size_hw
        self._is_whole = False

    @property
    def content(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)[self._headers.scan_at :]  # headers hold times

    def check(self) -> None:
        if not 0 < self.size_hw[0] * self.size_hw[1] <= _MOST_PIXELS:
            raise SourceError("a JPEG that cannot be decoded")
        if self.data.rfind(_END) < self._headers.scan_at:
            raise SourceError("a JPEG that is cut off")

    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        spare = min(have // need for have, need in zip(window.size_hw, least_hw))
        times = next(times for times in _REDUCTIONS if times <= spare)
        flags = _REDUCTIONS[times] | cv2.IMREAD_IGNORE_ORIENTATION
        bgr = cv2.imdecode(np.frombuffer(self.data, np.uint8), flags)
        if bgr is None:
            raise SourceError("a JPEG that cannot be decoded")
        if not self._is_whole and self.has_lost_data(bgr):
            raise SourceError("a JPEG with part of its data missing")
        self._is_whole = True
        bgr = window.shrunk(times).of(bgr)
        return bgr if color == "bgr" else cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)

    def has_lost_data(self, picture: np.ndarray) -> bool:
        """Whether packets went missing, of which a decoder only warns. `picture` has any size.

        The data then runs out early, and all up to the next marker is grey. A real picture may
        have that grey too, but it does not change when more data is put before its markers.
        """
        size_hw, scan_at, unit_hw, interval = self._headers
        ends = picture[_interval_ends(size_hw, unit_hw, interval, picture.shape[:2])]
        if interval:
            scan = self.content
            markers = scan[np.flatnonzero(scan[:-1] == 0xFF) + 1]
            if np.count_nonzero(markers >> 3 == 0xD0 >> 3) < len(ends) - 1:
                return True
        if not (ends == _FILLING).reshape(len(ends), -1).all(axis=1).any():
            return False
        headers = self.data[:scan_at]
        whole = self.data[scan_at : self.data.find(_END, scan_at)].rstrip(b"\xff")
        longer = (_NOISE + b"\xff").join(_BEFORE_RESTART.split(whole)) + _NOISE
        return _thumbnail(headers + whole + _END) != _thumbnail(headers + longer + _END)


@functools.lru_cache(maxsize=8)
def _interval_ends(size_hw: Size, unit_hw: Size, interval: int, scaled_hw: Size) -> tuple:
    """The rows and columns of two pixels in each unit that comes just before a marker."""
    rows, columns = (-(-side // unit) for side, unit in zip(size_hw, unit_hw))
    count = rows * columns
    units = np.append(np.arange((interval or count) - 1, count - 1, interval or count), count - 1)
    return tuple(
        np.minimum((at[:, None] + (0.4, 0.6)) * unit * scaled / side, scaled - 1).astype(int)
        for at, unit, side, scaled in zip(np.divmod(units, columns), unit_hw, size_hw, scaled_hw)
    )


def _thumbnail(jpeg: bytes) -> bytes:
    from PIL import Image  # unlike OpenCV, it prints no warnings

    try:
        with Image.open(io.BytesIO(jpeg)) as image:
            image.draft("L", (1, 1))
            return image.tobytes()
    except OSError:
        raise SourceError("a JPEG that cannot be decoded") from None


def _read_headers(jpeg: bytes) -> _Headers:
    height = width = interval = 0
    sampling, at = b"", jpeg.find(b"\xff", 2)
    while 0 < at < len(jpeg) - 9 and not jpeg.startswith(_START_OF_SCAN, at):
        marker, length, first_word = struct.unpack_from(">BHH", jpeg, at + 1)
        if marker in _SIZE_MARKERS:
            height, width = struct.unpack_from(">HH", jpeg, at + 5)
            sampling = jpeg[at + 11 : at + 2 + length : 3]
        elif marker == _RESTART_INTERVAL:
            interval = first_word
        at = jpeg.find(b"\xff", at + (1 if marker in (0, 0xFF) else 2 + length))  # or padding
    unit_height = 8 * max([1, *(factors & 15 for factors in sampling)])
    unit_width = 8 * max([1, *(factors >> 4 for factors in sampling)])
    return _Headers(
        (height, width), at if at > 0 else len(jpeg), (unit_height, unit_width), interval
    )
