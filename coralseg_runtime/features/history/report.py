"""A history's rows by local hour or day."""

from __future__ import annotations

import csv
import io
import math
import sqlite3
import time
from datetime import date, datetime, timedelta
from typing import Any, Iterable, Iterator

from ...system.values import as_cell
from .store import QUARTER_S, SUMS

COLUMNS = ("start", "camera", "name", "in", "out", "arrived", "occupied_s", "coverage", "watched_s")
_LONGEST_GAP_S = 62 * 86_400  # a longer one gets no rows: a board may have started in 1970
_BY_PLACE = "camera, name, line IS NOT NULL"


def rows(
    file: sqlite3.Connection, by: str, since: date | None = None, until: date | None = None
) -> Iterator[dict[str, Any]]:
    """Each line and zone has one for every period from its first record to its last."""
    spans = file.execute(
        f"SELECT {_BY_PLACE}, min(first), max(last) FROM places GROUP BY 1, 2, 3"
    ).fetchall()
    at = max(min((span[3] for span in spans), default=0), midnight(since) if since else -math.inf)
    last = max((span[4] for span in spans), default=-1)
    stop = min(last + 1, midnight(until, days_on=1) if until else math.inf)
    while at < stop:
        start, at = period_of(at, by)
        found = file.execute(
            f"SELECT {_BY_PLACE}, {', '.join(f'sum({name})' for name in SUMS)} FROM quarters "
            "JOIN places ON id = place WHERE start >= ? AND start < ? GROUP BY 1, 2, 3",
            (start, at),
        )
        sums, stamp = {row[:3]: row[3:] for row in found}, local_time(start)
        for camera, name, is_line, first, latest in spans:
            if first < at and start <= latest:
                values = _values(is_line, at - start, *sums.get((camera, name, is_line), [0] * 6))
                yield dict(zip(COLUMNS, (stamp, camera, name, *values)))
        if not sums:
            query = "SELECT min(start) FROM quarters WHERE start >= ?"
            following = file.execute(query, (at,)).fetchall()[0][0] or at
            at = following if following - at > _LONGEST_GAP_S else at


def _values(is_line: bool, length_s: int, *sums: float) -> tuple[float | None, ...]:
    """A period in which nothing was seen has no counts, which is not the same as 0."""
    watched_s, occupied_s, covered_s, went_in, went_out, arrived = sums
    seen_s = round(float(min(watched_s, length_s)), 1)  # a clock that is set back repeats time
    if not any(sums):
        return None, None, None, None, None, seen_s
    if is_line:
        return went_in, went_out, None, None, None, seen_s
    coverage = round(covered_s / watched_s, 6) if watched_s else None
    return None, None, arrived, round(float(min(occupied_s, length_s)), 1), coverage, seen_s


def period_of(at: float, by: str) -> tuple[int, int]:
    """Its start and end. The hour that comes twice, when the clocks go back, is two periods."""

    def name_of(quarter: int) -> tuple[int, ...]:
        local = time.localtime(quarter)
        return local[:3] if by == "day" else (*local[:4], local.tm_gmtoff)

    start = end = int(at // QUARTER_S) * QUARTER_S
    name = name_of(start)
    while name_of(start - QUARTER_S) == name:
        start -= QUARTER_S
    while name_of(end) == name:
        end += QUARTER_S
    return start, end


def midnight(day: date, days_on: int = 0) -> float:
    noon = datetime(day.year, day.month, day.day, 12) + timedelta(days_on)  # every day has one
    return period_of(noon.timestamp(), "day")[0]


def local_time(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat()


def as_csv(found: Iterable[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({**row, **{k: as_cell(row[k]) for k in ("camera", "name")}} for row in found)
    return text.getvalue()


def day_of(text: str) -> date:
    """Raises ValueError."""
    day = datetime.strptime(text.strip(), "%Y-%m-%d").date()
    if not 1970 <= day.year <= 9000:
        raise ValueError(text)
    return day
