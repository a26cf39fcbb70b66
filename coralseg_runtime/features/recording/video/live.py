"""A camera's video, as one file or as dated parts. It erases no earlier one."""

from __future__ import annotations

import contextlib
import math
import os
import time
from pathlib import Path
from typing import Iterator

from ....core.overlay import Painter
from ....core.result import Result
from ....core.stream.health import Health
from ....errors import OutputError
from ....system.ffmpeg import find_ffmpeg
from ..dated import move_aside
from ..paths import FileOutput
from ..splitting import Splitting
from .output import Recording


class LiveVideo(FileOutput):
    """After a failure or a pause, the next result begins a new file."""

    def __init__(self, path: Path, paint: Painter, splitting: Splitting | None) -> None:
        find_ffmpeg()  # so that its absence is reported before any work is done
        self._name, self._path = str(path), path.absolute()  # the program may change its folder
        self._paint, self._splitting = paint, splitting
        self._part: Recording | None = None
        self._part_path, self._part_ends_at = self._path, math.inf
        self._finishing: list[Recording] = []  # no picture waits for them
        if os.path.isfile(path) or not os.path.exists(path):  # not a pipe
            self.grows_in = Path(os.path.realpath(path)).parent
        if splitting:
            splitting.add_series(self._path)

    def write(self, result: Result) -> None:
        self._end_part_if_due()
        if self._finishing and not self._splitting:
            return  # the next file would take its name
        part = self._part = self._part or self._begin_part()
        with self._dropped_on_failure(part):
            part.write(result)

    def idle(self, health: Health) -> None:
        self._end_part_if_due()
        if self._part:
            with self._dropped_on_failure(self._part):
                self._part.idle(health)

    def pause(self) -> None:
        self._part_ends_at = -math.inf
        self._end_part_if_due()
        self._tidy()

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for part in filter(None, [*self._finishing, self._part]):
                stack.callback(part.close)
        self._tidy()

    def _begin_part(self) -> Recording:
        if not self._splitting:
            self._part_ends_at = math.inf
            move_aside(self._path)
            return Recording(self._path, self._paint, self._name)
        self._part_ends_at = time.monotonic() + self._splitting.seconds
        self._part_path = self._splitting.begin(self._path, time.time())
        return Recording(self._part_path, self._paint)

    def _end_part_if_due(self) -> None:
        if self._part and time.monotonic() >= self._part_ends_at:
            self._part.begin_closing()
            self._finishing.append(self._part)
            self._part = None
        while self._finishing and not self._finishing[0].is_working:
            self._finishing.pop(0).close()

    def _tidy(self) -> None:
        if self._splitting:
            self._splitting.tidy()

    @contextlib.contextmanager
    def _dropped_on_failure(self, part: Recording) -> Iterator[None]:
        try:
            yield
        except OutputError:
            self._part = None
            with contextlib.suppress(OutputError):
                part.close()
            with contextlib.suppress(OSError):  # or each try on a full disk would leave one
                if self._part_path.is_file() and not self._part_path.stat().st_size:
                    self._part_path.resolve().unlink()
            raise
