"""Ends a command in order on Ctrl-C, SIGTERM or a hang-up, and within two seconds."""

from __future__ import annotations

import os
import signal
import threading

from ..errors import Stopped

_GRACE_S = 1.7
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_is_finishing = threading.Event()


def stop_on_signals() -> None:
    for number in _SIGNALS:
        if (
            number != getattr(signal, "SIGHUP", None) or signal.getsignal(number) != signal.SIG_IGN
        ):  # nohup
            signal.signal(number, _stop)


def begin_finishing() -> None:
    """From here on a signal does not interrupt: that could leave a video without its index."""
    _is_finishing.set()


def _stop(*_: object) -> None:
    last_resort = threading.Timer(_GRACE_S, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()
    if not _is_finishing.is_set():
        begin_finishing()
        raise Stopped
