"""What live and file streams share: the caller's interface, health, and their threads' life."""

from __future__ import annotations

import logging
import math
import os
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, Iterator

from ..engine.base import inherited
from ..engine.leases import Requester
from ..errors import StaleResultError
from ..imaging.obscured import is_obscured
from ..pipeline import Pipeline
from ..results.segmentation import Segmentation
from ..sources.base import FileSource, LiveSource
from ..watching.zone_watch import ZoneWatch
from ..zones import ZoneStatus
from .health import Health, Rate
from .options import StreamOptions
from .smoother import Smoother

if TYPE_CHECKING:
    from ..sinks.attached import Attachment

log = logging.getLogger("coralseg")

_JOIN_S = 0.5  # a thread inside a driver call cannot be hurried, and must not hold up a stop
_OBSCURED = "The picture shows nothing. Check the lens and the light."
_SAME_EPISODE_S = 30.0  # at dusk a picture comes and goes, which must not fill the log


@dataclass(eq=False)
class Cursor:
    """One reader's place in a stream."""

    position: int = 0  # the number of the next result that it may have
    is_output: bool = False  # then it only follows the program's readers through a file
    thread: threading.Thread | None = None  # that read with it last


class Stream(ABC):
    """Results from a source. Iterate over it, or call `latest` from a control loop.

    Readers do not affect each other. An error in a background thread is raised by the next read.
    """

    _source: FileSource | LiveSource

    def __init__(
        self, pipeline: Pipeline, options: StreamOptions, zones: ZoneWatch, requester: Requester
    ) -> None:
        self.name = options.name
        self._pipeline, self._options, self._zone_watch = pipeline, options, zones
        self._requester = requester
        self._smoother = Smoother(options.max_fps) if options.smooth else None
        self._owner: object = None
        self._pid = os.getpid()
        # Guards the rest. Not `with self._changed`, which a KeyboardInterrupt can leave locked.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._closed = threading.Event()
        self._finished = False
        self._error: BaseException | None = None
        self._source_problem: str | None = None
        self._output_problems: dict[object, str] = {}  # which outputs set and clear themselves
        self._is_obscured = False
        self._last_seen_at: dict[str, float] = {}  # for each problem of results
        self._camera_restarts = 0
        self._rate = Rate(options.max_fps)
        self._threads: list[threading.Thread] = []
        self._attachments: list[Attachment] = []

    def __iter__(self) -> Iterator[Segmentation]:
        self._check_process()
        return self._iterate(self._new_cursor())

    def __next__(self) -> Segmentation:
        result = self.poll(None)
        if result is None:
            raise StopIteration
        return result

    def poll(self, timeout_s: float | None) -> Segmentation | None:
        """The next result; None at the end or after `timeout_s`.

            result = stream.poll(0.1)

        Raises the SourceError, DeviceError or ModelError that ended the stream.
        """
        self._check_process()
        return self._read(self._poll_cursor(), timeout_s)

    def latest(self, max_age_s: float = 0.5, timeout_s: float = 2.0) -> Segmentation:
        """A result whose picture is at most `max_age_s` old, waiting up to `timeout_s` for one.

            result = stream.latest(max_age_s=0.2, timeout_s=0)  # a control loop must not wait

        Raises StaleResultError if there is none, and otherwise as `poll` does.
        """
        self._check_process()
        result = self._fresh(max_age_s, timeout_s)
        if result is None:
            health = self.health
            reason = f"The stream is {health.state}, at {health.fps:.1f} results a second."
            reason += f" {health.problem}" if health.problem else ""
            raise StaleResultError(f"There is no result younger than {max_age_s:g} s. {reason}")
        return result

    @property
    def zones(self) -> dict[str, ZoneStatus]:
        """Each zone's state as of now: "unknown" whenever the stream cannot see.

        So act only on `stream.zones["path"].state == "clear"`.
        """
        self._check_process()
        with self._lock:
            return self._zone_watch.as_of(math.inf if self._closed.is_set() else self._blind_s())

    @property
    def health(self) -> Health:
        """A snapshot: `if stream.health.problem: print(stream.health.problem)`."""
        self._check_process()
        device, tpus = self._pipeline.engine.status()
        with self._lock:
            state = self._state()
            problems = [self._source_problem, *(tpu.problem for tpu in tpus)]
            problems += [*self._problems_of_results(), *list(self._output_problems.values())]
            problem = " ".join(dict.fromkeys(filter(None, problems)))
            return Health(
                state=state,
                device=device,
                frames=self._rate.count,
                drops=self._drops(),
                tpu_restarts=sum(tpu.restarts for tpu in tpus),
                camera_restarts=self._camera_restarts,
                fps=self._rate.fps if state == "running" else 0.0,
                problem=str(self._error) if self._error else problem or None,
                busy_s=self._requester.busy_s,
                tpus=tpus,
            )

    def serve(
        self, address: int | str = 8080, *, token: str | None = None, **style: Any
    ) -> Attachment:
        """What --serve gives, until it or the stream is closed. `style` is as for `overlay`.

            preview = stream.serve("0.0.0.0:8080", blur="person")
            print(preview.url)

        Raises UsageError for a wrong address or class, and CoralSegError if the port is taken.
        """
        from ..sinks.attached import serve

        return serve(self, str(address), token, style)

    def record(self, path: str | os.PathLike[str], **style: Any) -> Attachment:
        """What --output gives, until it or the stream is closed. `style` is as for `overlay`.

            with stream.record("run.mp4", outline=True):
                time.sleep(10)

        Raises UsageError for a wrong path or class. A failure to write is logged, shows in
        `health.problem`, and is raised when the recording is closed.
        """
        from ..sinks.attached import record

        return record(self, os.fspath(path), style)

    def close(self) -> None:
        """Finish its outputs and free the source. Leaving a `with` block does this."""
        if self._pid != os.getpid():  # its threads and children are the parent's
            return
        self._end_outputs()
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
    def _new_cursor(self, is_output: bool = False) -> Cursor: ...

    @abstractmethod
    def _poll_cursor(self) -> Cursor: ...

    @abstractmethod
    def _read(self, cursor: Cursor, timeout_s: float | None) -> Segmentation | None: ...

    @abstractmethod
    def _fresh(self, max_age_s: float, timeout_s: float) -> Segmentation | None: ...

    @abstractmethod
    def _blind_s(self) -> float:
        """The age of the newest result, on the source's own clock."""

    @abstractmethod
    def _drops(self) -> int: ...

    def _retire(self, cursor: Cursor) -> None:  # noqa: B027
        """Its reader has gone."""

    def _iterate(self, cursor: Cursor) -> Iterator[Segmentation]:
        try:
            yield from iter(lambda: self._read(cursor, None), None)
            self._end_outputs()
        finally:
            self._retire(cursor)

    def _admit(self, result: Segmentation, at_s: float, age_s: float = 0.0) -> None:
        """In order and once for each result, before any reader has it. The lock is held."""
        if self._smoother:
            self._smoother.smooth(result, at_s)
        result.camera = self.name
        result._obscured = is_obscured(result.frame.image, self._options.rotate in (90, 270))
        result.zones = self._zone_watch.update(result, at_s, age_s)
        self._is_obscured = result.obscured
        for problem in filter(None, self._problems_of_results()):
            if time.monotonic() - self._last_seen_at.get(problem, -math.inf) > _SAME_EPISODE_S:
                log.warning("%s%s", f"{self.name}: " * (self.name != "default"), problem)
            self._last_seen_at[problem] = time.monotonic()
        self._rate.add()
        self._changed.notify_all()

    def _problems_of_results(self) -> list[str | None]:
        return [_OBSCURED if self._is_obscured else None, self._zone_watch.problem]

    def _end_outputs(self) -> None:
        for attachment in list(self._attachments):
            attachment._finish()

    def _stop(self) -> None:
        with self._lock:
            self._closed.set()
            self._changed.notify_all()
        self._pipeline.engine.dismiss(self._requester)

    def _fail(self, error: BaseException) -> None:
        if not self._closed.is_set():
            self._error_traceback, self._error = error.__traceback__, error
        self._stop()

    def _wait_for(self, condition: Callable[[], object], timeout_s: float | None) -> bool:
        """For a reader's thread, with the lock held. Raises what a background thread raised."""
        self._changed.wait_for(lambda: self._closed.is_set() or condition(), timeout_s)
        if self._error:
            raise self._error.with_traceback(self._error_traceback)
        return not self._closed.is_set() and bool(condition())

    def _spawn(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(
            target=self._guard, args=(work,), name=f"coralseg{work.__name__}", daemon=True
        )
        thread.start()
        self._threads.append(thread)

    def _guard(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._fail(error)

    def _staff(self, work: Callable[[], None], for_each_device: int, others: int) -> None:
        """Start threads until there are enough, as TPUs may be found late."""
        devices = max(1, len(self._pipeline.engine.status().tpus))
        with self._lock:
            while len(self._threads) < for_each_device * devices + others:
                if self._closed.is_set():
                    return
                self._spawn(work)

    def _check_process(self) -> None:
        if self._pid != os.getpid():
            raise inherited("stream")

    def _state(self) -> str:
        if self._error:
            return "failed"
        if self._finished:
            return "finished"
        if self._closed.is_set():
            return "closed"
        if self._source_problem:
            return "reconnecting"
        return "stale" if self._rate.is_stale else "running" if self._rate.count else "starting"
