"""Ends a command in order on Ctrl-C, SIGTERM or a hang-up, and within two seconds."""

from __future__ import annotations

import logging
import os
import signal
import socket
import threading
import time
import traceback
from types import FrameType
from typing import TYPE_CHECKING, Iterable

from ..errors import Stopped
from ..system import stopping

if TYPE_CHECKING:
    from ..sinks.base import Output

log = logging.getLogger("coralseg")

_GRACE_S = 1.7
_REPEAT_S = 0.05
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_is_finishing = threading.Event()
_outputs: list[Output] = []


def stop_on_signals() -> None:
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    threading.Thread(target=_exit_as_last_resort, args=(woken, waker), daemon=True).start()
    for number in _SIGNALS:
        if (
            number != getattr(signal, "SIGHUP", None) or signal.getsignal(number) != signal.SIG_IGN
        ):  # nohup
            signal.signal(number, _stop)


def watch_outputs(outputs: Iterable[Output]) -> None:
    """So that a stop that gets stuck can say which of them it leaves unfinished."""
    _outputs.extend(outputs)


def begin_finishing() -> None:
    """From here on a signal does not interrupt: that could leave a video without its index."""
    _is_finishing.set()


def _stop(_: int, frame: FrameType | None) -> None:
    # A native module would turn Stopped into an ImportError. The signal is repeated until heeded.
    if not _is_finishing.is_set() and not _is_importing(frame):
        begin_finishing()
        raise Stopped


def _is_importing(frame: FrameType | None) -> bool:
    files = (outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame))
    return "<frozen importlib._bootstrap>" in files


def _exit_as_last_resort(woken: socket.socket, _keep_open: socket.socket) -> None:
    """A handler runs only when the main thread is in Python, not while it is stuck in a driver."""
    (number,) = woken.recv(1)
    stopping.deadline = time.monotonic() + _GRACE_S
    while time.monotonic() < stopping.deadline:
        time.sleep(_REPEAT_S)
        if not _is_finishing.is_set() and os.name == "posix":
            os.kill(os.getpid(), number)
    lost = [output.unfinished for output in _outputs if output.unfinished]
    say = log.error if lost else log.warning
    outcome = f"Unfinished, and perhaps damaged: {', '.join(lost)}" if lost else "Nothing was lost"
    # On a thread, since stderr may be what is stuck.
    speaker = threading.Thread(
        target=say, args=("The run did not stop in time, and was cut off. %s.", outcome)
    )
    speaker.start()
    speaker.join(_REPEAT_S * 3)
    os._exit(1 if lost else 0)
