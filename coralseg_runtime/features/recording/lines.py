"""A line of JSON for each result."""

from __future__ import annotations

import contextlib
import json
import math
import os
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ...errors import OutputError
from ...event import Event
from ...results.result import Result
from ..base import Output
from .dated import Splitting, move_aside


class ReaderGoneError(OutputError):
    """Whoever started the run wants no more of it."""


class JsonLines:
    def __init__(self, path: Path | None) -> None:
        """Without a path, it writes to standard output."""
        self._path = path
        self._file: BinaryIO | None = None
        self._is_live, self._part_ends_at = False, math.inf
        self._splitting: Splitting | None = None
        self._lock = threading.Lock()  # cameras share it, each from its own thread

    def make_live(self, splitting: Splitting | None) -> None:
        """Earlier lines are then moved aside under their date, at the start and at each split."""
        if self._path and splitting:
            splitting.add_series(self._path, spared=0)
        self._is_live, self._splitting = True, splitting

    def for_camera(self) -> Output:
        """An output whose end leaves the file open for the other cameras."""
        return _CameraLines(self)

    def write(self, result: Result) -> None:
        line = json.dumps(result.to_dict()).encode() + b"\n"
        with self._lock:
            if self._file and time.monotonic() >= self._part_ends_at:
                self._file.close()
                self._file = None
            self._write_line(line)

    def _open(self) -> BinaryIO:
        """Only for the first line, so that a run that never starts leaves an older file alone."""
        if not self._path:
            return open(1, "wb", 0, closefd=False)
        if not self._is_live:
            return open(self._path, "wb", 0)
        move_aside(self._path)
        if self._splitting and (self._path.is_file() or not self._path.exists()):
            self._part_ends_at = time.monotonic() + self._splitting.seconds
            self._splitting.remove_oldest()
        # Python 3.7 cannot append to a pipe or a terminal.
        return open(self._path, "ab" if self._path.is_file() else "wb", 0)

    def _write_line(self, line: bytes) -> None:
        written = 0
        try:
            self._file = self._file or self._open()
            while written < len(line):
                written += self._file.write(line[written:])
        except BrokenPipeError:
            raise ReaderGoneError(
                "The program that read the JSON lines closed its pipe, so the run ends."
            ) from None
        except OSError as error:
            if self._file and written:
                with contextlib.suppress(OSError):  # leave only whole lines
                    self._file.truncate(self._file.seek(-written, os.SEEK_CUR))
            raise OutputError(
                f"Cannot write {self._path or 'standard output'}: {error.strerror}. "
                "Free some space, or choose another place."
            ) from None

    def close(self) -> None:
        if self._file:
            self._file.close()


class _CameraLines(Output):
    name = "The output of JSON lines"

    def __init__(self, lines: JsonLines) -> None:
        self._lines = lines
        self._events: list[Event] = []  # since the last line, as a slow output skips results

    def tell(self, event: Event, result: Result | None) -> None:
        self._events.append(event)

    def write(self, result: Result) -> None:
        events, self._events = tuple(self._events), []
        self._lines.write(replace(result, events=events))
