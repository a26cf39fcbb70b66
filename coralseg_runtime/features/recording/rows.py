"""A result as a line of text: JSON, or a row for a spreadsheet."""

from __future__ import annotations

import csv
import io
import json
from datetime import datetime
from typing import Any, Iterable, Sequence

from ...core.result import Event, Result
from ...core.stream.base import StreamCore
from ...system.values import as_cell
from .lines import LineFile
from .paths import FileOutput

_FIRST_COLUMNS = ("camera", "path", "taken", "position_s", "obscured")


class _Lines(FileOutput):
    """One camera's share of the file. Its end leaves the file open for the others."""

    def __init__(self, file: LineFile) -> None:
        self.file, self.grows_in = file, file.grows_in

    def pause(self) -> None:
        self.file.tidy()


class JsonLines(_Lines):
    name = "The output of JSON lines"
    _events: tuple[Event, ...] = ()  # since the last line, as a slow output skips results

    def tell(self, event: Event, result: Result | None) -> None:
        self._events += (event,)

    def write(self, result: Result) -> None:
        events, self._events = self._events, ()
        self.file.write(json.dumps(result.to_dict(events)).encode() + b"\n")


class CsvRows(_Lines):
    name = "The CSV output"
    streams: Sequence[StreamCore]  # all that share the file, and so its columns

    def write(self, result: Result) -> None:
        record = result.to_dict()
        classes = list(dict.fromkeys(result.classes.names))
        zones = list(dict.fromkeys(name for stream in self.streams for name in stream.zones))
        if "path" not in record and "position_s" not in record:  # a camera's frame
            taken = datetime.fromtimestamp(record["time"]).astimezone()
            record["taken"] = taken.isoformat(timespec="milliseconds")
        row = [
            *(as_cell(record.get(key, "")) for key in ("camera", "path", "taken")),
            record.get("position_s"),
            json.dumps(record["obscured"]),
            *(record["coverage"].get(name, 0) for name in classes),
            *(record.get("zones", {}).get(name, {}).get("coverage") for name in zones),
        ]
        self.file.write(_as_line(row), header=_as_line(map(as_cell, _columns(classes, zones))))


def _columns(classes: list[str], zones: list[str]) -> list[str]:
    """No name comes twice, although a class may be called "path", and a zone after its class."""
    columns = list(_FIRST_COLUMNS)
    for kind, names in (("class", classes), ("zone", zones)):
        columns += [f"{name} ({kind})" if name in columns else name for name in names]
    return columns


def _as_line(cells: Iterable[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")  # a file's name may be no UTF-8
