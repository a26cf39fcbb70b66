"""A picture with where and when it came from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

__all__ = ["Frame"]


@dataclass(frozen=True, eq=False)
class Frame:
    image: np.ndarray = field(repr=False)  # uint8 (height, width, 3)
    color: str  # "rgb" or "bgr"
    sequence: int  # from 0; gaps are frames that were dropped
    captured_at: float  # on the clock of time.monotonic()
    header: Any = None  # the caller's own timestamp or header, untouched
    path: str | None = None  # the picture's file, if it has one
    position_s: float | None = None  # its place in a video file
