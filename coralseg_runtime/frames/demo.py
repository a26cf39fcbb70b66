"""The built-in live source: a slow pan and zoom over NASA's portrait of Eileen Collins."""

from __future__ import annotations

import math
import time
from typing import Callable

import cv2
import numpy as np

from ..model.catalogue import bundled_dir
from .base import LiveFrames, LiveSource
from .frame import Frame
from .pictures import read_picture


class Demo(LiveSource):
    name = "The demo"

    def __init__(self, size_wh: tuple[int, int] | None = None, fps: float | None = None) -> None:
        self._size_wh, self._fps = size_wh or (640, 480), fps or 30.0
        self._photo = read_picture(bundled_dir() / "astronaut.jpg")

    def frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        started = time.monotonic()
        while True:
            now = time.monotonic()
            yield Frame(self.scene_at(now - started), "rgb", 0, now) if is_wanted() else None
            time.sleep(-(time.monotonic() - started) % (1 / self._fps))

    def scene_at(self, seconds: float) -> np.ndarray:
        width, height = self._size_wh
        side = self._photo.shape[0]
        scale = max(width, height) / (side * (0.9 + 0.08 * math.cos(0.5 * seconds)))
        left = (side * scale - width) / 2 + 0.22 * width * math.sin(0.9 * seconds)
        top = (side * scale - height) * (0.02 - 0.02 * math.cos(0.6 * seconds))
        transform = np.array([[scale, 0, -left], [0, scale, -top]])
        return cv2.warpAffine(self._photo, transform, self._size_wh, borderMode=cv2.BORDER_REFLECT)
