"""Arrivals, tracks and lines in a stream, with a model that calls red "car" and green "person"."""

import json
import time
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from support import DATA, RUN, call, free_port, records, reload, save_video

from coralseg_runtime import Feed, Line, Segmenter, Site, UsageError, Zone
from coralseg_runtime.features.zones.finding import LINE_COLOR

WALL = DATA.parent / "faults" / "wall"
GROUND = np.random.RandomState(0).randint(70, 190, (18, 32, 1), np.uint8)
GROUND = GROUND.repeat(10, 0).repeat(10, 1).repeat(3, 2)
RED, GREEN, BLACK = (255, 0, 0), (0, 255, 0), (0, 0, 0)
THINGS = {  # in a picture of 320x180
    "C": ((10, 110, 70, 160), RED),
    "D": ((85, 110, 145, 160), RED),
    "P": ((160, 100, 180, 170), GREEN),
    "_": ((0, 0, 320, 180), BLACK),
    "#": ((0, 80, 200, 180), BLACK),  # over the zone alone
}
GATE = {"classes": ["person", "car"], "region": (0, 0.5, 0.6, 1), "hold_s": 0.4}
DOOR = {"classes": "person", "points": [(0.5, 0), (0.5, 1)]}


def picture(*things):
    image = GROUND.copy()
    for (left, top, right, bottom), color in (THINGS.get(thing, thing) for thing in things):
        image[top:bottom, left:right] = color
    return image


def walker(x):
    return picture(((x - 10, 100, x + 10, 170), GREEN))


@pytest.fixture
def wall(data):
    with Segmenter(WALL / "colours.tflite", threads=1) as segmenter:
        yield segmenter


def visits(wall, script, track=False, **zone):
    """Each word of the script is a second of video. Gives (second, kind, label, id)."""
    pictures = [picture(*word.strip(".")) for word in script.split() for _ in range(5)]
    zones = [Zone("gate", **{**GATE, **zone})]
    return [
        (result.frame.sequence // 5, event.kind, event.label, event.track_id)
        for result in wall.stream(save_video("v.avi", pictures, 5), zones=zones, track=track)
        for event in result.events
        if event.label
    ]


def test_a_class_arrives_in_an_occupied_zone_and_what_was_there_does_not(wall):
    assert visits(wall, "C CP C . C") == [
        (1, "arrived", "person", None),
        (2, "departed", "person", None),
        (3, "departed", "car", None),
        (4, "arrived", "car", None),
    ]


@pytest.mark.parametrize("track", [False, True])
@pytest.mark.parametrize("outage", "_#")
def test_only_what_is_new_after_an_outage_arrives(wall, outage, track):
    found = visits(wall, f"{outage} C {f'{outage} ' * 8} CP", track)
    assert [event[:3] for event in found] == [(10, "arrived", "person")]


@pytest.mark.parametrize("track", [False, True])
def test_a_camera_that_comes_back_brings_no_arrival(wall, track):
    feed, now, kinds = Feed(), time.monotonic(), []
    with wall.stream(feed, zones=[Zone("gate", **GATE)], track=track) as stream:
        for ago_s, things in [(99, "C"), (1, "C"), (0.5, "CP")]:
            feed.push(picture(*things), captured_at=now - ago_s)
            kinds += [(e.kind, e.label) for e in stream.poll(30).events if e.label]
    assert kinds == [("arrived", "person")]


def test_someone_in_the_lit_part_of_a_dark_zone_is_seen_each_time(wall):
    found = visits(wall, "# #P # #P")
    assert [event[:2] for event in found] == [(1, "arrived"), (2, "departed"), (3, "arrived")]


def test_an_arrival_waits_for_confirm_s(wall):
    assert visits(wall, ". P . P P", confirm_s=1.5) == [(4, "arrived", "person", None)]


def test_with_tracks_each_object_arrives_once_though_hidden_for_a_while(wall):
    assert visits(wall, "C C CD CD D D D CD C C C C C C C", track=True) == [
        (2, "arrived", "car", 2),
        (14, "departed", "car", 2),
    ]


@pytest.mark.parametrize("track", [False, True])
def test_the_background_arrives_as_a_class_even_with_tracks(wall, track):
    """A robot's zone watches for whatever is not floor."""
    found = visits(wall, "C .", track, classes="background", region=(0.05, 0.65, 0.2, 0.85))
    assert found == [(1, "arrived", "background", None)]


def test_each_object_lingers_once_a_visit(wall):
    found = visits(wall, ". C CD CD CD CD", linger_s=2)
    assert [e for e in found if e[1] == "lingering"] == [
        (3, "lingering", "car", 1),
        (4, "lingering", "car", 2),
    ]


def test_lines_and_ids_in_results_and_the_overlay(wall):
    video = save_video(
        "v.avi", [walker(x) for x in [*range(100, 240, 10), *range(240, 90, -10)]], 5
    )
    with wall.stream(
        video, lines=[Line("door", **DOOR), Line("cars", 1, DOOR["points"])]
    ) as stream:
        assert stream.lines["door"] == {"in": 0, "out": 0}
        results = list(stream)
    last, events = results[-1], [event for result in results for event in result.events]
    assert [(e.kind, e.name, e.label, e.track_id) for e in events] == [
        ("in", "door", "person", 1),
        ("out", "door", "person", 1),
    ]
    counts = {"door": {"in": 1, "out": 1}, "cars": {"in": 0, "out": 0}}
    assert last.lines == last.to_dict()["lines"] == stream.lines == counts
    assert results[14].lines["door"] == {"in": 1, "out": 0}
    assert {result.regions("person")[0].track_id for result in results} == {1}
    _, columns = np.nonzero((last.overlay() == LINE_COLOR).all(axis=2)[88:94])
    assert columns.min() > 154 and columns.max() > 168  # the arrow points right
    with pytest.raises(UsageError, match=r"Line 'door'.*person"):
        wall.stream(video, lines=[Line("door", "persn", DOOR["points"])])
    with pytest.raises(UsageError, match=r"Line 'door'.*background"):
        wall.stream(video, lines=[Line("door", "background", DOOR["points"])])


def test_without_track_there_are_no_ids(wall):
    (result,) = wall.stream(save_video("v.avi", [picture("C")]))
    assert result.regions()[0].track_id is None and "lines" not in result.to_dict()


def test_a_reload_keeps_counts_and_brings_no_arrival(wall):
    feed, now, events = Feed(), time.monotonic() - 1, []
    gate, door = Zone("gate", **GATE), Line("door", **DOOR)
    with wall.stream(feed, zones=[gate]) as stream:
        for step, x in enumerate(range(80, 240, 10)):
            if step in (3, 14):  # the first also switches tracking on
                other = Line(f"l{step}", "person", [(0.5, -step / 50), (0.5, 1)])
                reload(stream, lines=[door, other])
            feed.push(picture("C", ((x - 10, 10, x + 10, 80), GREEN)), captured_at=now + step / 20)
            events += [(event.kind, event.name) for event in stream.poll(30).events]
        assert stream.lines == {"door": {"in": 1, "out": 0}, "l14": {"in": 0, "out": 0}}
        for lines in ([], [door]):  # with no frame in between
            reload(stream, lines=lines)
        assert stream.lines == {"door": {"in": 0, "out": 0}}
    assert events == [("occupied", "gate"), ("in", "door"), ("in", "l3")]


def test_a_site_follows_its_lines_and_serves_their_counts(data):
    port, lines = free_port(), {"door": DOOR}
    config = {"model": WALL / "colours.tflite", "source": "demo", "max_fps": 2, "serve": port}
    with Site({**config, "lines": lines}) as site:
        lines["back"] = DOOR
        site.reload()
        assert list(site.streams["default"].lines) == ["door", "back"]
        metrics = urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    assert 'coralseg_line_crossings_total{direction="out",line="back"} 0' in metrics


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lines": {"door": {"classes": "person"}}}, "lines.door: a line needs points"),
        ({"lines": {"door": {**DOOR, "points": [[9, 0], [99, 1]]}}}, "door.points: .*shares"),
        ({"lines": {"door": GATE}}, "door.region: there is no such key"),
        ({"door": DOOR}, "door: there is no such key"),
        ({"zones": {"gate": {**GATE, "linger_s": -1}}}, "linger_s cannot be"),
    ],
)
def test_a_wrong_line_in_a_config_is_named(keys, message):
    with pytest.raises(UsageError, match=message):
        Site({"source": "demo", **keys})


