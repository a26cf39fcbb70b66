"""`on_event`, `async for`, and what a stream's readers cannot do to each other."""

import asyncio
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import core_of, load, save_video, scene, stripes, wait_for

from coralseg_runtime import Feed, Ground, Segmentation, SourceError, UsageError, Zone

RED, GREEN = 0, 1
STATES = ("occupied", "clear", "unknown")


def gate(max_age_s=100):
    return [Zone("gate", "green", hold_s=0, max_age_s=max_age_s)]


def states(events):
    return [event.kind for event in events if event.kind in STATES]


def show(feed, stream, *colors):
    for color in colors:
        feed.push(scene(color))
        result = stream.poll(30)
    return result


def test_events_come_with_their_results(segmenter):
    feed, events = Feed(), []
    with segmenter.stream(feed, name="a", zones=gate(), on_event=events.append) as stream:
        result = show(feed, stream, RED, RED, GREEN)
    assert states(events) == ["clear", "occupied"] and states(result.events) == ["occupied"]
    event = result.events[0]
    assert event in events and event.result is result and events[-1].result.coverage("green") == 1
    assert (event.camera, event.name, event.label, event.track_id) == ("a", "gate", None, None)
    assert event.time == pytest.approx(result.to_dict()["time"], abs=0.1)
    assert result.to_dict()["events"][0] == {
        "kind": "occupied",
        "name": "gate",
        "label": None,
        "track_id": None,
    }


def test_a_camera_that_stops_gives_unknown_without_a_result(segmenter):
    feed, events = Feed(), []
    with segmenter.stream(feed, zones=gate(0.5), on_event=events.append) as stream:
        wait_for(lambda: show(feed, stream, RED) and "clear" in states(events))
        wait_for(lambda: events[-1].kind == "unknown")
        assert events[-1].result is None and stream.zones["gate"].state == "unknown"


def test_a_result_that_comes_too_late_gives_no_clear(segmenter):
    feed, events = Feed(), []
    with segmenter.stream(feed, zones=gate(1e-6), on_event=events.append) as stream:
        show(feed, stream, RED, RED, GREEN)
    assert states(events)[0] == "occupied" and "clear" not in states(events)


def test_a_stream_that_fails_gives_unknown(segmenter):
    Path("d").mkdir()
    cv2.imwrite("d/a.png", scene(GREEN))
    Path("d/b.png").write_text("no picture")
    events = []
    with segmenter.stream("d", zones=gate(), on_event=events.append) as stream:
        assert next(stream)
        with pytest.raises(SourceError):
            next(stream)
    assert states(events) == ["occupied", "unknown"]


def test_a_slow_callback_delays_no_frame_and_loses_no_event(segmenter, caplog):
    feed, events, may_go_on = Feed(), [], threading.Event()

    def on_event(event):
        may_go_on.wait()
        events.append(event)

    with segmenter.stream(feed, zones=gate(), on_event=on_event) as stream:
        show(feed, stream, *(RED, GREEN) * 20)
        assert "on_event is slow" in wait_for(lambda: stream.health.problem)
        may_go_on.set()
    assert states(events) == ["clear", "occupied"] * 20 and "on_event is slow" in caplog.text


def test_a_callback_that_raises_is_reported_and_called_again(segmenter, caplog):
    feed, events = Feed(), []
    with segmenter.stream(feed, zones=gate(), on_event=lambda e: events.append(e) / 0) as stream:
        show(feed, stream, RED, GREEN, RED)
        wait_for(lambda: "on_event raised TypeError" in (stream.health.problem or ""))
    assert states(events) == ["clear", "occupied", "clear"]
    assert caplog.text.count("on_event raised") == 1


def test_a_callback_that_could_never_run_is_refused(segmenter):
    async def coroutine(event): ...

    for wrong in ("print", coroutine):
        with pytest.raises(UsageError, match="on_event"):
            segmenter.stream("demo", on_event=wrong)


def test_two_async_loops_each_get_every_frame(segmenter):
    stream = segmenter.stream(save_video("v.avi", [scene(RED)] * 30))

    async def read(results, pause_s):
        return [await asyncio.sleep(pause_s, result.frame.sequence) async for result in results]

    async def both():
        return await asyncio.gather(read(stream.__aiter__(), 0), read(stream.__aiter__(), 0.005))

    assert asyncio.run(both()) == [list(range(30))] * 2


def test_an_async_loop_blocks_nothing_and_outlasts_a_timeout(segmenter):
    feed = Feed()

    async def read(stream):
        results, loop = stream.__aiter__(), asyncio.get_running_loop()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(results.__anext__(), 0.05)
        loop.call_later(0.05, lambda: feed.push(scene(RED), header="mine"))
        return [loop.call_soon(stream.close) and result.frame.header async for result in results]

    assert asyncio.run(read(segmenter.stream(feed))) == ["mine"]


def speckled():
    picture = scene(GREEN, 240, 320)
    picture[:, ::4, GREEN] = 150
    return picture


