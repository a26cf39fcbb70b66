"""What live and file streams share: the caller's interface, health, and their threads' life."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Callable, Iterator

from ..errors import StaleResultError
from ..pipeline import Pipeline
from ..result import Segmentation

_JOIN_S = 0.7  # a thread inside a driver call cannot be hurried, and must not hold up a stop


@dataclass(frozen=True)
class Health:
    state: str  # starting, running, stale, reconnecting, finished, closed or failed
    device: str  # where the next frame would run
    frames: int  # results made
    drops: int  # frames that the caller never got
    tpu_restarts: int
    camera_restarts: int
    fps: float  # of the last few results; 0 unless running
    problem: str | None  # what is wrong with the source or the TPU, and the remedy
    busy_s: float  # how long the oldest frame now in work has been so

    @property
    def restarts(self) -> int:
        return self.tpu_restarts + self.camera_restarts


class Stream(ABC):
    """Results from a source. Iterate over it, or call `latest` from a control loop."""

    def __init__(self, pipeline: Pipeline, color: str, wait: bool) -> None:
        self._pipeline, self._color, self._wait = pipeline, color, wait
        self._owner: object = None
        self._changed = threading.Condition()  # guards the rest
        self._closed = threading.Event()
        self._finished = False
        self._error: BaseException | None = None
        self._source_problem: str | None = None
        self._frames = self._drops = self._camera_restarts = 0
        self._result_times: deque[float] = deque(maxlen=20)
        self._busy_since: dict[int, float] = {}
        self._threads: list[threading.Thread] = []

    def __iter__(self) -> Iterator[Segmentation]:
        return self

    def __next__(self) -> Segmentation:
        result = self.poll(None)
        if result is None:
            raise StopIteration
        return result

    def latest(self, max_age_s: float = 0.5, timeout_s: float = 2.0) -> Segmentation:
        """A result whose picture is at most `max_age_s` old, waiting up to `timeout_s` for one."""
        result = self._fresh(max_age_s, timeout_s)
        if result is None:
            health = self.health
            reason = (
                health.problem
                or f"The stream is {health.state}, at {health.fps:.1f} results a second."
            )
            raise StaleResultError(f"There is no result younger than {max_age_s:g} s. {reason}")
        return result

    @property
    def health(self) -> Health:
        status = self._pipeline.engine.status()
        with self._changed:
            now, times = time.monotonic(), self._result_times
            span_s = times[-1] - times[0] if times else 0.0
            fps = (len(times) - 1) / span_s if span_s else 0.0
            state = self._state(stale=bool(times) and now - times[-1] > max(1.0, 3 / (fps or 1)))
            return Health(
                state=state,
                device=status.device,
                frames=self._frames,
                drops=self._drops,
                tpu_restarts=status.restarts,
                camera_restarts=self._camera_restarts,
                fps=fps if state == "running" else 0.0,
                problem=str(self._error) if self._error else self._source_problem or status.problem,
                busy_s=max(0.0, now - min(self._busy_since.values(), default=now)),
            )

    def close(self) -> None:
        self._stop()
        deadline = time.monotonic() + _JOIN_S
        threads, self._threads = self._threads, []  # a second close must not wait again
        for thread in threads:
            if thread is not threading.current_thread():
                thread.join(max(0.0, deadline - time.monotonic()))

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def poll(self, timeout_s: float | None) -> Segmentation | None:
        """The next result, as iteration gives it; None at the end or after `timeout_s`."""

    @abstractmethod
    def _fresh(self, max_age_s: float, timeout_s: float) -> Segmentation | None: ...

    def _stop(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], object], timeout_s: float | None) -> bool:
        """For the caller's thread, with the lock held. Raises what a background thread raised."""
        self._changed.wait_for(lambda: self._closed.is_set() or condition(), timeout_s)
        if self._error:
            raise self._error.with_traceback(self._error_traceback)
        return not self._closed.is_set() and bool(condition())

    def _spawn(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                if not self._closed.is_set():
                    self._error_traceback, self._error = error.__traceback__, error
                self._stop()

        thread = threading.Thread(target=guarded, name=f"coralseg{work.__name__}", daemon=True)
        self._threads.append(thread)
        thread.start()

    @contextmanager
    def _busy(self, after_s: float = 0.0) -> Iterator[None]:
        """Count this thread as at work, from `after_s` on, so that a wedged one can be seen."""
        with self._changed:
            self._busy_since[threading.get_ident()] = time.monotonic() + after_s
        try:
            yield
        finally:
            with self._changed:
                del self._busy_since[threading.get_ident()]

    def _count_result(self) -> None:
        now = time.monotonic()
        if (
            len(self._result_times) > 2
            and now - self._result_times[-1] > 1 + self._result_times[-1] - self._result_times[0]
        ):
            self._result_times.clear()  # an outage is no part of the frame rate
        self._frames += 1
        self._result_times.append(now)

    def _state(self, stale: bool) -> str:
        if self._error:
            return "failed"
        if self._finished:
            return "finished"
        if self._closed.is_set():
            return "closed"
        if self._source_problem:
            return "reconnecting"
        return "stale" if stale else "running" if self._frames else "starting"
