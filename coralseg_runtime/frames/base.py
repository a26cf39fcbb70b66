"""The two kinds of source: live ones, where the newest frame wins, and files, read in order."""

from __future__ import annotations

import contextlib
import math
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Callable, Generator, Iterator, Union

import numpy as np

from ..errors import InputError, SourceError
from ..system.log_once import LogOnce
from .frame import Frame, Size
from .frozen import FrozenWatch
from .options import FROZEN_AFTER_S, SourceOptions
from .view import Undecoded, as_upright

IF_SLOW = "if it is that slow, raise --lost-after"
_LONGEST_SIDE = 32_767  # more than any camera has, and less than a picture laid out in one row
LiveFrames = Generator[Union[Frame, Undecoded, None], None, None]


class LiveSource(ABC):
    name: str  # for messages, so without any password
    starts_by_itself = True  # so opening a stream can wait for the first frame
    doubt: str | None = None  # the problem, while frames come but cannot be trusted
    silence: str | None = None  # the problem while none come, if `frames` only waits for them
    options = SourceOptions()
    needed_hw: Callable[[Size], Size] | None = None  # at which the model sees a frame of a size
    _frozen: FrozenWatch | None = None  # kept when it reconnects

    @abstractmethod
    def frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        """Connect, and yield frames until they end for good, or SourceError says why not.

        The stream numbers them. None may stand for one that came while `is_wanted` said no.
        """

    @property
    def longest_wait_s(self) -> float:
        """For any one frame, beyond which the source itself must be stuck."""
        if not self.starts_by_itself:
            return math.inf
        return 30 + 3 * self.options.lost_after_s + 1 / (self.options.max_fps or 1)

    def sound_frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        """`frames`, with None for a damaged one. A source that gives only those counts as lost."""
        has_given, give_up_at = False, None
        with contextlib.closing(self.frames(is_wanted)) as frames:
            for frame in frames:
                try:
                    if frame:
                        _check(frame)
                        if not has_given:  # only decoding shows that it can be decoded
                            as_upright(frame, "bgr", needed_hw=lambda _: (1, 1))
                        has_given, give_up_at = True, None
                        self.doubt = self._doubt_about(frame)
                except SourceError as damage:
                    frame, give_up_at = (
                        None,
                        give_up_at or time.monotonic() + self.options.lost_after_s,
                    )
                    if time.monotonic() > give_up_at:
                        raise SourceError(
                            f"{self.name} gives damaged frames: {damage}. "
                            "Check its cable, or try another size."
                        ) from None
                if frame or has_given or not give_up_at:
                    yield frame

    def _doubt_about(self, frame: Frame | Undecoded) -> str | None:
        asked_s = self.options.frozen_after_s
        after_s = FROZEN_AFTER_S if asked_s is None else asked_s
        self._frozen = self._frozen or FrozenWatch(after_s)
        if not (after_s and self._frozen.is_frozen(frame)):
            return None
        return (
            f"{self.name} is frozen: it has given the same picture for {after_s:g} s or more. "
            "Restart it, or if that is as it should be, use --frozen-after 0 (frozen_after_s=0)."
        )

    def interrupt(self) -> None:  # noqa: B027
        """Called from another thread, to end a wait in `frames` if that can be done."""


def _check(frame: Frame | Undecoded) -> None:
    if isinstance(frame, Undecoded):
        frame.check()
        return
    shape, dtype = frame.image.shape, frame.image.dtype
    if shape[2:] != (3,) or dtype != np.uint8 or 0 in shape or max(shape) > _LONGEST_SIDE:
        raise SourceError(f"{dtype} of shape {shape}")


class AskedMode:
    """The size and rate that were asked of a source, if any."""

    def __init__(self, options: SourceOptions) -> None:
        self.size_wh, self.fps = options.size_wh, options.fps
        self._log = LogOnce()

    def compare(self, name: str, size_hw: tuple[int, ...], fps: float, remedy: str) -> None:
        """Warn of what is not honoured, but only once. An `fps` of 0 is not known."""
        misses = []
        height, width = size_hw[:2]
        if self.size_wh and tuple(self.size_wh) != (width, height):
            misses.append("{}x{}, not the {}x{}".format(width, height, *self.size_wh))
        if self.fps and abs(fps - self.fps) > 0.02 * self.fps:  # 29.97 passes for 30
            rate = f"{fps:.3g} frames a second" if fps > 0 else "frames at its own rate"
            misses.append(f"{rate}, not the {self.fps:g}")
        for miss in misses:
            self._log.warning("%s gives %s asked for. %s", name, miss, remedy)


class FileSource(ABC):
    paths: list[Path]
    count: int | None  # of frames, if known
    fps: float | None = None  # None for still pictures

    @abstractmethod
    def frames(self, max_fps: float | None = None) -> Iterator[Frame | InputError]:
        """Every frame, with an error in the place of a picture that cannot be read.

        With `max_fps`, a video gives at most that many for each second of its own clock.
        """
