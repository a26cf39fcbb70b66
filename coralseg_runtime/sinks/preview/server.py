"""The preview as an output: a web server on a thread of its own."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Coroutine

from aiohttp import web

from ...results.segmentation import Segmentation
from ...stream import Stream
from ..base import Painter, Sink
from .access import Access
from .event_routes import EventRoutes
from .feed import Feed
from .guard import guarded_application
from .metrics import Metrics
from .routes import Routes
from .viewers import Viewers

if TYPE_CHECKING:
    from ..events.saving import Events

# How long open pages get to learn that the run is over. A stop must be quick.
_FAREWELL_S, _FAREWELL_AFTER_A_FILE_S = 0.5, 1.0


class Preview(Sink):
    """The sink of the first camera. Closing it ends the server, and so every camera's preview."""

    def __init__(
        self, access: Access, stream: Stream, painter: Painter, events: Events | None = None
    ) -> None:
        self._access, self._viewers = access, Viewers()
        self._feeds: list[Feed] = []
        self._metrics = Metrics(self._viewers)
        self._routes = Routes(self._feeds, self._viewers, self._metrics, events is not None)
        self._encoder = ThreadPoolExecutor(1)  # so viewers never take more than one core
        self._event_reader = ThreadPoolExecutor(1)  # so a slow disk holds up no picture
        self._closing = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="coralseg-preview", daemon=True
        )
        self._thread.start()
        self._first = self.add_camera(stream, painter)
        self._on_loop(self._start(events))

    def add_camera(self, stream: Stream, painter: Painter) -> Sink:
        """The sink of a further camera, which may be fed from a thread of its own."""
        return _Camera(self._on_loop(self._add_feed(stream, painter)), self._metrics, self._loop)

    def write(self, result: Segmentation) -> None:
        self._first.write(result)

    def close(self) -> None:
        with self._closing:
            if self._loop.is_closed():
                return
            self._on_loop(self._stop())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._encoder.shutdown(wait=False)
            self._event_reader.shutdown(wait=False)

    def _on_loop(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _add_feed(self, stream: Stream, painter: Painter) -> Feed:
        feed = Feed(stream, painter, self._encoder)
        self._feeds.append(feed)
        self._metrics.add_camera(feed)
        return feed

    async def _start(self, events: Events | None) -> None:
        application = guarded_application(self._access)
        application.add_routes(self._routes.table())
        if events is not None:
            application.add_routes(EventRoutes(events, self._event_reader).table())
        self._runner = web.AppRunner(application, access_log=None)
        await self._runner.setup()
        await web.SockSite(self._runner, self._access.listener).start()

    async def _stop(self) -> None:
        self._routes.is_ending = True
        for feed in self._feeds:
            feed.wake_viewers()
        is_finished = all(feed.state == "finished" for feed in self._feeds)
        await self._viewers.wait_until_pages_are_gone(
            _FAREWELL_AFTER_A_FILE_S if is_finished else _FAREWELL_S
        )
        # Streams never end by themselves, and a stalled viewer would keep its socket open.
        for connection in self._runner.server.connections if self._runner.server else []:
            if connection.transport:
                connection.transport.abort()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await self._runner.cleanup()


class _Camera(Sink):
    def __init__(self, feed: Feed, metrics: Metrics, loop: asyncio.AbstractEventLoop) -> None:
        self._feed, self._metrics, self._loop = feed, metrics, loop

    def write(self, result: Segmentation) -> None:
        self._metrics.observe(self._feed, result)
        self._feed.take(result)
        with contextlib.suppress(RuntimeError):  # another camera's thread has closed the preview
            self._loop.call_soon_threadsafe(self._feed.wake_viewers)
