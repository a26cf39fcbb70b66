"""One line of status for all of a run's cameras, for the terminal and for systemd."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from typing import Sequence

from ...core.outputs import Output
from ...core.result import Result
from ...core.stream.base import StreamCore
from ...core.stream.health import Health

_REFRESH_S = 0.25
_WEDGED_AFTER_S = 1.0  # only ends the pings; WatchdogSec says how long systemd then waits


def status_text(health: Health, result: Result, is_brief: bool = False) -> str:
    device = result.device + (" (fallback)" if result.device == "cpu" and health.tpus else "")
    parts = [f"{health.fps:.1f} fps", device]
    if not is_brief:
        parts.insert(1, f"{1000 * result.age_s:.0f} ms")
        parts.append(f"{health.frames} frames, {health.drops} dropped")
    return " | ".join(parts + ["obscured"] * result.obscured)


class StatusBoard(ABC):
    def __init__(self, streams: Sequence[StreamCore]) -> None:
        self.has_several = len(streams) > 1
        self._texts = {stream.name: self._describe(stream.health, None) for stream in streams}
        self._watched = set(self._texts)
        self._alive: set[str] = set()  # since the last time that all were
        self._lock = threading.Lock()

    @property
    def text(self) -> str:
        texts = self._texts.items()
        return "; ".join(f"{name}: {text}" if self.has_several else text for name, text in texts)

    def output_for(self, stream: StreamCore) -> Output:
        return _CameraStatus(self, stream)

    def update(self, name: str, health: Health, result: Result | None) -> None:
        with self._lock:
            if result or health.state != "running":  # between slow results, the last one stands
                self._texts[name] = self._describe(health, result)
            if result or health.busy_s < _WEDGED_AFTER_S:
                self._alive.add(name)
            all_are_alive = self._alive >= self._watched
            if all_are_alive:
                self._alive.clear()
            self._show(self.text, all_are_alive)

    def retire(self, name: str) -> None:
        """Its source has ended, so its silence is no hang."""
        with self._lock:
            self._watched.discard(name)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _describe(self, health: Health, result: Result | None) -> str: ...

    @abstractmethod
    def _show(self, text: str, all_are_alive: bool) -> None: ...


class _CameraStatus(Output):
    is_in_step = True  # with the files, so that a wedged one ends the watchdog's pings

    def __init__(self, board: StatusBoard, stream: StreamCore) -> None:
        self._board, self._stream = board, stream
        self._next_at = 0.0

    def write(self, result: Result) -> None:
        if time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _REFRESH_S
            self._board.update(self._stream.name, self._stream.health, result)

    def idle(self, health: Health) -> None:
        self._board.update(self._stream.name, health, None)

    def close(self) -> None:
        self._board.retire(self._stream.name)
