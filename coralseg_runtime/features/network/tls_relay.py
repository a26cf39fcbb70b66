"""Speaks TLS to a camera for FFmpeg, which talks plain RTSP or HTTP to a port of this process.

FFmpeg's own TLS cannot be relied on. In most of OpenCV's builds it checks no name, and for RTSP
nothing at all, and in the rest it does not know the system's authorities.
"""

from __future__ import annotations

import contextlib
import re
import select
import socket
import sys
import threading
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import ssl

PORTS = {"rtsps": 322, "https": 443}
OTHER_CERTIFICATE, TO_PLAIN = "another certificate", "redirected out of TLS"
UNKNOWN_NAME = "Failed to resolve"  # as FFmpeg says it

_REDIRECT = re.compile(rb"(?im)^(location: *)((?:\w+:)?//\S+)")
_HEADERS_BYTES = 16_384  # a redirect comes at the start, so pictures need not be searched
_PARTIAL_CHAIN = 0x80000  # ssl names this flag from Python 3.10


class TlsRelay:
    """No byte is passed on until the peer of that very connection has been verified."""

    def __init__(self, certificate: str | None) -> None:
        import ssl

        self._is_pinned = bool(certificate)
        self._trust = ssl.create_default_context(cafile=certificate)
        self._trust.check_hostname = not certificate  # a camera's own seldom names its address
        # Nor does it meet Python 3.13's strict rules, and its issuer may be unknown.
        self._trust.verify_flags = ssl.VerifyFlags(ssl.VERIFY_X509_TRUSTED_FIRST | _PARTIAL_CHAIN)
        self._ports: dict[tuple[str, str], int] = {}

    def plain_url(self, url: str) -> str:
        """The address on this machine that leads to `url`."""
        parts = urlsplit(url)
        login, at, place = parts.netloc.rpartition("@")
        key = parts.scheme, place
        if key not in self._ports:
            listener = socket.socket()
            listener.bind(("127.0.0.1", 0))
            listener.listen()
            self._ports[key] = listener.getsockname()[1]
            threading.Thread(target=self._accept, args=(listener, *key), daemon=True).start()
        rest = url[len(f"{parts.scheme}://{parts.netloc}") :]
        return f"{parts.scheme[:-1]}://{login}{at}127.0.0.1:{self._ports[key]}{rest}"

    def _accept(self, listener: socket.socket, scheme: str, place: str) -> None:
        while True:
            arguments = listener.accept()[0], scheme, place
            threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, client: socket.socket, scheme: str, place: str) -> None:
        import ssl

        with client:  # closed only once the cause has been told
            try:
                parts = urlsplit(f"//{place}")
                link = socket.create_connection((parts.hostname, parts.port or PORTS[scheme]))
                with self._trust.wrap_socket(link, server_hostname=parts.hostname) as camera:
                    self._pass_on(client, camera, scheme, place)
            except (OSError, ValueError) as error:
                is_other = self._is_pinned and isinstance(error, ssl.CertificateError)
                cause = UNKNOWN_NAME if isinstance(error, socket.gaierror) else error
                sys.stderr.write(f"{OTHER_CERTIFICATE if is_other else cause}\n")

    def _pass_on(
        self, client: socket.socket, camera: ssl.SSLSocket, scheme: str, place: str
    ) -> None:
        import ssl

        our_host, received = b"Host: 127.0.0.1:%d" % client.getsockname()[1], 0
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        camera.setblocking(False)  # what has come may be only a part of a record, or TLS's own
        while True:
            ready = select.select([client, camera], [], [])[0]
            if client in ready:
                request = client.recv(65_536)
                if not request:
                    return
                camera.sendall(request.replace(our_host, f"Host: {place}".encode()))
            with contextlib.suppress(ssl.SSLWantReadError):
                data = camera.recv(65_536)  # more than a record, so that none is left unseen
                if not data:
                    return
                if received < _HEADERS_BYTES:
                    data = _REDIRECT.sub(lambda to: to[1] + self._redirected(to[2], scheme), data)
                received += len(data)
                client.sendall(data)

    def _redirected(self, target: bytes, scheme: str) -> bytes:
        """FFmpeg would take the password there by itself."""
        url = target.decode("latin-1")
        url = f"{scheme}:{url}" if url.startswith("//") else url
        if urlsplit(url).scheme not in PORTS:
            raise ValueError(TO_PLAIN)
        return self.plain_url(url).encode("latin-1")
