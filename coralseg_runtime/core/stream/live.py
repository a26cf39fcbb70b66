"""A stream from a camera: the newest frame wins."""

from __future__ import annotations

import math
import threading
import time

from ...engine.leases import Requester
from ...errors import SourceError
from ...frames.base import LiveSource
from ...frames.capture import Capture, Inbox
from ...frames.frame import Frame
from ...frames.view import Undecoded, as_upright
from ..pipeline import Pipeline
from ..result import Result
from .base import StreamCore
from .readers import Cursor, Reader
from .stages import Stages

_PAUSE_S = 1.0  # between two frames, which is no silence yet
_LOOK_S = 0.02


class Workload:
    """The frames in work, and when there should be room for another, going by the last one."""

    def __init__(self) -> None:
        self.device_free_at: dict[int, float] = {}  # by the thread that has the frame
        self.host_free_at = 0.0  # where the host's part is the slower, a frame would wait for it
        self._last_ms: dict[str, float] = {}

    def begin(self) -> None:
        now, last_ms = time.monotonic(), self._last_ms
        self.device_free_at[threading.get_ident()] = now + last_ms.get("inference_ms", 0) / 1000
        self.host_free_at = now + last_ms.get("host_ms", 0) / 1000

    def end(self, result: Result | None) -> None:
        self.device_free_at.pop(threading.get_ident(), None)
        self._last_ms = result.timings if result else self._last_ms

    def has_room_within(self, seconds: float, devices: int) -> bool:
        ends = list(self.device_free_at.values())
        return len(ends) < devices or min(ends) <= time.monotonic() + seconds


class LiveStream(StreamCore):
    def __init__(self, pipeline: Pipeline, source: LiveSource, stages: Stages) -> None:
        """Waits for the first frame, unless `wait` lets the source be absent."""
        requester = Requester(may_queue=False, patience_s=math.inf)
        super().__init__(pipeline, stages, requester)
        self._source = self.live = source
        source.needed_hw = pipeline.needed_hw
        self._capture = Capture(source, self.settings.wait, self._closed, requester.busy)
        self._inbox, self._workload = Inbox(self.settings.max_fps), Workload()
        self._finishing = threading.Lock()  # stages take one result at a time
        self._devices = 1
        self._newest: Result | None = None
        self._read_count = self._last_read = 0  # of the results that anybody got
        self._threads.grow_to(1, self._capture_frames, self.fail)
        try:
            with self._lock:
                is_expected = source.starts_by_itself and not self.settings.wait
                self._wait_for(lambda: self._inbox.count or not is_expected, None)
        except BaseException:
            self.close()
            raise

    def start(self) -> None:
        # Beside the capture, one more, to do the host's part of a frame while the devices work.
        self._devices = self._device_count()
        if not self.has_ended:
            self._threads.grow_to(self._devices + 2, self._segment_frames, self.fail)

    def loop_cursor(self, reader: Reader) -> Cursor:
        """A thread's loops and polls go on from each other, so that it gets no result twice."""
        return reader.cursor

    poll_cursor = loop_cursor

    def read(self, cursor: Cursor, reader: Reader, timeout_s: float | None) -> Result | None:
        def has_news() -> bool:
            return self._rhythm.count > cursor.position

        with self._lock:
            if self._source.starts_by_itself and self.freshness.is_stale:
                cursor.position = self._rhythm.count  # what came before an outage is no news
            is_open = self._wait_for(lambda: has_news() or self._finished, timeout_s)
            return self._take(cursor) if is_open and has_news() else None

    def latest(self, reader: Reader, max_age_s: float, timeout_s: float) -> Result | None:
        def is_fresh() -> bool:
            newest = self._newest
            return bool(newest and newest.age_s <= max_age_s and not newest.obscured)

        with self._lock:
            is_open = self._wait_for(lambda: is_fresh() or self._finished, timeout_s)
            return self._take(Cursor()) if is_open and is_fresh() else None

    def stop(self) -> None:
        super().stop()
        self._source.interrupt()

    def _capture_frames(self) -> None:
        self._capture.run(self._is_wanted, self._offer)
        while not self._closed.wait(_LOOK_S):  # a Feed was closed, and its last frame is in work
            with self._lock:
                if not (self._inbox.frame or self._workload.device_free_at):
                    self._finished = True
                    self.changed.notify_all()
                    return

    def _is_wanted(self) -> bool:
        """Not if it comes too soon for max_fps, or another will come before a device is free."""
        has_room = self._workload.has_room_within(2 * self._inbox.period_s, self._devices)
        return has_room and self._inbox.pace.is_due(time.monotonic())

    def _offer(self, frame: Frame | Undecoded | None) -> None:
        with self._lock:
            self._inbox.put(frame)
            if self._inbox.frame or self._inbox.count == 1:
                self.changed.notify_all()

    def _segment_frames(self) -> None:
        while self._wait_for_frame():
            self._segment_frame()
            self.start()  # TPUs may be found late

    def _wait_for_frame(self) -> bool:
        self._closed.wait(max(0.0, self._workload.host_free_at - time.monotonic()))
        with self._lock:
            self.changed.wait_for(lambda: self._inbox.frame or self.has_ended)
        return not self.has_ended

    def _segment_frame(self) -> None:
        result = self._pipeline.run(self._take_frame, self._requester)
        with self._finishing:
            last = self._newest.frame.sequence if self._newest else -1
            news = result if result and result.frame.sequence > last else None  # or overtaken
            if news:
                self.stages.finish(news, news.frame.captured_at, news.age_s, self._source.doubt)
            with self._lock:
                self._workload.end(result)
                if news and not self.has_ended:
                    self._announce_lapses()  # in case no output has noticed them
                    self._newest = news
                    self._publish(news, news.age_s)
        for problem in self._passing_problems() if news else ():
            self.warn_once(problem)

    def _take_frame(self) -> Frame | None:
        """After a device's failure this is called again, as the first frame is old by then."""
        with self._lock:
            if not self._inbox.frame or time.monotonic() < self._workload.host_free_at:
                return None
            frame, sequence = self._inbox.take(), self._inbox.count - 1
            self._workload.begin()
        assert frame
        settings, needed_hw = self.settings, self._pipeline.needed_hw
        try:
            frame = as_upright(frame, settings.color, settings.rotate, settings.crop, needed_hw)
        except SourceError as damage:  # if it goes on, the stream turns stale
            self._log.warning("%s gave %s. Such frames are dropped.", self._source.name, damage)
            return None
        return frame.changed(sequence=sequence)

    def _take(self, cursor: Cursor) -> Result:
        assert self._newest
        self._read_count += self._last_read < self._rhythm.count
        cursor.position = self._last_read = self._rhythm.count
        return self._newest

    def _drops(self) -> int:
        is_unread = self._last_read < self._rhythm.count
        on_their_way = bool(self._inbox.frame) + len(self._workload.device_free_at) + is_unread
        return self._inbox.count - self._read_count - on_their_way

    def _passing_problems(self) -> list[str]:
        # While frames still come, a stale stream is the device's fault.
        allowed_s = _PAUSE_S if self._inbox.count else self._source.options.lost_after_s
        is_silent = time.monotonic() > self._inbox.last_at + allowed_s and not self.has_ended
        silence = self._source.silence if is_silent and self.freshness.is_stale else None
        return [*filter(None, [silence]), *super()._passing_problems()]

    def _source_problem(self) -> str | None:
        return self._capture.problem

    def _camera_restarts(self) -> int:
        return self._capture.restarts
