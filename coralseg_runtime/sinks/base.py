"""What an output is, and what several of them share."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from typing import Sequence
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from ..drawing.legend import notice_card
from ..drawing.style import Style
from ..event import Event
from ..results.painting import blurred, paint
from ..results.result import Result
from ..stream.health import Health

BLIND_TEXTS = {
    "starting": "STARTING",
    "reconnecting": "NO CAMERA",
    "stale": "NO RESULTS",
    "failed": "NO RESULTS",
}


class Output:
    """An `Attachment` calls these from one thread. What they raise ends the output."""

    name = "An output"  # for messages
    takes_results = True  # otherwise only events, and a file does not wait for it
    calls_program = False  # then it may be asked to close, or to wait, from inside `tell`
    unfinished: str | None = None  # what would be lost if the process ended without `close`

    def write(self, result: Result) -> None:
        """A slow output skips some of a camera's results, and holds up a file."""

    def tell(self, event: Event, result: Result | None) -> None:
        """No event is skipped, and each comes just before the `write` of its result or a later one.

        One has no result if it came by the clock, or waited too long.
        """

    def idle(self, health: Health) -> None:
        """Called at least twice a second while nothing comes."""

    def close(self) -> None:
        """Finish the output. Called however the run ends."""


class InStep(Output):
    """Outputs that must get the same results, as a JSON line and the mask that it speaks of."""

    def __init__(self, name: str, outputs: Sequence[Output]) -> None:
        self.name, self._outputs = name, outputs

    def write(self, result: Result) -> None:
        for output in self._outputs:
            output.write(result)

    def tell(self, event: Event, result: Result | None) -> None:
        for output in self._outputs:
            output.tell(event, result)

    def idle(self, health: Health) -> None:
        for output in self._outputs:
            output.idle(health)

    def close(self) -> None:
        with ExitStack() as stack:
            for output in reversed(self._outputs):
                stack.callback(output.close)


class Painter:
    """Draws the overlay once for all the outputs that show it, always as BGR."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self._overlays: WeakKeyDictionary[Result, np.ndarray] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def __call__(self, result: Result) -> np.ndarray:
        with self._lock:
            overlay = self._overlays.get(result)
            if overlay is None:
                self._overlays.clear()
                overlay = self._overlays[result] = as_bgr(paint(result, self.style), result)
            return overlay

    def camera_view(self, result: Result) -> np.ndarray:
        """No tint, but what is to be blurred is blurred here too."""
        return as_bgr(blurred(result.scene, self.style.resolve(result.scene.classes)[1]), result)


def as_bgr(picture: np.ndarray, result: Result) -> np.ndarray:
    return picture if result.frame.color == "bgr" else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)


def blind_card(health: Health, size_hw: tuple[int, int]) -> np.ndarray | None:
    """What to show in place of the last picture, if that is no longer true."""
    text = BLIND_TEXTS.get(health.state)
    return notice_card(text, size_hw) if text else None
