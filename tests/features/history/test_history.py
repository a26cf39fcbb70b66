"""The history file and its report, with a model that calls green "person"."""

import csv
import json
import os
import sqlite3
import threading
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from support import (
    CORALSEG,
    DATA,
    RUN,
    call,
    core_of,
    error_of,
    reload,
    report_of,
    run_of,
    save_video,
    wait_for,
)

from coralseg_runtime import Feed, Line, OutputError, Segmenter, Zone
from coralseg_runtime.core.stream.attachment import Attachment
from coralseg_runtime.features.history import keeping, store

WALL = DATA.parent / "faults/wall/colours.tflite"
GROUND = np.random.RandomState(0).randint(70, 190, (18, 32, 1), np.uint8)
GROUND = GROUND.repeat(10, 0).repeat(10, 1).repeat(3, 2)
DOOR = Line("door", "person", [(0.5, 0), (0.5, 1)])
BAY = Zone("bay", "person", (0, 0.5, 0.25, 1), hold_s=0)
CONFIG = f"""
model: {WALL}
lines: {{door: {{classes: person, points: [[0.5, 0], [0.5, 1]]}}}}
zones: {{bay: {{classes: person, region: [0, 0.5, 0.25, 1], hold_s: 0}}}}
"""
pytestmark = pytest.mark.usefixtures("data")


def person_at(x=None):
    picture = GROUND.copy()
    if x is not None:
        picture[90:180, x - 20 : x + 20] = 0, 255, 0
    return picture


WALK = [person_at(x) for x in range(110, 230, 10)]


def when(text):
    return int(datetime.fromisoformat(text).timestamp())


def keep(minutes, line=DOOR):
    """Each minute's start, with its sums."""
    batch = store.Batch("cam", "", [line], [])
    for start, sums in minutes.items():
        batch.sums[start, line.name, True].update(sums)
    store.add(Path("h.db"), [batch])


def totals():
    """By name, whatever the day."""
    found = {}
    for row in report_of("report", "h.db"):
        sums = found.setdefault(row["name"], dict.fromkeys(("in", "out", "watched_s"), 0))
        sums.update({key: sums[key] + (row[key] or 0) for key in sums})
    return found


@pytest.fixture
def live(monkeypatch):
    """A fed camera with a history."""
    monkeypatch.setattr(keeping, "_WRITE_EVERY_S", 0.05)
    feed, clock = Feed(), [time.monotonic() - 900]
    with Segmenter(WALL, threads=1) as segmenter:
        stream = segmenter.stream(feed, lines=[DOOR], zones=[BAY], frozen_after_s=0)
        run = run_of(stream, history="h.db")
        run.files = [None]
        keeper = keeping.Keeper(run)
        ((tally,),) = keeper.open([core_of(stream)])

        def show(pictures, step_s=0.2):
            for picture in pictures:
                clock[0] += step_s
                feed.push(picture, captured_at=clock[0])
                wait_for(lambda: tally._last[0] == clock[0])  # so that it skips none

        stream.history, stream.show = Attachment(core_of(stream), tally), show
        yield stream
        keeper.close()


