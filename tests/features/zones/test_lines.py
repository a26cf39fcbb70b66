"""Lines in a stream, with a model that calls red "car" and green "person"."""

import time

import numpy as np
import pytest
from support import DATA, reload, save_video

from coralseg_runtime import Feed, Line, Segmenter, Zone
from coralseg_runtime.frames.demo import Demo

FAULTS = DATA.parent / "faults"
GROUND = np.random.RandomState(0).randint(70, 190, (18, 32, 1), np.uint8)
GROUND = GROUND.repeat(10, 0).repeat(10, 1).repeat(3, 2)
DOWN, UP, MOVED = [(0.5, 0), (0.5, 1)], [(0.5, 1), (0.5, 0)], [(0.4, 0), (0.45, 1)]


@pytest.fixture
def wall(data):
    with Segmenter(FAULTS / "wall" / "colours.tflite", threads=1) as segmenter:
        yield segmenter


class Camera:
    def __init__(self, wall, **keywords):
        self.feed, self.at_s, self.events = Feed(), time.monotonic() - 600, []
        self.stream = wall.stream(self.feed, **keywords)

    def show(self, *places, after_s=0.2):
        """People at these places."""
        image = GROUND.copy()
        for x in places:
            image[120:160, max(0, x - 8) : max(0, x + 8)] = 0, 255, 0
        self.at_s += after_s
        self.feed.push(image, captured_at=self.at_s)
        self.events += [(e.kind, e.track_id) for e in self.stream.poll(30).events if e.label]

    def walk(self, start, end, step=10):
        for x in range(start, end, step):
            self.show(x)


@pytest.mark.parametrize(
    ("video", "label", "points", "count"),
    [
        ("legs", "person", [(0, 0.65), (1, 0.65)], 0),
        ("post", "person", DOWN, 1),
        ("belt", "car", DOWN, 12),
        ("feet_below", "person", [(0.5, 0.1), (0.5, 0.95)], 1),
    ],
)
def test_the_shared_clips(wall, video, label, points, count):
    *_, last = wall.stream(FAULTS / "lines" / f"{video}.mp4", lines=[Line("l", label, points)])
    assert last.lines == {"l": {"in": count, "out": 0}}


def test_a_direction_that_cannot_be_told_is_a_problem_while_it_lasts(wall):
    camera = Camera(wall, lines=[Line("belt", "person", DOWN), Line("cars", "car", DOWN)])
    for step in range(12):
        camera.show(*range(35 * step % 60, 320, 60))
    assert "line 'belt' cannot tell which way" in camera.stream.health.problem
    assert camera.events == []
    camera.show()
    assert "cannot tell" not in (camera.stream.health.problem or "")


def test_someone_new_arrives_after_a_stall_and_an_empty_picture(wall):
    camera = Camera(wall, zones=[Zone("z", "person", above=0.001)], track=True)
    camera.show()
    for _ in range(10):
        camera.show(100)
    camera.show(after_s=4)
    camera.walk(100, 180)
    assert camera.events == [("arrived", 1), ("arrived", 2), ("departed", 1)]


@pytest.mark.parametrize("repeats", [0, 7])
def test_a_walker_arrives_once_through_a_freeze(wall, repeats):
    camera = Camera(wall, zones=[Zone("z", "person", above=0.001)], track=True)
    camera.show()
    camera.walk(10, 100, 20)
    for _ in range(repeats):
        camera.show(90)
    camera.show(250, after_s=1.6 - 0.2 * repeats)
    camera.walk(270, 310, 20)
    assert camera.events == [("arrived", 1)]


def test_a_slow_stream_keeps_an_id_that_is_missed_once(wall):
    camera = Camera(wall, lines=[Line("door", "person", DOWN)])
    for places in [100], [115], [130], [145], [], [175], [190]:
        camera.show(*places, after_s=10)
    assert camera.events == [("in", 1)]


@pytest.mark.parametrize(
    ("lines", "counts"),
    [
        ({"front": DOWN}, {"front": (2, 0)}),
        ({"door": UP}, {"door": (0, 2)}),
        ({"front": UP}, {"front": (0, 2)}),
        ({"door": MOVED}, {"door": (1, 0)}),
        ({"door": MOVED[::-1]}, {"door": (0, 1)}),
        ({"front": MOVED}, {"front": (0, 0)}),
        ({"copy": DOWN, "door": DOWN}, {"copy": (0, 0), "door": (2, 0)}),
        ({"door": [(0.9, 0), (0.9, 1)], "far": DOWN}, {"door": (0, 0), "far": (2, 0)}),
    ],
)
def test_counts_follow_a_line_that_is_renamed_or_turned_round(wall, lines, counts):
    """The second walker is on the line at the reload."""
    far = Line("far", "person", [(0.9, 0), (0.9, 1)])
    camera = Camera(wall, lines=[Line("door", "person", DOWN), far])
    camera.walk(120, 200)
    camera.show(after_s=5)
    camera.walk(122, 170)
    reload(camera.stream, lines=[Line(name, "person", ends) for name, ends in lines.items()])
    camera.walk(172, 200)
    assert {n: (c["in"], c["out"]) for n, c in camera.stream.lines.items()} == counts


def test_a_quarter_turn_swaps_no_counts(wall):
    camera = Camera(wall, lines=[Line("door", "person", DOWN)])
    camera.walk(120, 200)
    reload(camera.stream, lines=[Line("door", "person", [(0.9, 0.52), (0.1, 0.5)])])
    camera.show(after_s=1)
    assert camera.stream.lines["door"] == {"in": 1, "out": 0}


@pytest.mark.one_stack
def test_the_demo_crosses_the_line_of_the_door_guide():
    demo = Demo()
    clip = save_video("demo.avi", [demo.scene_at(n / 5) for n in range(70)], 5)
    lines = [Line(str(x), "person", [(x, 0.05), (x, 0.95)]) for x in (0.33, 0.37, 0.41)]
    with Segmenter(device="cpu", threads=1) as segmenter:
        *_, last = segmenter.stream(clip, lines=lines)
    assert all(1 <= count <= 2 for counts in last.lines.values() for count in counts.values())
