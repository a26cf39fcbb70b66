"""Scenes that counters get wrong, as boxes in a picture of 640x640."""

import numpy as np
import pytest

from coralseg_runtime import Line
from coralseg_runtime.features.zones.line_watch import LineWatch
from coralseg_runtime.features.zones.track import Sighting
from coralseg_runtime.features.zones.tracks import Tracks

SIDE = 640
UPRIGHT, LEVEL = [(0.5, 0), (0.5, 1)], [(1, 0.5), (0, 0.5)]  # "in" is rightwards, and downwards
WAYS = pytest.mark.parametrize("way", ["right", "left", "down", "up"])
RATES = pytest.mark.parametrize("fps", [2, 5, 30])


class Counter:
    def __init__(self, points=UPRIGHT, classes=("a",)):
        self.watch, self.tracks = LineWatch(Line("l", classes, points), classes), Tracks()
        self.ids, self.labels, self.doubts, self.at_s = set(), [], 0, 0.0

    def see(self, frames, fps, label="a"):
        for boxes in frames:
            self.at_s += 1 / fps
            clipped = np.clip(boxes, 0, SIDE).tolist()
            seen = [
                Sighting(tuple(b), 1.0, label) for b in clipped if min(b[2] - b[0], b[3] - b[1]) > 2
            ]
            found = self.tracks.update(seen, self.at_s)
            self.ids |= {track.id for track in found if track}
            crossings = self.watch.update(self.tracks.known, (SIDE, SIDE))
            self.labels += [track.label for _, track in crossings]
            self.doubts += self.watch.is_in_doubt
        return self

    def total(self):
        self.see([[]] * 16, 2)
        return self.watch.counts["in"], self.watch.counts["out"]


def heading(way, frames, fps):
    """A scene that goes rightwards, turned so that it goes that way. "in" is forwards."""
    if way in ("left", "up"):
        frames = [[(SIDE - x1, y0, SIDE - x0, y1) for x0, y0, x1, y1 in each] for each in frames]
    if way in ("down", "up"):
        frames = [[(y0, x0, y1, x1) for x0, y0, x1, y1 in each] for each in frames]
    points = LEVEL if way in ("down", "up") else UPRIGHT
    return Counter(points[:: -1 if way in ("left", "up") else 1]).see(frames, fps)


def shaken(frames, pixels=1.0):
    random = np.random.RandomState(0)
    return [[tuple(box + random.normal(0, pixels, 4)) for box in each] for each in frames]


def person(x, foot=400, height=150):
    return x - height / 5, foot - height, x + height / 5, foot


def walk(speed, fps, start=100, end=560, **shape):
    return [[person(x, **shape)] for x in np.arange(start, end, speed / fps)]


def behind(frames, left, right):
    """What shows on each side of a post."""
    return [
        [
            part
            for x0, y0, x1, y1 in each
            for part in [(x0, y0, min(x1, left), y1), (max(x0, right), y0, x1, y1)]
            if part[0] < part[2]
        ]
        for each in frames
    ]


def legs_hidden(box, share):
    return (*box[:3], box[3] - share * (box[3] - box[1]))


@RATES
@pytest.mark.parametrize("height", [120, 280])
@pytest.mark.parametrize("fade_s", [0, 2])
@pytest.mark.parametrize("starts_hidden", [False, True])
def test_someone_who_stands_with_hidden_legs_has_not_crossed(fps, height, fade_s, starts_hidden):
    whole = person(300, 320 + height / 4, height)
    fade = list(np.linspace(0, 0.55, fade_s * fps))
    shares = ([0] * 2 * fps + fade + [0.55] * 8 * fps + fade[::-1]) * 2
    shares = [0.55] * 2 * fps * starts_hidden + shares + [0] * fps
    frames = [[legs_hidden(whole, share)] for share in shares]
    counter = Counter(LEVEL).see(shaken(frames), fps)
    assert counter.watch.counts == {"in": 0, "out": 0}
    upwards = [[person(300, y, height)] for y in np.arange(whole[3], 200, -60 / fps)]
    assert counter.see(upwards, fps).total() == (0, 1)


