"""The history file. Each use opens it anew, so it may be copied, moved or read meanwhile."""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from ...errors import UsageError
from ..zones.line import Line, predecessors

VERSION = 1
QUARTER_S = 900  # every time zone's hours begin at a whole one
SUMS = ("watched_s", "occupied_s", "covered_s", "went_in", "went_out", "arrived")
_APPLICATION_ID = 0x43534547  # CSEG
_PERIODS = {"minutes": 60, "quarters": QUARTER_S}  # the same sums, so that a report reads little
_TABLES = (
    "places (id INTEGER PRIMARY KEY, camera, name, line, video, first, last)",
    "events (time REAL, place, kind, label, track_id)",
    *(
        f"{table} (start, place, {', '.join(f'{name} NUMERIC' for name in SUMS)}, "
        "PRIMARY KEY (start, place)) WITHOUT ROWID"
        for table in _PERIODS
    ),
)


class Batch:
    """What one camera has to add, from a time in which its lines and zones stayed the same."""

    def __init__(self, camera: str, video: str, lines: Sequence[Line], zones: Sequence[str]):
        self.camera, self.video, self.lines, self.zones = camera, video, lines, zones
        self.replaces = False  # what an earlier run of its video left
        # By the minute's start, the name, and whether that is a line's.
        self.sums: dict[tuple[int, str, bool], dict[str, float]] = defaultdict(
            lambda: dict.fromkeys(SUMS, 0)
        )
        self.events: list[tuple[float, str, bool, str, str | None, int | None]] = []


@contextmanager
def opened(path: Path, may_create: bool = False) -> Iterator[sqlite3.Connection]:
    """Raises UsageError for a file of another kind, and sqlite3.Error for trouble with it."""
    address = f"{path.absolute().as_uri()}?mode={'rwc' if may_create else 'rw'}"
    with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as file:
        file.execute("PRAGMA synchronous = EXTRA")  # or a power cut may undo the last commit
        if may_create:
            file.execute("BEGIN IMMEDIATE")
        if may_create and not file.execute("SELECT 1 FROM sqlite_master").fetchall():
            for table in _TABLES:
                file.execute(f"CREATE TABLE {table}")
            file.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            file.execute(f"PRAGMA user_version = {VERSION}")
        if file.execute("PRAGMA application_id").fetchall() != [(_APPLICATION_ID,)]:
            raise UsageError(f"{path} is not a history of coralseg's. Check the path.")
        if file.execute("PRAGMA user_version").fetchall()[0][0] > VERSION:
            raise UsageError(f"{path} was written by a newer coralseg. Upgrade this one.")
        yield file
        file.commit()


def add(path: Path, batches: Iterable[Batch]) -> None:
    """All of them, or none."""
    with opened(path, may_create=True) as file:
        for batch in batches:
            _add(file, batch)


def _add(file: sqlite3.Connection, batch: Batch) -> None:
    owner = batch.camera, batch.video
    own = "FROM places WHERE camera = ? AND video = ?"
    if batch.replaces and file.execute(f"SELECT 1 {own}", owner).fetchall():
        for table in (*_PERIODS, "events"):
            file.execute(f"DELETE FROM {table} WHERE place IN (SELECT id {own})", owner)
        file.execute(f"DELETE {own}", owner)
    known = file.execute(f"SELECT id, name, line {own} ORDER BY last", owner).fetchall()
    ids = {(name, False): place for place, name, line in known if not line}
    olds = {Line(name, **json.loads(line)): place for place, name, line in known if line}
    for new, (old, is_turned) in predecessors(reversed(list(olds)), batch.lines).items():
        ids[new.name, True] = olds[old]
        if new != old:
            _change_line(file, olds[old], new, is_turned)
    shapes = {(line.name, True): _shape_of(line) for line in batch.lines}
    for (start, name, is_line), sums in batch.sums.items():
        quarter = start - start % QUARTER_S
        if (name, is_line) not in ids:
            row = batch.camera, name, shapes.get((name, is_line)), batch.video, quarter, quarter
            added = file.execute("INSERT INTO places VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            ids[name, is_line] = added.lastrowid
        _add_sums(file, ids[name, is_line], start, sums)
    rows = [(at, ids[name, is_line], *rest) for at, name, is_line, *rest in batch.events]
    file.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)


def _add_sums(file: sqlite3.Connection, place: int, start: int, sums: dict[str, float]) -> None:
    added = ", ".join(f"{name} = round({name} + :{name}, 6)" for name in SUMS)
    for table, length_s in _PERIODS.items():
        row = {**sums, "start": start - start % length_s, "place": place}
        file.execute(f"INSERT OR IGNORE INTO {table} VALUES (:start, :place, 0,0,0,0,0,0)", row)
        file.execute(f"UPDATE {table} SET {added} WHERE start = :start AND place = :place", row)
    file.execute(
        "UPDATE places SET first = min(first, :start), last = max(last, :start) "
        "WHERE id = :place AND :start NOT BETWEEN first AND last",
        row,
    )


def _change_line(file: sqlite3.Connection, place: int, line: Line, is_turned: bool) -> None:
    row = line.name, _shape_of(line), place
    file.execute("UPDATE places SET name = ?, line = ? WHERE id = ?", row)
    swaps = dict.fromkeys(_PERIODS, "went_in = went_out, went_out = went_in")
    swaps["events"] = "kind = CASE kind WHEN 'in' THEN 'out' ELSE 'in' END"
    for table, swap in swaps.items() if is_turned else ():
        file.execute(f"UPDATE {table} SET {swap} WHERE place = ?", (place,))


def _shape_of(line: Line) -> str:
    return json.dumps({"classes": line.classes, "points": line.points}, default=int)


def explain(error: sqlite3.Error) -> str:
    """Its cause and remedy."""
    remedies = {
        "full": "Free some space",
        "locked": "Close the program that is changing it",
        "not a database": "Check the path",
        "malformed": "Move it aside, or restore a copy",
    }
    remedy = next((remedies[cause] for cause in remedies if cause in str(error)), None)
    return f"{error}. {remedy or 'Check the path, the disk and the permissions'}."
