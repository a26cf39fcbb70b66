"""`coralseg ros` against real rclpy, across processes, on loopback. Run by `make test-ros`."""

import array
import json
import os
from collections import defaultdict

import cv2
import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String
from support import CORALSEG, error_of, scene, stripes, wait_for

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PICTURE, MASK = stripes()


class Peer:
    """The rest of the robot: a camera, and whoever listens."""

    def __init__(self):
        self.node, self.heard, self.sent = rclpy.create_node("peer"), defaultdict(list), 0
        self.publishers = {
            Image: self.node.create_publisher(Image, "camera", qos_profile_sensor_data),
            CompressedImage: self.node.create_publisher(
                CompressedImage, "camera/compressed", qos_profile_sensor_data
            ),
        }
        self.listen("mask", Image, qos_profile_sensor_data)
        self.listen("diagnostics", DiagnosticArray, 10)

    def listen(self, topic, kind, qos):
        self.node.create_subscription(kind, topic, self.heard[topic].append, qos)

    def until(self, condition, *messages):
        """Publishes the messages over and over, as a camera does."""

        def step():
            for message in messages:
                self.publishers[type(message)].publish(message)
            for _ in range(5):
                rclpy.spin_once(self.node, timeout_sec=0.01)
            return condition()

        return wait_for(step, 60)

    def answer(self, message, topic="mask"):
        self.sent += 1
        message.header.frame_id, message.header.stamp.sec = "front", self.sent
        reply = self.until(
            lambda: next((m for m in self.heard[topic] if m.header == message.header), None),
            message,
        )
        assert reply.encoding == {"mask": "mono8", "overlay": "bgr8"}[topic]
        assert reply.step * reply.height == len(reply.data)
        return np.array(reply.data).reshape(reply.height, reply.width, -1).squeeze()

    def until_status(self, level, text, *messages):
        self.heard["diagnostics"].clear()

        def has_come():
            statuses = [report.status[0] for report in self.heard["diagnostics"]]
            return any(status.level == level and text in status.message for status in statuses)

        self.until(has_come, *messages)


@pytest.fixture
def peer(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + os.getpid() % 100))
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    rclpy.init()
    peer = Peer()
    yield peer
    peer.node.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def launch(peer, start, colors):
    remap = ("--ros-args", "-r", "image:=camera", "--")
    return lambda *flags: start(*CORALSEG, "ros", *remap, "--model", colors.plain, *flags)


def raw(pixels, encoding="rgb8", padding=0):
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (0, padding)))
    data = array.array("B", rows.tobytes())
    return Image(height=height, width=width, encoding=encoding, step=rows.shape[1], data=data)


def compressed(pixels, suffix, format):
    return CompressedImage(format=format, data=array.array("B", cv2.imencode(suffix, pixels)[1]))


def test_every_encoding_gives_the_mask_with_the_inputs_header(peer, launch):
    node = launch()
    for encoding, conversion in {
        "rgb8": None,
        "bgr8": cv2.COLOR_RGB2BGR,
        "rgba8": cv2.COLOR_RGB2RGBA,
        "bgra8": cv2.COLOR_RGB2BGRA,
        "yuv422_yuy2": cv2.COLOR_RGB2YUV_YUY2,
        "yuyv": cv2.COLOR_RGB2YUV_YUY2,
        "yuv422": cv2.COLOR_RGB2YUV_UYVY,
    }.items():
        pixels = PICTURE if conversion is None else cv2.cvtColor(PICTURE, conversion)
        for padding in (0, 5):
            assert (peer.answer(raw(pixels, encoding, padding)) == MASK).mean() > 0.97, encoding
    assert peer.answer(raw(PICTURE[..., 0], "mono8", 3)).shape == MASK.shape
    peer.until_status(DiagnosticStatus.OK, "running", raw(PICTURE))
    node.stop(2)


