"""The node's scan: its lens, its silence while blind, and how Nav2 reads it."""

import json
import re
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from rendered_room import matrix_of, render
from ros_support import compressed, raw
from sensor_msgs.msg import CameraInfo, CompressedImage, LaserScan, RegionOfInterest
from support import CORALSEG, ROOT, call, scene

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


def assert_no_scan(peer, cause, image):
    """Although the images are still segmented."""
    peer.until_status(DiagnosticStatus.ERROR, cause, image)
    peer.until_status(DiagnosticStatus.ERROR, cause, image)
    peer.heard["camera_scan"].clear()
    peer.heard["mask"].clear()
    peer.until(lambda: len(peer.heard["mask"]) > 5, image)
    assert not peer.heard["camera_scan"]


def test_the_scan_takes_its_lens_from_camera_info_and_laser_geometry_reads_it(peer, start, colors):
    ground = "{height_m: 0.5, pitch_deg: 12, free: [green], max_range_m: 4}"
    Path("robot.yaml").write_text(f"model: {colors.plain}\nground: {ground}\nrotate: 180\n")
    start(*CORALSEG, *as_launched(config="robot.yaml", image="/camera"), "-p", "frozen_after:=0")
    matrix, bend = matrix_of(80, (640, 480)), [-0.1, 0.01, 0.0, 0.0, 0.0]
    mask = render(0.5, 12, matrix, (640, 480), [(1.0, 0.2, 1.01, 0.6)], bend, rotate=180)
    image = raw(np.where(mask[..., None] == np.arange(3), 220, 40).astype(np.uint8))
    image.header.frame_id, peer.clock = "camera_optical", time.time
    peer.listen("camera_scan", LaserScan, qos_profile_sensor_data)
    peer.publishers[CameraInfo] = peer.node.create_publisher(CameraInfo, "camera_info", 1)
    peer.until_status(DiagnosticStatus.WARN, "no scan until", image, CameraInfo())
    assert not peer.heard["camera_scan"]

    info = CameraInfo(width=640, height=480, k=matrix.ravel(), d=bend, distortion_model="plumb_bob")
    scan = peer.until(lambda: peer.heard["camera_scan"], image, info)[0]
    assert scan.header.frame_id == "coralseg_ground"
    peer.until(
        lambda: any(
            m.header.stamp == peer.heard["camera_scan"][-1].header.stamp for m in peer.heard["mask"]
        ),
        image,
    )
    assert not peer.node.count_publishers("scan")  # which is a lidar's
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

    assert_no_scan(peer, "lens", raw(mask * 0, "mono8"))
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
    peer.listen("camera_scan", LaserScan, qos_profile_sensor_data)
    peer.publishers[CameraInfo] = peer.node.create_publisher(CameraInfo, "camera_info", 1)

    def scans_of_new_pictures():
        pixels[0] = np.random.randint(0, 256, pixels[0].shape)
        peer.publishers[CompressedImage].publish(compressed(pixels[..., ::-1], ".png", "png"))
        return peer.heard["camera_scan"]

    scan = peer.until(scans_of_new_pictures, info)[0]
    middle = round(-scan.angle_min / scan.angle_increment)
    assert scan.range_min < scan.ranges[middle] < 0.62  # it is nearer than the camera can see
    assert scan.ranges[middle + 16] == pytest.approx(1.04, abs=0.06)
    assert_no_scan(peer, "frozen", compressed(pixels, ".png", "png"))


def recipe():
    """The manual's parameters for Nav2."""
    text = (ROOT / "docs/robots.md").read_text().partition("## Nav2")[2]
    return yaml.safe_load(text.partition("```yaml")[2].partition("```")[0])


def as_nav2_reads(scan):
    """The beams that its obstacle layer would mark, and those that it would clear along."""
    layer = recipe()["local_costmap"]["local_costmap"]["ros__parameters"]["camera_layer"]
    marked = cleared = np.zeros(len(scan.ranges), bool)
    for source in (layer[name] for name in layer["observation_sources"].split()):
        assert source["topic"] == "/camera_scan" and source["expected_update_rate"] > 0
        ranges = np.array(scan.ranges)
        if source.get("inf_is_valid"):
            ranges[np.isposinf(ranges)] = scan.range_max - 1e-4
        is_kept = (scan.range_min <= ranges) & (ranges < scan.range_max)
        is_near = ranges < source.get("obstacle_max_range", 2.5)
        marked = marked | (is_kept & is_near & source["marking"])
        cleared = cleared | (is_kept & source["clearing"])
    return marked, cleared


