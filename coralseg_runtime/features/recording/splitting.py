"""Holds a run's dated files to a size, by removing those that were written first.

A board with no battery starts with a wrong clock, so neither a file's name nor its time tells the
order. Each file gets a number when it is first seen, and .NAME.order beside NAME keeps those.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading
from pathlib import Path
from typing import NamedTuple

from ...system.atomic import write_atomically
from .dated import dated_path


class Splitting:
    """How long a run's dated files are, and how much of them it keeps, all together."""

    def __init__(self, seconds: float, most_bytes: int | None) -> None:
        """Without `most_bytes`, nothing is removed."""
        self.seconds, self._most_bytes = seconds, most_bytes
        self._series: dict[Path, _Series] = {}
        self._lock = threading.Lock()

    def add_series(self, path: Path) -> None:
        self._series[path] = _Series(Path(os.path.realpath(path)))

    def begin(self, path: Path, when: float) -> Path:
        """A dated name for that series. The file stays until the next is begun, however large."""
        self.tidy()
        series = self._series[path]
        part = dated_path(series.path, when)
        series.spared = part.name
        return part

    def tidy(self) -> None:
        """Number the new files, and remove the oldest. Call it before each new one is begun."""
        with self._lock:
            all_series = list(self._series.values())
            with contextlib.suppress(OSError):  # a bad disk shows in the next write
                files = [file for series in all_series for file in series.look()]
                last = max((n for series in all_series for n in series.numbers.values()), default=0)
                # Among those that are new together, the clock is all that there is to go by.
                for file in sorted(files, key=lambda file: file.age):
                    if file.name not in file.series.numbers:
                        last = file.series.numbers[file.name] = last + 1
                self._remove_oldest(sorted(files, key=lambda file: file.series.numbers[file.name]))
            for series in all_series:
                series.save()

    def _remove_oldest(self, files: list[_File]) -> None:
        if self._most_bytes is None:
            return
        excess = sum(file.size for file in files) - self._most_bytes
        for series, name, size, _ in files:
            if excess > 0 and name != series.spared:
                series.path.with_name(name).unlink()
                del series.numbers[name]
                excess -= size


class _File(NamedTuple):
    series: _Series
    name: str
    size: int
    age: tuple[int, str, int]  # its last write, and the date and the count in its name


class _Series:
    """The dated files of one output."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.spared: str | None = None
        self._order_path = path.with_name(f".{path.name}.order")
        self._dated = re.compile(
            rf"{re.escape(path.stem)}-(\d{{8}}T\d{{6}}Z)(?:_(\d+))?{re.escape(path.suffix)}"
        )
        self.numbers: dict[str, int] = {}  # by name
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):  # none, or torn
            saved = json.loads(self._order_path.read_bytes())
            self.numbers = {name: int(number) for name, number in saved.items()}
        self._saved = dict(self.numbers)

    def look(self) -> list[_File]:
        """Those that are gone lose their numbers, as a clock that repeats itself reuses names."""
        files = []
        with os.scandir(self.path.parent) as entries:
            for entry in entries:
                match = self._dated.fullmatch(entry.name)
                if match and entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    age = status.st_mtime_ns, match[1], int(match[2] or 1)
                    files.append(_File(self, entry.name, status.st_size, age))
        self.numbers = {f.name: self.numbers[f.name] for f in files if f.name in self.numbers}
        return files

    def save(self) -> None:
        if self.numbers != self._saved:
            with contextlib.suppress(OSError):  # it is tried again at the next split
                write_atomically(self._order_path, json.dumps(self.numbers).encode(), durable=True)
                self._saved = dict(self.numbers)
