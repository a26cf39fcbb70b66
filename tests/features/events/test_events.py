"""--events and --keep."""

import errno
import json
import os
import resource
import signal
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support import call, core_of, run_of, save_video, scene, wait_for

from coralseg_runtime import Feed, Segmenter, Site, Zone
from coralseg_runtime.core.stream.attachment import Attachment
from coralseg_runtime.features.events.folder import EventFolder
from coralseg_runtime.features.events.saving import SavedEvents

RED, GREEN = 0, 1


@pytest.fixture
def watch(colors):
    """Starts events for a camera with a zone for green, whose `show` puts frames through."""
    with Segmenter(colors.plain) as segmenter:

        def watch(folder="events", max_age_s=1000, **style):
            Path(folder).mkdir()
            feed, zones = Feed(), [Zone("gate", "green", hold_s=0, max_age_s=max_age_s)]
            stream = segmenter.stream(feed, name="a", zones=zones)
            saved = SavedEvents(run_of(stream, events=folder, keep=10**9, no_legend=True, **style))
            ((saver,),) = saved.open([core_of(stream)])
            attachment = Attachment(core_of(stream), saver)

            def show(*pictures):
                for picture in pictures:
                    feed.push(picture)
                    assert stream.poll(30)

            recent, snapshot = saved.folder.recent, saved.folder.snapshot
            return SimpleNamespace(
                stream=stream, show=show, close=attachment.close, recent=recent, snapshot=snapshot
            )

        yield watch


def add(folder, time=1e9, zone="gate"):
    folder.add({"camera": "a", "zone": zone, "time": time, "coverage": 0.5}, b"x" * 1000)
    return folder.recent(1)[0]["id"]


def test_a_recording_gives_an_event_each_time_a_zone_becomes_occupied(run):
    save_video("clip.avi", [scene(color) for color in [RED, GREEN, GREEN, GREEN] * 20])
    Path("c.yaml").write_text("events: e\nzones: {gate: {classes: green, above: 0.5, hold_s: 0}}")
    assert not call(*run, "--config", "c.yaml", "--input", "clip.avi").stdout
    records = [json.loads(path.read_text()) for path in sorted(Path("e").glob("*.json"))]
    assert [record["frame"]["sequence"] for record in records] == list(range(1, 80, 4))
    last = records[-1]
    assert (last["camera"], last["zone"], last["state"]) == ("default", "gate", "occupied")
    assert last["coverage"] > 0.9 and len(os.listdir("e")) == 40
    assert cv2.imread(f"e/{last['snapshot']}").shape == (48, 64, 3)


def test_snapshots_hold_to_blur(watch):
    picture, detail = scene(GREEN, 240, 320), {}
    picture[:, ::4, GREEN] = 150
    for folder, blur in (("sharp", None), ("blurred", "green")):
        events = watch(folder, blur=blur, opacity=0)
        events.show(picture)
        events.close()
        (event,) = events.recent(10)
        assert set(event) >= {"id", "camera", "zone", "time", "coverage", "kind", "label"}
        snapshot = cv2.imdecode(np.frombuffer(events.snapshot(event["id"]), np.uint8), 1)
        detail[folder] = snapshot[120:200, 150:280, GREEN].std()
    assert detail["blurred"] < detail["sharp"] / 5


def test_an_outage_saves_nothing(watch):
    events = watch(max_age_s=0.1)
    events.show(scene(GREEN))
    wait_for(lambda: events.stream.zones["gate"].state == "unknown")
    events.show(scene(GREEN))
    events.close()
    assert len(events.recent(10)) == 1


def test_names_keep_their_order_across_restarts_and_a_wrong_clock(tmp_path):
    ids = [add(EventFolder(tmp_path, 10**9), time, "../ü b") for time in (2e9, 2e9, 0, 1e9)]
    folder = EventFolder(tmp_path, 10**9)
    folder.tidy()
    assert [event["id"] for event in folder.recent(9)] == ids[::-1] == sorted(set(ids))[::-1]
    for path in tmp_path.glob("0*"):
        path.unlink()
    assert add(EventFolder(tmp_path, 10**9), 2e9, "../ü b") not in ids


