"""Runs an aiohttp application on a thread of its own, and stops it without a trace."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
import sys
import threading
from functools import partial
from typing import Any, Coroutine, TypeVar, cast

from aiohttp import web

from .access import Access
from .connections import Connections

log = logging.getLogger("coralseg")

_T = TypeVar("_T")


class ServerThread:
    """Its loop runs at once, so that what the routes need can be made on it before `serve`."""

    def __init__(self, access: Access, name: str = "coralseg-preview") -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_exception_handler(_log_loop_error)
        self._access, self._connections = access, Connections(access)
        self._runner: web.AppRunner | None = None
        self._duties: list[asyncio.Task[None]] = []  # a loop holds its tasks only weakly
        self._closing = threading.Lock()
        self._thread = threading.Thread(target=self.loop.run_forever, name=name, daemon=True)
        self._thread.start()

    def call(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Run this on the server's loop, and wait for it."""
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def serve(self, application: web.Application) -> None:
        self.call(self._start(application))

    def close(self) -> None:
        """Ends every request and closes the listener. Any other thread may call it, and again."""
        with self._closing:
            if self.loop.is_closed():
                return
            self.call(self._stop())
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()
            self.loop.close()
            with contextlib.suppress(OSError):  # a child that is being forked would keep the port
                self._access.listener.shutdown(socket.SHUT_RDWR)
            self._access.listener.close()

    async def _start(self, application: web.Application) -> None:
        # aiohttp would keep an application that has middlewares in a cache for good, and with it
        # whatever its routes hold. So they are put around it here.
        middlewares = [*application.middlewares, self._connections.note_request]
        application.middlewares.clear()
        self._runner = web.AppRunner(application, access_log=None, logger=_TypesOnly(log, {}))
        await self._runner.setup()
        server: Any = self._runner.server
        for middleware in reversed(middlewares):
            server.request_handler = partial(cast(Any, middleware), handler=server.request_handler)
        accepting = self._connections.accept(server)
        self._duties = [
            self.loop.create_task(duty) for duty in (accepting, self._connections.drop_idle())
        ]

    async def _stop(self) -> None:
        # Streams never end by themselves, and a stalled viewer would keep its socket open.
        self._connections.drop_all()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._runner:
            await self._runner.cleanup()


class _TypesOnly(logging.LoggerAdapter):
    """aiohttp's errors quote the bad request, and with it the token. They are the visitor's
    faults, as the guard logs the routes' own."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        error = kwargs.get("exc_info")
        error = error if isinstance(error, BaseException) else sys.exc_info()[1]
        if error:
            log.debug("A request to the page was refused: %s", type(error).__name__)


def _log_loop_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """An address that breaks aiohttp's parser ends up here, and may be quoted too."""
    log.debug("The page's server dropped a task: %s", type(context.get("exception")).__name__)
