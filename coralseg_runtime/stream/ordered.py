"""A stream from files: every frame, in order, with a few in work at once."""

from __future__ import annotations

import logging
import math
import threading
import time
import weakref
from collections import deque

from ..engine.leases import Requester
from ..errors import InputError
from ..pipeline import Pipeline
from ..results.segmentation import Segmentation
from ..sources.base import FileSource
from ..watching.zone_watch import ZoneWatch
from .base import Cursor, Stream
from .options import StreamOptions
from .read_ahead import ReadAhead, guarding_memory

log = logging.getLogger("coralseg")

_MOST_KEPT, _MOST_BYTES_KEPT = 4, 8_000_000  # for readers that are behind the foremost
_DEVICE_PATIENCE_S = 40.0  # longer than one open may take


class OrderedStream(Stream):
    """It moves on as its foremost reader asks, and waits for readers in other threads."""

    def __init__(
        self, pipeline: Pipeline, source: FileSource, options: StreamOptions, zones: ZoneWatch
    ) -> None:
        patience_s = math.inf if options.wait else _DEVICE_PATIENCE_S
        super().__init__(pipeline, options, zones, Requester(may_queue=True, patience_s=patience_s))
        self._source = source
        frames = source.frames(options.max_fps)
        self._ahead = ReadAhead(frames, pipeline, self._requester, options, self._changed)
        self._unreadable = 0
        self._kept: deque[Segmentation] = deque()  # the last that were handed out
        self._polled = Cursor()  # one for all threads, since a pool may poll from any
        self._cursors = weakref.WeakSet([self._polled])
        self._add_threads()

    def _add_threads(self) -> None:
        # Two keep a device's queue full, while one more reads or finishes a frame.
        try:
            self._staff(self._work, for_each_device=2, others=1)
        except RuntimeError:  # no memory for another thread's stack; one thread is enough
            if not self._threads:
                raise MemoryError from None
        self._ahead.most_places = len(self._threads) + 1

    def _work(self) -> None:
        while self._ahead.work_on_next():
            self._add_threads()

    def _stop(self) -> None:
        self._ahead.stop()
        super()._stop()

    def _new_cursor(self, is_output: bool = False) -> Cursor:
        with self._lock:
            if is_output:
                cursor = Cursor(self._rate.count, is_output=True)
            else:  # a loop goes on from the last poll or loop, and takes over from it
                cursor = Cursor(self._polled.position, thread=threading.current_thread())
                self._polled.thread = None
            self._cursors.add(cursor)
            return cursor

    def _poll_cursor(self) -> Cursor:
        return self._polled

    def _retire(self, cursor: Cursor) -> None:
        with self._lock:
            self._cursors.discard(cursor)
            if not cursor.is_output and not self._polled.thread:
                self._polled.position = max(self._polled.position, cursor.position)
            self._changed.notify_all()

    def _read(self, cursor: Cursor, timeout_s: float | None) -> Segmentation | None:
        def is_behind() -> bool:
            return bool(self._kept) and cursor.position < self._rate.count

        def can_go_on() -> bool:
            return is_behind() or self._finished or (not cursor.is_output and self._can_advance())

        with self._lock:
            cursor.thread = threading.current_thread()
            while not is_behind() or (self._closed.is_set() and not self._error):
                if not self._wait_for(can_go_on, timeout_s) or (self._finished and not is_behind()):
                    return None
                if not is_behind():
                    self._advance()
            first_kept = self._rate.count - len(self._kept)
            cursor.position = max(cursor.position, first_kept) + 1
            self._changed.notify_all()
            return self._kept[cursor.position - 1 - first_kept]

    def _fresh(self, max_age_s: float, timeout_s: float) -> Segmentation | None:
        """With nobody else to move the stream on, each call does."""

        def newest() -> Segmentation | None:
            return self._kept[-1] if self._kept and self._kept[-1].age_s <= max_age_s else None

        def is_led() -> bool:
            readers = [c for c in self._cursors if c is not self._polled or _is_elsewhere(c)]
            return any(not cursor.is_output for cursor in readers)

        deadline = time.monotonic() + timeout_s
        with self._lock:
            while not self._finished and self._wait_for(
                lambda: self._finished or (newest() if is_led() else self._can_advance()),
                max(0.0, deadline - time.monotonic()),
            ):
                if not self._finished and (is_led() or self._advance()) and newest():
                    return newest()
            self._wait_for(lambda: True, 0)  # raises what ended it
            return None

    def _can_advance(self) -> bool:
        while len(self._kept) >= _MOST_KEPT or self._kept_bytes() > _MOST_BYTES_KEPT:
            if self._is_needed(self._rate.count - len(self._kept)):
                return False
            self._kept.popleft()
        return self._ahead.ask()

    def _is_needed(self, position: int) -> bool:
        waited_for = [c for c in self._cursors if c.is_output or _is_elsewhere(c)]
        return any(cursor.position <= position for cursor in waited_for)

    def _kept_bytes(self) -> int:
        return sum(result.frame.image.nbytes for result in self._kept)

    def _advance(self) -> bool:
        """Hand out the next outcome. True if that is a result."""
        place = self._ahead.take()
        if isinstance(place.outcome, Segmentation):
            frame = place.outcome.frame
            # Still pictures have no clock, and count as a second apart.
            at_s = frame.sequence if frame.position_s is None else frame.position_s
            try:
                with guarding_memory(frame):
                    self._admit(place.outcome, at_s)
            except Exception as error:
                self._fail(error)
                raise
            self._kept.append(place.outcome)
            return True
        if place.is_last:
            self._finish(place.outcome)
        else:
            log.error("%s", place.outcome)
            self._unreadable += 1
        return False

    def _finish(self, error: Exception | None) -> None:
        self._finished = True
        if error is None and self._unreadable:
            error = InputError(
                f"{self._unreadable} of {self._unreadable + self._rate.count} pictures could not "
                "be read. The rest are done."
            )
        if error:
            self._fail(error)
            raise error

    def _blind_s(self) -> float:
        """The file's clock stands still while the next result only waits to be asked for."""
        return self._rate.since_last_s if self._finished or self._ahead.is_working else 0.0

    def _drops(self) -> int:
        return self._unreadable


def _is_elsewhere(cursor: Cursor) -> bool:
    """Whether its reader can move while this thread waits."""
    thread = cursor.thread
    return thread is not None and thread.is_alive() and thread is not threading.current_thread()
