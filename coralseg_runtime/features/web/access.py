"""Who may see the camera: this machine, or whoever has the token."""

from __future__ import annotations

import hmac
import ipaddress
import os
import re
import secrets
import socket
from pathlib import Path
from typing import NamedTuple

from ...errors import OutputError, UsageError
from ...system.atomic import replacing

DEFAULT_PORT = 8080


class Access(NamedTuple):
    listener: socket.socket
    token: str | None
    token_is_new: bool

    @property
    def port(self) -> int:
        return self.listener.getsockname()[1]

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(self.listener.getsockname()[0])

    @property
    def url(self) -> str:
        """This goes into logs, so the user's own token is left out: the page asks for it."""
        host = self.listener.getsockname()[0]
        host = (
            socket.gethostname()
            if host in ("0.0.0.0", "::")
            else f"[{host}]"
            if ":" in host
            else host
        )
        query = f"?token={self.token}" if self.token_is_new else ""
        return f"http://{host}:{self.port}/{query}"

    def allows_host(self, header: str) -> bool:
        """Without a token, a foreign name is a page that has rebound its DNS to this machine."""
        host = re.fullmatch(r"\[(.*)\](:\d+)?|([^:]*)(:\d+)?", header)
        return bool(self.token and not self.is_loopback) or bool(
            host and _is_loopback(host[1] or host[3] or "")
        )

    def allows_token(self, offered: str) -> bool:
        return not self.token or hmac.compare_digest(_comparable(offered), _comparable(self.token))


def listen(address: str | None, token: str | None) -> Access:
    """`address` is [HOST:]PORT. Without one: loopback, on the usual port or else any free one."""
    if address is None:
        try:
            return listen(str(DEFAULT_PORT), token)
        except OutputError:
            return listen("0", token)
    host, _, port = address.rpartition(":")
    if "/" in host or not port.isdecimal() or int(port) > 65_535:
        raise UsageError(
            f"--serve takes PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080, not {address!r}."
        )
    host = host.strip("[]") or "127.0.0.1"
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, int(port)))
        listener.listen(64)
    except (OSError, UnicodeError, TypeError) as error:
        listener.close()
        cause = getattr(error, "strerror", "that is no host name")
        raise OutputError(
            f"Cannot serve on {host}:{port}: {cause}. Choose another with --serve."
        ) from None
    if token or _is_loopback(listener.getsockname()[0]):
        return Access(listener, token, False)
    try:
        return Access(listener, *_own_token(int(port)))
    except OutputError:
        listener.close()
        raise


def _own_token(port: int) -> tuple[str, bool]:
    """And whether it is new. A service keeps it, so that a restart locks no viewer out."""
    token = secrets.token_urlsafe(18)
    folder = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]  # set by systemd
    if not folder:
        return token, True
    path = Path(folder, f"token-{port}")
    try:
        kept = path.read_text("utf-8-sig", "replace").strip() if path.exists() else ""
        if kept:
            return kept, False
        with replacing(path, durable=True) as partial:
            partial.touch(0o600)
            partial.write_text(token + "\n")
    except OSError as error:
        raise OutputError(
            f"Cannot keep the preview's token in {path}: {error.strerror}. "
            "Correct that, or set CORALSEG_TOKEN."
        ) from None
    return token, True


def _comparable(token: str) -> bytes:
    """A + that is pasted into an address arrives as a space."""
    return token.replace(" ", "+").encode(errors="replace")


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
