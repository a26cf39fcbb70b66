"""The preview as an output: a web server on a thread of its own."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Callable, Sequence

from ...results.result import Result
from ...stream.core import StreamCore
from ..base import Output, Painter
from .access import Access
from .channel import Channel
from .event_routes import EventRoutes
from .guard import guarded_application
from .metrics import Metrics
from .routes import Routes
from .server_thread import ServerThread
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
        self._viewers = Viewers()
        self._channels: list[Channel] = []
        self._metrics = Metrics(self._viewers)
        self._routes = Routes(self._channels, self._viewers, self._metrics, events is not None)
        self._encoder = ThreadPoolExecutor(1)  # so viewers never take more than one core
        self._event_reader = ThreadPoolExecutor(1)  # so a slow disk holds up no picture
        self._closing = threading.Lock()
        self._server = ServerThread(access)
        for stream, painter in cameras:
            self._server.call(self._add_channel(stream, painter))
        application = guarded_application(access)
        application.add_routes(self._routes.table())
        if events is not None:
            application.add_routes(EventRoutes(events, self._event_reader).table())
        self._server.serve(application)

    def outputs(self, closing: bool = False) -> list[Output]:
        """One for each camera. With `closing`, the server ends with them."""
        loop, close = self._server.loop, self.close if closing else None
        return [_ChannelOutput(each, self._metrics, loop, close) for each in self._channels]

    def close(self) -> None:
        with self._closing:
            if self._server.loop.is_closed():
                return
            self._server.call(self._tell_pages_of_the_end())
            self._server.close()
            self._encoder.shutdown(wait=False)
            self._event_reader.shutdown(wait=False)

    async def _add_channel(self, stream: StreamCore, painter: Painter) -> None:
        channel = Channel(stream, painter, self._encoder)
        self._channels.append(channel)
        self._metrics.add_camera(channel)

    async def _tell_pages_of_the_end(self) -> None:
        self._routes.is_ending = True
        for channel in self._channels:
            channel.wake_viewers()
        is_finished = all(channel.state == "finished" for channel in self._channels)
        await self._viewers.wait_until_pages_are_gone(
            _FAREWELL_AFTER_A_FILE_S if is_finished else _FAREWELL_S
        )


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
