"""`coralseg ros` against real rclpy, across processes, on loopback. Run by `make test-ros`."""

import array
import json
import os
import re
import sys
from collections import defaultdict, namedtuple
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rendered_room import matrix_of, render
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan, RegionOfInterest
from std_msgs.msg import String
from support import CORALSEG, ROOT, call, error_of, scene, stripes, wait_for

from coralseg_runtime.ros.messages import label_info_message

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
        assert reply.encoding == ("bgr8" if topic == "overlay" else "mono8")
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


def test_silence_is_explained_and_a_raw_topics_problem_comes_first(peer, launch):
    node = launch("--ros-args", "-r", "__ns:=/elsewhere")
    peer.until_status(DiagnosticStatus.ERROR, "nothing publishes it. Images are on /camera.")
    node.stop()
    launch()
    peer.until_status(DiagnosticStatus.ERROR, "No image has come yet, although /camera")
    empty = CompressedImage(format="nv21; jpeg compressed")
    for _ in range(2):
        peer.until_status(DiagnosticStatus.ERROR, "16UC1", raw(PICTURE[..., :2], "16UC1"), empty)
    peer.until_status(DiagnosticStatus.OK, "running", raw(PICTURE), empty)
    peer.until_status(DiagnosticStatus.ERROR, "have stopped")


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


def test_parameters_do_what_flags_do_and_the_start_is_announced(peer, start, colors):
    Path("robot.yaml").write_text("rotate: 90\nopacity: 0.3\nsmooth: true\n")
    Path("node.yaml").write_text(
        "coralseg:\n  ros__parameters: {max_fps: 20, classes: [red, blue]}\n"
    )
    given = (
        f"model:={colors.plain}",
        "config:=robot.yaml",
        "smooth:=false",
        "threads:=2",
        "use_sim_time:=true",
    )
    words = [word for each in given for word in ("-p", each)]
    ros = ("--ros-args", "-r", "image:=camera", "--params-file", "node.yaml", *words)
    node = start(*CORALSEG, "ros", "--threads", 1, *ros)
    assert (peer.answer(raw(PICTURE)) == MASK).mean() > 0.97
    assert re.search(rf"{colors.plain.stem}.* on the cpu.* /camera .*/mask", node.err)
    wanted = {
        "rotate": 90,
        "opacity": 0.3,
        "smooth": False,
        "threads": 1,
        "max_fps": 20.0,
        "classes": "red,blue",
    }
    client = peer.node.create_client(GetParameters, "/coralseg/get_parameters")
    peer.until(client.service_is_ready)
    reply = client.call_async(GetParameters.Request(names=list(wanted)))
    peer.until(reply.done)
    assert list(map(parameter_value_to_python, reply.result().values)) == list(wanted.values())


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("modle:=x", "'modle'. Did you mean 'model'"),
        ("rotate:=45", "rotate: expected 90"),
        ("ground.height_m:=1", "config"),
    ],
)
def test_a_wrong_parameter_is_refused_by_name(peer, given, named):
    assert named in error_of(*CORALSEG, "ros", "--ros-args", "-p", given, status=2)


# ROS 1's messages have the same fields, and its Python packages are Debian's.
PROJECT = """
import json, sys
from laser_geometry import LaserProjection
from sensor_msgs import msg, point_cloud2
cloud = LaserProjection().projectLaser(msg.LaserScan(**json.load(sys.stdin)))
print(json.dumps([point[:2] for point in point_cloud2.read_points(cloud)]))
"""


def as_launched(**arguments):
    """The command that the launch file describes. ROS's own launch has no build to test with."""
    tree = ElementTree.parse(ROOT / "examples/coralseg.launch.xml")
    values = {**{arg.get("name"): arg.get("default") for arg in tree.iter("arg")}, **arguments}
    node = tree.find("node")
    words = [node.get("args"), "--ros-args", "-r", f"__node:={node.get('name')}"]
    for each in node:
        key, value = each.attrib.values()
        words += [{"param": "-p", "remap": "-r"}[each.tag], f"{key}:={value}"]
    return [re.sub(r"\$\(var (\w+)\)", lambda found: values[found[1]], word) for word in words]


