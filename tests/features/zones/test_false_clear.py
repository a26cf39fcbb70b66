"""Ways in which a zone could say "clear" with somebody in it."""

import cv2
import numpy as np
import pytest
from support import DATA, astronaut, load, scene
from tiny_yolo import Box, save_yolo

from coralseg_runtime import Feed, Segmenter, Zone
from coralseg_runtime.features.zones.finding import ZONE_COLORS

WALL = DATA.parent / "faults" / "wall"
LOW, HIGH = (0.1, 0.5, 0.6, 1), (0.1, 0, 0.9, 0.45)
ROOM, WHITE = astronaut()[:400], (255, 255, 255)


def watch(segmenter, picture, *zones):
    """The result for one live picture, and the stream's problem."""
    feed = Feed()
    with segmenter.stream(feed, zones=zones) as stream:
        feed.push(picture)
        return stream.poll(30), stream.health.problem


def zone(name, classes, region=None, **numbers):
    return Zone(name, classes, region, hold_s=0, max_age_s=600, **numbers)


def filmed(picture):
    noise = np.random.RandomState(0).normal(0, 2, picture.shape)
    return np.clip(picture + noise, 0, 255).astype(np.uint8)


def card(color, text, ink=WHITE):
    picture = np.full(ROOM.shape, color, np.uint8)
    return cv2.putText(picture, text, (150, 215), 0, 1.2, ink, 3)


def covered(level):
    picture = ROOM.copy()
    picture[190:, :330] = level
    return picture


SPOILT = {
    "an LED": cv2.circle(ROOM * 0, (400, 120), 12, WHITE, -1),
    "a clock": card(0, "12:00:31"),
    "a card": card(16, "NO SIGNAL"),
    "a blue card": card((0, 0, 255), "NO SIGNAL"),
    "a grey card": card(128, "No video", ink=(0, 0, 0)),
    "4% light": ROOM * 0.04,
    "glare": ROOM * 8.0 + 200,
    "a smear": cv2.GaussianBlur(ROOM, (0, 0), 16),
}


@pytest.mark.parametrize("fault", SPOILT)
def test_one_feature_does_not_make_a_picture(segmenter, fault):
    zones = zone("low", "green", LOW, above=0.99), zone("all", "green", above=0.99)
    result, problem = watch(segmenter, filmed(SPOILT[fault]), *zones)
    assert [status.state for status in result.zones.values()] == ["unknown", "unknown"]
    assert "lens" in problem and ("smeared" in problem) == (fault == "a smear")


@pytest.mark.parametrize("level", [3, 18, 246, 255])
def test_a_cover_or_a_lamp_blinds_only_the_zone_under_it(segmenter, level):
    zones = zone("low", "green", LOW, above=0.99), zone("high", "green", HIGH, above=0.99)
    result, problem = watch(segmenter, filmed(covered(level)), *zones)
    assert [status.state for status in result.zones.values()] == ["unknown", "clear"]
    assert "'low'" in problem and "'high'" not in problem and not result.obscured


@pytest.mark.parametrize("marks", ["tiles", "a tape", "a clock", "a row of things"])
def test_a_simulators_plain_floor_is_no_card(segmenter, marks):
    floor = np.full(ROOM.shape, 100, np.uint8)
    if marks == "tiles":
        floor[:, np.arange(512) % 64 < 4] = WHITE
    elif marks == "a tape":
        floor[250:, 240:260] = WHITE
    elif marks == "a clock":
        floor[250:, 240:300] = 160
        cv2.putText(floor, "2026-01-01 12:00", (10, 30), 0, 0.8, WHITE, 2)
    else:
        floor[200:230, np.arange(512) % 64 < 16] = 0, 255, 0
    assert watch(segmenter, floor, zone("low", "green", LOW))[1] is None


