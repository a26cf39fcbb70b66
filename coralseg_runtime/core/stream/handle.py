"""A stream as the program holds it. No thread holds this, so a dropped one can close itself."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Dict, Iterator, Mapping

from ...engine.base import inherited
from ...errors import StaleResultError, UsageError
from ..overlay import Painter, Style
from ..seams import features
from ..segmentation import Segmentation
from .attachment import Attachment
from .base import StreamCore
from .health import Health
from .readers import Cursor, Reader

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ... import ZoneStatus
    from ..typed import StyleKeywords


class Stream:
    """Results from a source. Loop over it with `for` or `async for`, or call `latest`.

    Readers do not affect each other. An error in a background thread is raised by the next read.
    """

    def __init__(self, core: StreamCore) -> None:
        self.name = core.name
        self._own_core = core
        self._of_thread = threading.local()
        weakref.finalize(self, core.abandon).atexit = False  # then its Segmenter closes it

    def __iter__(self) -> Iterator[Segmentation]:
        return self._loop(self._core.loop_cursor(self._reader))

    def __aiter__(self) -> _AsyncLoop:
        return _AsyncLoop(self, self._core)

    def __next__(self) -> Segmentation:
        result = self.poll(None)
        if result is None:
            raise StopIteration
        return result

    def poll(self, timeout_s: float | None) -> Segmentation | None:
        """The next result; None at the end or after `timeout_s`.

            result = stream.poll(0.1)

        Raises the SourceError, DeviceError or ModelError that ended the stream.
        """
        core, reader = self._core, self._reader
        result = core.read(core.poll_cursor(reader), reader, timeout_s)
        return Segmentation(result) if result else None

    def latest(self, max_age_s: float = 0.5, timeout_s: float = 2.0) -> Segmentation:
        """A result whose picture is at most `max_age_s` old, waiting up to `timeout_s` for one.

            result = stream.latest(max_age_s=0.2, timeout_s=0)  # a control loop must not wait

        Raises StaleResultError if there is none or it is `obscured`, and otherwise as `poll` does.
        """
        result = self._core.latest(self._reader, max_age_s, timeout_s)
        if result is None or result.obscured:
            health = self.health
            if self._core.is_obscured and health.state == "running":
                raise StaleResultError(f"The camera is blind. {health.problem}")
            reason = f"The stream is {health.state}, at {health.fps:.1f} results a second."
            reason += f" {health.problem}" if health.problem else ""
            raise StaleResultError(f"There is no result younger than {max_age_s:g} s. {reason}")
        return Segmentation(result)

    @property
    def zones(self) -> dict[str, ZoneStatus]:
        """Each zone's state as of now: "unknown" whenever the stream cannot see.

        So act only on `stream.zones["path"].state == "clear"`.
        """
        return _Report(self._core.zones)

    @property
    def lines(self) -> dict[str, dict[str, int]]:
        """Each line's counts since the start, such as `{"door": {"in": 5, "out": 4}}`."""
        return self._core.lines

    @property
    def health(self) -> Health:
        """A snapshot: `if stream.health.problem: print(stream.health.problem)`."""
        return self._core.health

    def serve(
        self, address: int | str = 8080, *, token: str | None = None, **style: Unpack[StyleKeywords]
    ) -> Attachment:
        """What --serve gives, until it or the stream is closed. `style` is as for `overlay`.

            preview = stream.serve("0.0.0.0:8080", blur="person")
            print(preview.url)

        Raises UsageError for a wrong address or class, and OutputError if the port is taken.
        """
        return features()["preview"].serve(self._core, self._painter(style), str(address), token)

    def record(self, path: str | os.PathLike[str], **style: Unpack[StyleKeywords]) -> Attachment:
        """What --output gives, until it or the stream is closed. `style` is as for `overlay`.

            with stream.record("run.mp4", outline=True):
                time.sleep(10)

        Raises UsageError for a wrong path or class. A failure to write is logged, shows in
        `health.problem`, and is raised when the recording is closed.
        """
        return features()["recording"].record(self._core, self._painter(style), os.fspath(path))

    def close(self) -> None:
        """Finish its outputs and free the source. Leaving a `with` block does this."""
        self._own_core.close()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Stream:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.get_running_loop().run_in_executor(None, self.close)  # outputs may be slow

    @property
    def _core(self) -> StreamCore:
        if self._own_core.pid != os.getpid():
            raise inherited("stream")
        return self._own_core

    @property
    def _reader(self) -> Reader:
        own = vars(self._of_thread)
        return own.get("reader") or own.setdefault("reader", Reader())

    def _loop(self, cursor: Cursor) -> Iterator[Segmentation]:
        core = self._core
        try:
            for result in iter(lambda: core.read(cursor, self._reader, None), None):
                yield Segmentation(result)
                del result  # a large picture must go before the next is read
            core.finish_outputs()
        finally:
            core.retire(cursor)

    def _painter(self, keywords: Mapping[str, Any]) -> Painter:
        if self._core.has_ended:
            raise UsageError(f"The stream is {self.health.state}. Attach outputs while it runs.")
        known = [field.name for field in fields(Style)]
        for name in set(keywords) - set(known):
            raise UsageError(f"There is no keyword {name!r}. Use {', '.join(known)}.")
        style = Style(**{"legend": True, **keywords})
        style.resolve(self._core.classes)
        return Painter(style)


class _Report(Dict[str, "ZoneStatus"]):
    def __setitem__(self, *_: object) -> None:
        raise UsageError("stream.zones can only report. Give zones to `stream`, or use a config.")

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _AsyncLoop:
    """No generator, which a timeout would end and a `break` would leave open."""

    def __init__(self, stream: Stream, core: StreamCore) -> None:
        self._stream, self._core, self._reader = stream, core, Reader()
        self._cursor = core.loop_cursor(self._reader)
        weakref.finalize(self, core.retire, self._cursor).atexit = False

    def __aiter__(self) -> _AsyncLoop:
        return self

    async def __anext__(self) -> Segmentation:
        import asyncio

        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has been closed
                loop.call_soon_threadsafe(changed.set)

        self._core.changed.wakers.add(wake)
        try:
            await asyncio.sleep(0)  # or results that are always ready would starve other tasks
            while True:
                changed.clear()
                has_ended = self._core.has_ended
                result = self._core.read(self._cursor, self._reader, 0)
                if result:
                    return Segmentation(result)
                if has_ended:
                    await loop.run_in_executor(None, self._core.finish_outputs)
                    raise StopAsyncIteration
                await changed.wait()
        finally:
            self._core.changed.wakers.discard(wake)
            del self  # or a cancelled task's traceback would keep this loop, and a file would wait
