"""The page's routes. Each edit answers with the whole state."""

from __future__ import annotations

import asyncio
import io
import logging
import shlex
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
from aiohttp import web
from PIL import Image

from ....errors import CoralSegError, UsageError
from ...eval.labelled import UNLABELLED
from ..saving import files_of
from .folder import PaintedFolder
from .footage import Footage
from .learner import Learner, color_of
from .work import KeptFrame, Work, as_jpeg, shrunk

log = logging.getLogger("coralseg")

MOST_REQUEST_BYTES = 64_000
_MOST_POINTS = 2000
_WIDEST_BRUSH = 0.2
_THUMBNAIL_SIDE = 160
_PALETTE = [channel for class_id in range(256) for channel in color_of(class_id)]
_FRAME = r"/frames/{number:\d{1,9}}"


class PaintingRoutes:
    def __init__(
        self,
        folder: PaintedFolder,
        footage: Footage,
        learner: Learner,
        output: Path,
        run_flags: Sequence[str],
    ) -> None:
        self._folder, self._footage, self._learner, self._output = folder, footage, learner, output
        words = ["coralseg-run", "--model", str(files_of(output).compiled), *run_flags]
        self._run_command = " ".join(map(shlex.quote, words))
        self._saved: Work | None = None
        # Two threads, so that a stroke is on the disk without waiting for the model.
        self._editing, self._learning = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/state.json", self._state),
            web.get("/live.jpg", self._live),
            web.get(f"{_FRAME}/picture.jpg", self._picture),
            web.get(f"{_FRAME}/thumbnail.jpg", self._thumbnail),
            web.get(f"{_FRAME}/strokes.png", self._strokes),
            web.get(f"{_FRAME}/colored.jpg", self._colored),
            web.post("/keep", self._keep),
            web.post("/stroke", self._stroke),
            web.post("/name", self._name),
            web.post("/remove-class", self._remove_class),
            web.post("/remove-frame", self._remove_frame),
            web.post("/undo", self._undo),
            web.post("/save", self._save),
        ]

    @property
    def is_saved(self) -> bool:
        return self._saved == self._folder.work

    def close(self) -> None:
        self._learner.is_stopping = True
        self._editing.shutdown()
        self._learning.shutdown()
        if self._folder.can_undo and not self.is_saved:
            log.warning(
                "Your latest strokes are kept, but are in no model yet. Run the same command "
                "again, and press Save model."
            )

    async def _state(self, _: web.Request | None = None) -> web.Response:
        work = self._folder.work
        classes = [
            {
                "id": i,
                "name": name,
                "color": "#" + bytes(color_of(i)).hex(),
                "painted": i in work.painted,
            }
            for i, name in [*work.names.items(), (0, "Something else")]
        ]
        frames = [
            {"number": n, "picture": zlib.crc32(f.jpeg), "strokes": zlib.crc32(f.strokes)}
            for n, f in sorted(work.frames.items())
        ]
        return web.json_response(
            {
                "output": self._output.name,
                "classes": classes,
                "frames": frames,
                "count": self._footage.count,
                "fps": self._footage.fps,
                "can_undo": self._folder.can_undo,
                "problem": self._learner.problem,
                "saved": self._run_command if self.is_saved else None,
            }
        )

    async def _live(self, request: web.Request) -> web.Response:
        """No larger than the page shows it, which on a phone is a small share of the bytes."""
        wanted, side = _number(request, "at"), _number(request, "side")
        number, image = await _on(self._editing, lambda: self._footage.frame(wanted))
        response = await self._learned(
            lambda work: shrunk(self._learner.colored_live(work, image), side or max(image.shape))
        )
        response.headers["X-Frame"] = str(number)
        return response

    async def _colored(self, request: web.Request) -> web.Response:
        number = int(request.match_info["number"])
        return await self._learned(lambda work: self._learner.colored_frame(work, number))

    async def _learned(self, draw: Callable[[Work], np.ndarray]) -> web.Response:
        """With the work as it is when its turn comes, so quick strokes share one fit."""
        jpeg = await _on(self._learning, lambda: as_jpeg(draw(self._folder.work), 80))
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def _picture(self, request: web.Request) -> web.Response:
        return await self._of_frame(request, lambda frame: frame.jpeg, "image/jpeg")

    async def _thumbnail(self, request: web.Request) -> web.Response:
        return await self._of_frame(request, _thumbnail, "image/jpeg")

    async def _strokes(self, request: web.Request) -> web.Response:
        return await self._of_frame(request, _colored_strokes, "image/png")

    async def _of_frame(
        self, request: web.Request, encode: Callable[[KeptFrame], bytes], kind: str
    ) -> web.Response:
        number = int(request.match_info["number"])
        body = await _on(self._editing, lambda: encode(self._folder.work.frame(number)))
        return web.Response(body=body, content_type=kind)

    async def _keep(self, request: web.Request) -> web.Response:
        (number,) = await _fields(request, at=_is_id)
        return await self._edit(lambda work: work.with_frame(self._footage.frame(number)[1]))

    async def _stroke(self, request: web.Request) -> web.Response:
        stroke = await _fields(request, frame=_is_id, id=_is_id, width=_is_width, points=_is_line)
        return await self._edit(lambda work: work.with_stroke(*stroke))

    async def _name(self, request: web.Request) -> web.Response:
        name, class_id = await _fields(
            request, name=lambda name: isinstance(name, str), id=lambda i: i is None or _is_id(i)
        )
        return await self._edit(lambda work: work.with_name(name, class_id))

    async def _remove_class(self, request: web.Request) -> web.Response:
        (class_id,) = await _fields(request, id=_is_id)
        return await self._edit(lambda work: work.without_class(class_id))

    async def _remove_frame(self, request: web.Request) -> web.Response:
        (number,) = await _fields(request, frame=_is_id)
        return await self._edit(lambda work: work.without_frame(number))

    async def _edit(self, change: Callable[[Work], Work]) -> web.Response:
        await _on(self._editing, lambda: self._folder.edit(change))
        return await self._state()

    async def _undo(self, request: web.Request) -> web.Response:
        await _fields(request)
        await _on(self._editing, self._folder.undo)
        return await self._state()

    async def _save(self, request: web.Request) -> web.Response:
        await _fields(request)
        work = self._folder.work
        paths = await _on(self._learning, lambda: self._learner.save(work, self._output))
        self._saved = work
        log.info("Saved %s. To use it: %s", ", ".join(map(str, paths)), self._run_command)
        return await self._state()


