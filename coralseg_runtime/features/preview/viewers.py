"""Who is watching, so that their number can be limited and a page told that the run has ended."""

from __future__ import annotations

import asyncio
import math
import time

MOST_VIEWERS = 32  # of all cameras together
TOO_MANY = f"There are {MOST_VIEWERS} viewers already. Close one."
_PAGE_GONE_S = 5.0


class Viewers:
    """A stream has its place while it is open. A page asks for one picture at a time, and keeps
    its place for as long as it goes on asking. A hidden page watches no camera, and needs none."""

    def __init__(self) -> None:
        self._places: dict[object, tuple[str | None, float]] = {}  # its camera, and its end

    def count(self, camera: str) -> int:
        self._forget_lapsed()
        return sum(watched == camera for watched, _ in self._places.values())

    def admit(self, viewer: object, camera: str | None, is_page: bool = False) -> bool:
        self._forget_lapsed()
        others = [each for each, (watched, _) in self._places.items() if watched and each != viewer]
        if camera and len(others) >= MOST_VIEWERS:
            return False
        self._places[viewer] = camera, time.monotonic() + _PAGE_GONE_S if is_page else math.inf
        return True

    def dismiss(self, viewer: object) -> None:
        self._places.pop(viewer, None)

    async def wait_until_pages_are_gone(self, patience_s: float) -> None:
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline and any(
            time.monotonic() < lapses_at < math.inf for _, lapses_at in self._places.values()
        ):
            await asyncio.sleep(0.02)

    def _forget_lapsed(self) -> None:
        now = time.monotonic()
        self._places = {viewer: place for viewer, place in self._places.items() if place[1] > now}
