"""`coralseg report`: print a history file by hour or day."""

from __future__ import annotations

import json
import logging
import sqlite3
from argparse import ArgumentTypeError
from datetime import date, datetime
from pathlib import Path
from typing import Any

from ...core.command.parser import Parser
from ...errors import InputError, UsageError
from ...system.console import print_table
from . import report, store

log = logging.getLogger("coralseg")

_HEADINGS = ("START", "CAMERA", "NAME", "IN", "OUT", "ARRIVED", "OCCUPIED", "COVERAGE", "WATCHED")


def main(argv: list[str]) -> int:
    parser = Parser("report", "Print what --history has kept, by local hour or day.")
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--by", choices=("hour", "day"), default="day", help="(default: day)")
    parser.add_argument("--since", type=_day, metavar="DATE", help="the first day, as 2026-12-31")
    parser.add_argument("--until", type=_day, metavar="DATE", help="the last day")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--csv", action="store_true", help="for a spreadsheet")
    form.add_argument("--json", action="store_true", help="as a list of rows")
    arguments = parser.parse(argv)
    path, days = arguments.file.expanduser(), (arguments.since, arguments.until)
    if all(days) and days[0] > days[1]:
        raise UsageError("--since is after --until. Swap them.")
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the one that --history has written.")
    try:
        with store.opened(path) as file:
            rows = list(report.rows(file, arguments.by, *days))
    except sqlite3.Error as error:
        raise InputError(f"Cannot read the history {path}: {store.explain(error)}") from None
    if not rows:
        log.warning("%s has nothing%s.", path, " from those days" if any(days) else " yet")
    if arguments.json:
        print(json.dumps(rows))
    elif arguments.csv:
        print(report.as_csv(rows), end="")
    elif rows:
        print_table([_HEADINGS, *(_cells(row, arguments.by) for row in rows)])
    return 0


def _day(text: str) -> date:
    try:
        return report.day_of(text)
    except ValueError:
        raise ArgumentTypeError(f"expected a date such as 2026-12-31, not {text!r}") from None


def _cells(row: dict[str, Any], by: str) -> list[object]:
    start = datetime.fromisoformat(row["start"])
    return [
        f"{start:%Y-%m-%d %H:%M %z}" if by == "hour" else start.date(),
        *(row[key] for key in ("camera", "name")),
        *("-" if row[key] is None else row[key] for key in ("in", "out", "arrived")),
        "-" if row["occupied_s"] is None else _duration(row["occupied_s"]),
        "-" if row["coverage"] is None else f"{row['coverage']:.1%}",
        _duration(row["watched_s"]) if row["watched_s"] else "blind or off",
    ]


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