def scanning(peer, launch, ground, *flags):
    Path("robot.yaml").write_text(f"ground: {{height_m: 0.5, free: [green], {ground}}}")
    peer.listen("camera_scan", LaserScan, qos_profile_sensor_data)
    return launch("--config", "robot.yaml", "--frozen-after", 0, *flags)


def degrees_of(scan):
    return np.degrees(scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))).round()


@pytest.mark.parametrize("level", [0, 255], ids=["black", "burnt out"])
def test_nav2_marks_where_a_beam_loses_sight(peer, launch, level):
    scanning(peer, launch, "pitch_deg: 12, fov_deg: 70")
    picture = scene(1, 240, 320)
    thing = render(0.5, 12, matrix_of(70, (320, 240)), (320, 240), [(1.0, -0.2, 1.2, 0.2)]) == 2
    picture[thing] = level
    scan = peer.until(lambda: peer.heard["camera_scan"], raw(picture))[0]
    (marked, cleared), degrees = as_nav2_reads(scan), degrees_of(scan)
    assert marked[abs(degrees) < 8].all() and not marked[abs(degrees) > 14].any()
    assert np.array(scan.ranges)[degrees == 0] == pytest.approx(1.0, abs=0.08)
    assert cleared[abs(degrees) < 34].all() and scan.range_max == 5


@pytest.mark.parametrize("pitch_deg", [34, 45, 80])  # at 34, only the corners see 5 m
def test_a_steep_camera_clears_as_far_as_it_sees_and_marks_no_wall(peer, launch, pitch_deg):
    scanning(peer, launch, f"pitch_deg: {pitch_deg}, fov_deg: 70")
    image = raw(scene(1, 240, 320))
    scan = peer.until(lambda: peer.heard["camera_scan"], image)[0]
    top_rad = np.radians(pitch_deg) - np.arctan(0.75 * np.tan(np.radians(35)))
    assert 0.96 < scan.range_max / (0.5 / np.tan(top_rad)) <= 1
    marked, cleared = as_nav2_reads(scan)
    assert cleared[abs(degrees_of(scan)) < 30].all() and not marked.any()
    peer.until_status(DiagnosticStatus.OK, "running", image)


@pytest.mark.parametrize("rate", [0, 0.5], ids=["stuck", "ever later"])
def test_images_whose_stamps_lag_are_blindness(peer, launch, rate):
    scanning(peer, launch, "pitch_deg: 12, fov_deg: 70")
    image = raw(scene(1, 240, 320))
    peer.clock = lambda: time.monotonic() + 1e6  # any clock will do
    peer.until(lambda: peer.heard["camera_scan"], image)
    then = peer.clock()
    peer.clock = lambda: then + rate * (time.monotonic() + 1e6 - then)
    assert_no_scan(peer, "stamps", image)
    peer.clock = time.monotonic  # the camera has restarted
    peer.until_status(DiagnosticStatus.OK, "running", image)
    assert peer.heard["camera_scan"]


@pytest.mark.parametrize(
    "lens",
    ["fov_deg: 70", f"camera_matrix: {matrix_of(70, (320, 240)).tolist()}"],
    ids=["fov", "matrix"],
)
def test_the_users_lens_wins_and_a_large_difference_is_told(peer, launch, lens):
    node = scanning(peer, launch, f"pitch_deg: 12, {lens}")
    peer.publishers[CameraInfo] = peer.node.create_publisher(CameraInfo, "camera_info", 1)
    near, far = (
        CameraInfo(width=320, height=240, k=matrix_of(fov, (320, 240)).ravel()) for fov in (72, 100)
    )
    image, scans = raw(scene(1, 240, 320)), peer.heard["camera_scan"]
    peer.until(lambda: len(scans) > 10, image, near)
    peer.until(lambda: "gives 100" in node.err, image, far)
    count = len(scans)
    peer.until(lambda: len(scans) > count + 5, image, far)
    assert scans[0].angle_max == scans[-1].angle_max and "gives 72" not in node.err
