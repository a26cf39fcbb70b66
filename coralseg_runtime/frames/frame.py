"""A picture with where and when it came from."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable, Tuple

import numpy as np

from ..errors import UsageError
from .options import Crop

Size = Tuple[int, int]  # height and width
if TYPE_CHECKING:
    from typing import Literal

    ColorOrder = Literal["rgb", "bgr"]


class LazyImage:
    """A picture that is made when it is read, and no larger than its reader needs.

    `make` is given a least size, which is never above `size_hw`.
    """

    def __init__(self, size_hw: Size, make: Callable[[Size], np.ndarray]) -> None:
        self.size_hw, self._make = size_hw, make
        self._made: list[np.ndarray] = []
        self._lock = threading.Lock()

    def at_least(self, size_hw: Size) -> np.ndarray:
        least_hw = min(size_hw[0], self.size_hw[0]), min(size_hw[1], self.size_hw[1])
        made = self._large_enough(least_hw)  # without waiting for a thread that makes a larger one
        if made is None:
            with self._lock:
                made = self._large_enough(least_hw)
                if made is None:
                    made = self._make(least_hw)
                    self._made.append(made)
        return made

    def _large_enough(self, least_hw: Size) -> np.ndarray | None:
        height, width = least_hw
        return next((m for m in self._made if m.shape[0] >= height and m.shape[1] >= width), None)


@dataclass(frozen=True, eq=False)
class Frame:
    image: np.ndarray = field(repr=False)  # uint8 (height, width, 3); a camera's is made when read
    color: ColorOrder
    sequence: int  # from 0; gaps are frames that were dropped
    captured_at: float  # on the clock of time.monotonic()
    header: Any = None  # the caller's own timestamp or header, untouched
    path: str | None = None  # the picture's file, if it has one
    position_s: float | None = None  # its place in a video file
    rotate: int = 0  # degrees, clockwise, by which the source's picture was turned
    crop: Crop = (0.0, 0.0, 1.0, 1.0)  # the part of that turned picture which this is
    taken: str | None = None  # a picture's EXIF date, in ISO 8601

    @property
    def size_hw(self) -> Size:
        held = self._held
        return held.size_hw if isinstance(held, LazyImage) else held.shape[:2]

    def at_least(self, size_hw: Size) -> np.ndarray:
        """The whole picture, as cheaply as it can be had with that many rows and columns.

        It is never enlarged, and may have other proportions than the frame. Do not write to it.
        """
        held = self._held
        return held.at_least(size_hw) if isinstance(held, LazyImage) else held

    def changed(self, **changes: Any) -> Frame:
        """As `dataclasses.replace`, which would read `image`. This also takes a LazyImage."""
        return Frame(**{**vars(self), **changes})

    def copied(self) -> Frame:
        """With an `image` of its own, which is copied when it is first read."""
        return self.changed(image=LazyImage(self.size_hw, lambda _: self.image.copy()))

    @property
    def _held(self) -> Any:
        return vars(self)["image"]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "image": self.image}


# Set only now, or the dataclass would take the property for the field's default.
Frame.image = property(  # type: ignore[assignment]
    lambda frame: frame.at_least(frame.size_hw),
    lambda frame, image: vars(frame).update(image=image),  # reached by the constructor alone
)


def checked_color(color: ColorOrder) -> ColorOrder:
    if color not in ("rgb", "bgr"):
        raise UsageError(f'color cannot be {color!r}. Use "rgb", or "bgr" for frames from OpenCV.')
    return color


def capture_time(given: float | None) -> float:
    now = time.monotonic()
    if given is not None and not given <= now + 1:  # its age would be negative for ever
        raise UsageError(
            "captured_at must be on the clock of time.monotonic(). Pass other times as header."
        )
    return now if given is None else given
