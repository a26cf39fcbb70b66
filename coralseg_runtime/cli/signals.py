"""Ends a command in order on Ctrl-C, SIGTERM or a hang-up, and within two seconds."""

from __future__ import annotations

import os
import signal
import socket
import threading
import time

from ..errors import Stopped

_GRACE_S = 1.7
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_is_finishing = threading.Event()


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


def begin_finishing() -> None:
    """From here on a signal does not interrupt: that could leave a video without its index."""
    _is_finishing.set()


def _stop(*_: object) -> None:
    if not _is_finishing.is_set():
        begin_finishing()
        raise Stopped


def _exit_as_last_resort(woken: socket.socket, _keep_open: socket.socket) -> None:
    """A handler runs only when the main thread is in Python, not while it is stuck in a driver."""
    woken.recv(1)
    time.sleep(_GRACE_S)
    os._exit(0)
