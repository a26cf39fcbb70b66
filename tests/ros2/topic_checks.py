"""The node's masks, zones, lines, events and diagnostics."""

import json
import sys
import time
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from ros_support import LATCHED, MASK, PICTURE, compressed, raw
from sensor_msgs.msg import Image
from std_msgs.msg import String
from support import scene

from coralseg_runtime.features.ros.outputs import label_info_message


def test_the_overlay_is_upright_and_the_mask_lies_over_the_input(peer, launch):
    launch("--rotate", 90, "--opacity", 0)
    assert (peer.answer(raw(PICTURE)) == MASK).mean() > 0.97
    peer.listen("overlay", Image, 1)
    overlay = peer.answer(raw(PICTURE), "overlay")
    assert overlay.shape == (192, 96, 3) and overlay[-1, -1].tolist() == [220, 40, 40]


def test_zones_and_labels_are_latched_and_a_zone_never_stays_clear(peer, launch, tmp_path):
    (tmp_path / "robot.yaml").write_text("zones:\n  path: {classes: [red], hold_s: 0}\n")
    node = launch("--config", "robot.yaml")
    peer.answer(raw(scene(1)))
    peer.listen("labels", String, LATCHED)
    peer.listen("zones", String, LATCHED)
    assert json.loads(peer.until(lambda: peer.heard["labels"])[0].data) == ["red", "green", "blue"]

    def until_state(state, *messages):
        zones = peer.heard["zones"]
        peer.until(
            lambda: zones and json.loads(zones[-1].data)["path"]["state"] == state, *messages
        )

    until_state("occupied", raw(scene(0)))
    until_state("clear", raw(scene(1)))
    until_state("unknown")
    peer.until_status(DiagnosticStatus.ERROR, "/camera")
    peer.until_status(DiagnosticStatus.ERROR, "lens", raw(PICTURE * 0))
    until_state("clear", raw(scene(1)))
    node.stop()
    until_state("unknown")


def test_confidence_lies_over_the_input_like_the_mask_of_a_crop(peer, launch):
    launch("--rotate", 90, "--crop", "0,0.25,0.5,1")
    mask = peer.answer(raw(PICTURE))
    is_seen = np.zeros(MASK.shape, bool)
    is_seen[48:, 48:] = True
    assert np.array_equal(mask != 255, is_seen) and (mask == MASK)[is_seen].mean() > 0.95
    peer.listen("confidence", Image, 1)
    confidence = peer.answer(raw(PICTURE), "confidence")
    assert np.array_equal(confidence > 0, is_seen) and confidence.max() > 128


def test_events_and_zones_carry_the_images_stamp(peer, launch):
    Path("robot.yaml").write_text("zones:\n  path: {classes: [red], hold_s: 0}\n")
    launch("--config", "robot.yaml")
    peer.listen("events", String, 100)
    peer.listen("zones", String, LATCHED)
    peer.until(lambda: peer.node.count_publishers("events") and peer.heard["zones"])
    peer.answer(raw(scene(1)))
    peer.answer(raw(scene(0)))

    def events():
        return {
            event["kind"]: event for event in (json.loads(m.data) for m in peer.heard["events"])
        }

    peer.until(lambda: "occupied" in events() and "unknown" in peer.heard["events"][-1].data)
    stamp = {"sec": 2, "nanosec": 0}
    assert (events()["occupied"]["name"], events()["occupied"]["stamp"]) == ("path", stamp)
    zones = json.loads(peer.heard["zones"][-1].data)
    assert list(zones) == ["path"] and zones["path"]["stamp"] == stamp


def test_a_lines_counts_are_latched_and_its_crossings_are_events(peer, launch):
    Path("robot.yaml").write_text("lines: {door: {classes: [red], points: [[0.5, 0], [0.5, 1]]}}")
    launch("--config", "robot.yaml", "--ros-args", "-p", "track:=true")
    peer.listen("events", String, 100)
    peer.listen("lines", String, LATCHED)
    counts = peer.heard["lines"]
    peer.until(lambda: peer.node.count_publishers("events") and counts)
    assert json.loads(counts[0].data) == {"door": {"in": 0, "out": 0}}
    for left in range(30, 130, 8):
        picture = scene(1, 96, 192)
        picture[30:90, left : left + 30] = 220, 40, 40
        peer.answer(raw(picture))
    peer.until(lambda: peer.heard["events"] and len(counts) == 2)
    assert json.loads(counts[1].data) == {"door": {"in": 1, "out": 0}}
    (event,) = (json.loads(message.data) for message in peer.heard["events"])
    assert (event["kind"], event["name"], event["label"]) == ("in", "door", "red")


def test_label_info_has_the_fields_of_vision_msgs(monkeypatch):
    """No build of vision_msgs is to be had, so these stand in for its two messages."""
    messages = SimpleNamespace(
        LabelInfo=namedtuple("LabelInfo", "header class_map threshold", defaults=[0.0]),
        VisionClass=namedtuple("VisionClass", "class_id class_name"),
    )
    monkeypatch.setitem(sys.modules, "vision_msgs.msg", messages)
    assert label_info_message(["red", "green"], Time()).class_map == [(0, "red"), (1, "green")]


@pytest.mark.parametrize(
    ("picture", "flags"),
    [
        (
            raw(scene(1)),
            "--rotate 180 --max-fps 30 --smooth --wait --no-legend --outline --classes red --blur blue",
        ),
        (compressed(scene(1), ".jpg", "jpeg"), "--compressed"),
    ],
    ids=["raw", "compressed"],
)
def test_the_flags_and_fields_that_programs_rely_on(peer, launch, picture, flags):
    Path("robot.yaml").write_text("zones:\n  path: {classes: [green], max_age_s: 600}\n")
    launch("--config", "robot.yaml", "--frozen-after", 0, *flags.split())
    peer.listen("overlay", Image, 1)
    peer.listen("zones", String, LATCHED)
    assert np.array_equal(peer.answer(picture), np.ones((48, 64)))
    assert peer.answer(picture, "overlay").shape == (48, 64, 3)
    zones = peer.until(lambda: [m.data for m in peer.heard["zones"] if "occupied" in m.data])
    assert json.loads(zones[0])["path"]["coverage"] == 1
    peer.clock = time.monotonic
    peer.until_status(DiagnosticStatus.OK, "running", picture)
    (status,) = peer.heard["diagnostics"][-1].status
    values = {pair.key: pair.value for pair in status.values}
    assert status.name == "coralseg: segmentation" and {"fps", "frames", "drops"} <= values.keys()
    assert (values["state"], values["device"], values["tpu_restarts"]) == ("running", "cpu", "0")
