"""What live and file streams share: publishing results and events, health, and their end."""

from __future__ import annotations

import math
import os
import threading
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Callable

from ...engine.leases import Requester
from ...frames.base import FileSource
from ...system.log_once import LogOnce
from ...system.threads import Threads
from ..pipeline import Pipeline
from ..result import Event, Result
from ..seams import Finding
from .health import Freshness, Health, Rhythm
from .readers import Changes, Cursor, Reader, Subscription
from .stages import Stages

if TYPE_CHECKING:
    from ... import ZoneStatus
    from ...frames.base import LiveSource
    from ..typed import StreamState

_SAME_EPISODE_S = 30.0  # at dusk a picture comes and goes, which must not fill the log


class StreamCore(ABC):
    """What threads and outputs hold of a stream. The program holds a `Stream` around it.

    Outputs are attached between its construction and `start`, so that they miss no event.
    """

    files: FileSource | None = None  # it has one of these two
    live: LiveSource | None = None

    def __init__(self, pipeline: Pipeline, stages: Stages, requester: Requester) -> None:
        self.stages, self.settings, self.name = stages, stages.settings, stages.settings.name
        self.classes = pipeline.description.classes
        self.gives_instances = pipeline.description.gives_instances
        self.owner: object = None  # its Segmenter, which would close if it were collected
        self.pid = os.getpid()
        self.error: BaseException | None = None
        self._pipeline, self._requester = pipeline, requester
        self._threads, self._log = Threads(), LogOnce(_SAME_EPISODE_S)
        self._closed = threading.Event()
        self._reported: dict[object, str | None] = {}
        # Guards the rest. Not `with self.changed`, which a KeyboardInterrupt can leave locked.
        self._lock = threading.RLock()
        self.changed = Changes(self._lock)
        self._finished = self._is_abandoned = False
        self.is_obscured = False  # these two are the newest result's, which may itself be large
        self._problems: tuple[str, ...] = ()
        self._rhythm = Rhythm(self.settings.max_fps)
        self._subscriptions: list[Subscription] = []

    @abstractmethod
    def start(self) -> None:
        """Begin to make results."""

    @abstractmethod
    def loop_cursor(self, reader: Reader) -> Cursor: ...

    @abstractmethod
    def poll_cursor(self, reader: Reader) -> Cursor: ...

    def retire(self, cursor: Cursor) -> None:  # noqa: B027
        """Its loop has ended."""

    @abstractmethod
    def read(self, cursor: Cursor, reader: Reader, timeout_s: float | None) -> Result | None:
        """The next result; None at the end or after `timeout_s`. Raises what ended the stream."""

    @abstractmethod
    def latest(self, reader: Reader, max_age_s: float, timeout_s: float) -> Result | None: ...

    @property
    def has_ended(self) -> bool:
        return self._finished or self._closed.is_set()

    @property
    def freshness(self) -> Freshness:
        with self._lock:
            return self._rhythm.freshness(self._is_paused())

    @property
    def findings(self) -> dict[str, Finding]:
        """What each feature's stage knows as of now."""
        with self._lock:
            return self.stages.as_of(math.inf if self._closed.is_set() else self.freshness.age_s)

    @property
    def zones(self) -> dict[str, ZoneStatus]:
        found: Any = self.findings.get("zones")
        return found.zones if found else {}

    @property
    def lines(self) -> dict[str, dict[str, int]]:
        found: Any = self.findings.get("zones")
        return found.counts if found else {}

    @property
    def health(self) -> Health:
        device, tpus = self._pipeline.engine.status()
        with self._lock:
            state = self._state()
            problems = [self._source_problem(), *self._passing_problems()]
            problems += [*(tpu.problem for tpu in tpus), *list(self._reported.values())]
            problem = " ".join(dict.fromkeys(filter(None, problems)))
            return Health(
                state=state,
                device=device,
                frames=self._rhythm.count,
                drops=self._drops(),
                tpu_restarts=sum(tpu.restarts for tpu in tpus),
                camera_restarts=self._camera_restarts(),
                fps=self._rhythm.fps if state == "running" else 0.0,
                problem=str(self.error) if self.error else problem or None,
                busy_s=self._requester.busy_s,
                tpus=tpus,
            )

    def report(self, reporter: object, problem: str | None) -> None:
        """Show a problem in `health`, until the same reporter takes it back with None."""
        self._reported[reporter] = problem
        if problem is None:
            self._reported.pop(reporter, None)

    def warn_once(self, problem: str) -> None:
        self._log.warning("%s%s", f"{self.name}: " * (self.name != "default"), problem)

    def subscribe(self, subscription: Subscription) -> None:
        with self._lock:
            subscription.position = self._rhythm.count
            self._subscriptions = [*self._subscriptions, subscription]

    def end_subscription(self, subscription: Subscription) -> None:
        """It still gets what has been published."""
        with self._lock:
            if subscription.last_position is None:
                subscription.last_position = self._rhythm.count
            self.changed.notify_all()

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._lock:
            self._subscriptions = [s for s in self._subscriptions if s is not subscription]
            self.changed.notify_all()
        if self._is_abandoned and not self._subscriptions:
            self.stop()

    def is_done_with(self, subscription: Subscription) -> bool:
        with self._lock:
            is_ending = self.has_ended or subscription.last_position is not None
            return is_ending and not (subscription.events or self._is_behind(subscription))

    def follow(self, subscription: Subscription, timeout_s: float) -> Result | None:
        """An output's next result. None if only events have come, or nothing has."""

        def has_news() -> bool:
            is_ending = self.has_ended or subscription.last_position is not None
            if not (is_ending or self._is_behind(subscription)) and subscription.leads:
                self._move_on()
            return bool(is_ending or subscription.events or self._is_behind(subscription))

        with self._lock:
            lapse_s = self.stages.next_lapse_s(self.freshness.age_s)
            if not self.changed.wait_for(has_news, min(timeout_s, lapse_s or timeout_s)):
                self._announce_lapses()
            return self._take(subscription) if self._is_behind(subscription) else None

    def finish(self) -> None:
        """End as a file does, as there are enough results."""
        self._finished = True
        self.stop()

    def fail(self, error: BaseException) -> None:
        with self._lock:
            if not self._closed.is_set():
                self._error_traceback, self.error = error.__traceback__, error
                self._announce_lapses(age_s=math.inf)
            self._closed.set()
        self.stop()

    def stop(self) -> None:
        """Make no more results. Unlike `close`, it waits for nothing."""
        with self._lock:
            self._closed.set()
            self.changed.notify_all()
        self._pipeline.engine.dismiss(self._requester)

    def finish_outputs(self) -> None:
        for subscription in self._subscriptions:
            subscription.finish()

    def close(self) -> None:
        if self.pid == os.getpid():  # or its threads and children are the parent's
            self.stop()
            self.finish_outputs()
            self._threads.join()

    def abandon(self) -> None:
        """The program has dropped it. It goes on only for as long as it serves an output."""
        self._is_abandoned = True
        if not any(not self.files or each.leads for each in self._subscriptions):
            self.close()

    @abstractmethod
    def _take(self, cursor: Cursor) -> Result:
        """The next result for a cursor that is behind."""

    @abstractmethod
    def _drops(self) -> int: ...

    def _move_on(self) -> None:  # noqa: B027
        """Publish the next result if it is ready. A camera needs no asking."""

    def _is_paused(self) -> bool:
        return False

    def _source_problem(self) -> str | None:
        return None

    def _camera_restarts(self) -> int:
        return 0

    def _is_behind(self, subscription: Subscription) -> bool:
        last = subscription.last_position
        end = self._rhythm.count if last is None else last
        return subscription.takes_results and subscription.position < end

    def _publish(self, result: Result, age_s: float) -> None:
        """With the lock held."""
        self.stages.publish(result, age_s)
        self.is_obscured, self._problems = result.obscured, result.problems
        self._rhythm.add(age_s)
        self._queue(result.events, result)
        self.changed.notify_all()

    def _announce_lapses(self, age_s: float | None = None) -> None:
        if not (self._closed.is_set() or (self._finished and age_s is None)):
            self._queue(self.stages.lapses(age_s or self.freshness.age_s), None)

    def _queue(self, events: tuple[Event, ...], result: Result | None) -> None:
        if events:
            for subscription in self._subscriptions:
                if subscription.last_position is None:
                    subscription.queue(events, result)
            self.changed.notify_all()

    def _passing_problems(self) -> list[str]:
        of_outputs = [subscription.trouble() for subscription in self._subscriptions]
        return [*self._problems, *filter(None, of_outputs)]

    def _wait_for(self, condition: Callable[[], object], timeout_s: float | None) -> bool:
        """For a reader's thread, with the lock held. Raises what a background thread raised."""
        self.changed.wait_for(lambda: self._closed.is_set() or condition(), timeout_s)
        if self.error:
            raise self.error.with_traceback(self._error_traceback)
        return not self._closed.is_set() and bool(condition())

    def _device_count(self) -> int:
        """It may grow, as TPUs are found late."""
        return max(1, len(self._pipeline.engine.status().tpus))

    def _state(self) -> StreamState:
        if self.error:
            return "failed"
        if self._finished:
            return "finished"
        if self._closed.is_set():
            return "closed"
        if self._source_problem():
            return "reconnecting"
        if not self._rhythm.count:
            return "starting"
        return "stale" if self.freshness.is_stale else "running"
