"""The preview as an output: a web server on a thread of its own."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Callable, Coroutine, Sequence

from aiohttp import web

from ...results.result import Result
from ...stream.core import StreamCore
from ..base import Output, Painter
from .access import Access
from .channel import Channel
from .event_routes import EventRoutes
from .guard import guarded_application
from .metrics import Metrics
from .routes import Routes
from .viewers import Viewers

if TYPE_CHECKING:
    from ..events.folder import EventFolder

# How long open pages get to learn that the run is over. A stop must be quick.
_FAREWELL_S, _FAREWELL_AFTER_A_FILE_S = 0.5, 1.0


class Preview:
    def __init__(
        self,
        access: Access,
        cameras: Sequence[tuple[StreamCore, Painter]],
        events: EventFolder | None = None,
    ) -> None:
        self._access, self._viewers = access, Viewers()
        self._channels: list[Channel] = []
        self._metrics = Metrics(self._viewers)
        self._routes = Routes(self._channels, self._viewers, self._metrics, events is not None)
        self._encoder = ThreadPoolExecutor(1)  # so viewers never take more than one core
        self._event_reader = ThreadPoolExecutor(1)  # so a slow disk holds up no picture
        self._closing = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="coralseg-preview", daemon=True
        )
        self._thread.start()
        for stream, painter in cameras:
            self._on_loop(self._add_channel(stream, painter))
        self._on_loop(self._start(events))

    def outputs(self, closing: bool = False) -> list[Output]:
        """One for each camera. With `closing`, the server ends with them."""
        close = self.close if closing else None
        return [_ChannelOutput(each, self._metrics, self._loop, close) for each in self._channels]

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

    async def _add_channel(self, stream: StreamCore, painter: Painter) -> None:
        channel = Channel(stream, painter, self._encoder)
        self._channels.append(channel)
        self._metrics.add_camera(channel)

    async def _start(self, events: EventFolder | None) -> None:
        application = guarded_application(self._access)
        application.add_routes(self._routes.table())
        if events is not None:
            application.add_routes(EventRoutes(events, self._event_reader).table())
        self._runner = web.AppRunner(application, access_log=None)
        await self._runner.setup()
        await web.SockSite(self._runner, self._access.listener).start()

    async def _stop(self) -> None:
        self._routes.is_ending = True
        for channel in self._channels:
            channel.wake_viewers()
        is_finished = all(channel.state == "finished" for channel in self._channels)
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


class _ChannelOutput(Output):
    name = "The preview"

    def __init__(
        self,
        channel: Channel,
        metrics: Metrics,
        loop: asyncio.AbstractEventLoop,
        close: Callable[[], None] | None,
    ) -> None:
        self._channel, self._metrics, self._loop, self._close = channel, metrics, loop, close

    def close(self) -> None:
        if self._close:
            self._close()

    def write(self, result: Result) -> None:
        self._metrics.observe(self._channel, result)
        self._channel.take(result)
        with contextlib.suppress(RuntimeError):  # the preview has been closed
            self._loop.call_soon_threadsafe(self._channel.wake_viewers)
