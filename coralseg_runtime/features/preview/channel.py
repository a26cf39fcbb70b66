"""A camera's newest result, and its JPEGs: each is made once for all viewers, and only if asked."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import time
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Callable, NamedTuple

import numpy as np

from ...core.overlay import BLIND_TEXTS, Painter, as_bgr, paint
from ...core.result import Result
from ...core.stream.base import StreamCore
from ...frames.frame import Frame
from ...imaging.encoding import encode_picture
from ...imaging.legend import notice_card, readable_at
from ...imaging.overlay import colorize
from .reduced import reduced, size_within

VIEWS = ("overlay", "mask", "camera")
_LONGEST_WAIT_S = 0.5
_QUALITY = 80
_MOST_VIEWS_KEPT = 8
_FIRST_CARD_HW = (480, 640)


class View(NamedTuple):
    name: str
    opacity: float
    width: int | None  # None for the frame's own
    screen: int | None = None  # how wide it is shown, in CSS pixels, if its viewer says


class Showing(NamedTuple):
    """What there is to show: a result, or else a card that says why there is none."""

    result: Result | None
    card: str | None
    id: str  # random, so that a page cannot mistake one of an earlier run for it


class Channel:
    """Lives on the server's event loop. Only `take` is called from another thread."""

    def __init__(self, stream: StreamCore, painter: Painter, encoder: Executor) -> None:
        self.stream, self.name, self.style = stream, stream.name, painter.style
        self.files = stream.files
        self.latency_ms = 0.0
        self._painter, self._encoder = painter, encoder
        self._result: Result | None = None
        self._started_at = time.monotonic()
        self._news = asyncio.Event()
        self._showing = Showing(None, None, "")
        self._jpegs: dict[View, asyncio.Future[bytes]] = {}

    @property
    def age_s(self) -> float:
        return self._result.age_s if self._result else time.monotonic() - self._started_at

    @property
    def size_hw(self) -> tuple[int, int]:
        return self._result.frame.size_hw if self._result else _FIRST_CARD_HW

    @property
    def is_healthy(self) -> bool:
        if self.files:
            return self.current() is not None
        return self._result is not None and not self.stream.freshness.is_too_old

    @property
    def state(self) -> str:
        """The stream's, but for the results that have come this far."""
        state = self.stream.health.state
        if state not in ("running", "stale"):
            return state
        if self._result is None:
            return "starting"
        return "running" if self.files else state  # a file's frames may take any time

    def current(self) -> Result | None:
        """The newest result, unless the stream has gone blind since."""
        seeing = ("running", "finished") if self.files else ("running",)
        return self._result if self.state in seeing else None

    @property
    def progress(self) -> dict[str, int | None] | None:
        """Through a file, in its own frames, of which `max_fps` skips some."""
        done = self._result.frame.sequence + 1 if self._result else 0
        return {"done": done, "count": self.files.count} if self.files else None

    @property
    def frame(self) -> Frame | None:
        """The newest, however old."""
        return self._result.frame if self._result else None

    def take(self, result: Result) -> None:
        self._result, self.latency_ms = result, result.latency_ms

    def wake_viewers(self) -> None:
        if self._showing.result not in (None, self._result):  # let go of its memory
            self._showing, self._jpegs = Showing(None, None, ""), {}
        news, self._news = self._news, asyncio.Event()
        news.set()

    async def wait_for_news(self) -> None:
        """Never for long, since a stream goes blind without a word."""
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._news.wait(), _LONGEST_WAIT_S)

    def showing(self) -> Showing:
        result = self.current()
        card = None if result else BLIND_TEXTS.get(self.state, "NO RESULTS")
        if (result, card) != self._showing[:2]:
            self._showing, self._jpegs = Showing(result, card, secrets.token_hex(6)), {}
        return self._showing

    async def picture(self, view: View) -> tuple[Showing, bytes]:
        showing = self.showing()
        if view.width and view.width >= self.size_hw[1]:
            view = view._replace(width=None)
        if view not in self._jpegs:
            if len(self._jpegs) >= _MOST_VIEWS_KEPT:
                del self._jpegs[next(iter(self._jpegs))]
            self._jpegs[view] = self.off_loop(self._encode, showing, view)
        return showing, await asyncio.shield(self._jpegs[view])

    def off_loop(self, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_event_loop().run_in_executor(self._encoder, work, *arguments)

    def colored_ids(self, result: Result, view_name: str) -> list[int]:
        """The classes that have their colour in a view. A mask shows the background's too."""
        if view_name == "mask" and self.style.classes is None:
            return list(range(256))
        return self.style.resolve(result.classes)[0]

    def _encode(self, showing: Showing, view: View) -> bytes:
        if showing.result:
            picture = self._draw(reduced(showing.result, view.width), view)
        else:
            picture = notice_card(showing.card or "", size_within(self.size_hw, view.width))
        return encode_picture(picture, ".jpg", _QUALITY)

    def _draw(self, result: Result, view: View) -> np.ndarray:
        if view.name == "mask":
            palette, ids = np.zeros((256, 3), np.uint8), self.colored_ids(result, "mask")
            palette[ids] = result.classes.palette[ids, ::-1]
            return colorize(result.mask, palette)
        if view.name == "camera":
            return self._painter.camera_view(result)
        style = replace(self.style, opacity=view.opacity, legend=False)
        with readable_at(view.screen):
            return as_bgr(paint(result, style), result)