@RATES
def test_someone_who_walks_along_a_line_and_behind_a_counter_has_not_crossed(fps):
    frames = walk(90, fps, end=700, foot=360)
    frames = [[legs_hidden(box, 0.5 * (box[0] > 300))] for (box,) in frames]
    assert Counter(LEVEL).see(shaken(frames), fps).total() == (0, 0)


@RATES
def test_a_parked_car_has_not_crossed_when_a_van_hides_most_of_it(fps):
    car = [[(240, 300, 480, 400)]] * 3 * fps
    frames = car + [[(240, 300, 310, 400)]] * 3 * fps + car
    assert Counter().see(shaken(frames), fps).total() == (0, 0)


@RATES
def test_someone_whose_head_stays_level_as_they_walk_away_has_crossed(fps):
    heights = [300] * 2 * fps + list(np.linspace(300, 120, 3 * fps))
    frames = [[person(300, 100 + height, height)] for height in heights]
    assert Counter(LEVEL).see(frames + frames[::-1], fps).total() == (1, 1)


@RATES
@pytest.mark.parametrize("way", ["up", "left"])
def test_someone_who_passes_through_a_door_beside_the_line_has_crossed(fps, way):
    frames = behind([[(x, 200, x + 150, 260)] for x in np.arange(0, 500, 100 / fps)], 370, SIDE)
    assert heading(way, frames, fps).total() == (1, 0)
    assert heading(way, frames[::-1], fps).total() == (0, 1)


@pytest.mark.parametrize(("way", "fps"), [("right", 2), ("left", 30), ("down", 5), ("up", 2)])
@pytest.mark.parametrize("speed", [35, 60, 150])
@pytest.mark.parametrize("post", [(314, 326), (300, 340), (268, 372), (250, 400)])
def test_someone_who_passes_behind_a_post_keeps_their_id(way, fps, speed, post):
    counter = heading(way, shaken(behind(walk(speed, fps), *post), 0.5), fps)
    assert (counter.total(), counter.ids) == ((1, 0), {1})


@RATES
def test_someone_who_comes_out_of_the_door_that_another_went_into_is_another(fps):
    going = behind(walk(100, fps, end=500), 400, SIDE)
    counter = Counter().see(going + [[]] * 2 * fps + going[::-1], fps)
    assert (counter.total(), counter.ids) == ((1, 1), {1, 2})


def test_a_crossing_counts_once_for_the_class_that_its_track_mostly_was():
    frames = walk(100, 5)
    for classes, labels in [("a", ["a"]), ("b", []), ("ab", ["a"])]:
        counter = Counter(classes=tuple(classes))
        counter.see(frames[:2], 5, "b").see(frames[2:11], 5).see(frames[11:14], 5, "b")
        assert counter.see(frames[14:], 5).labels == labels


def belt(places, things=12, spacing=120, size=50):
    """The first thing's front is at each of the places in turn."""
    starts = [[x - size - spacing * n for n in range(things)] for x in places]
    return [[(x, 300, x + size, 350) for x in each if -size < x < SIDE] for each in starts]


@pytest.mark.parametrize(("way", "fps"), [("right", 2), ("left", 30), ("down", 30), ("up", 2)])
@pytest.mark.parametrize("step", [20, 50, 60, 70, 95, 150])
@pytest.mark.parametrize("size", [40, 80])
def test_things_on_a_belt_are_counted_the_way_that_they_came(way, fps, step, size):
    counter = heading(way, shaken(belt(range(7, 2200, step), size=size)), fps)
    assert counter.total() == (12, 0)


@pytest.mark.parametrize("step", [50, 70, 95])
def test_a_belt_may_begin_and_end_inside_the_picture(step):
    frames = behind(behind(belt(range(7, 2200, step)), -99, 60), 560, 999)
    assert Counter().see(shaken(frames), 5).total() == (12, 0)


@pytest.mark.parametrize(
    "steps",
    [
        [70] * 12 + [0] * 15 + [70] * 30,
        [20] * 35 + list(range(20, 90, 7)) + [90] * 20,
        [80] * 10 + list(range(80, 20, -8)) + [20] * 70,
    ],
    ids=["stops", "speeds up", "slows down"],
)
def test_a_belt_may_change_its_pace(steps):
    assert Counter().see(shaken(belt(np.cumsum(steps))), 5).total() == (12, 0)


