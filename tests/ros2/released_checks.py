"""The ROS 2 topics of release ad8433c. Add to this file, and never weaken it."""

import array
import json
import os
from pathlib import Path

import cv2
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String
from support import CORALSEG, scene, wait_for
from test_released import assert_fields, assert_has

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
RAW = Image(
    height=48, width=64, step=192, encoding="rgb8", data=array.array("B", scene(1).tobytes())
)
JPEG = CompressedImage(format="jpeg", data=array.array("B", cv2.imencode(".jpg", scene(1))[1]))


@pytest.fixture
def node(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    rclpy.init()
    node = rclpy.create_node("listener")
    yield node
    node.destroy_node()
    rclpy.shutdown()


@pytest.mark.parametrize(
    ("topic", "picture", "flags"),
    [
        (
            "image",
            RAW,
            "--rotate 180 --max-fps 30 --smooth --wait --opacity 0 --no-legend --outline --classes red --blur blue",
        ),
        ("camera/compressed", JPEG, "--compressed --ros-args -r image:=camera"),
    ],
)
def test_topics(node, start, colors, topic, picture, flags):
    Path("robot.yaml").write_text("zones:\n  path: {classes: [green], max_age_s: 600}\n")
    start(*CORALSEG, "ros", "--model", colors.plain, "--config", "robot.yaml", *flags.split())
    camera = node.create_publisher(type(picture), topic, qos_profile_sensor_data)
    picture.header.frame_id, picture.header.stamp.sec = "front", 7

    def hear(name, kind, qos, is_wanted=lambda _: True):
        heard = []
        node.create_subscription(kind, name, heard.append, qos)

        def step():
            camera.publish(picture)
            for _ in range(5):
                rclpy.spin_once(node, timeout_sec=0.01)
            return next(filter(is_wanted, heard), None)

        return wait_for(step, 60)

    shared = {"header": picture.header, "height": 48, "width": 64}
    mask = hear("/mask", Image, 1)
    assert_fields(mask, encoding="mono8", step=64, **shared)
    assert set(mask.data) == {1}
    assert_fields(hear("/overlay", Image, 1), encoding="bgr8", step=192, **shared)
    assert json.loads(hear("/labels", String, LATCHED).data) == ["red", "green", "blue"]
    zones = hear("/zones", String, LATCHED, lambda message: "occupied" in message.data)
    assert_has(json.loads(zones.data), {"path": {"state": "occupied", "coverage": 1}})

    report = hear("/diagnostics", DiagnosticArray, 10, lambda r: r.status[0].message == "running")
    assert_fields(report.status[0], name="coralseg: segmentation", level=DiagnosticStatus.OK)
    values = {pair.key: pair.value for pair in report.status[0].values}
    assert {"fps", "frames", "drops"} <= values.keys()
    assert_has(values, {"state": "running", "device": "cpu", "tpu_restarts": "0"})
