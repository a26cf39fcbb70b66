"""A line of JSON for each result."""

from __future__ import annotations

import contextlib
import json
import threading
from pathlib import Path
from typing import BinaryIO

from ...errors import OutputError
from ...results.result import Result
from ..base import Output


class JsonLines:
    def __init__(self, path: Path | None) -> None:
        """Without a path, it writes to standard output."""
        self._path = path
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()  # cameras share it, each from its own thread

    def for_camera(self) -> Output:
        """An output whose end leaves the file open for the other cameras."""
        return _CameraLines(self)

    def write(self, result: Result) -> None:
        line = json.dumps(result.to_dict()).encode() + b"\n"
        with self._lock:
            self._write_line(line)

    def _write_line(self, line: bytes) -> None:
        written = 0
        try:
            # Opened only now, so that a run that never starts leaves an older file alone.
            self._file = self._file or open(self._path or 1, "wb", 0, closefd=bool(self._path))  # noqa: SIM115
            while written < len(line):
                written += self._file.write(line[written:])
        except BrokenPipeError:
            raise OutputError(
                "The program that read the JSON lines closed its pipe, so the run ends."
            ) from None
        except OSError as error:
            if self._file and written:
                with contextlib.suppress(OSError):  # leave only whole lines
                    self._file.truncate(self._file.tell() - written)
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

    def write(self, result: Result) -> None:
        self._lines.write(result)
