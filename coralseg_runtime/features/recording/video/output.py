"""The overlay as a video file. A frame's path ends at a queue, which a thread gives to ffmpeg."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....core.overlay import Painter, blind_card
from ....core.result import Result
from ....core.stream.health import Health
from ....errors import OutputError
from ....system.ffmpeg import find_ffmpeg
from ....system.log_once import LogOnce
from ....system.memory import reporting_memory
from ....system.signals import unfinished
from ..paths import FileOutput
from .encoder import Encoder, has_fixed_rate

_LIVE_FPS = 30.0  # the slots of a live AVI; other containers keep each picture's own time
_SLOT_ROUNDING = 0.1  # a time kept in milliseconds may fall just short of its slot
_LONGEST_PAUSE_S = 3600.0  # an MP4 cannot show a picture for more than 6 hours
_MOST_EMPTY_SLOTS = 50_000  # in a row; ffmpeg refuses more than 60,000 in an AVI
_MOST_BYTES_WAITING = 40_000_000  # the pictures that come while ffmpeg starts
_LONGEST_WAIT_S = 0.5  # a longer queue would be lost in a kill, and hold up a stop


class _Waiting(NamedTuple):
    picture: np.ndarray
    at_s: float
    since: float


class _VideoOutput(FileOutput):
    def __init__(self, path: Path, fps: float, paint: Painter) -> None:
        find_ffmpeg()  # so that its absence is reported before any work is done
        self._path, self._fps, self._paint = path.absolute(), fps, paint
        self._name = str(path)
        # A signal may raise anywhere in the main thread, and cannot leave this queue locked.
        self._waiting: queue.SimpleQueue[_Waiting | None] = queue.SimpleQueue()
        self._is_free = threading.Event()  # ffmpeg has taken the last picture, or has failed
        self._is_free.set()
        self._thread = threading.Thread(target=self._encode, name="coralseg-video", daemon=True)
        self._error: Exception | None = None

    def idle(self, health: Health) -> None:
        self._check()

    @property
    def is_working(self) -> bool:
        return self._thread.is_alive()

    def begin_closing(self) -> None:
        self._waiting.put(None)

    def close(self) -> None:
        if self in unfinished:
            self.begin_closing()
            if self.is_working:
                self._thread.join()
            unfinished.pop(self, None)
        self._check()

    def _overlay(self, result: Result) -> np.ndarray:
        self._check()
        with reporting_memory(self._name, result.frame.size_hw, OutputError):
            return self._paint(result)

    def _add(self, picture: np.ndarray, at_s: float) -> None:
        if self not in unfinished:
            unfinished[self] = self._name
            try:
                self._thread.start()
            except RuntimeError:  # no room for its stack
                raise MemoryError from None
        self._waiting.put(_Waiting(picture, at_s, time.monotonic()))

    def _check(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def _skips(self, waited_s: float) -> bool:
        return False

    def _encode(self) -> None:
        try:
            first = self._waiting.get()
            if first:
                size_hw, origin_s = first.picture.shape[:2], first.at_s
                with reporting_memory(self._name, size_hw, OutputError), contextlib.closing(
                    Encoder(self._path, self._fps, size_hw)
                ) as encoder:
                    encoder.encode(first.picture, 0.0)
                    del first
                    self._encode_the_rest(encoder, origin_s)
        except Exception as error:
            self._error = error
        finally:
            self._is_free.set()

    def _encode_the_rest(self, encoder: Encoder, origin_s: float) -> None:
        ready_at = time.monotonic()
        self._is_free.set()
        for item in iter(self._waiting.get, None):
            if not self._skips(time.monotonic() - max(item.since, ready_at)):
                encoder.encode(item.picture, item.at_s - origin_s)
            del item  # a large picture must go before the next is read
            self._is_free.set()
        encoder.finish()


class VideoFile(_VideoOutput):
    """A frame for each frame of the input, at its own time. It waits for a slow encoder."""

    _next_slot = 0
    _last_position_s = _left_out_s = 0.0

    def write(self, result: Result) -> None:
        picture, position_s = self._overlay(result), result.frame.position_s
        at_s = self._without_long_pauses(position_s or 0.0)
        if position_s is None or has_fixed_rate(self._path):
            slot = max(self._next_slot, int(at_s * self._fps + _SLOT_ROUNDING))
            at_s, self._next_slot = slot / self._fps, slot + 1
        self._is_free.wait()
        self._is_free.clear()
        self._add(picture, at_s)

    def _without_long_pauses(self, position_s: float) -> float:
        """Such as the night between two joined recordings."""
        pause_s, self._last_position_s = position_s - self._last_position_s, position_s
        empty_slots = pause_s * self._fps if has_fixed_rate(self._path) else 0
        if pause_s > _LONGEST_PAUSE_S or empty_slots > _MOST_EMPTY_SLOTS:
            self._left_out_s += pause_s - 1 / self._fps
        return position_s - self._left_out_s


class Recording(_VideoOutput):
    """Plays at real speed. It never waits: for a slow encoder it leaves pictures out."""

    def __init__(self, path: Path, paint: Painter, name: str | None = None) -> None:
        super().__init__(path, _LIVE_FPS, paint)
        self._name = name or self._name
        self._last: _Waiting | None = None
        self._log = LogOnce()

    def write(self, result: Result) -> None:
        self._show(self._overlay(result), result.frame.captured_at)

    def idle(self, health: Health) -> None:
        """ffmpeg writes a picture out only when it has the next, so the last one is repeated."""
        self._check()
        if self._last and health.state not in ("finished", "closed"):
            picture, at_s, since = self._last
            card = blind_card(health, (picture.shape[0], picture.shape[1]))
            # As far behind the clock as results are, or the next would be older than the repeat.
            self._show(picture if card is None else card, at_s + time.monotonic() - since)

    def _show(self, picture: np.ndarray, at_s: float) -> None:
        self._last = _Waiting(picture, at_s, time.monotonic())
        if self._waiting.qsize() * picture.nbytes < _MOST_BYTES_WAITING:
            self._add(picture, at_s)
        else:
            self._warn()

    def _skips(self, waited_s: float) -> bool:
        is_late = waited_s > _LONGEST_WAIT_S and self._waiting.qsize() > 1
        if is_late:
            self._warn()
        return is_late

    def _warn(self) -> None:
        self._log.warning(
            "Encoding is behind, so %s skips frames. Lower --size or --max-fps.", self._name
        )
