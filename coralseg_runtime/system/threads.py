"""A stream's background threads."""

from __future__ import annotations

import threading
import time
from typing import Callable

_JOIN_S = 0.5  # a thread inside a driver call cannot be hurried, and must not hold up a stop


class Threads:
    def __init__(self) -> None:
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._threads)

    def grow_to(
        self, count: int, work: Callable[[], None], fail: Callable[[BaseException], None]
    ) -> None:
        """Start threads that do `work` until there are so many. `fail` is told what one raises."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                fail(error)

        with self._lock:
            while len(self._threads) < count:
                thread = threading.Thread(target=guarded, name="coralseg-stream", daemon=True)
                thread.start()
                self._threads.append(thread)

    def join(self) -> None:
        deadline = time.monotonic() + _JOIN_S
        threads, self._threads = self._threads, []  # a second close must not wait again
        for thread in threads:
            if thread is not threading.current_thread():
                thread.join(max(0.0, deadline - time.monotonic()))