async def _on(thread: ThreadPoolExecutor, job: Callable[[], Any]) -> Any:
    """The page shows an error's text as it is."""
    try:
        return await asyncio.wrap_future(thread.submit(job))
    except CoralSegError as error:
        refusal = web.HTTPConflict if isinstance(error, UsageError) else web.HTTPServiceUnavailable
        raise refusal(text=str(error)) from None


def _number(request: web.Request, key: str) -> int | None:
    text = request.query.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None


async def _fields(request: web.Request, **checks: Callable[[Any], bool]) -> list[Any]:
    """Only as JSON, which no form on another site can send."""
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send JSON.")
    try:
        body = await request.json()
    except (ValueError, LookupError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise web.HTTPBadRequest(text="Send a JSON object.")
    for key, is_right in checks.items():
        if not is_right(body.get(key)):
            raise web.HTTPBadRequest(text=f"The request's {key} is missing or out of range.")
    return [body.get(key) for key in checks]


def _is_id(value: Any) -> bool:
    return type(value) is int and 0 <= value < 10**9


def _is_width(value: Any) -> bool:
    return isinstance(value, float) and 0 < value <= _WIDEST_BRUSH


def _is_line(points: Any) -> bool:
    return (
        isinstance(points, list) and 0 < len(points) <= _MOST_POINTS and all(map(_is_point, points))
    )


def _is_point(point: Any) -> bool:
    """A stroke may run off the picture."""
    is_pair = isinstance(point, list) and len(point) == 2
    return is_pair and all(isinstance(share, (int, float)) and -1 <= share <= 2 for share in point)


def _thumbnail(frame: KeptFrame) -> bytes:
    return as_jpeg(shrunk(frame.image(), _THUMBNAIL_SIDE), 80)


def _colored_strokes(frame: KeptFrame) -> bytes:
    image, file = Image.fromarray(frame.mask()), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(file, "PNG", transparency=UNLABELLED, compress_level=1)
    return file.getvalue()
