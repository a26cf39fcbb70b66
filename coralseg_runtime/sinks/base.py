"""What an output is, and the loop that feeds outputs from a stream."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Callable, Sequence
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from ..drawing.legend import notice_card
from ..results.painting import Style, blurred, paint
from ..results.segmentation import Segmentation
from ..stream import Health, Stream

_IDLE_S = 0.5
BLIND_TEXTS = {
    "starting": "STARTING",
    "reconnecting": "NO CAMERA",
    "stale": "NO RESULTS",
    "failed": "NO RESULTS",
}


class Sink(ABC):
    unfinished: str | None = None  # what would be lost if the process ended without `close`

    @abstractmethod
    def write(self, result: Segmentation) -> None: ...

    def idle(self, health: Health) -> None:  # noqa: B027
        """Called twice a second while no result comes."""

    def close(self) -> None:  # noqa: B027
        """Finish the output. Called however the run ends."""


class Painter:
    """Draws the overlay once for all the outputs that show it, always as BGR."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self._overlays: WeakKeyDictionary[Segmentation, np.ndarray] = WeakKeyDictionary()

    def __call__(self, result: Segmentation) -> np.ndarray:
        overlay = self._overlays.get(result)
        if overlay is None:
            self._overlays.clear()
            overlay = self._overlays[result] = as_bgr(paint(result, self.style), result)
        return overlay

    def camera_view(self, result: Segmentation) -> np.ndarray:
        """No tint, but what is to be blurred is blurred here too."""
        return as_bgr(blurred(result, self.style.resolve(result._classes)[1]), result)


def as_bgr(picture: np.ndarray, result: Segmentation) -> np.ndarray:
    return picture if result.frame.color == "bgr" else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)


def pump(
    stream: Stream,
    sinks: Sequence[Sink],
    frames: int | None = None,
    poll: Callable[[float], Segmentation | None] | None = None,
) -> None:
    """Until the stream ends, or for so many frames."""
    done = 0
    while done != frames:
        result = (poll or stream.poll)(_IDLE_S)
        if result:
            for sink in sinks:
                sink.write(result)
            done += 1
            del result  # a large picture must go before the next is read
            continue
        health = stream.health
        if health.state in ("finished", "closed"):
            return
        for sink in sinks:
            sink.idle(health)


def blind_card(health: Health, size_hw: tuple[int, int]) -> np.ndarray | None:
    """What to show in place of the last picture, if that is no longer true."""
    text = BLIND_TEXTS.get(health.state)
    return notice_card(text, size_hw) if text else None
