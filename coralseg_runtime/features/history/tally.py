"""Adds up one camera's results and events by the minute, in memory."""

from __future__ import annotations

import math
import threading
import time
from typing import Any, Callable

from ...core.outputs import Output
from ...core.result import Event, Result
from ...core.stream.base import StreamCore
from ...core.stream.health import Health, longest_gap_s
from ..zones.finding import Watched
from ..zones.line import IN, OUT
from ..zones.zone import ARRIVED, OCCUPIED
from .store import Batch

_COUNTS: dict[str, str] = {IN: "went_in", OUT: "went_out", ARRIVED: "arrived"}


class Tally(Output):
    name = "The history"

    def __init__(
        self, stream: StreamCore, video: tuple[str, float] | None, flush: Callable[[], None]
    ) -> None:
        """`video` is its name, and when it began."""
        self.stream, self._flush = stream, flush
        self._video, self.now = video or ("", time.time())  # on the source's own clock
        self._began_at = self.now
        self._longest_gap_s = longest_gap_s(stream.settings.max_fps)
        # The last result's time, on a steady clock, and what it found.
        self._last: tuple[float, Watched] = (-math.inf, Watched())
        self._lock = threading.Lock()
        self._batches = [Batch(stream.name, self._video, (), ())]
        self._batches[0].replaces = bool(video)

    def take(self) -> list[Batch]:
        """All since the last call."""
        with self._lock:
            batches, last = self._batches, self._batches[-1]
            self._batches = [Batch(last.camera, last.video, last.lines, last.zones)]
        return [batch for batch in batches if batch.sums]

    def write(self, result: Result) -> None:
        """The time since the last result counts as that one was, unless either was blind."""
        found, frame = _watched(result.findings), result.frame
        steady_s = frame.captured_at if frame.position_s is None else frame.position_s
        (last_s, last), self._last = self._last, (steady_s, Watched() if result.obscured else found)
        gap_s = math.inf if result.obscured else steady_s - last_s
        with self._lock:
            batch = self._batch_for(found, self._time_of(result))
            for line in found.lines if last.lines and gap_s <= self._longest_gap_s else ():
                if line.name not in found.in_doubt:
                    self._spread(batch, line.name, True, gap_s, watched_s=1)
            for name, zone in last.zones.items():
                is_seen = name in found.zones and found.zones[name].coverage is not None
                is_in_time = gap_s <= (zone.zone.max_age_s or self._longest_gap_s)
                if is_seen and is_in_time and zone.coverage is not None:
                    shares = {"occupied_s": zone.state == OCCUPIED, "covered_s": zone.coverage}
                    self._spread(batch, name, False, gap_s, watched_s=1, **shares)

    def tell(self, event: Event, result: Result | None) -> None:
        at = self._time_of(result) if result else self.now if self._video else event.time
        with self._lock:
            found = _watched(result.findings if result else self.stream.findings)
            batch, is_line = self._batch_for(found, at), event.kind in (IN, OUT)
            if not is_line or any(line.name == event.name for line in batch.lines):
                sums = batch.sums[_minute_of(at), event.name, is_line]
                if event.kind in _COUNTS:
                    sums[_COUNTS[event.kind]] += 1
                batch.events.append(
                    (round(at, 3), event.name, is_line, event.kind, event.label, event.track_id)
                )

    def idle(self, health: Health) -> None:
        if not self._video:  # so that a blind camera's minutes are on record
            with self._lock:
                self._batch_for(_watched(self.stream.findings), time.time())

    def close(self) -> None:
        self._flush()

    def _time_of(self, result: Result) -> float:
        position_s = result.frame.position_s
        return result.time if position_s is None else self._began_at + position_s

    def _batch_for(self, found: Watched, at: float) -> Batch:
        """With a row for that minute of each line and zone."""
        self.now, layout = at, (tuple(found.lines), tuple(found.zones))
        if layout != (self._batches[-1].lines, self._batches[-1].zones):
            last = self._batches[-1]
            self._batches.append(Batch(last.camera, last.video, *layout))
            self._batches[-1].replaces = last.replaces and not last.sums
        batch = self._batches[-1]
        for key in (*((line.name, True) for line in found.lines), *((n, False) for n in layout[1])):
            batch.sums[(_minute_of(at), *key)]
        return batch

    def _spread(self, batch: Batch, name: str, is_line: bool, gap_s: float, **rates: float) -> None:
        """Over the minutes that the gap before now lies in."""
        for start in range(_minute_of(self.now - gap_s), _minute_of(self.now) + 1, 60):
            seconds = min(start + 60, self.now) - max(start, self.now - gap_s)
            for key, rate in rates.items():
                batch.sums[start, name, is_line][key] += rate * max(0.0, seconds)


def _watched(findings: dict[str, Any]) -> Watched:
    return findings.get("zones") or Watched()


def _minute_of(at: float) -> int:
    return int(at // 60) * 60
