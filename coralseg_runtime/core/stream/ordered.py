"""A stream from files: every frame, in order, with a few in work at once."""

from __future__ import annotations

import logging
import math
import time
import weakref
from collections import deque
from typing import Iterable

from ...engine.leases import Requester
from ...errors import InputError
from ...frames.base import FileSource
from ..pipeline import Pipeline
from ..result import Result
from .base import StreamCore
from .read_ahead import ReadAhead
from .readers import Cursor, Reader
from .stages import Stages

log = logging.getLogger("coralseg")

_MOST_KEPT, _MOST_PIXELS_KEPT = 4, 2_700_000
_DEVICE_PATIENCE_S = 40.0  # longer than one open may take


class Backlog:
    """The last few results, kept for those who are behind the foremost reader."""

    def __init__(self) -> None:
        self.results: deque[Result] = deque()
        self.first = 0  # the position of the oldest

    def has_more_for(self, cursor: Cursor) -> bool:
        return bool(self.results) and cursor.position < self.first + len(self.results)

    def take(self, cursor: Cursor) -> Result:
        cursor.position = max(cursor.position, self.first) + 1
        return self.results[cursor.position - 1 - self.first]

    def make_room(self, waited_for: Iterable[Cursor]) -> bool:
        """False if that would take a result from one of these."""
        needed = min((cursor.position for cursor in waited_for), default=math.inf)
        while len(self.results) >= _MOST_KEPT or self._pixels() > _MOST_PIXELS_KEPT:
            if needed <= self.first:
                return False
            self.results.popleft()
            self.first += 1
        return True

    def _pixels(self) -> int:
        return sum(result.frame.size_hw[0] * result.frame.size_hw[1] for result in self.results)


class OrderedStream(StreamCore):
    """It moves on as its foremost reader asks, and waits for the other readers and the outputs."""

    def __init__(self, pipeline: Pipeline, source: FileSource, stages: Stages) -> None:
        patience_s = math.inf if stages.settings.wait else _DEVICE_PATIENCE_S
        requester = Requester(may_queue=True, patience_s=patience_s)
        super().__init__(pipeline, stages, requester)
        self.files = source
        self._ahead = ReadAhead(source, pipeline, requester, stages, self.changed)
        self._unreadable = 0
        self._backlog = Backlog()
        self._polled = Cursor()  # one for all threads, since a pool may poll from any
        self._loops: weakref.WeakSet[Cursor] = weakref.WeakSet()

    def start(self) -> None:
        # Two keep a device's queue full, while one more reads or finishes a frame.
        try:
            if not self.has_ended:
                self._threads.grow_to(2 * self._device_count() + 1, self._work, self.fail)
        except RuntimeError:  # no memory for another thread's stack; one thread is enough
            if not self._threads:
                raise MemoryError from None
        self._ahead.most_places = len(self._threads) + 1

    def loop_cursor(self, reader: Reader) -> Cursor:
        """A loop goes on from the last poll or loop, and takes over from it."""
        with self._lock:
            cursor = Cursor(self._polled.position)
            cursor.reader, self._polled.reader = reader, None
            self._loops.add(cursor)
            return cursor

    def poll_cursor(self, reader: Reader) -> Cursor:
        return self._polled

    def retire(self, cursor: Cursor) -> None:
        with self._lock:
            self._loops.discard(cursor)
            if not self._polled.reader:
                self._polled.position = max(self._polled.position, cursor.position)
            self.changed.notify_all()

    def read(self, cursor: Cursor, reader: Reader, timeout_s: float | None) -> Result | None:
        def is_ready() -> bool:
            if not self._backlog.has_more_for(cursor):
                self._move_on(reader)
            return self._backlog.has_more_for(cursor) or self.has_ended

        with self._lock:
            cursor.reader = reader
            if not (self.error and self._backlog.has_more_for(cursor)):  # an error has its turn
                self._wait_for(is_ready, timeout_s)
            is_open = self.error or not self._closed.is_set()
            return self._take(cursor) if is_open and self._backlog.has_more_for(cursor) else None

    def latest(self, reader: Reader, max_age_s: float, timeout_s: float) -> Result | None:
        """With nobody else to move the stream on, each call does."""
        with self._lock:
            deadline, seen = time.monotonic() + timeout_s, self._rhythm.count

            def is_ready() -> bool:
                is_led = self._is_led(reader)
                if not is_led and self._rhythm.count == seen:
                    self._move_on(reader)
                is_new = is_led or self._rhythm.count > seen
                return self._finished or (is_new and (not is_led or bool(fresh())))

            def fresh() -> Result | None:
                kept = self._backlog.results
                return kept[-1] if kept and kept[-1].age_s <= max_age_s else None

            while self._wait_for(is_ready, deadline - time.monotonic()) and not self._finished:
                result, seen = fresh(), self._rhythm.count
                if result:
                    return result
            return None

    def stop(self) -> None:
        self._ahead.stop()
        super().stop()

    def _work(self) -> None:
        while self._ahead.work_on_next():
            self.start()  # TPUs may be found late

    def _is_led(self, asker: Reader) -> bool:
        is_polled = self._polled.reader not in (None, asker)
        return is_polled or bool(self._loops) or any(each.leads for each in self._subscriptions)

    def _move_on(self, asker: Reader | None = None) -> None:
        # The asker's own cursors cannot move while it waits, so they are not waited for.
        others = [c for c in (self._polled, *self._loops) if c.reader not in (None, asker)]
        others += [each for each in self._subscriptions if each.takes_results]
        while not self.has_ended and self._backlog.make_room(others) and self._ahead.ask():
            place = self._ahead.take()
            if isinstance(place.outcome, Result):
                self._publish(place.outcome, 0.0)
                self._backlog.results.append(place.outcome)
                for problem in self._passing_problems():
                    self.warn_once(problem)
                return
            if place.is_last:
                self._end(place.outcome)
            else:
                log.error("%s", place.outcome)
                self._unreadable += 1

    def _end(self, error: Exception | None) -> None:
        if error is None and self._unreadable:
            error = InputError(
                f"{self._unreadable} of {self._unreadable + self._rhythm.count} pictures could not "
                "be read. The rest are done."
            )
        if error:
            self.fail(error)
        self._finished = True
        self.changed.notify_all()

    def _take(self, cursor: Cursor) -> Result:
        self.changed.notify_all()
        return self._backlog.take(cursor)

    def _is_paused(self) -> bool:
        return not (self._finished or self._ahead.is_working)

    def _drops(self) -> int:
        return self._unreadable
