"""Ends a command in order on Ctrl-C, SIGTERM or a closed terminal, and within two seconds.

A closed terminal and a request to reload both send SIGHUP. Only the first takes /dev/tty away.
"""

from __future__ import annotations

import logging
import math
import os
import signal
import socket
import threading
import time
import traceback
from contextlib import suppress
from types import FrameType
from typing import Callable

from ..errors import Stopped

log = logging.getLogger("coralseg")

_GRACE_S = 1.7
_REPEAT_S = 0.05
_TERMINAL_LOOK_S = 0.25
_CLOSING_S = 2.0  # between a terminal's SIGHUP and its end, which come in either order
_SIGHUP = getattr(signal, "SIGHUP", None)
deadline = math.inf  # when the process must have ended, so that slow work can be left out
unfinished: dict[object, str] = {}  # what would be lost if it ended now, by whoever is writing it
_is_finishing = threading.Event()
_is_reload_due = threading.Event()


def stop_on_signals(reloads: bool) -> None:
    """If the command `reloads`, SIGHUP stops it only when its terminal closes."""
    is_under_nohup = _SIGHUP and signal.getsignal(_SIGHUP) == signal.SIG_IGN
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    ends_with_terminal = reloads and not is_under_nohup and _has_terminal()

    def watch(_keep_open: socket.socket = waker) -> None:
        _exit_as_last_resort(_wait_for_stop(woken, reloads, ends_with_terminal))

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if _SIGHUP and reloads:
        signal.signal(_SIGHUP, lambda *_: None)  # `watch` hears of it
    elif _SIGHUP and not is_under_nohup:
        signal.signal(_SIGHUP, _stop)


def call_on_hangup(reload: Callable[[], None]) -> None:
    """It is called on a thread of its own, also for a SIGHUP that came while the run started."""

    def serve() -> None:
        while _is_reload_due.wait():
            _is_reload_due.clear()
            threading.Thread(target=reload, daemon=True).start()  # its crash must not end this

    threading.Thread(target=serve, name="coralseg-reload", daemon=True).start()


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


def _wait_for_stop(woken: socket.socket, reloads: bool, ends_with_terminal: bool) -> int:
    """Gives the signal to stop by. A run that outlives its terminal, as after `disown`, goes on."""
    hung_up_at, closed_at = -math.inf, math.inf
    while abs(hung_up_at - closed_at) > _CLOSING_S:
        is_open = ends_with_terminal and closed_at == math.inf
        woken.settimeout(_TERMINAL_LOOK_S if is_open else None)
        with suppress(socket.timeout):
            (number,) = woken.recv(1)
            if not (reloads and number == _SIGHUP):
                return number
            hung_up_at = time.monotonic()
            _is_reload_due.set()
        if is_open and not _has_terminal():
            closed_at = time.monotonic()
    return signal.SIGTERM


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


def _exit_as_last_resort(number: int) -> None:
    """A handler runs only when the main thread is in Python, not while it is stuck in a driver."""
    global deadline
    deadline = time.monotonic() + _GRACE_S
    while time.monotonic() < deadline:
        time.sleep(_REPEAT_S)
        if not _is_finishing.is_set() and os.name == "posix":
            os.kill(os.getpid(), number)
    lost = list(unfinished.values())
    say = log.error if lost else log.warning
    outcome = f"Unfinished, and perhaps damaged: {', '.join(lost)}" if lost else "Nothing was lost"
    # On a thread, since stderr may be what is stuck.
    speaker = threading.Thread(
        target=say, args=("The run did not stop in time, and was cut off. %s.", outcome)
    )
    speaker.start()
    speaker.join(_REPEAT_S * 3)
    os._exit(1 if lost else 0)
