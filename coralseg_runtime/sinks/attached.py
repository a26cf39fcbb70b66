"""Outputs that a program attaches to a stream. Each has a thread and a cursor of its own."""

from __future__ import annotations

import contextlib
import logging
import threading
from pathlib import Path
from typing import Any

from ..errors import CoralSegError, UsageError
from ..results.painting import Style
from ..results.segmentation import Segmentation
from ..sources.base import FileSource
from ..sources.pictures import Pictures
from ..stream import Stream
from .base import Painter, Sink, pump
from .files.overlays import names_folder, overlay_sink
from .files.paths import FrameNames, prepare_folder, protect_inputs, protect_neighbours
from .files.pictures import OverlayFolder

log = logging.getLogger("coralseg")

_FINISH_S = 30.0  # for an encoder to catch up


class _EndedError(Exception):
    """The attachment is closed, or its stream has failed, which the stream's readers are told."""


class Attachment:
    """A running output. It ends with its stream, and is also a context manager."""

    def __init__(self, stream: Stream, sink: Sink, url: str | None = None) -> None:
        self.url = url  # of a preview
        self._stream, self._sink = stream, sink
        self._cursor = stream._new_cursor(is_output=True)
        self._last_position: int | None = None  # once it is being closed
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="coralseg-output", daemon=True)
        self._thread.start()
        stream._attachments.append(self)

    def close(self) -> None:
        """Finish the file or free the port. Raises the CoralSegError that ended it, if one did."""
        self._finish()
        self._stream._output_problems.pop(self, None)
        error, self._error = self._error, None
        if error:
            raise error

    def __enter__(self) -> Attachment:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _finish(self) -> None:
        self._last_position = self._stream._rate.count
        if self._thread is not threading.current_thread():
            self._thread.join(_FINISH_S)
        with contextlib.suppress(ValueError):
            self._stream._attachments.remove(self)

    def _run(self) -> None:
        try:
            with contextlib.closing(self._sink), contextlib.suppress(_EndedError):
                pump(self._stream, [self._sink], poll=self._poll)
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, CoralSegError))
            self._error, self._stream._output_problems[self] = error, str(error)
        finally:
            self._stream._retire(self._cursor)

    def _poll(self, timeout_s: float) -> Segmentation | None:
        """What was published before the close is still written."""
        last = self._last_position
        if last is not None and self._cursor.position >= last:
            raise _EndedError
        try:
            result = self._stream._read(self._cursor, timeout_s if last is None else 0)
        except Exception:
            raise _EndedError from None
        if result is None and last is not None:
            raise _EndedError
        return result


def serve(stream: Stream, address: str, token: str | None, style: dict[str, Any]) -> Attachment:
    from .preview.access import listen
    from .preview.server import Preview

    painter = _painter(stream, style)
    access = listen(address, token)
    log.info("Preview: %s", access.url)
    return Attachment(stream, Preview(access, stream, painter), access.url)


def record(stream: Stream, text: str, style: dict[str, Any]) -> Attachment:
    source = stream._source
    files = source if isinstance(source, FileSource) else None
    pictures = files.paths if isinstance(files, Pictures) else []
    path, names = Path(text).expanduser(), FrameNames(pictures)
    sink = overlay_sink(
        text, files, names, _painter(stream, style), max_fps=stream._options.max_fps
    )
    in_folder = names.in_folder(path, OverlayFolder.SUFFIX) if names_folder(text) else []
    protect_inputs(files.paths if files else [], [path, *in_folder])
    protect_neighbours(pictures, in_folder)
    prepare_folder(path if names_folder(text) else path.parent)
    return Attachment(stream, sink)


def _painter(stream: Stream, keywords: dict[str, Any]) -> Painter:
    if stream.health.state in ("closed", "failed", "finished"):
        raise UsageError(f"The stream is {stream.health.state}. Attach outputs while it runs.")
    for name in set(keywords) - set(Style._fields):
        raise UsageError(f"There is no keyword {name!r}. Use {', '.join(Style._fields)}.")
    style = Style(**{"legend": True, **keywords})
    style.resolve(stream._pipeline.description.classes)
    return Painter(style)
