"""The routes for the cameras. `?camera=NAME` chooses one, and without it they mean the first."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import socket
import time
from typing import Any

from aiohttp import web

from ...core.seams import PagePart
from ...imaging.encoding import encode_mask
from .channel import VIEWS, Channel, Showing, View
from .metrics import Metrics
from .reports import camera_report, picture_report, result_report
from .viewers import TOO_MANY, Viewers

_STALLED_S = 20.0
_HIDDEN_S = 3.0  # a page gives up after 5 s of silence
_SEND_BUFFER = 128 * 1024  # a larger one would fill with old pictures for a slow viewer


class Routes:
    def __init__(
        self,
        channels: list[Channel],
        viewers: Viewers,
        metrics: Metrics,
        parts: dict[str, PagePart],
    ) -> None:
        self.is_ending = False
        self._channels, self._viewers, self._metrics = channels, viewers, metrics
        self._parts = parts

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/update", self._update, allow_head=False),
            web.get("/leave", self._leave, allow_head=False),
            web.get("/stream.mjpg", self._stream, allow_head=False),
            web.get("/snapshot.jpg", self._snapshot),
            web.get("/mask.png", self._mask),
            web.get("/result.json", self._result),
            web.get("/cameras.json", self._cameras),
            web.get("/layout.json", self._layout),
            web.get("/healthz", self._healthz),
            web.get("/metrics", self._prometheus),
        ]

    async def _update(self, request: web.Request) -> web.StreamResponse:
        """For the page: a line of JSON, and then the newest JPEG unless that is the one `shown`.

        The page asks again only when it has all of this, so no pictures queue up on a slow link.
        One that is `hidden` only waits for the end, and gets no picture before the last.
        After the last, it fetches what it still lacks, and then asks for /leave.
        """
        asked_at = time.monotonic()
        channel, is_hidden = self._channel(request), "hidden" in request.query
        view, viewer = self._view(request, channel), request.query.get("viewer", "")

        def tag(showing: Showing) -> str:
            return f"{showing.id}-{view.name}-{view.opacity}-{view.width}-{view.screen}"

        is_admitted = self._viewers.admit(viewer, None if is_hidden else channel.name, is_page=True)
        shown = request.query.get("shown")
        if (not is_admitted or tag(channel.showing()) == shown) and not self.is_ending:
            await channel.wait_for_news()
        while is_hidden and time.monotonic() < asked_at + _HIDDEN_S and not self.is_ending:
            await channel.wait_for_news()
        is_last, showing, jpeg = self.is_ending, channel.showing(), b""
        is_seen = is_admitted and (is_last or not is_hidden)
        is_over = channel.state in ("finished", "closed") and not showing.result  # its last stays
        if is_seen and not is_over and tag(showing) != shown:
            showing, jpeg = await channel.picture(view)
        update: dict[str, Any] = {
            "cameras": [camera_report(each) for each in self._channels],
            "camera": channel.name,
            "shape": channel.size_hw[1] / channel.size_hw[0],
            "opacity": channel.style.opacity,
            "parts": list(self._parts),
            "file": channel.progress,
            "refusal": None if is_admitted else TOO_MANY,
            "is_last": is_last,
            "tag": tag(showing) if is_seen else "",
            "result": showing.result and picture_report(channel, showing.result, view.name),
            "held_s": round(time.monotonic() - asked_at, 3),
        }
        return web.Response(body=b"%s\n%s" % (json.dumps(update).encode(), jpeg))

    async def _leave(self, request: web.Request) -> web.Response:
        self._viewers.dismiss(request.query.get("viewer", ""))
        return web.Response()

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        channel, transport = self._channel(request), request.transport
        view = self._view(request, channel)
        if transport is None or not self._viewers.admit(transport, channel.name):
            raise web.HTTPServiceUnavailable(text=f"{TOO_MANY}\n")
        response = web.StreamResponse(
            headers={"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
        )
        try:
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                transport.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER
                )
                await response.prepare(request)
                await response.write(b"--frame\r\n")
                sent = None
                while not transport.is_closing():
                    if channel.showing().id == sent:
                        await channel.wait_for_news()
                        if channel.showing().id == sent and channel.current():
                            continue  # but a card is repeated, or players would time out
                    sent, part = await _next_part(channel, view)
                    await asyncio.wait_for(response.write(part), _STALLED_S)
        finally:
            self._viewers.dismiss(transport)
            transport.abort()
        return response

    async def _snapshot(self, request: web.Request) -> web.Response:
        channel = self._channel(request)
        showing, jpeg = await channel.picture(self._view(request, channel))
        status = 200 if showing.result else 503
        return web.Response(body=jpeg, content_type="image/jpeg", status=status)

    async def _mask(self, request: web.Request) -> web.Response:
        channel = self._channel(request)
        result = channel.current()
        if not result:
            raise web.HTTPServiceUnavailable(text="There is no fresh result. See /result.json.\n")
        return web.Response(
            body=await channel.off_loop(lambda: encode_mask(result.mask, result.classes.palette)),
            content_type="image/png",
        )

    async def _result(self, request: web.Request) -> web.Response:
        report = result_report(self._channel(request))
        return web.json_response(report, status=200 if "coverage" in report else 503)

    async def _cameras(self, _: web.Request) -> web.Response:
        reports = [
            {**camera_report(channel), "classes": channel.stream.classes.names}
            for channel in self._channels
        ]
        return web.json_response(reports)

    async def _layout(self, request: web.Request) -> web.Response:
        stream = self._channel(request).stream
        parts = {k: v for part in self._parts.values() for k, v in part.layout(stream).items()}
        return web.json_response({"camera": stream.name, "classes": stream.classes.names, **parts})

    async def _healthz(self, request: web.Request) -> web.Response:
        channels = [self._channel(request)] if "camera" in request.query else self._channels
        healthy = all(channel.is_healthy for channel in channels)
        return web.Response(
            text="ok\n" if healthy else "no fresh result\n", status=200 if healthy else 503
        )

    async def _prometheus(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=self._metrics.render(), headers=headers)

    def _channel(self, request: web.Request) -> Channel:
        name = request.query.get("camera")
        for channel in self._channels:
            if name in (None, channel.name):
                return channel
        raise web.HTTPNotFound(text="No camera has this name. See /cameras.json.\n")

    def _view(self, request: web.Request, channel: Channel) -> View:
        name = request.query.get("view", "overlay")
        try:
            opacity = float(request.query.get("opacity", channel.style.opacity))
        except ValueError:
            opacity = -1
        if name not in VIEWS or not 0 <= opacity <= 1:
            raise web.HTTPBadRequest(
                text=f"view is one of {', '.join(VIEWS)}, and opacity is from 0 to 1.\n"
            )
        opacity = round(opacity, 2) if name == "overlay" else 1.0
        return View(name, opacity, _pixels(request, "width"), _pixels(request, "screen"))


def _pixels(request: web.Request, key: str) -> int | None:
    text = request.query.get(key)
    if text is not None and not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise web.HTTPBadRequest(text=f"{key} is a whole number of pixels, such as 960.\n")
    return int(text) if text else None


async def _next_part(channel: Channel, view: View) -> tuple[str, bytes]:
    """With the id of its showing. Browsers show a part only when they see the boundary after it."""
    showing, jpeg = await channel.picture(view)
    headers = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n" % len(jpeg)
    return showing.id, b"%s\r\n%s\r\n--frame\r\n" % (headers, jpeg)
