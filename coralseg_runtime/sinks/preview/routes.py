"""The routes for the cameras. `?camera=NAME` chooses one, and without it they mean the first."""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import time
from typing import Any

from aiohttp import web

from ..files.pictures import encode_mask
from .feed import VIEWS, Feed, Scene, View
from .metrics import Metrics
from .reports import camera_report, picture_report, result_report
from .viewers import TOO_MANY, Viewers

_STALLED_S = 20.0
_SEND_BUFFER = 128 * 1024  # a larger one would fill with old pictures for a slow viewer


class Routes:
    def __init__(
        self, feeds: list[Feed], viewers: Viewers, metrics: Metrics, has_events: bool
    ) -> None:
        self.is_ending = False
        self._feeds, self._viewers, self._metrics = feeds, viewers, metrics
        self._has_events = has_events

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/update", self._update, allow_head=False),
            web.get("/stream.mjpg", self._stream, allow_head=False),
            web.get("/snapshot.jpg", self._snapshot),
            web.get("/mask.png", self._mask),
            web.get("/result.json", self._result),
            web.get("/cameras.json", self._cameras),
            web.get("/healthz", self._healthz),
            web.get("/metrics", self._prometheus),
        ]

    async def _update(self, request: web.Request) -> web.StreamResponse:
        """For the page: a line of JSON, and then the newest JPEG unless that is the one `shown`.

        The page asks again only when it has all of this, so no pictures queue up on a slow link.
        """
        asked_at = time.monotonic()
        feed = self._feed(request)
        view, viewer = self._view(request, feed), request.query.get("viewer", "")

        def tag(scene: Scene) -> str:
            return f"{scene.id}-{view.name}-{view.opacity}"

        is_admitted = self._viewers.admit(viewer, feed.name, is_page=True)
        shown = request.query.get("shown")
        if (not is_admitted or tag(feed.scene()) == shown) and not self.is_ending:
            await feed.wait_for_news()
        is_last, scene, jpeg = self.is_ending, feed.scene(), b""
        if is_admitted and tag(scene) != shown:
            scene, jpeg = await feed.picture(view)
        update: dict[str, Any] = {
            "cameras": [camera_report(each) for each in self._feeds],
            "camera": feed.name,
            "opacity": feed.style.opacity,
            "has_events": self._has_events,
            "file": feed.files and {"done": feed.stream.health.frames, "count": feed.files.count},
            "refusal": None if is_admitted else TOO_MANY,
            "is_last": is_last,
            "tag": tag(scene) if is_admitted else "",
            "result": scene.result and picture_report(feed, scene.result, view.name),
            "held_s": round(time.monotonic() - asked_at, 3),
        }
        response = web.Response(body=b"%s\n%s" % (json.dumps(update).encode(), jpeg))
        if is_last:  # it must be on its way before the server goes
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                await response.write_eof()
            self._viewers.dismiss(viewer)
        return response

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        feed, transport = self._feed(request), request.transport
        view = self._view(request, feed)
        if transport is None or not self._viewers.admit(transport, feed.name):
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
                    if feed.scene().id == sent:
                        await feed.wait_for_news()
                        if feed.scene().id == sent and feed.current():
                            continue  # but a card is repeated, or players would time out
                    sent, part = await _next_part(feed, view)
                    await asyncio.wait_for(response.write(part), _STALLED_S)
        finally:
            self._viewers.dismiss(transport)
            transport.abort()
        return response

    async def _snapshot(self, request: web.Request) -> web.Response:
        feed = self._feed(request)
        scene, jpeg = await feed.picture(self._view(request, feed))
        status = 200 if scene.result else 503
        return web.Response(body=jpeg, content_type="image/jpeg", status=status)

    async def _mask(self, request: web.Request) -> web.Response:
        feed = self._feed(request)
        result = feed.current()
        if not result:
            raise web.HTTPServiceUnavailable(text="There is no fresh result. See /result.json.\n")
        return web.Response(body=await feed.off_loop(encode_mask, result), content_type="image/png")

    async def _result(self, request: web.Request) -> web.Response:
        report = result_report(self._feed(request))
        return web.json_response(report, status=200 if "coverage" in report else 503)

    async def _cameras(self, _: web.Request) -> web.Response:
        reports = [
            {**camera_report(feed), "classes": feed.stream._pipeline.description.classes.names}
            for feed in self._feeds
        ]
        return web.json_response(reports)

    async def _healthz(self, request: web.Request) -> web.Response:
        feeds = [self._feed(request)] if "camera" in request.query else self._feeds
        healthy = all(feed.is_healthy for feed in feeds)
        return web.Response(
            text="ok\n" if healthy else "no fresh result\n", status=200 if healthy else 503
        )

    async def _prometheus(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=self._metrics.render(), headers=headers)

    def _feed(self, request: web.Request) -> Feed:
        name = request.query.get("camera")
        for feed in self._feeds:
            if name in (None, feed.name):
                return feed
        raise web.HTTPNotFound(text="No camera has this name. See /cameras.json.\n")

    def _view(self, request: web.Request, feed: Feed) -> View:
        name = request.query.get("view", "overlay")
        try:
            opacity = float(request.query.get("opacity", feed.style.opacity))
        except ValueError:
            opacity = -1
        if name not in VIEWS or not 0 <= opacity <= 1:
            raise web.HTTPBadRequest(
                text=f"view is one of {', '.join(VIEWS)}, and opacity is from 0 to 1.\n"
            )
        return View(name, round(opacity, 2) if name == "overlay" else 1.0)


async def _next_part(feed: Feed, view: View) -> tuple[str, bytes]:
    """With the id of its scene. Browsers show a part only when they see the boundary after it."""
    scene, jpeg = await feed.picture(view)
    headers = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n" % len(jpeg)
    return scene.id, b"%s\r\n%s\r\n--frame\r\n" % (headers, jpeg)
