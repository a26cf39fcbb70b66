"""Notices a camera that repeats one picture. A working sensor's noise never does."""

from __future__ import annotations

import time

import cv2
import numpy as np

from .frame import Frame
from .view import Undecoded

_SAMPLES = 500


class FrozenWatch:
    def __init__(self, after_s: float) -> None:
        self.after_s = after_s
        self._content = np.empty(0, np.uint8)
        self._changed_at = 0.0
        self._key_frames: int | None = None  # at that change

    def is_frozen(self, frame: Frame | Undecoded) -> bool:
        """Takes each frame that is wanted. Those in between need not be seen."""
        now = time.monotonic()
        if isinstance(frame, Frame):
            content, key_frames = frame.image.reshape(-1), None
        else:
            content, key_frames = frame.content, frame.key_frames
        if not _are_equal(content, self._content):
            self._changed_at, self._key_frames = now, key_frames
        self._content = content  # the newest is held anyway
        # An encoder may leave a still scene as it is until its next key frame.
        was_renewed = key_frames is None or key_frames != self._key_frames
        return was_renewed and now - self._changed_at >= self.after_s


def _are_equal(one: np.ndarray, other: np.ndarray) -> bool:
    step = one.size // _SAMPLES | 1  # a few samples settle it for nearly every real frame
    if one.size != other.size or one[::step].tobytes() != other[::step].tobytes():
        return False
    return not cv2.norm(one, other, cv2.NORM_INF)
