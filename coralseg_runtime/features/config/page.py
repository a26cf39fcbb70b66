"""What the page is told of the config file, and the route by which it saves."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from aiohttp import web

from ...core.outputs import Outputs
from ...core.seams import PagePart
from ...core.stream.base import StreamCore
from ...errors import CoralSegError
from .following import Follower
from .saving import obstacle, save


class ConfigPart(PagePart):
    folder = Path(__file__).parent / "static"

    def __init__(self, own: Outputs | None) -> None:
        self._follower, self._is_run = own if isinstance(own, Follower) else None, bool(own)
        self._saver = ThreadPoolExecutor(1)  # one save at a time, which holds up no picture

    def close(self) -> None:
        self._saver.shutdown(wait=False)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/save", self._save)]

    def layout(self, stream: StreamCore) -> dict[str, Any]:
        """It comes before the other parts' keys, so those are never older than this `version`."""
        follower, config = self._follower, {"obstacle": obstacle(self._follower, self._is_run)}
        if follower and follower.path:
            config.update(
                file_name=follower.path.name, version=follower.version, problem=follower.problem
            )
        return {"config": config}

    async def _save(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # which no form on another site can send
            raise web.HTTPUnsupportedMediaType(text="Send JSON.")
        try:
            body = await request.json()
            fields = body["version"], str(body["camera"]), body["changes"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise web.HTTPBadRequest(text="Send JSON with version, camera and changes.") from None
        refusal = obstacle(self._follower, self._is_run)
        if refusal or not self._follower:
            raise web.HTTPConflict(text=refusal)
        try:
            await asyncio.wrap_future(self._saver.submit(save, self._follower, *fields))
        except CoralSegError as error:
            raise web.HTTPConflict(text=str(error)) from None
        return web.Response()
