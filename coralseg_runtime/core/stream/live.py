"""A stream from a camera: the newest frame wins."""

from __future__ import annotations

import math
import threading
import time

from ..engine.leases import Requester
from ..errors import SourceError
from ..frame import Frame
from ..pipeline import Pipeline
from ..results.result import Result
from ..results.scene import Scene
from ..sources.base import LiveSource
from ..sources.view import Undecoded, as_upright
from ..watching.watcher import Watcher
from .capture import Capture, Inbox
from .core import StreamCore
from .options import StreamOptions
from .readers import Cursor, Reader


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

    def end(self, scene: Scene | None) -> None:
        self.device_free_at.pop(threading.get_ident(), None)
        self._last_ms = scene.timings if scene else self._last_ms

    def has_room_within(self, seconds: float, devices: int) -> bool:
        ends = list(self.device_free_at.values())
        return len(ends) < devices or min(ends) <= time.monotonic() + seconds


class LiveStream(StreamCore):
    def __init__(
        self, pipeline: Pipeline, source: LiveSource, options: StreamOptions, watcher: Watcher
    ) -> None:
        """Waits for the first frame, unless `options.wait` lets the source be absent."""
        requester = Requester(may_queue=False, patience_s=math.inf)
        super().__init__(pipeline, options, watcher, requester)
        self._source = source
        self._capture = Capture(source, options.wait, requester, self._closed)
        self._inbox, self._workload = Inbox(options.max_fps), Workload()
        self._watching = threading.Lock()  # the watcher takes one scene at a time
        self._devices = 1
        self._newest: Result | None = None
        self._read_count = self._last_read = 0  # of the results that anybody got
        self._threads.grow_to(1, lambda: self._capture.run(self._is_wanted, self._offer), self.fail)
        try:
            with self._lock:
                is_expected = source.starts_by_itself and not options.wait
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
        with self._lock:
            if self._source.starts_by_itself and self.freshness.is_stale:
                cursor.position = self._rhythm.count  # what came before an outage is no news
            is_there = self._wait_for(lambda: self._rhythm.count > cursor.position, timeout_s)
            return self._take(cursor) if is_there else None

    def latest(self, reader: Reader, max_age_s: float, timeout_s: float) -> Result | None:
        def is_fresh() -> bool:
            return bool(self._newest and self._newest.scene.age_s <= max_age_s)

        with self._lock:
            return self._take(Cursor()) if self._wait_for(is_fresh, timeout_s) else None

    def stop(self) -> None:
        super().stop()
        self._source.interrupt()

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
            self.changed.wait_for(lambda: self._inbox.frame or self._closed.is_set())
        return not self._closed.is_set()

    def _segment_frame(self) -> None:
        scene = self._pipeline.run(self._take_frame, self._requester)
        with self._watching:
            result = self._finished_result(scene) if scene else None
            with self._lock:
                self._workload.end(scene)
                if result and not self.has_ended:
                    self._announce_lapses()  # in case no output has noticed them
                    self._newest = self._publish(result, result.scene.age_s)
        for problem in self._passing_problems() if result else ():
            self.warn_once(problem)

    def _take_frame(self) -> Frame | None:
        """After a device's failure this is called again, as the first frame is old by then."""
        with self._lock:
            if not self._inbox.frame or time.monotonic() < self._workload.host_free_at:
                return None
            frame, sequence = self._inbox.take(), self._inbox.count - 1
            self._workload.begin()
        assert frame
        options, needed_hw = self.options, self._pipeline.needed_hw
        try:
            frame = as_upright(frame, options.color, options.rotate, options.crop, needed_hw)
        except SourceError as damage:  # if it goes on, the stream turns stale
            self._log.warning("%s gave %s. Such frames are dropped.", self._source.name, damage)
            return None
        return frame.changed(sequence=sequence)

    def _finished_result(self, scene: Scene) -> Result | None:
        if self._newest and self._newest.frame.sequence > scene.frame.sequence:
            return None  # overtaken on another device
        doubt = self._source.doubt
        return self.watcher.finish(scene, scene.frame.captured_at, scene.age_s, doubt)

    def _take(self, cursor: Cursor) -> Result:
        assert self._newest
        self._read_count += self._last_read < self._rhythm.count
        cursor.position = self._last_read = self._rhythm.count
        return self._newest

    def _drops(self) -> int:
        is_unread = self._last_read < self._rhythm.count
        on_their_way = bool(self._inbox.frame) + len(self._workload.device_free_at) + is_unread
        return self._inbox.count - self._read_count - on_their_way

    def _source_problem(self) -> str | None:
        return self._capture.problem

    def _camera_restarts(self) -> int:
        return self._capture.restarts
