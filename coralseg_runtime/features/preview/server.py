"""The preview as an output: a web server on a thread of its own."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Mapping, Sequence

from ...core.outputs import Output, Outputs
from ...core.overlay import Painter
from ...core.result import Result
from ...core.seams import features
from ...core.settings import Run
from ...core.stream.attachment import Attachment
from ...core.stream.base import StreamCore
from ...frames.frame import Frame
from ..web.access import Access, listen
from ..web.guard import guarded_application
from ..web.server_thread import ServerThread
from .channel import Channel
from .metrics import Metrics
from .routes import Routes
from .viewers import Viewers

log = logging.getLogger("coralseg")

# How long open pages may take to learn that the run is over, and to fetch what they lack. A stop
# must be quick.
_FAREWELL_S, _FAREWELL_AFTER_A_FILE_S = 0.5, 5.0


class RunPreview(Outputs):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._preview: Preview | None = None
        with run.settings.citing("serve"):
            self._access = listen(run.settings.serve, run.settings.token)

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        run = self._run
        self._preview = Preview(self._access, list(zip(streams, run.painters)), run.outputs)
        if run.is_command and self._access.is_loopback:
            _tell_of_tunnel(self._access.port)
        return [[output] for output in self._preview.outputs()]

    def linger(self) -> None:
        log.info("The preview stays open. Press Ctrl-C to finish.")
        while True:
            time.sleep(1)

    def close(self) -> None:
        if self._preview:
            self._preview.close()
        self._access.listener.close()


def serve(stream: StreamCore, painter: Painter, address: str, token: str | None) -> Attachment:
    access = listen(address, token)
    (output,) = Preview(access, [(stream, painter)], {}).outputs(closing=True)
    attachment = Attachment(stream, output)
    attachment.url = access.url
    return attachment


class Preview:
    def __init__(
        self,
        access: Access,
        cameras: Sequence[tuple[StreamCore, Painter]],
        of_run: Mapping[str, Outputs],
    ) -> None:
        streams = [stream for stream, _ in cameras]
        parts = {name: f.page_part(streams, of_run.get(name)) for name, f in features().items()}
        self._parts = {name: part for name, part in parts.items() if part}
        self._viewers = Viewers()
        self._channels: list[Channel] = []
        self._metrics = Metrics(self._viewers)
        self._routes = Routes(self._channels, self._viewers, self._metrics, self._parts)
        self._encoder = ThreadPoolExecutor(1)  # so viewers never take more than one core
        self._closing = threading.Lock()
        self._server = ServerThread(access)
        for stream, painter in cameras:
            self._server.call(self._add_channel(stream, painter))
        folders = [part.folder for part in self._parts.values() if part.folder]
        application = guarded_application(access, Path(__file__).parent / "static", folders)
        application.add_routes(self._routes.table())
        for part in self._parts.values():
            vars(part)["frame_of"] = self._frame_of
            application.add_routes(part.routes())
        self._server.serve(application)
        log.info("Preview: %s", access.url)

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
            for part in self._parts.values():
                part.close()

    def _frame_of(self, stream: StreamCore) -> Frame | None:
        """Each part gets this, for what it must know of the picture on show."""
        return next(each.frame for each in self._channels if each.stream is stream)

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


def _tell_of_tunnel(port: int) -> None:
    connection = os.environ.get("SSH_CONNECTION", "").split()  # client, its port, server, its port
    if len(connection) == 4:
        ssh_port = "" if connection[3] == "22" else f" -p {connection[3]}"
        user = os.environ.get("USER") or os.environ.get("LOGNAME")
        host = f"{user}@{connection[2]}" if user else connection[2]
        tunnel = f"ssh -L {port}:localhost:{port}{ssh_port} {host}"
        log.info("To reach it, run on your own computer: %s", tunnel)
