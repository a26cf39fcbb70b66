"""A file, or standard output, that cameras write whole lines to."""

from __future__ import annotations

import contextlib
import math
import os
import threading
import time
from pathlib import Path
from typing import BinaryIO

from ...errors import OutputError
from .dated import move_aside
from .splitting import Splitting


class ReaderGoneError(OutputError):
    """Whoever started the run wants no more of it."""


class LineFile:
    def __init__(self, path: Path | None) -> None:
        """Without a path, it writes to standard output."""
        self._path = path
        self._file: BinaryIO | None = None
        self._is_live, self._part_ends_at, self._header = False, math.inf, b""
        self._splitting: Splitting | None = None
        self._lock = threading.Lock()  # cameras share it, each from its own thread

    def make_live(self, splitting: Splitting | None) -> None:
        """Earlier lines are then moved aside under their date, at the start and at each split."""
        if self._path and splitting:
            splitting.add_series(self._path)
        self._is_live, self._splitting = True, splitting

    @property
    def grows_in(self) -> Path | None:
        path = self._path
        is_on_disk = path and (os.path.isfile(path) or not os.path.exists(path))
        return Path(os.path.realpath(str(path))).parent if is_on_disk else None

    def tidy(self) -> None:
        if self._splitting:
            self._splitting.tidy()

    def write(self, line: bytes, header: bytes = b"") -> None:
        """Each part begins with the header. A camera begins a new part when that changes."""
        with self._lock:
            is_other = self._is_live and header != self._header
            if self._file and (is_other or time.monotonic() >= self._part_ends_at):
                self._file.close()
                self._file, self._header = None, b""
            self._write_line(line if header == self._header else header + line)
            self._header = header

    def _open(self) -> BinaryIO:
        """Only for the first line, so that a run that never starts leaves an older file alone."""
        if not self._path:
            return open(1, "wb", 0, closefd=False)
        if not self._is_live:
            return open(self._path, "wb", 0)
        self.tidy()  # first too, so that what is moved aside counts as newer than all before it
        move_aside(self._path)
        if self._splitting and (self._path.is_file() or not self._path.exists()):
            self._part_ends_at = time.monotonic() + self._splitting.seconds
            self._splitting.tidy()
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
                "The program that read the lines closed its pipe, so the run ends."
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
