"""The one way in which an output joins a stream: with a thread and a place of its own."""

from __future__ import annotations

import logging
import threading
import time
from typing import Callable

from ...errors import CoralSegError
from ..outputs import Output
from .base import StreamCore
from .readers import Subscription

log = logging.getLogger("coralseg")

_IDLE_S, _LOOK_S = 0.5, 0.1
_FINISH_S = 30.0  # for one write or event, at the end
_LATE_EVENT_S, _STALLED_S = 1.0, 2.0
_of_thread = threading.local()


def is_inside_callback() -> bool:
    return getattr(_of_thread, "calls_program", False)


class Attachment:
    """A running output. It ends with its stream, and is also a context manager."""

    url: str | None = None  # of a preview

    def __init__(
        self,
        stream: StreamCore,
        output: Output,
        *,
        leads: bool = False,
        on_end: Callable[[BaseException | None], None] | None = None,
    ) -> None:
        """With `leads` it moves a file on. `on_end` takes its error, which else `close` raises."""
        self._stream, self._output, self._on_end = stream, output, on_end or self._keep_error
        self._subscription = Subscription(output.takes_results, leads, self.finish, self._trouble)
        self._busy_since: float | None = None
        self._error: BaseException | None = None
        self._closing = threading.Lock()  # taken for good by whoever closes the output
        self._is_closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="coralseg-output", daemon=True)
        stream.subscribe(self._subscription)
        self._thread.start()

    def close(self) -> None:
        """Finish the file or free the port. Raises the CoralSegError that ended it, if one did."""
        self.finish()
        self._stream.report(self, None)
        error, self._error = self._error, None
        if error:
            raise error

    def __enter__(self) -> Attachment:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def finish(self, patience_s: float = _FINISH_S) -> None:
        """It gets all that has been published, unless one step of that takes longer than this."""
        self._stream.end_subscription(self._subscription)
        is_own_thread = self._thread is threading.current_thread()
        if is_own_thread or (self._output.calls_program and is_inside_callback()):
            return  # a callback that waited for another could be what that one is waiting for
        asked_at = time.monotonic()
        while not self._is_closed.wait(_LOOK_S):
            if time.monotonic() > max(asked_at, self._busy_since or 0) + patience_s:
                self._give_up()
                return

    def _give_up(self) -> None:
        untold = sum(len(batch.events) for batch in self._subscription.events.copy())
        if untold and not self._closing.locked():
            log.warning("%s is stuck, so up to %d events are lost.", self._output.name, untold)
        self._end(None)
        self._is_closed.wait(_FINISH_S)

    def _run(self) -> None:
        _of_thread.calls_program = self._output.calls_program
        try:
            while not (self._closing.locked() or self._stream.is_done_with(self._subscription)):
                self._deliver()
            self._output.idle(self._stream.health)  # how it ended
        except BaseException as error:
            self._end(error)
        else:
            self._end(None)

    def _deliver(self) -> None:
        stream, waiting = self._stream, self._subscription.events
        result = stream.follow(self._subscription, _IDLE_S)
        if not (result or waiting):
            self._output.idle(stream.health)
        for _ in range(len(waiting)):
            if self._closing.locked() or (result and waiting[0].sequence > result.frame.sequence):
                break
            for event in waiting[0].events:
                self._busy_since = time.monotonic()
                self._output.tell(event, waiting[0].result)
            self._warn_of_trouble()
            waiting.popleft()
        if result:
            self._busy_since = time.monotonic()
            self._output.write(result)
        self._busy_since = None

    def _end(self, error: BaseException | None) -> None:
        if not self._closing.acquire(blocking=False):
            return
        try:
            self._output.close()
        except BaseException as closing_error:
            error = error or closing_error
        self._stream.unsubscribe(self._subscription)
        self._on_end(error)
        self._is_closed.set()

    def _keep_error(self, error: BaseException | None) -> None:
        if error:
            log.error("%s", error, exc_info=None if isinstance(error, CoralSegError) else error)
            self._error = error
            self._stream.report(self, str(error))

    def _trouble(self) -> str | None:
        """For any thread, as its own may be the one that is stuck."""
        now, name, busy_since = time.monotonic(), self._output.name, self._busy_since
        if not self._output.takes_results:
            is_late = self._subscription.waited_s > _LATE_EVENT_S
            return f"{name} is slow, so events wait for it." if is_late else None
        if not self._stream.files and busy_since and now > busy_since + _STALLED_S:
            return f"{name} is stalled, and skips results. Check its disk, or what reads it."
        return None

    def _warn_of_trouble(self) -> None:
        trouble = self._trouble()
        if trouble:
            self._stream.warn_once(trouble)
