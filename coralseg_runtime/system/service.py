"""What a program owes systemd, and what systemd hides from it."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import sys
import threading


def notify(*lines: str) -> None:
    """Does nothing unless systemd listens. The run matters more than the report."""
    address = os.environ.get("NOTIFY_SOCKET", "")
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out:
            out.setblocking(False)
            message = "\n".join(" ".join(line.split()) for line in lines)
            out.sendto(message.encode(errors="replace"), re.sub("^@", "\0", address))


def ping_until(is_over: threading.Event) -> None:
    """For a wait that may outlast the watchdog, and is no hang."""

    def ping() -> None:
        while not is_over.wait(0.5):
            notify("WATCHDOG=1")

    threading.Thread(target=ping, daemon=True).start()


def home_hint(message: str) -> str:
    """What to add to an error that names a file which the service cannot see."""
    is_service = "NOTIFY_SOCKET" in os.environ or (
        "INVOCATION_ID" in os.environ and not sys.stderr.isatty()
    )
    paths = re.findall(r"(?<![\w/.])/(?:home|root)/[^\s:,]*[^\s:,.]", message)
    if is_service and not all(map(os.path.exists, paths)):
        return " The service's unit hides /home and /root: copy the file to /var/lib/coralseg."
    return ""