def test_keep_removes_the_oldest_events_and_nothing_else(tmp_path):
    path = tmp_path / "events"
    folder = EventFolder(path, 4000)
    first = add(folder)
    mine = ["holiday.jpg", "00000001.json", f"{first} (copy).jpg", f"{first}.txt", ".partial"]
    for name in mine:
        (path / name).write_bytes(b"x" * 9000)
    link, subfolder = f"{first[:-8]}00000000.jpg", f"{first[:-8]}00000001.jpg"
    (path / link).symlink_to(path / "holiday.jpg")
    (path / subfolder).mkdir()
    (path / f".{first}.jpg.partial").touch()

    def left(ids):
        return {*mine, link, subfolder, *(i + suffix for i in ids for suffix in (".jpg", ".json"))}

    folder = EventFolder(path, 4000)
    ids = [add(folder, time=1e9 - step) for step in range(6)]
    assert set(os.listdir(path)) == left(ids[-3:])
    assert folder.snapshot(ids[-1]) == b"x" * 1000
    for wrong in (first, "holiday", link[:-4], f"../events/{ids[-1]}", "\0", ""):
        assert folder.snapshot(wrong) is None
    EventFolder(path, 10).tidy()
    assert set(os.listdir(path)) == left(ids[-1:])


def test_a_full_disk_is_reported_and_leaves_no_half_event(watch, caplog):
    events = watch()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        events.show(scene(GREEN), scene(RED))
        problem = wait_for(lambda: events.stream.health.problem)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "Cannot save events" in problem and problem in caplog.text and not os.listdir("events")
    events.show(scene(GREEN))
    events.close()
    assert len(os.listdir("events")) == 2 and events.stream.health.problem is None


def test_a_slow_disk_holds_up_no_live_frame_and_loses_no_event(watch, monkeypatch):
    events, disk = watch(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: disk.wait())
    events.show(*[scene(GREEN), scene(RED)] * 30)
    wait_for(lambda: "stalled" in (events.stream.health.problem or ""))
    assert not list(Path("events").glob("0*"))
    disk.set()
    events.close()
    assert len(events.recent(100)) == 30 and "stalled" not in str(events.stream.health.problem)


def test_a_stuck_disk_does_not_fill_the_memory(watch, monkeypatch, caplog):
    events, disk = watch(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: disk.wait())
    events.show(*[scene(GREEN, 1080, 1920), scene(RED, 1080, 1920)] * 8)
    disk.set()
    events.close()
    assert 0 < len(events.recent(100)) < 8 and "too slow" in caplog.text


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "Free some space"),
        (OSError(errno.EIO, "Input/output error"), "Check the disk"),
        (ValueError("a slip"), "ValueError: a slip. This is a bug"),
    ],
)
def test_the_remedy_fits_the_cause(watch, monkeypatch, error, remedy):
    events = watch()
    monkeypatch.setattr(os, "fsync", failing(error))
    events.show(scene(GREEN))
    events.close()
    problem = events.stream.health.problem
    assert remedy in problem and ("space" in problem) == ("space" in remedy)


@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_a_run_starts_on_a_disk_that_has_gone_bad(monkeypatch, caplog, trouble):
    """Exit 2 would keep the service down for good."""
    if trouble == "full":
        monkeypatch.setattr(Path, "mkdir", failing(OSError(errno.ENOSPC, "It is full")))
    else:
        Path("e").mkdir()
        error, access = OSError(errno.EROFS, "It is read-only"), os.access
        monkeypatch.setattr(
            os, "access", lambda path, *a: os.path.basename(path) != "e" and access(path, *a)
        )
        read_only = os.statvfs_result((*os.statvfs(".")[:8], os.ST_RDONLY, 255))
        monkeypatch.setattr(os, "statvfs", lambda _: read_only)
        monkeypatch.setattr(tempfile, "TemporaryFile", failing(error))
    Site({"demo": True, "events": "e"}).close()
    assert f"Cannot save events in {os.path.abspath('e')}: It is {trouble}" in caplog.text


def test_an_event_that_was_moved_away_is_no_longer_listed(tmp_path):
    folder = EventFolder(tmp_path, 10**9)
    ids = [add(folder) for _ in range(2)]
    (tmp_path / f"{ids[1]}.jpg").rename(tmp_path / "kept.jpg")
    assert [event["id"] for event in folder.recent(9)] == ids[:1]
