"""A robot that asks for the present never gets a blind camera's picture, or a figure from one."""

import time

import cv2
import numpy as np
import pytest
from support import astronaut, plain, save_video, scene, wait_for

from coralseg_runtime import Feed, StaleResultError, Zone

ZONE = Zone("z", "red", hold_s=0, max_age_s=600)
UNKNOWN = {"state": "unknown", "coverage": None}


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on."""

    def wait(seconds):
        monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + seconds)

    return wait


def shown(feed, stream, picture):
    feed.push(picture)
    return stream.poll(30)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (plain(1), "shows nothing"),
        (plain(1) * 0, "shows nothing"),
        (cv2.GaussianBlur(astronaut(), (0, 0), 25), "smeared"),
        (scene(1), "frozen"),
    ],
    ids=["covered", "dark", "smeared", "frozen"],
)
def test_latest_raises_while_a_loop_gets_the_frame_marked(segmenter, wait, picture, cause):
    feed = Feed()
    with segmenter.stream(feed, zones=[ZONE]) as stream:
        assert shown(feed, stream, scene(1)).frame.sequence == stream.latest(600, 0).frame.sequence
        wait(11)
        result = shown(feed, stream, picture)
        assert result.obscured and result.to_dict()["obscured"]
        assert result.zones["z"].to_dict() == result.to_dict()["zones"]["z"] == UNKNOWN
        with pytest.raises(StaleResultError, match=f"blind.*{cause}"):
            stream.latest(600, 0)
        feed.push(scene(2))
        assert stream.latest(600, 30).coverage("blue") == 1  # it waits for sight to return


def test_a_feed_may_repeat_if_that_is_asked_for(segmenter, wait):
    feed = Feed()
    with segmenter.stream(feed, frozen_after_s=0) as stream:
        shown(feed, stream, scene(1))
        wait(11)
        assert shown(feed, stream, scene(1)).frame.sequence == stream.latest(600, 0).frame.sequence


def test_a_replay_is_blind_where_the_camera_was(segmenter):
    with segmenter.stream(save_video("v.avi", [scene(0), plain(1), scene(2)])) as stream:
        assert stream.latest(600, 30).frame.sequence == 0
        with pytest.raises(StaleResultError, match="blind"):
            stream.latest(600, 30)
        assert stream.latest(600, 30).frame.sequence == 2


def test_a_zone_in_the_dark_has_no_coverage_while_the_rest_is_seen(segmenter):
    picture, feed = np.array(astronaut()), Feed()
    picture[:, 256:] = 0
    zones = [Zone("dark", "green", (0.6, 0, 1, 1)), Zone("lit", "green", (0, 0, 0.4, 1))]
    with segmenter.stream(feed, zones=zones) as stream:
        feed.push(picture)
        found = stream.latest(600, 30).zones
    assert found["dark"].to_dict() == UNKNOWN and found["lit"].coverage is not None


def test_a_silent_feed_is_a_problem_until_it_is_pushed_to(segmenter, wait):
    feed = Feed()
    with segmenter.stream(feed) as stream:
        for class_id, state in enumerate(["starting", "stale"]):
            assert stream.health.problem is None
            wait(6)
            assert stream.health.state == state and "push" in stream.health.problem
            with pytest.raises(StaleResultError, match="push"):
                stream.latest(timeout_s=0)
            shown(feed, stream, scene(class_id))
            wait_for(lambda: stream.health.state == "running")
    wait(6)
    assert stream.health.problem is None  # nothing is due to a closed stream
