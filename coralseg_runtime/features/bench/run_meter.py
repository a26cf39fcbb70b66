"""Measures a real run from its results: their rate and age, and the CPU time of every process."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from ...core.outputs import Output
from ...core.result import Result
from ...core.stream.health import Health
from ...errors import CoralSegError, SourceError, Stopped
from .benchmark import describe_machine
from .stopwatch import Usage, usage

USUAL_S = 10.0
_WARM_UP_RESULTS, _WARM_UP_S = 3, 1.0  # encoders and servers start with the first result


class RunMeter(Output):
    """Ends the run after so many measured results, or else after USUAL_S."""

    is_in_step = True

    def __init__(self, frames: int | None) -> None:
        self._frames = frames
        self._warm_ups: list[float] = []
        self._before: Usage | None = None
        self._started = math.inf
        self._ages_ms: list[float] = []
        self._devices: set[str] = set()
        self._report: dict[str, Any] | None = None

    def write(self, result: Result) -> None:
        now = time.monotonic()
        if not self._before:
            self._warm_ups.append(now)
            if len(self._warm_ups) >= _WARM_UP_RESULTS and now > self._warm_ups[0] + _WARM_UP_S:
                self._before, self._started = usage(), now
            return
        self._ages_ms.append(1000 * result.age_s)
        self._devices.add(result.device)
        seconds = now - self._started
        if len(self._ages_ms) == self._frames or (not self._frames and seconds >= USUAL_S):
            self._report = self._summary(result, seconds, self._before, usage())
            raise Stopped

    def idle(self, health: Health) -> None:
        if self._warm_ups and health.state == "reconnecting":
            raise SourceError(f"The camera was lost, so there are no figures. {health.problem}")

    def report(self) -> dict[str, Any]:
        if not self._report:
            raise CoralSegError("The run ended before it was measured. Use fewer --frames.")
        return self._report

    def _summary(self, last: Result, seconds: float, before: Usage, after: Usage) -> dict[str, Any]:
        count, cpu_s = len(self._ages_ms), after.cpu_s - before.cpu_s
        return {
            "device": " and ".join(sorted(self._devices)),
            "size_wh": last.frame.size_hw[::-1],
            "frames": count,
            **describe_machine(last.device),
            "fps": count / seconds,
            "age_p50_ms": float(np.percentile(self._ages_ms, 50)),
            "age_p99_ms": float(np.percentile(self._ages_ms, 99)),
            "cpu_ms_per_frame": 1000 * cpu_s / count,
            "cpu_percent": 100 * cpu_s / seconds,
            "cpu_ms_by_process": {
                name: 1000 * max(0.0, spent_s - before.cpu_s_by_name.get(name, 0.0)) / count
                for name, spent_s in after.cpu_s_by_name.items()
            },
            "peak_memory_mb": after.peak_mb,
        }
