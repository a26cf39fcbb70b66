"""What an output is, and the loop that feeds outputs from a stream."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Sequence

import numpy as np

from ..imaging.legend import notice_card
from ..result import Segmentation
from ..stream import Health, Stream

_IDLE_S = 0.5


class Sink(ABC):
    @abstractmethod
    def write(self, result: Segmentation) -> None: ...

    def idle(self, health: Health) -> None:  # noqa: B027
        """Called twice a second while no result comes."""

    def close(self) -> None:  # noqa: B027
        """Finish the output. Called however the run ends."""


class Painter:
    """Draws the overlay once for all the outputs that show it."""

    def __init__(self, opacity: float, legend: bool) -> None:
        self._options: dict[str, Any] = {"opacity": opacity, "legend": legend}
        self._result: Segmentation | None = None

    def __call__(self, result: Segmentation) -> np.ndarray:
        if result is not self._result:
            self._result, self._overlay = result, result.overlay(**self._options)
        return self._overlay


def pump(stream: Stream, sinks: Sequence[Sink], frames: int | None) -> None:
    done = 0
    while done != frames:
        result = stream.poll(_IDLE_S)
        if result:
            for sink in sinks:
                sink.write(result)
            done += 1
            continue
        health = stream.health
        if health.state in ("finished", "closed"):
            return
        for sink in sinks:
            sink.idle(health)


def blind_card(health: Health, size_hw: tuple[int, int]) -> np.ndarray | None:
    """What to show in place of the last picture, if that is no longer true."""
    text = {"reconnecting": "NO CAMERA", "stale": "NO RESULTS", "starting": "STARTING"}.get(
        health.state
    )
    return notice_card(text, size_hw) if text else None
