"""What a stream sees of a source's frame: turned upright, cropped, and in its own colour order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable, NamedTuple

import cv2
import numpy as np

from .frame import Frame, LazyImage, Size
from .options import Crop

ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Window(NamedTuple):
    """A part of a picture, in pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size_hw(self) -> Size:
        return self.bottom - self.top, self.right - self.left

    def of(self, pixels: np.ndarray) -> np.ndarray:
        return pixels[self.top : self.bottom, self.left : self.right]

    def shrunk(self, times: int) -> Window:
        """The least that holds this part in a picture so many times smaller."""
        left, top, right, bottom = self
        return Window(left // times, top // times, -(-right // times), -(-bottom // times))


class Undecoded(ABC):
    """A frame as its source gave it. It is decoded only if a stream takes it."""

    size_hw: Size
    captured_at: float
    header: Any = None
    key_frames: int | None = None  # so far, in a video whose other frames build on them

    @property
    def content(self) -> np.ndarray:
        """Flat bytes, which are equal for equal pictures."""
        height, width = self.size_hw
        return self.picture(Window(0, 0, width, height), self.size_hw, "bgr").reshape(-1)

    def check(self) -> None:  # noqa: B027
        """Raises SourceError for damage that shows without decoding."""

    @abstractmethod
    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        """That part, at any size from `least_hw` to its own. Raises SourceError for damage."""


def as_upright(
    frame: Frame | Undecoded,
    color: Any,
    rotate: int = 0,
    crop: Crop | None = None,
    needed_hw: Callable[[Size], Size] = lambda size_hw: size_hw,
) -> Frame:
    """A source's frame as a result holds it. Raises SourceError for a damaged one.

    Damage shows in decoding, so that is done now, at the size that `needed_hw` gives for the
    result's. Any larger picture is made when it is read.
    """

    def swapped(size_hw: Size) -> Size:
        return (size_hw[1], size_hw[0]) if rotate in (90, 270) else size_hw

    def turned(image: np.ndarray) -> np.ndarray:
        return cv2.rotate(image, ROTATIONS[rotate]) if rotate else np.ascontiguousarray(image)

    window, crop = _window(swapped(frame.size_hw), rotate, crop or (0, 0, 1, 1))
    if isinstance(frame, Frame):
        image = window.of(frame.image)
        image = image if frame.color == color else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        return frame.changed(image=turned(image), color=color, rotate=rotate, crop=crop)
    picture = frame.picture
    lazy: Any = LazyImage(
        swapped(window.size_hw),
        lambda least: turned(picture(window, swapped(least), color)),
    )
    lazy.at_least(needed_hw(lazy.size_hw))
    return Frame(lazy, color, 0, frame.captured_at, frame.header, rotate=rotate, crop=crop)


def _window(upright_hw: Size, rotate: int, crop: Crop) -> tuple[Window, Crop]:
    """Where a crop lies in the source's own picture, and its shares once it is in whole pixels."""
    height, width = upright_hw
    left, top, right, bottom = (round(at * side) for at, side in zip(crop, (width, height) * 2))
    left, top = min(left, width - 1), min(top, height - 1)
    right, bottom = max(right, left + 1), max(bottom, top + 1)
    crop = left / width, top / height, right / width, bottom / height
    for _ in range(rotate // 90):  # a quarter turn back
        left, top, right, bottom = top, width - right, bottom, width - left
        height, width = width, height
    return Window(left, top, right, bottom), crop