@pytest.mark.one_stack
@pytest.mark.parametrize("light", [1, 0.25])
def test_real_floors_are_seen_by_day_and_at_dusk(segmenter, data, light):
    floor = zone("floor", "green", (0.3, 0.7, 0.7, 1))
    paths = sorted(data.glob("library/*/*.jpg"))
    found = [watch(segmenter, filmed(load(path)[::2, ::2] * light), floor) for path in paths]
    assert [problem for _, problem in found] == [None] * 25


SQUARE = [(0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)]


@pytest.mark.parametrize(
    ("corners", "is_tangled"),
    [
        ([SQUARE[i] for i in (0, 1, 3, 2)], True),
        (SQUARE * 2, True),
        (SQUARE + SQUARE[::-1], True),
        (SQUARE + SQUARE[:1], False),  # closed, as GeoJSON has it
    ],
)
def test_a_zone_covers_all_that_its_corners_span(segmenter, caplog, corners, is_tangled):
    picture = scene(1, 96, 128)
    picture[40:56, 26:40] = 220, 40, 40  # inside its left edge
    result, _ = watch(segmenter, picture, zone("z", "red", corners), zone("meant", "red", SQUARE))
    assert result.zones["z"].coverage == result.zones["meant"].coverage > 0.02
    assert caplog.text.count("'z' cross or are listed twice") == is_tangled


def test_a_zone_may_be_concave(segmenter, caplog):
    picture = scene(1, 96, 128)
    picture[:40, 80:] = 220, 40, 40
    bent = [(0, 0), (0.5, 0), (0.5, 0.5), (1, 0.5), (1, 1), (0, 1)]
    assert watch(segmenter, picture, zone("z", "red", bent))[0].zones["z"].state == "clear"
    assert not caplog.text


def test_a_zone_of_a_few_pixels_gets_a_warning(segmenter, caplog):
    watch(segmenter, ROOM, zone("dot", "red", (0.5, 0.5, 0.51, 0.51)), zone("low", "red", LOW))
    assert "'dot' has only 20 pixels" in caplog.text and "'low'" not in caplog.text


@pytest.mark.parametrize(
    ("boxes", "numbers", "state", "count"),
    [
        ([Box((0.2, 0.2, 0.5, 0.7), 0.5), Box((0, 0, 0.9, 1), 0.9, 1)], {}, "occupied", 1),
        ([Box((0.25, 0.25, 0.32, 0.32))], {}, "occupied", 1),
        ([Box((0.25, 0.25, 0.32, 0.32))], {"above": 0.02}, "clear", 1),
        ([Box((0.7, 0.4, 1, 0.6))], {}, "clear", 0),
    ],
    ids=["under a car", "distant", "distant, with above", "grazing"],
)
def test_a_zone_goes_by_its_own_instances(boxes, numbers, state, count):
    save_yolo("m.tflite", boxes)
    with Segmenter("m.tflite", labels=["person", "car", "dog"], threads=1) as segmenter:
        result, _ = watch(segmenter, astronaut(), zone("z", "person", (0, 0, 0.72, 1), **numbers))
    status = result.zones["z"]
    assert (status.state, status.count) == (state, count) and status.coverage > 0


def test_a_class_that_stays_below_above_is_said_once(data, caplog):
    with Segmenter(WALL / "colours.tflite", threads=1) as segmenter:
        zones = [zone("gate", "person", LOW)]
        results = list(segmenter.stream(WALL / "far_person.mp4", zones=zones, max_fps=2))
    assert {result.zones["gate"].state for result in results} == {"clear"}
    assert caplog.text.count("lower `above`") == 1


@pytest.mark.parametrize("order", [1, -1])
def test_two_zones_on_one_region_both_show(segmenter, order):
    zones = [zone("a", "red", SQUARE), zone("b", "green", SQUARE)][::order]
    overlay = watch(segmenter, scene(0, 240, 320), *zones)[0].overlay()
    occupied, clear = ((overlay == ZONE_COLORS[s]).all(axis=2) for s in ("occupied", "clear"))
    assert occupied[48, 64:256].all() and clear.any()  # the outline, and the other's tag