@pytest.mark.parametrize(
    ("video", "saved"),
    [
        ("parked", [(0, "occupied", None), (4, "arrived", "person")]),
        ("night_switch", [(0, "occupied", None)]),
    ],
)
def test_what_is_saved(data, video, saved):
    call(*RUN, "--config", WALL / "wall.yaml", "--input", WALL / f"{video}.mp4", "--events", "ev")
    found = [json.loads(path.read_text()) for path in sorted(Path("ev").glob("*.json"))]
    assert [(each["frame"]["position_s"], each["kind"], each["label"]) for each in found] == saved


@pytest.mark.one_stack
def test_the_vehicles_on_a_real_road_are_counted(data):
    model = data / "yolo/yolov8n_256_quant_pc_ii_seg_coco-st.tflite"
    line = "{classes: [car, truck, bus], points: [[1, 0.7], [0, 0.7]]}"
    lines = {"down": line, "cars": line.replace(", truck", ""), "trucks": line.replace("car, ", "")}
    listed = ", ".join(f"{name}: {each}" for name, each in lines.items())
    Path("c.yaml").write_text(f"cameras: {{road: {{source: 0, lines: {{{listed}}}}}}}")
    flags = ["--config", "c.yaml", "--max-fps", "5", "--threads", "1", "--jsonl", "-"]
    lines = records(call(*RUN, "--model", model, "--input", data / "video/road.mp4", *flags).stdout)
    counts = lines[-1]["lines"]
    assert counts["down"] == {"in": 4, "out": 0}
    assert counts["cars"]["in"] + counts["trucks"]["in"] == 4
    for line in lines:
        ids = {each.get("track_id") for each in line["instances"]}
        assert all(event["track_id"] in ids - {None} for event in line.get("events", []))
