"""The tracker and the counting at lines, on boxes alone."""

import gc
import runpy

import numpy as np
import pytest
from support import ROOT

from coralseg_runtime import Line, Tracker, UsageError
from coralseg_runtime.features.zones.line_watch import LineWatch
from coralseg_runtime.features.zones.track import Sighting
from coralseg_runtime.features.zones.tracks import Tracks

CAR = (100, 200, 260, 280)


def follow(frames, fps=5):
    """Each frame is a list of (box, score, label)."""
    tracker = Tracker()
    return [
        tracker.update(*(zip(*frame) if frame else ([], [], [])), number / fps)
        for number, frame in enumerate(frames)
    ]


def ids_in(frames, fps=5):
    return {each for ids in follow(frames, fps) for each in ids} - {None}


def person(x, y=300):
    return x - 20, y - 100, x + 20, y


@pytest.mark.parametrize(("rate", "target"), [(None, 0.72), (5, 0.70), (2, 0.66)])
def test_idf1(data, rate, target):
    scores = runpy.run_path(str(ROOT / "benchmarks/tracking.py"))["scores"]
    assert np.mean(scores(data / "tracks", rate)) >= target


@pytest.mark.parametrize("fps", [2, 10])
@pytest.mark.parametrize(("parked_s", "hidden_s", "ids"), [(2, 5, 1), (2, 8, 2), (60, 12, 1)])
def test_a_parked_car_may_be_hidden_for_some_seconds(fps, parked_s, hidden_s, ids):
    parked = [[(CAR, 0.7, "car")]] * fps
    assert len(ids_in(parked * parked_s + [[]] * hidden_s * fps + parked, fps)) == ids


def test_a_car_keeps_its_id_while_something_passes_before_it():
    def frame(x):
        parts = [(100, 200, min(260, x), 280), (max(100, x + 120), 200, 260, 280)]
        return [(box, None, "car") for box in parts if box[0] < box[2]]

    assert len(ids_in([frame(x) for x in range(-200, 400, 15)])) == 1


def test_a_car_may_become_a_truck_but_a_passer_by_does_not_become_the_car():
    car, truck = [(CAR, 0.9, "car")], [((96, 190, 262, 282), 0.5, "truck")]
    frames = [car] * 9 + [truck, car + truck, truck, [(person(180), 0.9, "person")], car]
    assert follow(frames)[8:] == [[1], [1], [1, None], [1], [2], [1]]


def test_a_second_car_beside_a_parked_one_is_another():
    first, second = (CAR, 0.9, "car"), ((250, 200, 410, 280), 0.9, "car")
    assert follow([[first]] * 9 + [[second, first]])[-1] == [2, 1]


def test_a_faint_object_that_flickers_gets_one_id_and_a_flash_gets_none():
    faint = [(CAR, 0.3, "car")]
    assert len(ids_in([faint, [], [], faint, [], faint, [], [], [], []] * 9)) == 1
    assert not ids_in([faint] + [[]] * 20 + [faint])


@pytest.mark.parametrize("fps", [2, 5, 30])
def test_two_who_pass_each_other_keep_their_ids(fps):
    steps = [70 * number / fps for number in range(6 * fps)]
    frames = [[(person(x), 0.9, "a"), (person(400 - x, 305), 0.9, "a")] for x in steps]
    assert follow(frames, fps) == [[1, 2]] * len(frames)


@pytest.mark.parametrize(("fps", "step"), [(2, 150), (2, 220), (5, 130)])
def test_someone_who_moves_more_than_their_height_between_results_keeps_one_id(fps, step):
    assert follow([[(person(n * step), 0.9, "person")] for n in range(6)], fps) == [[1]] * 6


def test_a_car_that_doubles_in_size_as_it_comes_close_keeps_its_id():
    boxes = [(220, 120, 290, 180), (245, 135, 345, 220), (320, 180, 520, 330)]
    assert follow([[(box, 0.9, "car")] for box in boxes], fps=2) == [[1]] * 3


def test_someone_who_appears_as_a_slow_walker_vanishes_elsewhere_is_another():
    frames = [[(person(x), 0.9, "person")] for x in (100, 130, 160, 190, 0)]
    assert follow(frames, fps=2)[-2:] == [[1], [2]]


def test_memory_stays_flat():
    tracker, sizes = Tracker(), []
    for number in range(400):
        boxes = [person(1000 * number, 1000 * row) for row in range(10)]
        assert tracker.update(boxes, None, None, number / 1000)[-1] == 10 * number + 10
        if number in (50, 399):
            gc.collect()
            sizes.append(len(gc.get_objects()))
    assert sizes[1] < sizes[0] + 500


def test_arrays_and_empty_boxes_are_taken():
    boxes = np.array([CAR, (5, 5, 5, 9)], np.int32)
    assert Tracker().update(boxes, np.float32([0.95, 1]), np.array([2, 2]), 0) == [1, None]
    assert Tracker().update(np.empty((0, 4)), [], [], 0) == []


@pytest.mark.parametrize(
    "arguments",
    [
        (CAR, [1], ["a"], 0),
        ([CAR], [1, 1], ["a"], 0),
        ([(0, 0, 1, np.nan)], [1], ["a"], 0),
        ([CAR], [1], ["a"], None),
        ([CAR] * 1001, None, None, 0),
    ],
)
def test_wrong_arguments_are_refused(arguments):
    with pytest.raises(UsageError):
        Tracker().update(*arguments)


def crossings(path, points=((0.5, 0), (0.5, 1)), label="person"):
    """Of someone whose foot goes straight from point to point of a 640x360 frame, and vanishes."""
    watch, tracks = LineWatch(Line("door", "person", points), {"person"}), Tracks()
    feet = [foot for ends in zip(path, path[1:]) for foot in np.linspace(*ends, 12)]
    found = []
    for number, foot in enumerate(feet + [None] * 15):
        tracks.update([] if foot is None else [Sighting(person(*foot), 0.9, label)], number / 5)
        found += [direction for direction, _ in watch.update(tracks.known, (360, 640))]
    assert watch.counts == {"in": found.count("in"), "out": found.count("out")}
    return found


def test_directions():
    assert crossings([(200, 360), (400, 360), (200, 360)]) == ["in", "out"]
    assert crossings([(200, 300), (400, 300)], [(0.5, 1), (0.5, 0)]) == ["out"]
    assert crossings([(200, 120), (200, 300)], [(0, 0.5), (1, 0.5)]) == ["out"]
    assert crossings([(200, 300), (400, 300)], label="dog") == []


def test_someone_who_dithers_on_a_line_counts_once_or_not_at_all():
    dithering = [(200, 300)] + [(333, 300), (307, 300)] * 5
    assert crossings([*dithering, (450, 300)]) == ["in"]
    assert crossings([*dithering, (200, 300)]) == []
    assert crossings(dithering[1:]) == []


def test_going_round_an_end_is_no_crossing():
    short = [(0.5, 0.3), (0.5, 0.6)]
    assert crossings([(200, 300), (400, 300), (400, 180), (200, 180)], short) == ["out"]


def test_someone_who_vanishes_just_past_the_line_has_crossed():
    assert crossings([(200, 300), (326, 300)]) == ["in"]


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ((0.5, 0, 0.5, 1), "two ends"),
        ([(320, 0), (320, 360)], "shares"),
        ([(0.5, 0.5), (0.5, 0.5)], "apart"),
        ([(0, 1), (1, 1)], "inside"),
    ],
)
def test_a_wrong_line_is_refused(points, cause):
    with pytest.raises(UsageError, match=cause):
        Line("door", "person", points)
