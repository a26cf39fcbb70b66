"""Zones fail safe, and a picture that shows nothing is never taken for an empty scene."""

import time

import cv2
import numpy as np
import pytest
from support import astronaut, load, plain, save_video, scene, wait_for

from coralseg_runtime import Feed, Segmentation, UsageError, Zone
from coralseg_runtime.features.zones.finding import ZONE_COLORS

# A letter for each frame of a video at 10 fps: empty, red, or black.
PICTURES = {".": scene(1), "R": scene(0), "_": np.zeros((48, 64, 3), np.uint8)}


def states(segmenter, script, pause_s=0, **numbers):
    video = save_video("v.avi", [PICTURES[letter] for letter in script], fps=10)
    found = ""
    for result in segmenter.stream(video, zones=[Zone("z", "red", **numbers)]):
        found += result.zones["z"].state[0]
        time.sleep(pause_s)
    return found


@pytest.mark.parametrize(
    ("script", "numbers", "expected"),
    [
        (".....R.....", {"hold_s": 0.3}, "uuuccoooocc"),
        ("R..R..R....", {"hold_s": 0.3}, "ooooooooooc"),
        ("..R.RR.RRR.", {"hold_s": 0, "confirm_s": 0.2}, "cccccccccoc"),
        ("RRR", {"confirm_s": 0.2}, "uuo"),
        ("...RR...RR.", {"hold_s": 0.2, "confirm_s": 0.2}, "uuccccccccc"),
        ("...RR.RR.RR...", {"hold_s": 0.2, "confirm_s": 0.2}, "uuccccuuuuuuuc"),
        ("...__...R_R", {"hold_s": 0.2}, "uucuuuucouo"),
        ("RRR", {"above": 0.999, "hold_s": 0, "region": (0.5, 0.5, 1, 1)}, "ooo"),
    ],
)
def test_states(segmenter, script, numbers, expected):
    assert states(segmenter, script, **numbers) == expected


def test_a_replay_gives_the_same_states_at_any_speed(segmenter):
    script, numbers = "...R....", {"hold_s": 0.2, "max_age_s": 0.1}
    assert states(segmenter, script, 0.15, **numbers) == states(segmenter, script, **numbers)


def test_each_zone_sees_its_own_region_and_classes(segmenter):
    picture = np.hstack([scene(0), scene(1), scene(2)])
    zones = [
        Zone("left", ["red", "blue"], (0, 0, 0.3, 1), hold_s=0),
        Zone("middle", ["red", "blue"], [(0.4, 0), (0.6, 0), (0.5, 1)], hold_s=0),
    ]
    (result,) = segmenter.stream(save_video("v.avi", [picture]), name="front", zones=zones)
    assert result.to_dict()["camera"] == "front"
    assert result.to_dict()["zones"] == {
        "left": {"state": "occupied", "coverage": 1},
        "middle": {"state": "clear", "coverage": 0},
    }
    for state in ("occupied", "clear"):
        assert (result.overlay() == ZONE_COLORS[state]).all(axis=2).any()
        assert not (result.overlay(zones=False) == ZONE_COLORS[state]).all(axis=2).any()


def push(feed, stream, picture, **keywords):
    count = stream.health.frames
    feed.push(picture, **keywords)
    wait_for(lambda: stream.health.frames > count)


def test_every_result_counts_though_nobody_reads_it(segmenter):
    feed = Feed()
    with segmenter.stream(feed, zones=[Zone("z", "red", hold_s=600, max_age_s=600)]) as stream:
        assert stream.zones["z"].state == "unknown"
        for letter in ".R..":
            push(feed, stream, PICTURES[letter])
        assert stream.zones["z"].state == "occupied"
    assert stream.zones["z"].state == "unknown"


@pytest.mark.parametrize(
    ("max_fps", "age_s", "state"),
    [(None, 2.1, "unknown"), (0.01, 100, "clear"), (0.01, 201, "unknown")],
)
def test_an_old_result_says_nothing_of_now(segmenter, monkeypatch, max_fps, age_s, state):
    feed = Feed()
    with segmenter.stream(feed, max_fps=max_fps, zones=[Zone("z", "red", hold_s=0)]) as stream:
        push(feed, stream, PICTURES["."])
        assert stream.latest(60).zones["z"].state == "clear"
        monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + age_s)
        status = stream.zones["z"]
    assert (status.state, status.coverage) == (state, 0 if state == "clear" else None)


def test_time_without_results_does_not_count_towards_clear(segmenter):
    feed = Feed()
    with segmenter.stream(feed, zones=[Zone("z", "red", hold_s=1)]) as stream:
        push(feed, stream, PICTURES["."], captured_at=time.monotonic() - 5)
        push(feed, stream, PICTURES["."])
        assert stream.zones["z"].state == "unknown"


def test_a_late_frame_does_not_shorten_the_hold(segmenter):
    feed, now = Feed(), time.monotonic()
    with segmenter.stream(feed, zones=[Zone("z", "red", hold_s=5, max_age_s=600)]) as stream:
        for letter, ago_s in [("R", 1), (".", 9), (".", 0)]:
            push(feed, stream, PICTURES[letter], captured_at=now - ago_s)
        assert stream.zones["z"].state == "occupied"


