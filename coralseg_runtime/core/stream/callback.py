"""The program's own `on_event`, as an output."""

from __future__ import annotations

import inspect
import logging
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Callable, ContextManager

from ...errors import UsageError
from ...system.log_once import LogOnce
from ..outputs import Output
from ..result import Event, Result
from ..segmentation import Segmentation
from .base import StreamCore

log = logging.getLogger("coralseg")

OnEvent = Callable[[Event], object]
_SAME_ERROR_S = 60.0


def check_callback(on_event: object) -> None:
    if on_event is not None and (not callable(on_event) or inspect.iscoroutinefunction(on_event)):
        raise UsageError(
            f"on_event cannot be {on_event!r}. Give a plain function that takes an Event; "
            "it can reach an event loop with call_soon_threadsafe."
        )


class Callback(Output):
    name = "on_event"
    takes_results, calls_program = False, True

    def __init__(
        self, stream: StreamCore, on_event: OnEvent, turn: ContextManager[Any] | None = None
    ) -> None:
        """`turn` is a lock, for cameras that share the function."""
        self._stream, self._on_event, self._turn = stream, on_event, turn or nullcontext()
        self._log = LogOnce(_SAME_ERROR_S)

    def tell(self, event: Event, result: Result | None) -> None:
        try:
            with self._turn:
                self._on_event(replace(event, result=Segmentation(result) if result else None))
        except (Exception, SystemExit) as error:  # later events must still come
            problem = f"on_event raised {type(error).__name__}: {str(error).rstrip('.')}."
            self._stream.report(self, problem)
            if self._log.is_news(type(error).__name__):
                log.error("%s", problem, exc_info=True)
        else:
            self._stream.report(self, None)
