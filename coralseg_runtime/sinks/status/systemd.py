"""Tells systemd that the service is ready, what it is doing, and that it is not wedged."""

from __future__ import annotations

import contextlib
import os
import re
import socket
from typing import Sequence

from ...results.result import Result
from ...stream.core import StreamCore
from ...stream.health import Health
from .board import StatusBoard, status_text


def notify(*lines: str) -> None:
    """Does nothing unless systemd listens. The run matters more than the report."""
    address = os.environ.get("NOTIFY_SOCKET", "")
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out:
            out.setblocking(False)
            message = "\n".join(" ".join(line.split()) for line in lines)
            out.sendto(message.encode(errors="replace"), re.sub("^@", "\0", address))


class Notifier(StatusBoard):
    """Pings come from the loops that handle results, never from a timer, so a hang ends them."""

    def __init__(self, streams: Sequence[StreamCore]) -> None:
        super().__init__(streams)
        notify("READY=1", f"STATUS={self.text}")

    def _describe(self, health: Health, result: Result | None) -> str:
        if result is None or health.state != "running":
            return f"{health.state}: {health.problem}" if health.problem else health.state
        return " | ".join(filter(None, (status_text(health, result), health.problem)))

    def _show(self, text: str, all_are_alive: bool) -> None:
        notify(*["WATCHDOG=1"] * all_are_alive, f"STATUS={text}")

    def close(self) -> None:
        notify("STOPPING=1")
