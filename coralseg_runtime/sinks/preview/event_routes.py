"""The routes for recent events and their snapshots."""

from __future__ import annotations

import asyncio
import io
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from aiohttp import web
from PIL import Image

if TYPE_CHECKING:
    from ..events.folder import EventFolder

_LISTED = 20
_THUMBNAIL_WH = (192, 192)


class EventRoutes:
    def __init__(self, events: EventFolder, reader: Executor) -> None:
        self._events, self._reader = events, reader

    def table(self) -> list[web.RouteDef]:
        return [web.get("/events.json", self._list), web.get("/event.jpg", self._snapshot)]

    async def _list(self, _: web.Request) -> web.Response:
        loop = asyncio.get_event_loop()
        recent = await loop.run_in_executor(self._reader, self._events.recent, _LISTED)
        return web.json_response(recent)

    async def _snapshot(self, request: web.Request) -> web.Response:
        jpeg = await asyncio.get_event_loop().run_in_executor(
            self._reader, self._read, request.query.get("id"), "small" in request.query
        )
        if jpeg is None:
            raise web.HTTPNotFound(text="No recent event has this id. See /events.json.\n")
        return web.Response(body=jpeg, content_type="image/jpeg")

    def _read(self, asked: str | None, is_small: bool) -> bytes | None:
        # Only an id that the events themselves gave goes back to them, never a visitor's text.
        ids = {str(event["id"]): event["id"] for event in self._events.recent(5 * _LISTED)}
        jpeg = self._events.snapshot(ids[asked]) if asked in ids else None
        if jpeg is None or not is_small:
            return jpeg
        image, thumbnail = Image.open(io.BytesIO(jpeg)), io.BytesIO()
        image.thumbnail(_THUMBNAIL_WH)
        image.save(thumbnail, "JPEG")
        return thumbnail.getvalue()
