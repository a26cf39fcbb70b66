"""What a run removes, and what it does when its disk runs short."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import call, read_video, records, save_video, scene, wait_for

from coralseg_runtime import Site
from coralseg_runtime.features.recording import space
from coralseg_runtime.features.recording.splitting import Splitting

ZONES = {"z": {"classes": ["red", "green", "blue"]}}


@pytest.fixture
def disk(monkeypatch):
    """Its `free` is what every folder reports."""
    disk = SimpleNamespace(free=199_000_000, total=8_000_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    monkeypatch.setattr(space, "_LOOK_S", 0.01)
    return disk


def site_of(colors, **config):
    return Site({"model": colors.plain, "source": "demo", "size": "64x48", **config})


def make(name, size, written=None):
    Path(name).parent.mkdir(exist_ok=True)
    with open(name, "wb") as file:
        file.truncate(size)  # sparse, so it takes no room
    if written:
        os.utime(name, (written, written))
    return Path(name)


def written(folder="out"):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {str(path): path.stat().st_size for path in files}


def skip_results(stream, count=5):
    for _ in range(count):
        assert stream.poll(30)


@pytest.mark.parametrize("keep", [(), ("--keep", "500M")])
def test_nothing_is_removed_unless_keep_is_given(run, keep):
    names = [f"v-2020010{day}T000000Z.mp4" for day in (1, 2)] + ["l-20200101T000000Z.jsonl"]
    names += [f"e/0000000{n}_20200101T000000Z_a_z_0000000{n}.jpg" for n in (1, 2)]
    earlier = [make(name, 10**9) for name in names]
    Path("c.yaml").write_text("zones: {z: {classes: [red, green, blue]}}")
    flags = ("--output", "v.mp4", "--jsonl", "l.jsonl", "--split", 1, "--events", "e", *keep)
    call(*run, "--config", "c.yaml", "--demo", "--size", "64x48", "--frames", 3, *flags)
    assert [path.exists() for path in earlier] == [not keep] * 5


@pytest.mark.parametrize("restarts", [False, True])
def test_files_go_in_the_order_of_writing_whatever_the_clock_says(restarts):
    def start():
        splitting = Splitting(1, 3500)
        splitting.add_series(Path("a/v.mp4"))
        splitting.add_series(Path("b/l.jsonl"))
        return splitting

    Path("a").mkdir(), Path("b").mkdir()
    splitting, files = start(), []
    for step, day in enumerate([20000, 20001, 3, 2, 30000, 1, 3, 20001, 5, 4]):
        date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(day * 86400))
        name = f"b/l-{date}.jsonl" if step % 2 else f"a/v-{date}.mp4"
        files.append(make(name, 1000, written=day * 86400))
        splitting = start() if restarts else splitting
        splitting.tidy()
        assert {*written("a"), *written("b")} == set(map(str, files[-3:]))


def test_the_video_that_is_being_written_stays():
    splitting = Splitting(1, 10)
    splitting.add_series(Path("v.mp4"))
    first = make(splitting.begin(Path("v.mp4"), 1e9), 1000)
    second = make(splitting.begin(Path("v.mp4"), 0), 1000)
    assert first.exists()  # it was still being finished
    splitting.tidy()
    assert second.exists() and not first.exists()


@pytest.mark.parametrize("order", ['{"v-2', "[1]", '{"a": null}'])
def test_a_clock_that_is_behind_costs_none_of_the_new_files(colors, order):
    names = ["v-20990101T000000Z.mp4", "l-20990102T000000Z.jsonl", "v-20990103T000000Z.mp4"]
    earlier = [make(name, 10**6, written=4e9 + step) for step, name in enumerate(names)]
    Path(".v.mp4.order").write_text(order)
    Path("l.jsonl").write_text("the last run's\n")
    with site_of(colors, output="v.mp4", jsonl="l.jsonl", split=1, keep="1M", frames=2) as site:
        site.wait()
    assert not any(path.exists() for path in earlier)
    assert [read_video(path)[0] != [] for path in Path().glob("v-*")] == [True]
    assert [path.read_text() for path in Path().glob("l-*")] == ["the last run's\n"]


@pytest.mark.parametrize(
    "config",
    [
        {"output": "out/v.mp4"},
        {"output": "out/v.mp4", "split": 600},
        {"output": "out/"},
        {"masks": "out"},
        {"jsonl": "out/l.jsonl"},
    ],
    ids=str,
)
def test_a_cameras_files_pause_while_the_disk_is_short(colors, disk, config):
    with site_of(colors, **config) as site:
        stream = site.streams["default"]
        wait_for(lambda: "under 200 MB free" in (stream.health.problem or ""))
        skip_results(stream)
        assert not written()
        disk.free = 200_000_000
        wait_for(lambda: written() and not stream.health.problem)


def test_a_paused_video_plays_and_goes_on_in_a_new_file(segmenter, disk):
    disk.free = 10**9
    with segmenter.stream("demo", size_wh=(64, 48)) as stream, stream.record("out/v.mp4"):
        wait_for(written)
        disk.free = 10**8
        wait_for(lambda: "paused" in (stream.health.problem or ""))
        disk.free = 10**9
        wait_for(lambda: len(written()) == 2)
    assert [read_video(name)[0] != [] for name in written()] == [True, True]
    assert stream.health.problem is None


def test_events_pause_and_the_watching_goes_on(colors, disk):
    with site_of(colors, events="out", zones=ZONES) as site:
        stream = site.streams["default"]
        wait_for(lambda: stream.zones["z"].state == "occupied")
        wait_for(lambda: "events folder" in (stream.health.problem or ""))
        skip_results(stream)
        disk.free = 10**9
        wait_for(lambda: not stream.health.problem)
    assert not written()


@pytest.mark.parametrize("name", ["v.mp4", "l.jsonl"])
def test_keep_makes_room_for_a_paused_file(colors, disk, name):
    stem, suffix = name.split(".")
    oldest, _ = (make(f"{stem}-2020010{day}T000000Z.{suffix}", 10**6) for day in (1, 2))
    with site_of(colors, split=600, keep="1M", **{"output" if stem == "v" else "jsonl": name}):
        wait_for(lambda: not oldest.exists())


def test_what_cannot_fill_a_disk_does_not_pause(colors, disk, capfd):
    with site_of(colors, output="now.jpg", jsonl="-", frames=2) as site:
        site.wait()
    assert os.path.exists("now.jpg") and len(records(capfd.readouterr().out)) == 2
    clip = str(save_video("in.avi", [scene(0)] * 3))
    config = {"source": clip, "masks": "out", "events": "e", "zones": ZONES}
    with Site({"model": colors.plain, **config}) as site:
        site.wait()
    assert len(written()) == 3 and len(written("e")) == 2
