"""Reads and segments the next few frames of a file, and keeps their outcomes in order."""

from __future__ import annotations

import threading
from collections import deque
from typing import ContextManager

from ...engine.leases import Requester
from ...errors import InputError
from ...frames.base import FileSource
from ...frames.frame import Frame
from ...frames.view import as_upright
from ...system.memory import release_freed_memory, reporting_memory
from ..pipeline import Pipeline
from ..result import Result
from .stages import Stages

_MOST_BYTES_AHEAD = 40_000_000
_LARGE_PICTURE_BYTES = 8_000_000  # a still picture above this is the only one in memory


def guarding_memory(frame: Frame) -> ContextManager[None]:
    return reporting_memory(frame.path or f"frame {frame.sequence}", frame.size_hw)


class Place:
    """A frame's place in the order, which its outcome fills."""

    size = 0
    result: Result | None = None  # while it waits for its turn with the stages
    outcome: Result | Exception | None = None
    is_last = False


class ReadAhead:
    """Several threads call `work_on_next`. All else is called with `changed` held."""

    def __init__(
        self,
        source: FileSource,
        pipeline: Pipeline,
        requester: Requester,
        stages: Stages,
        changed: threading.Condition,
    ) -> None:
        self.most_places = 1
        self._frames = source.frames(stages.settings.max_fps)
        self._pipeline, self._requester, self._stages = pipeline, requester, stages
        self._settings, self._changed = stages.settings, changed
        self._read_turn, self._finish_turn = threading.Lock(), threading.Lock()
        self._places: deque[Place] = deque()
        self._has_ended = self._last_was_large = self._is_asked_for = False

    @property
    def is_working(self) -> bool:
        """On the next outcome."""
        return (
            bool(self._places) and self._places[0].outcome is None and not self._places[0].is_last
        )

    def ask(self) -> bool:
        """Whether the next outcome is ready to be taken."""
        if not self._is_asked_for:
            self._is_asked_for = True
            self._changed.notify_all()
        return bool(self._places) and not self.is_working

    def take(self) -> Place:
        self._is_asked_for = False
        self._changed.notify_all()
        return self._places.popleft()

    def stop(self) -> None:
        self._has_ended = True

    def work_on_next(self) -> bool:
        with self._read_turn:
            while True:
                place = self._reserve_place()
                if place is None:
                    return False
                frame = self._read_into(place)
                if not self._last_was_large:
                    break
                # Large pictures stay with one thread, as malloc keeps freed memory for each.
                self._segment_into(place, frame)
                del place, frame
        self._segment_into(place, frame)
        return True

    def _segment_into(self, place: Place, frame: Frame | None) -> None:
        if frame:
            try:
                with guarding_memory(frame):
                    place.result = self._pipeline.run(lambda: frame, self._requester)
            except Exception as error:  # raised in its turn, after the results before it
                self._fill(place, error, is_last=True)
        with self._finish_turn:
            while self._finish_next():
                pass

    def _finish_next(self) -> bool:
        """Finish the first unfinished frame, if the model is done with it."""
        with self._changed:
            place = next((p for p in self._places if p.outcome is None and not p.is_last), None)
        if not (place and place.result):
            return False
        result, place.result = place.result, None
        # Still pictures have no clock, and count as a second apart.
        at_s = result.frame.sequence if result.frame.position_s is None else result.frame.position_s
        try:
            with guarding_memory(result.frame):
                self._stages.finish(result, at_s, 0.0)
            self._fill(place, result)
        except Exception as error:
            self._fill(place, error, is_last=True)
        return True

    def _reserve_place(self) -> Place | None:
        with self._changed:
            self._changed.wait_for(lambda: self._has_ended or self._has_room())
            if self._has_ended:
                self._frames = iter(())  # frees the file
                return None
            self._places.append(Place())
            return self._places[-1]

    def _has_room(self) -> bool:
        if self._last_was_large:
            return not self._places and self._is_asked_for
        size = sum(place.size for place in self._places)
        return len(self._places) < self.most_places and size < _MOST_BYTES_AHEAD

    def _read_into(self, place: Place) -> Frame | None:
        try:
            frame = next(self._frames)
            if isinstance(frame, InputError):
                self._fill(place, frame)
                return None
            place.size = frame.image.nbytes
            self._last_was_large = bool(frame.path) and place.size > _LARGE_PICTURE_BYTES
            if self._last_was_large:
                release_freed_memory()
            with guarding_memory(frame):
                settings = self._settings
                return as_upright(frame, settings.color, settings.rotate, settings.crop)
        except Exception as end:
            self._fill(place, None if isinstance(end, StopIteration) else end, is_last=True)
            return None

    def _fill(
        self, place: Place, outcome: Result | Exception | None, is_last: bool = False
    ) -> None:
        with self._changed:
            place.outcome, place.is_last = outcome, is_last
            self._has_ended |= is_last
            self._changed.notify_all()
