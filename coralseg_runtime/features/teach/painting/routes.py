"""The page's routes. Each edit answers with the whole state."""

from __future__ import annotations

import asyncio
import contextlib
import io
import logging
import shlex
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
from aiohttp import web
from PIL import Image

from ....errors import CoralSegError, SourceError, UsageError
from ...labelled.labelled import UNLABELLED
from ..saving import check_output, files_of
from .folder import PaintedFolder
from .footage import Footage
from .grades import Grades, LastSave
from .learner import Learner, color_of
from .requests import fields, is_id, is_line, is_text, is_width, optional, query_number
from .work import KeptFrame, Work, as_jpeg, shrunk

log = logging.getLogger("coralseg")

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
        self._last_save = LastSave(folder.path, files_of(output))
        self._stored_strokes: set[str] = set()  # by key: one is sent again if its answer is lost
        self._offered: set[int] = set()  # the hashes of the pictures that `_unsure` has kept
        # Two threads, so that a stroke is on the disk without waiting for the model.
        self._editing, self._learning = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/state.json", self._state),
            web.get("/scores.json", self._scores),
            web.get("/live.jpg", self._live),
            web.get(f"{_FRAME}/picture.jpg", self._picture),
            web.get(f"{_FRAME}/thumbnail.jpg", self._thumbnail),
            web.get(f"{_FRAME}/strokes.png", self._strokes),
            web.get(f"{_FRAME}/colored.jpg", self._colored),
            web.post("/keep", self._keep),
            web.post("/unsure", self._unsure),
            web.post("/stroke", self._stroke),
            web.post("/name", self._name),
            web.post("/remove-class", self._remove_class),
            web.post("/remove-frame", self._remove_frame),
            web.post("/undo", self._undo),
            web.post("/save", self._save),
        ]

    @property
    def is_saved(self) -> bool:
        return self._last_save.holds(self._folder.work)

    def close(self) -> None:
        self._learner.is_stopping = True
        self._editing.shutdown()
        self._learning.shutdown()
        if self._folder.can_undo and self._folder.work.painted and not self.is_saved:
            log.warning(
                "Your latest strokes are kept, but are in no model yet. Run the same command "
                "again, and press Save model."
            )

    async def _state(self, _: web.Request | None = None) -> web.Response:
        await _on(self._editing, self._folder.refresh)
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
            {"number": n, "picture": f.picture_tag, "strokes": f.strokes_tag}
            for n, f in sorted(work.frames.items())
        ]
        return web.json_response(
            {
                "project": self._folder.project,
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

    async def _scores(self, _: web.Request) -> web.Response:
        return web.json_response((await self._grades()).to_dict())

    async def _grades(self) -> Grades:
        """Of the work as it is when they are ready."""
        grades = None
        while grades is None:
            grades = await _on(self._learning, lambda: self._learner.grade_more(self._folder.work))
        return grades

    async def _live(self, request: web.Request) -> web.Response:
        """No larger than the page shows it, which on a phone is a small share of the bytes."""
        wanted, side = query_number(request, "at"), query_number(request, "side")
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
        (number,) = await self._fields(request, at=is_id)
        return await self._edit(
            lambda work: work.with_frame(as_jpeg(self._footage.frame(number)[1]))
        )

    async def _unsure(self, request: web.Request) -> web.Response:
        """Keeps the frame that has the most to teach."""
        await self._fields(request)
        work, doubts = self._folder.work, {}
        known = self._offered | {hash(frame.jpeg) for frame in work.frames.values()}
        for read in self._footage.candidates():
            jpeg = await _on(self._editing, partial(_unless_damaged, read))
            if jpeg and hash(jpeg) not in known:
                doubts[jpeg] = await _on(self._learning, partial(self._learner.doubt, work, jpeg))
        if not doubts:
            raise web.HTTPConflict(text="It has no other picture to show you.")
        best = max(doubts, key=doubts.__getitem__)
        self._offered.add(hash(best))
        return await self._edit(lambda work: work.with_frame(best))

    async def _stroke(self, request: web.Request) -> web.Response:
        """Numbers and ids are used again, so a stroke also names its picture and its class."""
        number, class_id, width, points, picture, name, key = await self._fields(
            request,
            frame=is_id,
            id=is_id,
            width=is_width,
            points=is_line,
            picture=optional(is_id),
            name=optional(is_text),
            key=optional(is_text),
        )

        def painted(work: Work) -> Work:
            work.frame(number, picture)
            if name and work.names.get(class_id, name) != name:
                raise UsageError(f"“{name}” has been removed or renamed. Paint that stroke again.")
            return work.with_stroke(number, class_id, width, points)

        def store_once() -> None:
            if not key or key not in self._stored_strokes:
                self._folder.edit(painted)
                self._stored_strokes.add(key)

        await _on(self._editing, store_once)
        return await self._state()

    async def _name(self, request: web.Request) -> web.Response:
        name, class_id = await self._fields(request, name=is_text, id=optional(is_id))
        return await self._edit(lambda work: work.with_name(name, class_id))

    async def _remove_class(self, request: web.Request) -> web.Response:
        (class_id,) = await self._fields(request, id=is_id)
        return await self._edit(lambda work: work.without_class(class_id))

    async def _remove_frame(self, request: web.Request) -> web.Response:
        (number,) = await self._fields(request, frame=is_id)
        return await self._edit(lambda work: work.without_frame(number))

    async def _edit(self, change: Callable[[Work], Work]) -> web.Response:
        await _on(self._editing, lambda: self._folder.edit(change))
        return await self._state()

    async def _undo(self, request: web.Request) -> web.Response:
        await self._fields(request)
        await _on(self._editing, self._folder.undo)
        return await self._state()

    async def _save(self, request: web.Request) -> web.Response:
        """Status 428 is a question, which a second request answers with `is_sure`."""
        (is_sure,) = await self._fields(request, is_sure=lambda _: True)
        await _on(self._learning, lambda: self._learner.ready_head(self._folder.work))
        await _on(self._learning, lambda: check_output(self._output))
        grades = await self._grades()
        objection = None if is_sure else self._last_save.objection(grades)
        if objection:
            kept = f"The saved one will be kept in {files_of(self._output).earlier.name}."
            raise web.HTTPPreconditionRequired(text=f"{objection} {kept}")
        paths = await _on(self._learning, lambda: self._learner.save(grades.work, self._output))
        await _on(self._editing, lambda: self._last_save.note(grades))
        log.info("Saved %s. To use it: %s", ", ".join(map(str, paths)), self._run_command)
        return await self._state()

    async def _fields(self, request: web.Request, **checks: Callable[[Any], bool]) -> list[Any]:
        return await fields(request, self._folder.project, **checks)


async def _on(thread: ThreadPoolExecutor, job: Callable[[], Any]) -> Any:
    """The page shows an error's text as it is."""
    try:
        return await asyncio.wrap_future(thread.submit(job))
    except CoralSegError as error:
        refusal = web.HTTPConflict if isinstance(error, UsageError) else web.HTTPServiceUnavailable
        raise refusal(text=str(error)) from None


def _unless_damaged(read: Callable[[], bytes]) -> bytes | None:
    with contextlib.suppress(SourceError):
        return read()
    return None


def _thumbnail(frame: KeptFrame) -> bytes:
    return as_jpeg(shrunk(frame.image(), _THUMBNAIL_SIDE), 80)


def _colored_strokes(frame: KeptFrame) -> bytes:
    image, file = Image.fromarray(frame.mask()), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(file, "PNG", transparency=UNLABELLED, compress_level=1)
    return file.getvalue()
