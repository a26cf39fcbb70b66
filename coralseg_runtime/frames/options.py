"""What the user asked of a source."""

from __future__ import annotations

import math
import os
import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from numbers import Real
from typing import Any, Iterable, Tuple

from ..errors import UsageError

Crop = Tuple[float, float, float, float]  # left, top, right and bottom, in shares
LOST_AFTER_S, FROZEN_AFTER_S = 3.0, 10.0


@dataclass(frozen=True)
class SourceOptions:
    size_wh: tuple[int, int] | None = None
    fps: float | None = None
    max_fps: float | None = None  # the stream's own limit, and so how often snapshots are fetched
    lost_after_s: float = LOST_AFTER_S  # the silence that a camera is allowed
    frozen_after_s: float | None = None  # 0 is never; None is the default
    certificate: str | os.PathLike[str] | None = None  # a network camera's own, to be trusted
    needs_full_picture: bool = False  # an output keeps it, so the model is not its only reader

    def __post_init__(self) -> None:
        lost_s, frozen_s = self.lost_after_s, self.frozen_after_s
        if not (_is_amount(lost_s) and 0 < lost_s <= 86_400):
            raise UsageError(
                f"lost_after_s cannot be {lost_s!r}. Use seconds, above 0 and to a day."
            )
        if self.max_fps is not None and not (isinstance(self.max_fps, Real) and self.max_fps > 0):
            raise UsageError(f"max_fps cannot be {self.max_fps!r}. Use a number above 0.")
        size = self.size_wh
        sides = [side for side in size if _is_amount(side)] if isinstance(size, Iterable) else []
        if size is not None and not (len(sides) == 2 and all(sides)):
            raise UsageError(f"size_wh cannot be {size!r}. Use two numbers, as (640, 480).")
        if not (frozen_s is None or _is_amount(frozen_s)):
            raise UsageError(f"frozen_after_s cannot be {frozen_s!r}. Use seconds, or 0 for never.")


def checked_crop(crop: Any) -> Crop | None:
    if crop is None:
        return None
    sides = tuple(crop) if isinstance(crop, Iterable) else ()
    if len(sides) == 4 and all(isinstance(side, Real) for side in sides):
        left, top, right, bottom = map(float, sides)
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return left, top, right, bottom
    raise UsageError(
        f"crop cannot be {crop!r}. Give left, top, right and bottom as shares of the picture, "
        "from 0 to 1, such as 0.25, 0, 0.75, 1 for the middle half."
    )


def rotation(text: str) -> int:
    if text not in ("0", "90", "180", "270"):
        raise ArgumentTypeError(f"expected 90, 180 or 270, not {text!r}")
    return int(text)


def crop_of(text: str) -> Crop | None:
    try:
        return checked_crop([float(side) for side in re.split(r"\s*,\s*|\s+", text.strip("[]() "))])
    except (ValueError, UsageError):
        raise ArgumentTypeError(
            "expected LEFT,TOP,RIGHT,BOTTOM as shares from 0 to 1, such as 0.25,0,0.75,1 for the "
            f"middle half, not {text!r}"
        ) from None


def _is_amount(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf
