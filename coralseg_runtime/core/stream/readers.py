"""Those who read a stream: the program's threads, each with its place, and the outputs."""

from __future__ import annotations

import contextlib
import threading
import time
import weakref
from collections import deque
from typing import Any, Callable, NamedTuple

from ..result import Event, Result

_MOST_BYTES_WAITING = 64_000_000  # of the pictures that go with one output's events
_BYTES_PER_PIXEL = 4  # a picture and its mask


class Changes(threading.Condition):
    """Also wakes those who cannot wait on a lock, as an event loop cannot."""

    def __init__(self, lock: Any) -> None:
        super().__init__(lock)
        self.wakers: set[Callable[[], None]] = set()

    def notify_all(self) -> None:
        super().notify_all()
        for wake in self.wakers.copy():
            wake()


class Reader:
    """A thread or an `async for` of the program. It goes when that ends."""

    def __init__(self) -> None:
        self.cursor = Cursor()


class Cursor:
    """A place in a stream."""

    def __init__(self, position: int = 0) -> None:
        self.position = position  # the number of the next result that it may have
        self._reader: Callable[[], Reader | None] = lambda: None

    @property
    def reader(self) -> Reader | None:
        """The last to use it, unless that has gone."""
        return self._reader()

    @reader.setter
    def reader(self, reader: Reader | None) -> None:
        self._reader = weakref.ref(reader) if reader else lambda: None


class Batch(NamedTuple):
    """Events that happened together."""

    events: tuple[Event, ...]
    result: Result | None
    sequence: int  # of their frame; -1 if they came by the clock
    since: float


class Subscription(Cursor):
    """An output's place. It may skip a camera's results, but its events wait for it."""

    def __init__(
        self,
        takes_results: bool,
        leads: bool,
        finish: Callable[[], None],
        trouble: Callable[[], str | None],
    ) -> None:
        super().__init__()
        self.takes_results = takes_results
        self.leads = leads  # then it moves a file on, where others only follow its readers
        self.finish, self.trouble = finish, trouble
        self.last_position: int | None = None  # once it is ending
        self.events: deque[Batch] = deque()  # each stays until it has been told

    @property
    def waited_s(self) -> float:
        """How long the oldest event has been waiting, or being told."""
        with contextlib.suppress(IndexError):
            return time.monotonic() - self.events[0].since
        return 0.0

    def queue(self, events: tuple[Event, ...], result: Result | None) -> None:
        """With too many waiting, an event goes without its picture, so that memory holds."""
        sequence = result.frame.sequence if result else -1
        if result:
            height, width = result.frame.size_hw
            if len(self.events) * height * width * _BYTES_PER_PIXEL > _MOST_BYTES_WAITING:
                result = None
        self.events.append(Batch(events, result, sequence, time.monotonic()))
