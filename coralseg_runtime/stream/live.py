"""A stream from a camera: the newest frame wins, and a lost camera is reconnected."""

from __future__ import annotations

import contextlib
import logging
import math
import threading
import time
from dataclasses import replace

from ..engine.leases import Requester
from ..errors import InputError, SourceError
from ..frame import Frame
from ..pipeline import Pipeline
from ..results.segmentation import Segmentation
from ..sources.base import LiveSource, Undecoded, as_upright
from ..sources.pace import Pace
from ..system.backoff import Backoff
from ..watching.zone_watch import ZoneWatch
from .base import Cursor, Stream
from .options import StreamOptions

log = logging.getLogger("coralseg")

_LONGEST_DRIVER_CALL_S = 35.0  # above the longest wait of any source for its first frame


class LiveStream(Stream):
    def __init__(
        self, pipeline: Pipeline, source: LiveSource, options: StreamOptions, zones: ZoneWatch
    ) -> None:
        super().__init__(pipeline, options, zones, Requester(may_queue=False, patience_s=math.inf))
        self._source: LiveSource = source
        self._pace = Pace(options.max_fps)
        self._period_s = 1 / 30
        self._captured = self._delivered = 0
        self._waiting: Frame | Undecoded | None = None  # the newest frame not yet taken
        self._in_work: dict[int, float] = {}  # thread -> when its frame should leave the device
        self._host_free_at = 0.0
        self._newest: Segmentation | None = None
        self._is_unread = self._has_warned = False
        self._of_thread = threading.local()
        self._spawn(self._capture)
        self._add_threads()
        try:
            with self._lock:
                is_expected = source.starts_by_itself and not options.wait
                self._wait_for(lambda: self._captured or not is_expected, None)
        except BaseException:
            self.close()
            raise

    def _add_threads(self) -> None:
        # Beside the capture, one more, to do the host's part of a frame while the devices work.
        self._staff(self._infer, for_each_device=1, others=2)

    def _capture(self) -> None:
        backoff = Backoff()
        while not self._closed.is_set():
            try:
                self._capture_until_lost(backoff)
            except SourceError as error:
                if not self._captured and isinstance(error, InputError):
                    raise
                if not self._captured and not self._options.wait:
                    raise type(error)(f"{error} To wait for it, use --wait.") from None
                self._note_loss(error)
            self._closed.wait(backoff.next_s())

    def _capture_until_lost(self, backoff: Backoff) -> None:
        first_at = previous_at = 0.0
        longest_s = _LONGEST_DRIVER_CALL_S if self._source.starts_by_itself else math.inf
        with contextlib.closing(self._source.sound_frames(self._is_wanted)) as frames:
            while not self._closed.is_set():
                with self._requester.busy(after_s=longest_s):
                    frame = next(frames)
                now = time.monotonic()
                if previous_at:
                    self._period_s += 0.1 * (min(now - previous_at, 1.0) - self._period_s)
                first_at, previous_at = first_at or now, now
                if now > first_at + 1:  # a source that keeps failing gets no reset
                    backoff.reset()
                self._offer(frame)

    def _is_wanted(self) -> bool:
        """Not if it comes too soon for max_fps, or another will come before a device is free."""
        now, ends = time.monotonic(), list(self._in_work.values())
        if ends and min(ends) > now + 2 * self._period_s:
            return self._pace.is_due(now) and len(ends) < len(self._pipeline.engine.status().tpus)
        return self._pace.is_due(now)

    def _offer(self, frame: Frame | Undecoded | None) -> None:
        if self._source_problem:
            log.warning("%s is giving frames.", self._source.name)
        with self._lock:
            self._waiting = None
            if frame and self._pace.is_due(time.monotonic()):
                self._waiting = frame
                self._changed.notify_all()
            self._source_problem = None
            self._captured += 1

    def _note_loss(self, error: SourceError) -> None:
        if self._closed.is_set():
            return
        if not self._source_problem:
            log.warning("%s Trying again until it gives frames.", error)
        with self._lock:
            self._camera_restarts += bool(self._captured) and not self._source_problem
            self._source_problem, self._waiting = str(error), None

    def _infer(self) -> None:
        while self._wait_for_frame():
            result = self._pipeline.run(self._take_frame, self._requester)
            with self._lock:
                self._in_work.pop(threading.get_ident(), None)
                if result:
                    self._publish(result)
            self._add_threads()

    def _wait_for_frame(self) -> bool:
        self._closed.wait(max(0.0, self._host_free_at - time.monotonic()))
        with self._lock:
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set())
        return not self._closed.is_set()

    def _take_frame(self) -> Frame | None:
        """After a device's failure this is called again, as the first frame is old by then."""
        with self._lock:
            frame, sequence, now = self._waiting, self._captured - 1, time.monotonic()
            if frame is None or now < self._host_free_at:
                return None
            self._waiting = None
            self._pace.take(now)
            last_ms = self._newest.timings if self._newest else {}
            self._in_work[threading.get_ident()] = now + last_ms.get("inference_ms", 0) / 1000
            # Where the host's part is the slower, a frame would wait for it.
            self._host_free_at = now + last_ms.get("host_ms", 0) / 1000
        try:
            frame = as_upright(frame, self._options.color, self._options.rotate)
        except SourceError as damage:  # if it goes on, the stream turns stale
            level, self._has_warned = logging.DEBUG if self._has_warned else logging.WARNING, True
            log.log(level, "%s gave %s. Such frames are dropped.", self._source.name, damage)
            return None
        return replace(frame, sequence=sequence)

    def _publish(self, result: Segmentation) -> None:
        if self._newest and self._newest.frame.sequence > result.frame.sequence:
            return  # overtaken on another device
        self._admit(result, result.frame.captured_at, result.age_s)
        self._newest, self._is_unread = result, True

    def _new_cursor(self, is_output: bool = False) -> Cursor:
        """A thread's loops and polls go on from each other, so that it gets no result twice."""
        return Cursor(is_output=True) if is_output else self._poll_cursor()

    def _poll_cursor(self) -> Cursor:
        return vars(self._of_thread).setdefault("cursor", Cursor())

    def _read(self, cursor: Cursor, timeout_s: float | None) -> Segmentation | None:
        with self._lock:
            if self._newest and self._fresher_will_come(self._newest, timeout_s):
                cursor.position = self._rate.count
            if not self._wait_for(lambda: self._rate.count > cursor.position, timeout_s):
                return None
            cursor.position = self._rate.count
            return self._hand_over()

    def _fresher_will_come(self, newest: Segmentation, timeout_s: float | None) -> bool:
        """Whether the newest result has lain so long that the reader had better wait."""
        period_s = max(self._period_s, self._pace.period_s)
        next_in_s = sum(newest.timings.values()) / 1000 + period_s
        return self._rate.since_last_s > period_s and (timeout_s is None or timeout_s > next_in_s)

    def _fresh(self, max_age_s: float, timeout_s: float) -> Segmentation | None:
        with self._lock:
            found = self._wait_for(lambda: self._blind_s() <= max_age_s and self._newest, timeout_s)
            return self._hand_over() if found else None

    def _hand_over(self) -> Segmentation | None:
        self._delivered += self._is_unread
        self._is_unread = False
        return self._newest

    def _blind_s(self) -> float:
        return self._newest.age_s if self._newest else math.inf

    def _drops(self) -> int:
        on_their_way = bool(self._waiting) + len(self._in_work) + self._is_unread
        return self._captured - self._delivered - on_their_way

    def _stop(self) -> None:
        super()._stop()
        self._source.interrupt()
