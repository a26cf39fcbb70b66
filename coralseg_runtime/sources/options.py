"""What the user asked of a source."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from numbers import Real

from ..errors import UsageError

LOST_AFTER_S, FROZEN_AFTER_S = 3.0, 10.0


@dataclass(frozen=True)
class SourceOptions:
    size_wh: tuple[int, int] | None = None
    fps: float | None = None
    max_fps: float | None = None  # the stream's own limit, and so how often snapshots are fetched
    lost_after_s: float = LOST_AFTER_S  # the silence that a camera is allowed
    frozen_after_s: float | None = None  # 0 is never; None is the source's own default
    certificate: str | os.PathLike[str] | None = None  # a network camera's own, to be trusted

    def __post_init__(self) -> None:
        lost_s, frozen_s = self.lost_after_s, self.frozen_after_s
        if not (_is_seconds(lost_s) and 0 < lost_s <= 86_400):
            raise UsageError(
                f"lost_after_s cannot be {lost_s!r}. Use seconds, above 0 and to a day."
            )
        if not (frozen_s is None or _is_seconds(frozen_s)):
            raise UsageError(f"frozen_after_s cannot be {frozen_s!r}. Use seconds, or 0 for never.")


def _is_seconds(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf
