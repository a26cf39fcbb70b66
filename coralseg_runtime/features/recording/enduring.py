"""Keeps a camera's file from filling its disk, and a failing disk from ending the watching."""

from __future__ import annotations

import logging
import time
from typing import Callable

from ...core.outputs import Output
from ...core.result import Event, Result
from ...core.stream.base import StreamCore
from ...core.stream.health import Health
from ...errors import OutputError
from ...system.log_once import LogOnce
from .lines import ReaderGoneError
from .paths import FileOutput
from .space import DiskGuard

log = logging.getLogger("coralseg")

_RETRY_S, _SAME_EPISODE_S = 5.0, 60.0
_STEADY_S = 3.0  # a video's failure shows only some pictures later


class Enduring(Output):
    """A live camera's file. While `matters_less` holds, its failure is only a reported problem."""

    is_in_step = True

    def __init__(
        self, output: FileOutput, stream: StreamCore, matters_less: Callable[[], bool]
    ) -> None:
        self.name, self._output = output.name, output
        self._guard = output.grows_in and DiskGuard(output.grows_in, output.name, [stream])
        self._stream, self._matters_less = stream, matters_less
        self._retry_at, self._log = 0.0, LogOnce(_SAME_EPISODE_S)

    def write(self, result: Result) -> None:
        if time.monotonic() >= self._retry_at:
            self._try(lambda: self._output.write(result))
        if time.monotonic() > self._retry_at + _STEADY_S:
            self._stream.report(self, None)

    def tell(self, event: Event, result: Result | None) -> None:
        self._try(lambda: self._output.tell(event, result))

    def idle(self, health: Health) -> None:
        self._try(lambda: self._output.idle(health))

    def close(self) -> None:
        if self._guard:
            self._guard.withdraw()
        self._output.close()

    def _try(self, step: Callable[[], None]) -> None:
        try:
            if not self._guard or self._guard.has_room(self._output.pause):
                step()
        except OutputError as error:
            if isinstance(error, ReaderGoneError) or not self._matters_less():
                raise
            self._retry_at = time.monotonic() + _RETRY_S
            self._stream.report(self, str(error))
            if self._log.is_news(self):  # each attempt may name another dated file
                log.warning("%s The watching goes on, and it is tried again.", error)