def test_a_video_is_filed_under_its_own_clock_and_only_once(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    Path("c.yaml").write_text(CONFIG)
    pictures = [person_at()] * 5 + [person_at(40)] * 10 + [person_at()] * 10 + [GROUND * 0] * 10
    save_video("v.avi", [*pictures, *WALK, *[person_at()] * 4], 5)
    os.utime("v.avi", (0, when("2025-06-01T10:00:05+05:30") + 0.2))  # it began at 9:59:55
    for _ in range(2):
        call(*RUN, "--config", "c.yaml", "--input", "v.avi", "--history", "h.db")
    rows = {(r["start"], r["name"]): r for r in report_of("report", "h.db", "--by", "hour")}
    early, late = "2025-06-01T09:00:00+05:30", "2025-06-01T10:00:00+05:30"
    assert list(rows) == [(early, "bay"), (early, "door"), (late, "bay"), (late, "door")]
    bay = rows[early, "bay"]
    assert (bay["arrived"], bay["occupied_s"], bay["watched_s"], bay["in"]) == (1, 2, 4.8, None)
    assert bay["coverage"] == pytest.approx(0.5 * 2 / 4.8, abs=0.03)
    assert [rows[hour, "door"]["in"] for hour in (early, late)] == [0, 1]
    assert rows[late, "door"]["watched_s"] == 3  # less the two dark seconds
    events = sqlite3.connect("h.db").execute("SELECT kind, label FROM events").fetchall()
    assert events.count(("in", "person")) == 1 and ("occupied", None) in events


def test_a_video_that_states_its_time_is_filed_by_that(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    Path("c.yaml").write_text(CONFIG)
    tag = "creation_time=2024-02-29T23:10:00Z"
    call("ffmpeg", "-i", save_video("v.avi", WALK, 5), "-metadata", tag, "v.mp4")
    Path("copy.mp4").write_bytes(Path("v.mp4").read_bytes())
    for name in ("v.mp4", "copy.mp4"):
        call(*RUN, "--config", "c.yaml", "--input", name, "--history", "h.db")
    assert totals()["door"]["in"] == 1
    assert {row["start"] for row in report_of("report", "h.db")} == {"2024-02-29T00:00:00+00:00"}


@pytest.mark.parametrize("how", ["source", "trial", "variable"])
def test_a_video_stays_out_of_a_history_that_is_not_on_the_command_line(monkeypatch, how):
    save_video("v.avi", WALK, 5)
    keys = {"source": "source: v.avi\nhistory: h.db", "trial": "source: 0\nhistory: h.db"}
    Path("c.yaml").write_text(CONFIG + keys.get(how, ""))
    if how == "variable":
        monkeypatch.setenv("CORALSEG_HISTORY", "h.db")
    call(*RUN, "--config", "c.yaml", *(() if how == "source" else ("--input", "v.avi")))
    assert not Path("h.db").exists()


@pytest.mark.one_stack
def test_a_kill_loses_only_the_last_seconds_and_a_restart_adds_on(start):
    Path("c.yaml").write_text(CONFIG + "source: demo\nmax_fps: 5\nhistory: h.db\njsonl: '-'")
    watched_s = 0
    for _ in range(2):
        run = start(*RUN, "--config", "c.yaml")
        first = run.next_record()
        wait_for(lambda: totals().get("door", {}).get("watched_s", 0) > watched_s + 1)  # noqa: B023
        last = run.next_record()
        run.kill()
        run.wait()
        before, watched_s = watched_s, totals()["door"]["watched_s"]
        assert watched_s - before > last["time"] - first["time"] - 5
    assert sqlite3.connect("h.db").execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_blind_hour_has_no_count_and_a_quiet_one_has_zero(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    noon = when("2026-01-05T12:00+00:00")
    keep({noon: {"watched_s": 60}, noon + 3600: {}, noon + 10_800: {"went_in": 2, "watched_s": 9}})
    lines = call(*CORALSEG, "report", "h.db", "--by", "hour", "--csv").stdout.splitlines()
    assert lines == [
        "start,camera,name,in,out,arrived,occupied_s,coverage,watched_s",
        "2026-01-05T12:00:00+00:00,cam,door,0,0,,,,60.0",
        "2026-01-05T13:00:00+00:00,cam,door,,,,,,0.0",
        "2026-01-05T14:00:00+00:00,cam,door,,,,,,0.0",
        "2026-01-05T15:00:00+00:00,cam,door,2,0,,,,9.0",
    ]
    table = call(*CORALSEG, "report", "h.db", "--by", "hour").stdout.splitlines()
    assert ["blind or off" in line for line in table] == [False, False, True, True, False]


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", "2026-03-29", 23),
        ("Europe/Berlin", "2026-10-25", 25),
        ("America/Santiago", "2026-09-06", 23),  # a day with no midnight
        ("Asia/Kathmandu", "2026-10-25", 24),
    ],
)
def test_days_and_hours_are_local_across_a_clock_change(monkeypatch, zone, day, hours):
    monkeypatch.setenv("TZ", zone)
    first = when(f"{day}T00:00+00:00") - 86_400
    keep({first + 900 * n: {"went_in": 1, "watched_s": 60} for n in range(3 * 96)})
    days = "--since", day, "--until", day
    (whole,) = report_of("report", "h.db", *days)
    rows = report_of("report", "h.db", "--by", "hour", *days)
    assert whole["in"] == 4 * hours and [row["in"] for row in rows] == [4] * hours
    assert whole["start"] == rows[0]["start"] and len({row["start"] for row in rows}) == hours
    assert all(row["start"].startswith(day) and row["start"][14:19] == "00:00" for row in rows)


def test_a_clock_that_started_in_1970_adds_no_rows_for_the_years_between():
    keep({86_400: {"watched_s": 60}, when("2026-01-05T12:00+00:00"): {"watched_s": 60}})
    assert len(report_of("report", "h.db", "--by", "hour")) == 3


def test_stalls_and_darkness_are_not_watched(live):
    live.show([person_at()] * 6)
    live.show([person_at()], step_s=30)
    live.show([GROUND * 0] * 5 + [person_at()] * 6)
    live.history.close()
    assert [each["watched_s"] for each in totals().values()] == pytest.approx([2, 2], abs=0.15)


def test_a_line_keeps_its_history_when_renamed_and_turned(live):
    live.show(WALK)
    reload(live, lines=[Line("front", "person", DOOR.points[::-1])])
    live.show(WALK[::-1] + WALK)
    live.history.close()
    found = totals()
    assert "door" not in found and (found["front"]["in"], found["front"]["out"]) == (1, 2)


def test_so_it_does_across_a_restart():
    keep({0: {"went_in": 3, "watched_s": 60}})
    keep({60: {"went_in": 1}}, Line("door", "person", [(0.4, 1), (0.5, 0)]))
    assert totals() == {"door": {"in": 1, "out": 3, "watched_s": 60}}


def test_a_slow_or_full_disk_delays_no_frame_and_loses_nothing(live, monkeypatch):
    add, is_full, is_slow = store.add, [True], threading.Lock()

    def failing(path, batches):
        with is_slow:
            if is_full[0]:
                raise sqlite3.OperationalError("database or disk is full")
        add(path, batches)

    monkeypatch.setattr(store, "add", failing)
    with is_slow:
        live.show(WALK)
    wait_for(lambda: "Free some space" in (live.health.problem or ""))
    live.show(WALK[::-1])
    is_full[0] = False
    wait_for(lambda: "history" not in (live.health.problem or ""))
    live.history.close()
    assert (totals()["door"]["in"], totals()["door"]["out"]) == (1, 1)


def test_counts_that_cannot_be_written_at_the_end_are_an_error(live):
    live.show(WALK)
    Path("other").write_text("not a database" * 99)
    Path("other").replace("h.db")
    live.show(WALK[::-1])
    with pytest.raises(OutputError, match="last counts are lost"):
        live.history.close()


def test_names_stay_text():
    keep({0: {"watched_s": 60}}, Line('@sum, "x"', "person", DOOR.points))
    (row,) = csv.DictReader(call(*CORALSEG, "report", "h.db", "--csv").stdout.splitlines())
    assert row["name"] == '\'@sum, "x"' and list(totals()) == ['@sum, "x"']


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 2", "newer coralseg"),
        ("PRAGMA application_id = 0", "not a history"),
        (None, "not a database"),
    ],
)
def test_another_kind_of_file_is_refused_and_left_alone(change, cause):
    keep({0: {}})
    if change:
        sqlite3.connect("h.db", isolation_level=None).execute(change)
    else:
        Path("h.db").write_text(json.dumps(["notes"] * 99))
    content = Path("h.db").read_bytes()
    assert cause in error_of(*CORALSEG, "report", "h.db", status=2)
    assert cause in error_of(*RUN, "--model", WALL, "--demo", "--history", "h.db", status=2)
    assert Path("h.db").read_bytes() == content


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["none.db"], "no file"),
        (["h.db", "--since", "yesterday"], "a date such as"),
        (["h.db", "--since", "2026-02-02", "--until", "2026-01-01"], "Swap"),
    ],
)
def test_a_wrong_report_is_refused(flags, cause):
    keep({0: {}})
    assert cause in error_of(*CORALSEG, "report", *flags, status=2)


def test_pictures_are_sent_to_csv(run):
    assert "--csv" in error_of(*run, "--input", "in.png", "--history", "h.db", status=2)