def test_the_scan_takes_its_lens_from_camera_info_and_laser_geometry_reads_it(peer, start, colors):
    ground = "{height_m: 0.5, pitch_deg: 12, free: [green], max_range_m: 4}"
    Path("robot.yaml").write_text(f"model: {colors.plain}\nground: {ground}\nrotate: 180\n")
    start(*CORALSEG, *as_launched(config="robot.yaml", image="/camera"))
    matrix, bend = matrix_of(80, (640, 480)), [-0.1, 0.01, 0.0, 0.0, 0.0]
    mask = render(0.5, 12, matrix, (640, 480), [(1.0, 0.2, 1.01, 0.6)], bend, rotate=180)
    image = raw(np.where(mask[..., None] == np.arange(3), 220, 40).astype(np.uint8))
    image.header.frame_id, image.header.stamp.sec = "camera_optical", 7
    peer.listen("scan", LaserScan, qos_profile_sensor_data)
    peer.publishers[CameraInfo] = peer.node.create_publisher(CameraInfo, "camera_info", 1)
    peer.until_status(DiagnosticStatus.WARN, "no scan until", image, CameraInfo())
    assert not peer.heard["scan"]

    info = CameraInfo(width=640, height=480, k=matrix.ravel(), d=bend, distortion_model="plumb_bob")
    scan = peer.until(lambda: peer.heard["scan"], image, info)[0]
    assert (scan.header.frame_id, scan.header.stamp.sec) == ("coralseg_ground", 7)
    assert scan.angle_max == pytest.approx(
        scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1)
    )
    assert np.isinf(scan.ranges).any() and np.isnan(scan.ranges).any()
    fields = {
        key: getattr(scan, key) for key in scan.get_fields_and_field_types() if key != "header"
    }
    done = call("/usr/bin/python3", "-I", "-c", PROJECT, input=json.dumps(fields, default=list))
    x, y = np.transpose(json.loads(done.stdout))
    assert np.median(x) == pytest.approx(1.0, abs=0.06)
    assert (y.min(), y.max()) == pytest.approx((0.2, 0.6), abs=0.1)

    peer.until(lambda: np.isnan(peer.heard["scan"][-1].ranges).all(), raw(mask * 0, "mono8"))
    info.height = 360
    peer.until_status(DiagnosticStatus.WARN, "not for pictures of 640x480", image, info)


def test_a_compressed_part_of_the_sensor_is_scanned_until_it_freezes(peer, start, colors):
    Path("robot.yaml").write_text("ground: {height_m: 0.5, pitch_deg: 12, free: [green]}")
    words = as_launched(config="robot.yaml", image="/camera/compressed")
    start(*CORALSEG, *words, "-p", f"model:={colors.plain}", "-p", "frozen_after:=1")
    matrix = matrix_of(70, (640, 480))
    mask = render(0.5, 12, matrix, (640, 480), [(0.3, -0.05, 0.6, 0.05), (1.0, 0.2, 1.01, 0.4)])
    pixels = np.where(mask[120:, 80:560, None] == np.arange(3), 220, 40).astype(np.uint8)
    info = CameraInfo(width=640, height=480, k=matrix.ravel())
    info.roi = RegionOfInterest(x_offset=80, y_offset=120, width=480, height=360)
    peer.listen("scan", LaserScan, qos_profile_sensor_data)
    peer.publishers[CameraInfo] = peer.node.create_publisher(CameraInfo, "camera_info", 1)

    def scans_of_new_pictures():
        pixels[0] = np.random.randint(0, 256, pixels[0].shape)
        peer.publishers[CompressedImage].publish(compressed(pixels[..., ::-1], ".png", "png"))
        return peer.heard["scan"]

    scan = peer.until(scans_of_new_pictures, info)[0]
    middle = round(-scan.angle_min / scan.angle_increment)
    assert scan.range_min < scan.ranges[middle] < 0.62  # it is nearer than the camera can see
    assert scan.ranges[middle + 16] == pytest.approx(1.04, abs=0.06)
    peer.until_status(DiagnosticStatus.ERROR, "frozen", compressed(pixels, ".png", "png"))
    peer.until(lambda: np.isnan(peer.heard["scan"][-1].ranges).all())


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
    assert label_info_message(["red"], Time()) is None
    messages = SimpleNamespace(
        LabelInfo=namedtuple("LabelInfo", "header class_map threshold", defaults=[0.0]),
        VisionClass=namedtuple("VisionClass", "class_id class_name"),
    )
    monkeypatch.setitem(sys.modules, "vision_msgs.msg", messages)
    assert label_info_message(["red", "green"], Time()).class_map == [(0, "red"), (1, "green")]
