"""Tells systemd that the service is ready, what it is doing, and that it is not wedged."""

from __future__ import annotations

import contextlib
import socket
import time

from ..result import Segmentation
from ..stream import Health, Stream
from .base import Sink
from .terminal import status_text

_PING_S = 0.4
_WEDGED_AFTER_S = 1.0  # only ends the pings; WatchdogSec says how long systemd then waits


class Notifier(Sink):
    """Pings come from the loop that handles results, never from a timer, so a hang ends them."""

    def __init__(self, address: str, stream: Stream) -> None:
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._stream = stream
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._next_at = 0.0
        self._send("READY=1", self._status(stream.health, None))

    def write(self, result: Segmentation) -> None:
        if time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _PING_S
            self._send("WATCHDOG=1", self._status(self._stream.health, result))

    def idle(self, health: Health) -> None:
        ping = ["WATCHDOG=1"] if health.busy_s < _WEDGED_AFTER_S else []
        self._send(*ping, self._status(health, None))

    def close(self) -> None:
        self._send("STOPPING=1")
        self._socket.close()

    def _status(self, health: Health, result: Segmentation | None) -> str:
        return "STATUS=" + " ".join(status_text(health, result).split())

    def _send(self, *lines: str) -> None:
        with contextlib.suppress(OSError):  # the run matters more than the report
            self._socket.sendto("\n".join(lines).encode(errors="replace"), self._address)