@WAYS
@pytest.mark.parametrize("step", [50, 60, 70])
def test_a_belt_that_is_full_from_the_start_is_in_doubt_and_not_counted(way, step):
    counter = heading(way, shaken(belt(range(700, 3000, step), things=99)), 5)
    assert counter.watch.is_in_doubt
    assert counter.total() == (0, 0) and not counter.watch.is_in_doubt


def test_a_full_belt_is_counted_if_it_is_slow_or_uneven():
    slow = Counter().see(belt(range(700, 2200, 25)), 5)
    assert (slow.total(), slow.doubts) == ((9, 0), 0)
    starts = 600 - np.cumsum([0, 90, 150, 110, 170, 80, 130, 100, 160, 120])
    frames = [[(x, 300, x + 50, 350) for x in starts + 70 * n] for n in range(20)]
    assert Counter().see(frames, 5).total() == (7, 0)


@pytest.mark.parametrize("foot", [630, 700])
@pytest.mark.parametrize(
    ("points", "total"),
    [
        ([(0.5, 0.1), (0.5, 0.95)], (1, 1)),
        ([(0.5, 0.9), (0.5, 0.1)], (1, 1)),
        ([(0.3, 0.2), (0.5, 0.92)], (1, 1)),
        ([(0.5, 0.1), (0.5, 0.6)], (0, 0)),
        ([(0.1, 0.85), (0.3, 0.9)], (0, 0)),
    ],
)
def test_feet_below_the_picture_cross_a_line_that_ends_near_its_edge(foot, points, total):
    frames = walk(100, 5, foot=foot, height=300)
    assert Counter(points).see(frames + frames[::-1], 5).total() == total


def test_feet_in_view_may_go_round_the_end_of_such_a_line():
    assert Counter([(0.5, 0.1), (0.5, 0.85)]).see(walk(100, 5, foot=590), 5).total() == (0, 0)


def test_feet_that_leave_the_picture_cross_a_line_along_its_edge():
    frames = [[person(300, foot, 300)] for foot in range(500, 760, 20)]
    assert Counter([(1, 0.97), (0, 0.97)]).see(frames + frames[::-1], 5).total() == (1, 1)


@RATES
@pytest.mark.parametrize("stall_s", [2.5, 4, 60])
@pytest.mark.parametrize("speed", [0, 40])
def test_someone_who_comes_after_a_stall_and_an_empty_picture_is_another(fps, stall_s, speed):
    first = [[person(100 + speed * n / fps)] for n in range(2 * fps)]
    counter = Counter().see(first, fps).see([[]], 1 / stall_s).see(first[-1:] * 3, fps)
    assert counter.ids == {1, 2}


@pytest.mark.parametrize("stall_s", [4, 60])
def test_a_car_that_has_long_been_parked_may_be_missed_just_after_a_stall(stall_s):
    car = [[(100, 200, 260, 280)]]
    assert Counter().see(car * 200, 5).see([[]], 1 / stall_s).see(car, 5).ids == {1}


@RATES
@pytest.mark.parametrize("outage_s", [1, 1.5, 3])
@pytest.mark.parametrize("speed", [50, 110])
@pytest.mark.parametrize("repeats", [False, True], ids=["no pictures", "one picture"])
@pytest.mark.parametrize("walkers", [1, 2])
def test_walkers_keep_their_ids_through_a_freeze(fps, outage_s, speed, repeats, walkers):
    frames = [
        [person(x + 95 * n, height=80) for n in range(walkers)]
        for x in np.arange(20, 540, speed / fps)
    ]
    start, lost = int(1.5 * fps), int(outage_s * fps)
    counter = Counter().see(frames[:start], fps)
    if repeats:
        counter.see([frames[start - 1]] * lost, fps)
    else:
        counter.at_s += lost / fps
    counter.see(frames[start + lost :], fps)
    assert (counter.total(), len(counter.ids)) == ((walkers, 0), walkers)
