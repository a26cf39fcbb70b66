"""Keeps what happens at every frame, or at every attempt, from filling the log."""

from __future__ import annotations

import logging
import math
import time
from typing import Hashable

log = logging.getLogger("coralseg")

_MOST_KEPT = 100  # a message may quote what a camera sent, and so differ every time


class LogOnce:
    """Says each thing once, and again only when it returns after `quiet_s` without it."""

    def __init__(self, quiet_s: float = math.inf) -> None:
        self._quiet_s = quiet_s
        self._last_at: dict[Hashable, float] = {}

    def warning(self, message: str, *arguments: object) -> None:
        text = message % arguments if arguments else message
        if self.is_news(text):
            log.warning("%s", text)

    def is_news(self, key: Hashable) -> bool:
        now, last_at = time.monotonic(), self._last_at.pop(key, None)
        self._last_at[key] = now
        for oldest in list(self._last_at)[:-_MOST_KEPT]:
            self._last_at.pop(oldest, None)
        return last_at is None or now - last_at > self._quiet_s
