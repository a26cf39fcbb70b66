"""Accepts a server's connections, and keeps idle ones from using up the process's descriptors."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, Callable

from aiohttp import web

from .access import Access
from .guard import has_token

MOST_CONNECTIONS = 128  # a process usually has 1,024 descriptors
_STRANGER_IDLE_S = 10.0
_VIEWER_IDLE_S = 60.0  # longer, since an answer may still be on its way over a slow link
_SWEEP_S = 1.0


@dataclass
class _Use:
    has_shown_token: bool = False
    is_being_served: bool = False
    # Only a whole request moves this on, so headers that trickle in gain nothing.
    idle_since: float = field(default_factory=time.monotonic)


class Connections:
    """At the limit a newcomer takes the place of an idle one, so a crowd locks no viewer out."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._uses: dict[Any, _Use] = {}  # by transport

    async def accept(self, new_protocol: Callable[[], asyncio.Protocol]) -> None:
        """One at a time, as asyncio's own server takes a hundred before any can be turned away."""
        loop = asyncio.get_running_loop()
        self._access.listener.setblocking(False)
        while True:
            try:
                accepted, _ = await loop.sock_accept(self._access.listener)
                self._make_room()
                transport, _ = await loop.connect_accepted_socket(new_protocol, accepted)
                self._uses[transport] = _Use()
            except OSError:  # something else has used up the descriptors
                await asyncio.sleep(_SWEEP_S)

    async def drop_idle(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_S)
            for transport, use in list(self._uses.items()):
                patience_s = _VIEWER_IDLE_S if use.has_shown_token else _STRANGER_IDLE_S
                if not use.is_being_served and time.monotonic() - use.idle_since > patience_s:
                    self._drop(transport)

    def drop_all(self) -> None:
        for transport in list(self._uses):
            self._drop(transport)

    @web.middleware
    async def note_request(self, request: web.Request, handler: Any) -> web.StreamResponse:
        use = self._uses.get(request.transport, _Use())
        use.has_shown_token |= has_token(self._access, request)
        use.is_being_served = True
        try:
            return await handler(request)
        finally:
            use.is_being_served, use.idle_since = False, time.monotonic()

    def _make_room(self) -> None:
        def claim(transport: Any) -> tuple[bool, bool, float]:
            use = self._uses[transport]
            return use.is_being_served, use.has_shown_token, use.idle_since

        self._uses = {each: use for each, use in self._uses.items() if _is_open(each)}
        if len(self._uses) >= MOST_CONNECTIONS:
            self._drop(min(self._uses, key=claim))

    def _drop(self, transport: Any) -> None:
        del self._uses[transport]
        if _is_open(transport):
            transport.abort()


def _is_open(transport: asyncio.Transport) -> bool:
    """One that is closing keeps its descriptor for as long as its peer leaves the answer unread."""
    return not transport.is_closing() or transport.get_write_buffer_size() > 0
