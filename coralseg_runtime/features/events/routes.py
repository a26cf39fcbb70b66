"""The routes for saved events and their snapshots."""

from __future__ import annotations

import asyncio
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web
from PIL import Image

from ...core.seams import PagePart
from .folder import EventFolder

_LISTED = 20
_THUMBNAIL_WH = (192, 192)


class EventsPart(PagePart):
    folder = Path(__file__).parent / "static"

    def __init__(self, events: EventFolder) -> None:
        self._events = events
        self._reader = ThreadPoolExecutor(1)  # so a slow disk holds up no picture

    def close(self) -> None:
        self._reader.shutdown(wait=False)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/events.json", self._list), web.get("/event.jpg", self._snapshot)]

    async def _list(self, request: web.Request) -> web.Response:
        query = request.query
        try:
            times = float(query.get("since", "-inf")), float(query.get("until", "inf"))
            found = await asyncio.get_event_loop().run_in_executor(
                self._reader,
                self._events.recent,
                _LISTED,
                query.get("before"),
                query.get("camera"),
                times,
                query.get("zone"),
                query.get("label"),
            )
        except ValueError:
            text = "since and until are seconds from 1970, and before is an event's id.\n"
            raise web.HTTPBadRequest(text=text) from None
        return web.json_response(found)

    async def _snapshot(self, request: web.Request) -> web.Response:
        jpeg = await asyncio.get_event_loop().run_in_executor(
            self._reader, self._read, request.query.get("id", ""), "small" in request.query
        )
        if jpeg is None:
            raise web.HTTPNotFound(text="No event has this id. See /events.json.\n")
        return web.Response(body=jpeg, content_type="image/jpeg")

    def _read(self, event_id: str, is_small: bool) -> bytes | None:
        jpeg = self._events.snapshot(event_id)
        if jpeg is None or not is_small:
            return jpeg
        image, thumbnail = Image.open(io.BytesIO(jpeg)), io.BytesIO()
        image.thumbnail(_THUMBNAIL_WH)
        image.save(thumbnail, "JPEG")
        return thumbnail.getvalue()
