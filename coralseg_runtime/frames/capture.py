"""Keeps a live source connected, and holds its newest frame until a device is free for it."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from typing import Callable, ContextManager

from ..errors import InputError, SourceError
from ..system.backoff import Backoff
from .base import LiveSource
from .frame import Frame
from .pace import Pace
from .view import Undecoded

log = logging.getLogger("coralseg")


class Inbox:
    """The newest frame that has not been taken. It is used with the stream's lock held."""

    def __init__(self, max_fps: float | None) -> None:
        self.frame: Frame | Undecoded | None = None
        self.count = 0  # of the frames that have come, wanted or not
        self.period_s = 1 / 30  # the source's, as measured
        self.pace = Pace(max_fps)
        self.last_at = time.monotonic()  # when the last one came, or else the wait began

    def put(self, frame: Frame | Undecoded | None) -> None:
        now = time.monotonic()
        if self.count:
            self.period_s += 0.1 * (min(now - self.last_at, 1.0) - self.period_s)
        self.frame = frame if self.pace.is_due(now) else None
        self.count, self.last_at = self.count + 1, now

    def take(self) -> Frame | Undecoded | None:
        frame, self.frame = self.frame, None
        self.pace.take(time.monotonic())
        return frame


class Capture:
    """`run` is the work of one thread, until `closed` is set or the source has ended."""

    def __init__(
        self,
        source: LiveSource,
        wait: bool,
        closed: threading.Event,
        busy: Callable[[float], ContextManager[None]] = lambda _: contextlib.nullcontext(),
    ) -> None:
        """`busy` goes around each wait for a frame, and is told when that counts as stuck."""
        self.problem: str | None = None  # while the source is lost
        self.restarts = 0
        self._source, self._wait, self._busy, self._closed = source, wait, busy, closed
        self._has_given = False

    def run(
        self, is_wanted: Callable[[], bool], offer: Callable[[Frame | Undecoded | None], None]
    ) -> None:
        backoff = Backoff()
        while not self._closed.is_set():
            try:
                self._until_lost(is_wanted, offer, backoff)
                return
            except SourceError as error:
                if not self._has_given and isinstance(error, InputError):
                    raise
                if not self._has_given and not self._wait:
                    raise type(error)(f"{error} To wait for it, use --wait.") from None
                self._note_loss(error)
            self._closed.wait(backoff.next_s())

    def _until_lost(
        self,
        is_wanted: Callable[[], bool],
        offer: Callable[[Frame | Undecoded | None], None],
        backoff: Backoff,
    ) -> None:
        first_at = 0.0
        longest_s = self._source.longest_wait_s
        with contextlib.closing(self._source.sound_frames(is_wanted)) as frames:
            while not self._closed.is_set():
                with self._busy(longest_s):
                    try:
                        frame = next(frames)
                    except StopIteration:
                        return
                first_at = first_at or time.monotonic()
                if time.monotonic() > first_at + 1:  # a source that keeps failing gets no reset
                    backoff.reset()
                if self.problem:
                    log.warning("%s is giving frames.", self._source.name)
                self.problem, self._has_given = None, True
                offer(frame)

    def _note_loss(self, error: SourceError) -> None:
        if self._closed.is_set():
            return
        if not self.problem:
            log.warning("%s Trying again until it gives frames.", error)
            self.restarts += self._has_given
        self.problem = str(error)
