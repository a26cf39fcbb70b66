"""A stream from files: every frame, in order, with a few in work at once."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque

from ..errors import DeviceError, InputError
from ..frame import Frame
from ..pipeline import Pipeline
from ..result import Segmentation
from ..sources.base import FileSource, in_color
from .base import Stream

log = logging.getLogger("coralseg")

_THREADS = 3  # one reads or finishes a frame while two keep the device's queue full
_MOST_FRAMES_AHEAD = 4
_MOST_BYTES_AHEAD = 40_000_000
_DEVICE_PATIENCE_S = 40.0  # longer than one open may take


class _Place:
    """A frame's place in the order, which its outcome fills."""

    size = 0
    outcome: Segmentation | Exception | None = None
    is_last = False


class OrderedStream(Stream):
    def __init__(self, pipeline: Pipeline, source: FileSource, color: str, wait: bool) -> None:
        super().__init__(pipeline, color, wait)
        self._pictures = enumerate(source.pictures())
        self._read_turn = threading.Lock()
        self._all_read = False
        self._places: deque[_Place] = deque()
        for _ in range(_THREADS):
            self._spawn(self._work)

    def poll(self, timeout_s: float | None) -> Segmentation | None:
        with self._changed:
            while not self._finished and self._wait_for(self._first_is_filled, timeout_s):
                place = self._places.popleft()
                self._changed.notify_all()
                if isinstance(place.outcome, Segmentation):
                    self._count_result()
                    return place.outcome
                if place.is_last:
                    self._finish(place.outcome)
                else:
                    log.error("%s", place.outcome)
                    self._drops += 1
            return None

    def _fresh(self, max_age_s: float, timeout_s: float) -> Segmentation | None:
        deadline = time.monotonic() + timeout_s
        while True:
            result = self.poll(max(0.0, deadline - time.monotonic()))
            if result is None or result.age_s <= max_age_s:
                return result

    def _first_is_filled(self) -> bool:
        return bool(self._places) and (
            self._places[0].outcome is not None or self._places[0].is_last
        )

    def _finish(self, error: Exception | None) -> None:
        self._finished = True
        if error is None and self._drops:
            error = InputError(
                f"{self._drops} of {self._drops + self._frames} pictures could not be read. "
                "The rest are done."
            )
        if error:
            self._error_traceback, self._error = error.__traceback__, error
            self._stop()
            raise error

    def _work(self) -> None:
        while not self._closed.is_set():
            with self._read_turn:
                place = self._reserve_place()
                if place is None:
                    return
                frame = self._read_into(place)
            if frame:
                try:
                    self._fill(place, self._segment(frame))
                except Exception as error:  # raised in its turn, after the results before it
                    self._fill(place, error, is_last=True)

    def _reserve_place(self) -> _Place | None:
        def has_room() -> bool:
            return (
                len(self._places) < _MOST_FRAMES_AHEAD
                and sum(p.size for p in self._places) < _MOST_BYTES_AHEAD
            )

        with self._changed:
            self._changed.wait_for(lambda: self._closed.is_set() or self._all_read or has_room())
            if self._closed.is_set() or self._all_read:
                self._pictures = enumerate(())  # frees the file
                return None
            self._places.append(_Place())
            return self._places[-1]

    def _read_into(self, place: _Place) -> Frame | None:
        try:
            sequence, picture = next(self._pictures)
        except Exception as end:
            self._fill(place, None if isinstance(end, StopIteration) else end, is_last=True)
            return None
        if isinstance(picture, InputError):
            self._fill(place, picture)
            return None
        place.size = picture.image.nbytes
        image = in_color(picture, self._color)
        return Frame(
            image,
            self._color,
            sequence,
            picture.captured_at,
            None,
            picture.path,
            picture.position_s,
        )

    def _segment(self, frame: Frame) -> Segmentation:
        give_up_at = time.monotonic() + _DEVICE_PATIENCE_S
        while True:
            try:
                with self._busy():
                    return self._pipeline.run(frame)
            except DeviceError:
                out_of_patience = not self._wait and time.monotonic() > give_up_at
                if (
                    out_of_patience
                    or self._closed.is_set()
                    or not self._pipeline.engine.wait_for_device(0.5)
                ):
                    raise

    def _fill(
        self, place: _Place, outcome: Segmentation | Exception | None, is_last: bool = False
    ) -> None:
        with self._changed:
            place.outcome, place.is_last = outcome, is_last
            self._all_read |= is_last
            self._changed.notify_all()
