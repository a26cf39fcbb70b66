"""How a stream is doing."""

from __future__ import annotations

from dataclasses import dataclass

from ..engine.base import TpuHealth


@dataclass(frozen=True)
class Health:
    state: str  # starting, running, stale, reconnecting, finished, closed or failed
    device: str  # where the next frame would run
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
