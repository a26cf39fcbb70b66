"""Which frames of a video to offer under `max_fps`, so that the fewest must be decoded.

Turns are counted from each key frame. What comes between the last turn and the next key frame is
never needed. Where key frames come as often as turns, that leaves only them.

The stream keeps its own pace, and refuses a frame that comes early. After a turn that is refused or
left out it has one in hand, so the later turns all fit.
"""

from __future__ import annotations

import math
from collections import deque

KEY_WAIT_S = 0.05  # a decoded key frame may wait so long for the stream's pace
_LEEWAY = 0.15  # of the time between turns
_TOO_SOON = 0.6  # of that time, for a turn after a frame that went out of turn
_LEAST_FRAMES = 5  # between turns. With fewer, any frame may be needed to keep the rate
_MOST_ROUGH = 25  # frames in a row. Their errors add up, and more of them make masks worse


class Schedule:
    """`add` takes each frame, and sets the answers about it."""

    def __init__(self, max_fps: float | None) -> None:
        self.period_s = 1 / max_fps if max_fps else 0.0
        self.is_offered = True
        self.is_key_turn = False  # so it is likely to be taken, and is decoded before its offer
        self.is_needed = True  # by a later turn
        self.may_be_rough = False  # it is among the last that are needed before a key frame
        self._key_gaps: deque[tuple[float, int]] = deque(maxlen=3)  # in seconds and in frames
        self._key_at, self._since_key = -math.inf, 0
        self._turn, self._turn_ends_at = 0, -math.inf
        self._at, self._sent_at, self._was_sent = 0.0, -math.inf, False

    def add(self, at: float, is_key: bool) -> None:
        self._at, self._since_key = at, self._since_key + 1
        if is_key:
            if -math.inf < self._key_at < at:
                self._key_gaps.append((at - self._key_at, self._since_key))
            self._key_at, self._since_key = at, 0
        if self._key_gaps:
            seconds, counts = zip(*self._key_gaps)
            frames = max(counts)
            gap_s = frames * sum(seconds) / sum(counts)
            last_needed = frames * (self._take_turns(gap_s, is_key) if self.period_s else 1)
            self.is_offered |= frames * self.period_s < (_LEAST_FRAMES - 0.5) * gap_s
            self.may_be_rough = 0 <= last_needed - self._since_key < _MOST_ROUGH
        self._was_sent = False

    def note_sent(self) -> None:
        self._sent_at, self._turn_ends_at, self._was_sent = self._at, -math.inf, True

    def _take_turns(self, key_gap_s: float, is_key: bool) -> float:
        """Returns the share of the time between key frames at which the last turn comes."""
        at, period_s = self._at, self.period_s
        gone, turns = (at - self._key_at) / period_s, key_gap_s / period_s
        last_turn = max(0, math.ceil(turns - _LEEWAY / 2) - 1)
        is_key_overdue = gone > turns + _LEEWAY
        turn = int(min(gone, math.inf if is_key_overdue else last_turn))
        if is_key or turn != self._turn:
            self._turn, self._turn_ends_at = turn, at + (0 if is_key else 2 * _LEEWAY * period_s)
            if not is_key and at - self._sent_at < _TOO_SOON * period_s:
                self._turn_ends_at = -math.inf
        is_its_turn = at <= self._turn_ends_at
        self.is_key_turn = is_key and at - self._sent_at > (1 - 2 * _LEEWAY) * period_s
        # A stream counts as stale after two periods, so before that a frame goes out of turn.
        urgent_at = self._sent_at + 2 * period_s - min(period_s / 2, 0.5)
        is_key_too_late = is_key_overdue or (urgent_at - self._key_at) / period_s < turns - _LEEWAY
        # One that was sent may still wait for a device, and is then replaced by the next.
        self.is_offered = is_its_turn or self._was_sent or (is_key_too_late and at > urgent_at)
        self.is_needed = is_key_too_late or turn < last_turn or (is_its_turn and turn > 0)
        return last_turn / turns
