"""A reload is all or nothing, and no file ends a run that has started."""

import copy

import pytest
from support import scene

from coralseg_runtime import CoralSegError, Feed, Site, Zone

OLD = {"classes": "red", "max_age_s": 100}
THIN = {"classes": "red", "region": [0.5, 0, 0.504, 1]}  # a quarter of a pixel wide
GROUND = {"height_m": 0.5, "pitch_deg": 30, "fov_deg": 70, "free": "green"}
DOOR = [[0.5, 0], [0.5, 1]]


def config_of(colors, **cameras):
    return {"model": colors.plain, "source": "demo", "size": "64x48", "cameras": cameras}


@pytest.mark.parametrize(
    "wrong",
    [
        {"b": {"zones": {"z": THIN}}},
        {"b": {"zones": {"z": {"classes": "rde"}}}},
        {"b": {"lines": {"l": {"classes": "background", "points": DOOR}}}},
        {"b": {"ground": {**GROUND, "free": "rde"}}},
        {"c": {"zones": {"z": {"classes": "rde"}}}},
    ],
    ids=["thin zone", "class", "line", "ground", "a new camera"],
)
def test_a_wrong_camera_leaves_every_camera_as_it_was(colors, wrong):
    config = config_of(colors, a={"zones": {"old": OLD}}, b={"zones": {"old": OLD}})
    with open("labels.txt", "w") as labels:
        labels.write("red\ngreen\nbackground\n")
    config["labels"] = "labels.txt"
    right = {"zones": {"new": OLD}, "lines": {"l": {"classes": "red", "points": DOOR}}}
    with Site(config) as site:
        site.streams["b"].poll(30)
        before = copy.deepcopy(config["cameras"])
        config["cameras"].update(a={**right, "ground": GROUND}, **wrong)
        with pytest.raises(CoralSegError):
            site.reload()
        for stream in site.streams.values():
            stream.poll(30), stream.poll(30)
            line = stream.poll(30).to_dict()
            assert list(line["zones"]) == ["old"] and not {"lines", "nearest"} & set(line)
            assert "The old settings stay" in stream.health.problem
        config["cameras"] = {**before, "a": right}
        site.reload()
        assert [list(stream.zones) for stream in site.streams.values()] == [["new"], ["old"]]


def test_a_zone_that_a_smaller_picture_loses_is_unknown_and_the_rest_go_on(segmenter):
    feed = Feed()
    zones = [Zone("thin", **THIN, hold_s=0), Zone("all", "green", max_age_s=100)]
    with segmenter.stream(feed, zones=zones) as stream:
        for width, state in [(640, "clear"), (64, "unknown"), (640, "clear")]:
            feed.push(scene(1, 48, width))
            found = stream.poll(30).zones
            assert (found["thin"].state, found["all"].state) == (state, "occupied")
            assert ("no pixel" in (stream.health.problem or "")) == (state == "unknown")
