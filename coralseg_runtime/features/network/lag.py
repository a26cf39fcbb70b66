"""How much longer than at best an RTSP camera's frames now take to come, by their own times."""

from __future__ import annotations

import math

_CLOCK_ERROR = 0.002  # how much slower than ours any camera's clock may run
_SLOWEST_CLOCK = 0.75  # one of 0.84 has been reported
_REORDERED_S = 1.0  # a time that goes back by more has started again
_SPARE_SPEED = 1.5  # of a link that is not full, over its stream's mean


class Lag:
    """Times that fall behind mean a slow clock if no frame is waiting, and else a backlog.

    Frames may wait here, or before a link that is full. On such a link, a key frame comes at no
    more bytes a second than the rest. Where that cannot be told, as with JPEGs, it counts as full.
    """

    def __init__(self) -> None:
        self._lag_s, self._stamp_s, self._arrived_at = 0.0, math.inf, 0.0
        self._is_link_full = True
        self._key_at, self._bytes_since_key = -math.inf, 0

    def note_packet(self, size: int, is_key: bool, arrived_at: float) -> None:
        """Before `of`, for the same frame."""
        self._bytes_since_key += size
        if is_key:
            mean_speed = self._bytes_since_key / (arrived_at - self._key_at)
            is_slow = size < _SPARE_SPEED * mean_speed * (arrived_at - self._arrived_at)
            self._is_link_full = is_slow or self._bytes_since_key == size
            self._key_at, self._bytes_since_key = arrived_at, 0

    def of(self, stamp_s: float, arrived_at: float, is_queued: bool = False) -> float:
        step_s = stamp_s - self._stamp_s
        if -_REORDERED_S < step_s < 0:
            return self._lag_s
        if step_s > 0:  # times that start again, or stand still, tell nothing
            clock = 1 - _CLOCK_ERROR if is_queued or self._is_link_full else _SLOWEST_CLOCK
            self._lag_s = max(0.0, self._lag_s + arrived_at - self._arrived_at - step_s / clock)
        self._stamp_s, self._arrived_at = stamp_s, arrived_at
        return self._lag_s
