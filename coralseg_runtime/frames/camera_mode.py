"""Puts a V4L2 camera in the size, rate and format that come nearest to what was asked for."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2

from .base import AskedMode
from .jpeg import JPEG

_USUAL_FPS = 30.0
# A driver should take the nearest to what it is asked. The Coral camera's refuses all but these.
_CORAL_SIZES_WH = ((640, 480), (720, 480), (1280, 720), (1920, 1080), (2592, 1944))
_CORAL_RATES = (30.0, 15.0)


class Mode(NamedTuple):
    format: str  # V4L2's four letters
    size_hw: tuple[int, int]
    fps: float  # 0 if the driver does not say


def choose_mode(capture: cv2.VideoCapture, asked: AskedMode) -> Mode:
    """MJPG costs four times as much to decode, so it is used only where it comes nearer.

    USB 2 has room for 720p at 30 frames a second only as MJPG, but OpenCV prefers YUYV.
    """
    plain = _ask(capture, asked)
    if not any(_shortfall(plain, asked)) or _ask_format(capture, JPEG) == plain.format:
        return _mode_of(capture)
    compressed = _ask(capture, asked)
    if _shortfall(compressed, asked) < _shortfall(plain, asked):
        return compressed
    _ask_format(capture, plain.format)
    return _ask(capture, asked)


def _ask(capture: cv2.VideoCapture, asked: AskedMode) -> Mode:
    if asked.size_wh:
        wanted = asked.size_wh
        for width, height in (wanted, *sorted(_CORAL_SIZES_WH, key=lambda s: _distance(s, wanted))):
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
            if capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height):  # OpenCV sends the two together
                break
    fps = max(1.0, asked.fps or _USUAL_FPS)  # OpenCV rounds it to a whole number
    for rate in (fps, *sorted(_CORAL_RATES, key=lambda rate: abs(rate - fps))):
        if capture.set(cv2.CAP_PROP_FPS, rate):
            break
    return _mode_of(capture)


def _ask_format(capture: cv2.VideoCapture, format: str) -> str:
    capture.set(cv2.CAP_PROP_FOURCC, int.from_bytes(format.encode("latin-1"), "little"))
    return format_of(capture)


def format_of(capture: cv2.VideoCapture) -> str:
    code = int(capture.get(cv2.CAP_PROP_FOURCC)) % 2**32
    return code.to_bytes(4, "little").decode("latin-1")


def _mode_of(capture: cv2.VideoCapture) -> Mode:
    height, width = capture.get(cv2.CAP_PROP_FRAME_HEIGHT), capture.get(cv2.CAP_PROP_FRAME_WIDTH)
    fps = capture.get(cv2.CAP_PROP_FPS)
    return Mode(format_of(capture), (int(height), int(width)), fps if 0 < fps < math.inf else 0.0)


def _shortfall(mode: Mode, asked: AskedMode) -> tuple[int, int]:
    """In size, which counts first, and in rate."""
    pixels = _distance(mode.size_hw[::-1], asked.size_wh) if asked.size_wh else 0
    return pixels, max(0, round((asked.fps or _USUAL_FPS) - mode.fps))


def _distance(size: tuple[int, ...], other: tuple[int, ...]) -> int:
    return sum(abs(a - b) for a, b in zip(size, other))