def test_the_encodings_of_raspberry_pi_and_industrial_cameras(peer, launch):
    launch()
    height, width = MASK.shape
    planes = cv2.cvtColor(PICTURE, cv2.COLOR_RGB2YUV_I420).ravel()
    y, u, v = np.split(planes, [height * width, height * width * 5 // 4])
    messages = [raw(PICTURE[..., ::-1], "8UC3")]
    for encoding, pair in {"nv12": (u, v), "nv21": (v, u)}.items():
        messages.append(raw(np.r_[y, np.c_[pair].ravel()].reshape(-1, width), encoding, 64))
        messages[-1].height = height
    for pattern in ("rggb", "bggr", "gbrg", "grbg"):
        colours = np.reshape(["rgb".index(letter) for letter in pattern], (2, 2))
        mosaic = np.tile(colours, (height // 2, width // 2))[..., None]
        messages.append(raw(np.take_along_axis(PICTURE, mosaic, 2), f"bayer_{pattern}8"))
    # usb_cam's raw_mjpeg: a JPEG at the start of a buffer that is labelled as YUV.
    jpeg = cv2.imencode(".jpg", PICTURE[..., ::-1])[1].ravel()
    buffer = np.pad(jpeg, (0, 2 * MASK.size - jpeg.size))
    messages.append(raw(buffer.reshape(height, width, 2), "yuv422"))
    for message in messages:
        assert (peer.answer(message) == MASK).mean() > 0.95, message.encoding


def test_full_size_frames_of_a_reliable_camera_arrive_and_a_best_effort_one_may_follow(
    peer, launch
):
    best_effort = peer.publishers[Image]
    peer.node.destroy_publisher(best_effort)
    camera = peer.publishers[Image] = peer.node.create_publisher(Image, "camera", 1)
    launch()
    peer.listen("mask", Image, 1)

    def reliabilities():
        return [
            s.qos_profile.reliability for s in peer.node.get_subscriptions_info_by_topic("camera")
        ]

    peer.until(lambda: reliabilities() == [ReliabilityPolicy.RELIABLE])
    message = raw(stripes(720, 1280)[0])
    peer.answer(message)
    for stamp in range(100, 110):  # each is sent only once
        message.header.stamp.sec = stamp
        camera.publish(message)
        peer.until(lambda: peer.heard["mask"][-1].header == message.header)
    peer.node.destroy_publisher(camera)
    peer.publishers[Image] = peer.node.create_publisher(Image, "camera", qos_profile_sensor_data)
    assert (peer.answer(raw(PICTURE)) == MASK).mean() > 0.97


def test_compressed_images_serve_while_there_are_no_raw_ones(peer, launch):
    launch()
    for message in (
        compressed(PICTURE[..., ::-1], ".jpg", "jpeg"),
        compressed(PICTURE[..., ::-1], ".png", "rgb8; png compressed bgr8"),
        compressed(PICTURE, ".jpg", "rgb8; jpeg compressed rgb8"),
    ):
        assert (peer.answer(message) == MASK).mean() > 0.97
    listeners = peer.publishers[CompressedImage].get_subscription_count
    peer.until(lambda: listeners() == 0, raw(PICTURE))
    peer.until(lambda: listeners() == 1)


def test_what_cannot_be_read_is_reported_once_and_the_node_goes_on(peer, launch):
    node, short = launch(), raw(PICTURE)
    short.height += 1
    for message, cause in [
        (raw(PICTURE[..., :2], "16UC1"), "16UC1"),
        (short, "do not agree"),
        (CompressedImage(format="h264", data=b"abc"), "h264"),
        (CompressedImage(format="broken", data=b"\x89PNG and no more"), "broken"),
    ]:
        peer.until_status(DiagnosticStatus.ERROR, cause, message)
        peer.until_status(DiagnosticStatus.ERROR, cause, message)
        assert node.err.count(cause) == 1
    assert not peer.heard["mask"] and peer.answer(raw(PICTURE)).any()
    node.stop()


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


@pytest.mark.parametrize("words", [("--nonsense",), ("-r", "image:=no spaces"), ("-r",)])
def test_wrong_ros_arguments_get_one_message(peer, words):
    assert "--ros-args" in error_of(*CORALSEG, "ros", "--ros-args", *words, status=2)