@pytest.mark.parametrize("blur", [lambda: "green", lambda: (name for name in ["green"])])
def test_nothing_that_a_reader_does_undoes_blur(segmenter, blur):
    stream = segmenter.stream(save_video("v.avi", [speckled()] * 20))
    stream.record("out/", blur=blur(), opacity=0, legend=False)
    for result in stream:
        result.mask[:] = RED
        result.frame.image[:] = 0
        assert result.coverage("red") == 1
    patches = [load(path)[120:200, 150:280, GREEN] for path in Path("out").iterdir()]
    assert len(patches) == 20 and all(p.std() < 5 and p.mean() > 150 for p in patches)


def test_each_reader_has_its_own_result(segmenter):
    feed = Feed()
    with segmenter.stream(feed, zones=gate()) as stream, ThreadPoolExecutor(1) as other:
        mine = show(feed, stream, GREEN)
        mine.mask[:], mine.confidence[:] = RED, 0
        mine.zones.clear()
        theirs = other.submit(stream.latest, 100).result()
        assert theirs.zones["gate"].state == "occupied"
        assert theirs.coverage("green") == 1 and theirs.confidence.min() > 0
        assert pickle.loads(pickle.dumps(theirs)).coverages() == {"green": 1}


def test_a_dropped_stream_ends_its_threads(segmenter):
    video, before = save_video("v.avi", [scene(RED)] * 50), set(threading.enumerate())
    for source in (video, "demo"):
        for result in segmenter.stream(source):
            assert result
            break
    for _ in segmenter.stream(video, zones=gate(), on_event=print):
        break
    wait_for(lambda: set(threading.enumerate()) <= before)


def test_a_stream_that_is_refused_keeps_no_camera(segmenter):
    before = set(threading.enumerate())
    with pytest.raises(UsageError, match="flor"):
        segmenter.stream("demo", ground=Ground(height_m=1, pitch_deg=9, fov_deg=70, free="flor"))
    assert set(threading.enumerate()) <= before


def test_a_dropped_stream_lives_as_long_as_its_output(segmenter):
    before = set(threading.enumerate())
    with segmenter.stream("demo", size_wh=(64, 48)).record("out/"):
        wait_for(lambda: len(list(Path("out").glob("*.jpg"))) > 3)
    wait_for(lambda: set(threading.enumerate()) <= before)


def test_a_change_to_stream_zones_is_refused(segmenter):
    with segmenter.stream(Feed(), zones=gate()) as stream:
        with pytest.raises(UsageError, match="only report"):
            stream.zones["n"] = Zone("n", "red")
        assert pickle.loads(pickle.dumps(stream.zones)) == stream.zones == dict(stream.zones)


def test_coverages_are_sorted_when_labels_share_a_name():
    mask = [[0] * 4 + [1] * 3 + [2] * 3]
    shares = Segmentation.from_mask(mask, ["a", "b", "b"]).coverages()
    assert list(shares.items()) == [("b", 0.6), ("a", 0.4)]


def test_a_zone_is_drawn_once_however_many_there_are(segmenter, monkeypatch):
    drawn, fill = [], cv2.fillPoly
    monkeypatch.setattr(cv2, "fillPoly", lambda *arguments: drawn.append(1) or fill(*arguments))
    corners = np.array([(0, 0), (0.5, 0), (0, 0.5)])
    zones, feed = [Zone(f"z{n}", "red", corners + n / 200) for n in range(64)], Feed()
    with segmenter.stream(feed, zones=zones) as stream:
        for _ in range(2):
            drawn.clear()
            feed.push(stripes()[0])
            assert stream.poll(30)
    assert not drawn


def test_callbacks_may_close_each_others_streams(segmenter):
    all_there, closed = threading.Barrier(3), []

    def close_both(event):
        if event.kind == "clear":
            all_there.wait(30)
            closed.append([stream.close() for stream in streams])

    feeds = [Feed(), Feed()]
    streams = [segmenter.stream(feed, zones=gate(), on_event=close_both) for feed in feeds]
    for feed in feeds:
        feed.push(scene(RED))
    all_there.wait(30)
    wait_for(lambda: len(closed) == 2, 20)


def test_events_that_a_stuck_callback_never_gets_are_counted(segmenter, caplog):
    feed, may_go_on = Feed(), threading.Event()
    stream = segmenter.stream(feed, zones=gate(), on_event=lambda _: may_go_on.wait())
    show(feed, stream, RED, GREEN, RED)
    core_of(stream)._subscriptions[0].finish(patience_s=0)
    may_go_on.set()
    assert re.search(r"on_event is stuck, so up to \d+ events are lost", caplog.text)


def test_a_loop_goes_on_where_a_cancelled_task_was(segmenter):
    stream, seen = segmenter.stream(save_video("v.avi", [scene(RED)] * 30)), []

    async def read():
        async for result in stream:
            seen.append(result.frame.sequence)

    async def cancel_and_go_on():
        task = asyncio.ensure_future(read())
        while len(seen) < 10:
            await asyncio.sleep(0)
        task.cancel()
        try:
            await task
        except asyncio.CancelledError:
            await asyncio.wait_for(read(), 20)

    asyncio.run(cancel_and_go_on())
    assert seen == list(range(30))
