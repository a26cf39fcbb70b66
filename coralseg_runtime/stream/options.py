"""What the caller asked of a stream."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

from ..errors import UsageError
from ..frame import Crop
from ..sources.view import ROTATIONS


@dataclass(frozen=True)
class StreamOptions:
    name: str
    color: str
    wait: bool
    rotate: int
    max_fps: float | None
    smooth: bool
    crop: Crop | None = None
    track: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise UsageError(f"name cannot be {self.name!r}. Use a text such as 'front'.")
        if self.rotate not in (0, *ROTATIONS):
            raise UsageError(f"rotate cannot be {self.rotate!r}. Use 90, 180 or 270, clockwise.")
        if self.max_fps is not None and not (isinstance(self.max_fps, Real) and self.max_fps > 0):
            raise UsageError(f"max_fps cannot be {self.max_fps!r}. Use a number above 0.")
