"""A stream's readers, its Feed, and what it does to frames before the model."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import RUN, call, records, run_script, save_video, scene, stripes, wait_for

from coralseg_runtime import (
    DeviceError,
    Feed,
    Segmenter,
    SourceError,
    StaleResultError,
    UsageError,
)
from coralseg_runtime.core.stream import ordered
from coralseg_runtime.engine.leases import Slot


def keep_calling_latest(stream, is_over):
    seen = set()
    while not is_over.wait(0.001):
        try:
            seen.add(stream.latest(max_age_s=60, timeout_s=0).frame.sequence)
        except StaleResultError:
            continue
    return seen


def test_latest_takes_nothing_from_a_loop_over_a_video(segmenter):
    stream, is_over = segmenter.stream(save_video("v.avi", [scene(0)] * 120)), threading.Event()
    results = iter(stream)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(keep_calling_latest, stream, is_over)
        sequences = [time.sleep(0.002) or result.frame.sequence for result in results]
        is_over.set()
    assert sequences == list(range(120)) and other.result()


def test_two_loops_over_a_video_each_get_every_frame(segmenter):
    stream, both = segmenter.stream(save_video("v.avi", [scene(0)] * 40)), threading.Barrier(2)

    def read(pause_s):
        results = iter(stream)
        both.wait()
        return [time.sleep(pause_s) or result.frame.sequence for result in results]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(read, (0, 0.005))) == [list(range(40))] * 2


def test_live_readers_each_get_every_result(segmenter):
    feed, seen = Feed(), ([], [])
    with ThreadPoolExecutor(2) as pool, segmenter.stream(feed) as stream:
        for own in seen:
            pool.submit(lambda own=own: [own.append(result.frame.header) for result in stream])
        for number in range(20):
            feed.push(scene(0), header=number)
            wait_for(lambda n=number: stream.latest(60, 30).frame.header == n)
            wait_for(lambda n=number: all(n in own for own in seen))
        assert stream.health.drops == 0
    assert seen == (list(range(20)),) * 2


@pytest.mark.parametrize("read", [lambda s: s.poll(3), next, lambda s: next(iter(s))])
def test_a_feeds_result_waits_for_a_reader_that_comes_late(segmenter, read):
    feed = Feed()
    with segmenter.stream(feed) as stream:
        feed.push(scene(0), header="mine")
        wait_for(lambda: stream.health.frames)
        time.sleep(0.1)
        assert read(stream).frame.header == "mine" and stream.poll(0) is None


def test_what_a_camera_saw_before_an_outage_is_no_news(segmenter):
    with segmenter.stream("demo", size_wh=(64, 48), fps=0.1) as stream:
        wait_for(lambda: stream.health.state == "stale")
        assert stream.poll(0) is None


def test_a_frame_is_not_taken_while_it_would_wait_for_the_host(segmenter, monkeypatch):
    finish, taken_at = Slot.finish, []

    def slow(self, outputs):
        taken_at.append(time.monotonic())
        self.timings["host_ms"] += 300
        return finish(self, outputs)

    monkeypatch.setattr(Slot, "finish", slow)
    with segmenter.stream("demo", size_wh=(64, 48), fps=100) as stream:
        wait_for(lambda: stream.health.frames >= 8)
    assert taken_at[7] - taken_at[0] > 0.9  # a slower machine can only make it longer


def test_a_file_run_gives_up_on_a_tpu_that_stays_away(rig, colors, monkeypatch):
    monkeypatch.setattr(ordered, "_DEVICE_PATIENCE_S", 0.3)
    video = save_video("v.avi", [scene(0)] * 5)
    with Segmenter(colors.compiled, device="edgetpu") as segmenter:
        rig.set("tpu_count", 0)
        with pytest.raises(DeviceError):
            segmenter.stream(video).poll(20)


def test_segment_waits_for_the_tpu_when_asked_to(rig, colors):
    rig.set("tpu_count", 0)
    with Segmenter(colors.compiled, device="edgetpu", wait=True) as segmenter:
        threading.Timer(0.5, rig.set, ("tpu_count", 1)).start()
        assert segmenter.segment(scene(2)).mask[-1, -1] == 2


def test_a_feed_carries_the_header_and_copies_the_picture(segmenter):
    feed, header, bgr = Feed(), object(), scene(0)[..., ::-1].copy()
    with segmenter.stream(feed) as stream:
        with pytest.raises(StaleResultError):
            stream.latest(timeout_s=0)
        feed.push(bgr, color="bgr", header=header)
        bgr[:] = 0
        result = stream.latest(60, 30)
    assert result.frame.header is header and result.coverage("red") == 1
    assert result.frame.color == "rgb" and np.array_equal(result.frame.image, scene(0))


def test_a_feed_never_waits_and_the_newest_wins(rig, colors):
    rig.set("tpu_ms", 200)
    feed = Feed()
    with Segmenter(colors.compiled) as segmenter, segmenter.stream(feed) as stream:
        for number in range(200):
            feed.push(scene(0), header=number)
        wait_for(lambda: stream.latest(60, 30).frame.header == 199)
        assert stream.health.frames < 100 < stream.health.drops


def test_a_feed_refuses_what_is_no_picture():
    with pytest.raises(SourceError, match="None"):
        Feed().push(None)
    with pytest.raises(UsageError, match="color"):
        Feed().push(scene(0), color="yuv")


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("is_live", [False, True])
def test_rotate_comes_before_the_model(segmenter, degrees, is_live):
    (picture, mask), feed = stripes(), Feed()
    feed.push(picture)
    source = feed if is_live else save_video("v.avi", [picture])
    result = segmenter.stream(source, rotate=degrees).latest(60, 30)
    upright = np.rot90(mask, -degrees // 90)
    assert result.frame.size_hw == upright.shape and (result.mask == upright).mean() > 0.97


def test_max_fps_takes_a_videos_frames_by_their_time(colors):
    video = save_video("v.avi", [scene(0)] * 50, fps=25)
    lines = records(call(*RUN, "--model", colors.plain, "--input", video, "--max-fps", 2).stdout)
    assert [line["position_s"] for line in lines] == [0, 0.52, 1, 1.52]


def test_max_fps_limits_a_live_source(segmenter):
    with segmenter.stream("demo", size_wh=(64, 48), max_fps=5) as stream:
        times = [next(stream).frame.captured_at for _ in range(8)]
    assert times[-1] - times[0] > 1  # a slower machine can only make it longer


@pytest.mark.parametrize(
    "keywords", [{"rotate": 45}, {"max_fps": 0}, {"max_fps": "2"}, {"name": ""}, {"zones": ["a"]}]
)
def test_a_wrong_keyword_is_named(segmenter, keywords):
    with pytest.raises(UsageError, match=next(iter(keywords))):
        segmenter.stream("demo", **keywords)


@pytest.mark.parametrize("size", [640, "640x480", (640, 0), (640, 480, 3)])
def test_a_wrong_size_is_named(segmenter, size):
    with pytest.raises(UsageError, match="size_wh cannot"):
        segmenter.stream("demo", size_wh=size)


@pytest.mark.parametrize("fault", ["tpu_abort", "tpu_error"])
def test_a_dead_tpus_memory_does_not_wait_for_the_garbage_collector(rig, colors, fault):
    def mappings():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return sum("rw-s" in line and "(deleted)" in line for line in lines)

    gc.collect()
    gc.disable()
    try:
        with Segmenter(colors.compiled, device="edgetpu", wait=True) as segmenter:
            before = mappings()
            for _ in range(5):
                rig.set(fault)
                segmenter.segment(scene(0))
            assert mappings() <= before + 1
    finally:
        gc.enable()


@pytest.mark.parametrize("call_", ["stream.latest(99, 0)", "stream.zones", "feed.push(picture)"])
def test_an_interrupted_caller_leaves_the_stream_working(call_):
    code = f"""
import itertools, os
from concurrent.futures import ThreadPoolExecutor, wait
from support import interrupt_at, scene
from coralseg_runtime import Feed, Segmenter
feed, picture, other = Feed(), scene(0), ThreadPoolExecutor(1)
stream = Segmenter(threads=1).stream(feed)
feed.push(picture)
stream.latest(99, 30)
for step in itertools.count():
    try:
        interrupt_at(step)
        {call_}
        sys.setprofile(None)
        break
    except KeyboardInterrupt:
        pass
    if not wait([other.submit(lambda: (feed.push(picture), stream.health))], 10).done:
        os._exit(3)
print(step > 3)
"""
    assert run_script(code) == "True\n"