@pytest.mark.parametrize(
    ("zones", "cause"),
    [
        ([Zone("z", "gren")], "green"),
        ([Zone("z", [])], "class"),
        ([Zone("z", "red", (0.5, 0.5, 0.5, 1))], "no pixel"),
        ([Zone("z", "red", (1.1, 0, 1.5, 1))], "no pixel"),
        ([Zone("z", "red", [(0, 0), (0.5, 0.5), (1, 1)])], "no pixel"),
        ([Zone("z", "red", (0, 0, 320, 240))], "shares"),
        ([Zone("z", "red"), Zone("z", "blue")], "Two zones"),
    ],
)
def test_a_wrong_zone_is_refused_when_the_stream_opens(segmenter, zones, cause):
    with pytest.raises(UsageError, match=cause):
        segmenter.stream(Feed(), zones=zones)


@pytest.mark.parametrize(
    "number", [{"above": 2}, {"hold_s": -1}, {"confirm_s": "1"}, {"max_age_s": float("nan")}]
)
def test_a_wrong_number_is_refused(number):
    with pytest.raises(UsageError, match=next(iter(number))):
        Zone("z", "red", **number)


def noisy(picture, sigma):
    noise = np.random.RandomState(0).normal(0, sigma, picture.shape)
    return np.clip(picture + noise, 0, 255).astype(np.uint8)


def is_obscured(picture):
    mask = np.zeros(picture.shape[:2], np.uint8)
    return Segmentation.from_mask(mask, ["a"], image=picture).obscured


@pytest.mark.parametrize("level", [0, 12, 128, 255, (200, 40, 30)])
@pytest.mark.parametrize("sigma", [0, 3, 12])
@pytest.mark.parametrize("size_hw", [(240, 320), (720, 1280)])
def test_a_featureless_picture_is_obscured(level, sigma, size_hw):
    assert is_obscured(noisy(np.full((*size_hw, 3), level), sigma))


@pytest.mark.parametrize("shape", [(480, 1, 1), (1, 640, 1)], ids=["rows", "columns"])
def test_a_sensors_banding_is_seldom_taken_for_a_scene(shape):
    random, dark = np.random.RandomState(0), noisy(np.full((480, 640, 3), 20), 3)
    banded = (cv2.convertScaleAbs(dark + random.normal(0, 4, shape)) for _ in range(50))
    assert sum(map(is_obscured, banded)) >= 40


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_a_cameras_clock_is_no_scene_however_it_is_turned(segmenter, rotate):
    stamped, feed = np.zeros((480, 640, 3), np.uint8), Feed()
    cv2.putText(stamped, "2026-01-01 12:00", (10, 30), 0, 0.8, (255, 255, 255), 2)
    with segmenter.stream(feed, rotate=rotate) as stream:
        for picture in (stamped, astronaut()):
            push(feed, stream, picture)
            assert stream.poll(30).obscured == (picture is stamped)


def test_a_glow_is_no_scene():
    y, x = np.mgrid[-1:1:480j, -1:1:640j]
    glow = (1 - (x * x + y * y) / 3)[..., None] * (180, 50, 30)
    assert is_obscured(noisy(glow, 3))


@pytest.mark.parametrize(("gain", "sigma"), [(1, 0), (1, 15), (0.1, 0), (0.1, 3)])
def test_a_dim_scene_is_not_obscured(gain, sigma):
    assert not is_obscured(noisy(astronaut() * gain, sigma))


def test_no_real_picture_is_obscured(data):
    assert not [p for p in (data / "voc/JPEGImages").iterdir() if is_obscured(load(p))]


def test_a_covered_lens_is_a_problem_said_once(segmenter, caplog):
    feed = Feed()
    with segmenter.stream(feed, zones=[Zone("z", "red", hold_s=0, max_age_s=60)]) as stream:
        for _ in range(3):
            push(feed, stream, plain(1))
        assert stream.poll(30).obscured
        assert "lens" in stream.health.problem and stream.zones["z"].state == "unknown"
        push(feed, stream, scene(1))
        assert stream.health.problem is None and stream.zones["z"].state == "clear"
    assert caplog.text.count("lens") == 1


@pytest.mark.parametrize("gap_s, lag_s", [(3, 0), (0.1, 10)], ids=["seldom", "late"])
def test_results_too_slow_for_a_zone_are_a_problem_said_once(segmenter, caplog, gap_s, lag_s):
    feed = Feed()
    with segmenter.stream(feed, zones=[Zone("z", "red"), Zone("y", "red", max_age_s=99)]) as stream:
        for left in range(6, 0, -1):
            push(feed, stream, scene(1), captured_at=time.monotonic() - lag_s - left * gap_s)
        assert "'z'" in stream.health.problem and "'y'" not in stream.health.problem

        def has_recovered():
            push(feed, stream, scene(1))
            return stream.health.problem is None

        wait_for(has_recovered)
    assert caplog.text.count("max_age_s") == 1
