"""How a stream is doing, and how old its newest picture is.

Zones, health, the page, MQTT and ROS all compare that one age with a limit from here.
"""

from __future__ import annotations

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ...engine.base import TpuHealth

if TYPE_CHECKING:
    from ..typed import Device, StreamState

_LONGEST_GAP_S = 2.0
_MOST_AGE_S = 5.0


@dataclass(frozen=True)
class Health:
    state: StreamState
    device: Device  # where the next frame would run
    frames: int  # results made
    drops: int  # frames that no reader got
    tpu_restarts: int
    camera_restarts: int
    fps: float  # of the last few results; 0 unless running
    problem: str | None  # what is wrong with the source, the picture or a TPU, and the remedy
    busy_s: float  # how long the oldest frame now in work has been so
    tpus: tuple[TpuHealth, ...] = ()

    @property
    def restarts(self) -> int:
        return self.tpu_restarts + self.camera_restarts


def longest_gap_s(max_fps: float | None, least_s: float = _LONGEST_GAP_S) -> float:
    """After this long, the last result says nothing of the present."""
    return max(least_s, 2 / (max_fps or math.inf))


class Freshness(NamedTuple):
    age_s: float  # of the newest result's picture; infinite before the first
    due_s: float  # the age at which the next result is overdue
    most_age_s: float  # the age at which no result counts, however slow the stream is

    @property
    def is_stale(self) -> bool:
        return self.age_s > self.due_s or self.is_too_old

    @property
    def is_too_old(self) -> bool:
        return self.age_s > self.most_age_s


class Rhythm:
    """Counts a stream's results, and knows when the next is overdue."""

    def __init__(self, max_fps: float | None) -> None:
        self.count = 0
        self._slowest_fps = min(1.0, max_fps or 1.0)  # assumed until there are two results
        self._most_age_s = longest_gap_s(max_fps, _MOST_AGE_S)
        self._times: deque[float] = deque(maxlen=20)
        self._first_age_s = 0.0  # of the newest result, when it came

    def add(self, age_s: float) -> None:
        now, times = time.monotonic(), self._times
        if len(times) > 2 and now - times[-1] > 1 + times[-1] - times[0]:
            times.clear()  # an outage is no part of the frame rate
        self.count += 1
        self._first_age_s = age_s
        times.append(now)

    @property
    def fps(self) -> float:
        span_s = self._times[-1] - self._times[0] if self._times else 0.0
        return (len(self._times) - 1) / span_s if span_s else 0.0

    @property
    def since_last_s(self) -> float:
        return time.monotonic() - self._times[-1] if self._times else math.inf

    def freshness(self, is_paused: bool = False) -> Freshness:
        """A file's clock is paused while its next result only waits to be asked for."""
        age_s = 0.0 if is_paused and self.count else self._first_age_s + self.since_last_s
        due_s = self._first_age_s + max(1.0, 3 / (self.fps or self._slowest_fps))
        return Freshness(age_s, due_s, self._most_age_s)
