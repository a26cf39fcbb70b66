"""Chooses frames by their times, so that at most so many are taken in a second."""

from __future__ import annotations

import math

_ROUNDING_S = 1e-3  # containers keep times in whole milliseconds


class Pace:
    def __init__(self, max_fps: float | None) -> None:
        self.period_s = 1 / max_fps if max_fps else 0.0
        self._due_at = -math.inf

    def is_due(self, at: float) -> bool:
        return not self.period_s or at >= self._due_at - _ROUNDING_S

    def take(self, at: float) -> None:
        """Counts on from when the frame was due, so the rate holds; but never in a burst."""
        is_on_time = at - self._due_at < self.period_s
        self._due_at = (self._due_at if is_on_time else at) + self.period_s
