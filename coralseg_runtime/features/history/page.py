"""The history's part of the page: one day by the hour, the days before, and all as CSV."""

from __future__ import annotations

import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Callable

from aiohttp import web

from ...core.seams import PagePart
from ...errors import CoralSegError
from . import report, store
from .keeping import Keeper

_DAYS_LISTED = 7


class HistoryPart(PagePart):
    folder = Path(__file__).parent / "static"

    def __init__(self, keeper: Keeper) -> None:
        self._path, self._tallies = keeper.path, {t.stream.name: t for t in keeper.tallies}
        self._reader = ThreadPoolExecutor(1)  # so a slow disk holds up no picture

    def close(self) -> None:
        self._reader.shutdown(wait=False)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/history.json", self._day), web.get("/history.csv", self._csv)]

    async def _day(self, request: web.Request) -> web.Response:
        try:
            camera = request.query.get("camera", next(iter(self._tallies)))
            now = self._tallies[camera].now
            today = date.fromtimestamp(now)
            day = report.day_of(request.query.get("day", today.isoformat()))
        except (KeyError, ValueError):
            text = "camera is one that has a history, and day is a date such as 2026-12-31.\n"
            raise web.HTTPBadRequest(text=text) from None

        def periods(file: sqlite3.Connection, by: str, since: date) -> list[dict[str, Any]]:
            """Each has the seconds of it that are past, of which the unwatched were blind."""
            own = [row for row in report.rows(file, by, since, day) if row["camera"] == camera]
            found, end = [], report.midnight(since)
            while end < report.midnight(day, days_on=1):
                start, end = report.period_of(end, by)
                stamp, past_s = report.local_time(start), max(0, min(end, now) - start)
                rows = [row for row in own if row["start"] == stamp]
                found.append({"start": stamp, "past_s": past_s, "rows": rows})
            return found

        def read(file: sqlite3.Connection) -> dict[str, Any]:
            days = periods(file, "day", day - timedelta(_DAYS_LISTED))
            live_day = None if self._tallies[camera].stream.files else today.isoformat()
            return {"today": live_day, "hours": periods(file, "hour", day), "days": days}

        return web.json_response(await self._read(read))

    async def _csv(self, _: web.Request) -> web.Response:
        text = await self._read(lambda file: report.as_csv(report.rows(file, "hour")))
        return web.Response(text=f"\ufeff{text}", content_type="text/csv")  # the mark is for Excel

    async def _read(self, read: Callable[[sqlite3.Connection], Any]) -> Any:
        def work() -> Any:
            with store.opened(self._path) as file:
                return read(file)

        try:
            return await asyncio.wrap_future(self._reader.submit(work))
        except (sqlite3.Error, CoralSegError) as error:
            raise web.HTTPServiceUnavailable(text=f"Cannot read the history: {error}\n") from None
