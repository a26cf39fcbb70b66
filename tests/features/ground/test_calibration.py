"""Calibration files, as ROS and OpenCV write them, against OpenCV's own projection."""

import math
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import DATA, RUN, call, error_of, records

from coralseg_runtime import Frame, Ground, UsageError

LENS = DATA.parent / "faults/lens"
FRAME = Frame(np.zeros((480, 640, 3), np.uint8), "rgb", 0, 0.0)
MATRIX = np.array([[520.0, 0, 322], [0, 518, 236], [0, 0, 1]])
ALL = [-0.3, 0.1, 1e-3, -2e-3, -0.01, 0.02, 0.01, 0.003, 2e-3, -1e-3, 1e-3, 5e-4, 0.01, -0.02]
SPOTS = np.array([(1, 0.5), (0.6, -0.2), (3, 0), (2, -1)], float)
pytestmark = pytest.mark.usefixtures("data")


def ground(calibration, **keywords):
    return Ground(height_m=0.3, pitch_deg=15, calibration=calibration, **keywords)


def by_opencv(distortion, project=cv2.projectPoints):
    sin, cos = math.sin(math.radians(15)), math.cos(math.radians(15))
    seen = [(-left, 0.3 * cos - ahead * sin, 0.3 * sin + ahead * cos) for ahead, left in SPOTS]
    return project(np.array([seen]), np.zeros(3), np.zeros(3), MATRIX, distortion)[0].reshape(-1, 2)


def save(name, distortion, keys=("camera_matrix", "distortion_coefficients")):
    file = cv2.FileStorage(name, cv2.FILE_STORAGE_WRITE)
    for key, value in zip((*keys, "image_width", "image_height"), (MATRIX, distortion, 640, 480)):
        file.write(key, value)
    file.release()
    return name


@pytest.mark.parametrize(
    ("name", "pixel"),
    [
        ("ros.yaml", (89.1, 250.5)),
        ("opencv.yml", (89.1, 250.5)),
        ("opencv.xml", (89.7, 250.4)),
        ("ros_fisheye.yaml", (91.4, 250.2)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_shared_files_however_an_editor_saves_them(name, pixel, encoding):
    Path("my lens").write_text((LENS / name).read_text().replace("\n", "\r\n"), encoding)
    assert ground("my lens").to_pixels((1, 0.5), FRAME) == pytest.approx(pixel, abs=0.1)


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
@pytest.mark.parametrize("name", ["a.yml", "a.xml"])
def test_every_length_of_coefficients(name, count):
    distortion = np.array(ALL[:count])
    from_file = ground(save(name, distortion, ("K", "D")), fisheye=False)
    typed = Ground(0.3, 15, camera_matrix=MATRIX, distortion=distortion)
    for each in (from_file, typed):
        assert each.to_pixels(SPOTS, FRAME) == pytest.approx(by_opencv(distortion), abs=0.05)
        assert each.to_metres(by_opencv(distortion), FRAME) == pytest.approx(SPOTS, abs=0.005)


def test_four_coefficients_with_no_model_are_ambiguous():
    distortion = np.array(ALL[:4])
    with pytest.raises(UsageError, match="Set fisheye"):
        ground(save("a.yml", distortion))
    pixels = ground("a.yml", fisheye=True).to_pixels(SPOTS, FRAME)
    assert pixels == pytest.approx(by_opencv(distortion, cv2.fisheye.projectPoints), abs=0.05)


def test_a_fisheyes_skew_counts():
    distortion, matrix = np.array(ALL[:4]), MATRIX + np.array([[0, 5.2, 0], [0] * 3, [0] * 3])
    lens = Ground(0.3, 15, camera_matrix=matrix, distortion=distortion, fisheye=True)
    pixels = by_opencv(distortion, partial(cv2.fisheye.projectPoints, alpha=0.01))
    assert lens.to_pixels(SPOTS, FRAME) == pytest.approx(pixels, abs=0.05)
    assert lens.to_metres(pixels, FRAME) == pytest.approx(SPOTS, abs=0.005)
    with pytest.raises(UsageError, match="fisheye cannot be 'false'"):
        Ground(0.3, 15, camera_matrix=matrix, distortion=distortion, fisheye="false")


@pytest.mark.parametrize(
    ("centre", "rest"),
    [
        ((322, 236), "dim: [640, 480]"),
        ((322, 236), "image_size: {height: 480, width: 640}"),
        ((322, 236), "width: 0\nheight: 0"),
        ((322, 236), "width: 640\nheight: 480\nroi: {x_offset: 0, y_offset: 0, width: 0, height: 0}"),
        ((422, 286), "width: 1280\nheight: 720\nroi: {x_offset: 100, y_offset: 50, width: 640, height: 480}"),
    ],
)  # fmt: skip
def test_the_ways_to_give_the_picture(centre, rest):
    matrix = [520, 0, centre[0], 0, 518, centre[1], 0, 0, 1]
    Path("lens").write_text(f"K: {matrix}\nD: {ALL[:5]}\n{rest}")
    lens = ground("lens")
    assert lens.to_pixels(SPOTS, FRAME) == pytest.approx(by_opencv(np.array(ALL[:5])), abs=0.05)
    with pytest.raises(UsageError, match="pictures of 640x180"):
        lens.to_pixels(SPOTS, FRAME.changed(image=np.zeros((180, 640, 3), np.uint8)))


def test_it_follows_the_pictures_size_but_not_another_shape():
    lens = ground(LENS / "ros.yaml")
    double, wide = (FRAME.changed(image=np.zeros((h, 1280, 3), np.uint8)) for h in (960, 720))
    assert lens.to_pixels((1, 0.5), double) == pytest.approx((178.7, 501.5), abs=0.2)
    with pytest.raises(UsageError, match="for 640x480"):
        lens.to_pixels((1, 0.5), wide)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("ros.yaml", "plumb_bob", "double_sphere", "'double_sphere' is not supported"),
        ("ros.yaml", "camera_matrix", "other", "no camera_matrix"),
        ("ros.yaml", "distortion_coefficients", "other", "no distortion_coefficients"),
        ("ros.yaml", "]", "", "not valid YAML"),
        ("opencv.yml", "]", "", "not valid YAML"),
        ("opencv.xml", "</opencv_storage>", "<", "not valid YAML or XML"),
    ],
)
def test_a_wrong_file_is_named(name, old, new, cause):
    Path("lens").write_text((LENS / name).read_text().replace(old, new))
    with pytest.raises(UsageError, match=f"^lens.*{cause}"):
        ground("lens")


def test_in_a_config_it_lies_beside_the_file(run):
    Path("site").mkdir()
    config = "ground: {height_m: 0.3, pitch_deg: 15, free: [red], calibration: lens.yaml}"
    Path("site/c.yaml").write_text(config)
    command = *RUN, *run[-2:], "--config", "site/c.yaml", "--demo", "--frames", 1, "--jsonl", "-"
    assert "line 1, ground.calibration: Cannot read" in error_of(*command, status=2)
    Path("site/lens.yaml").write_bytes((LENS / "ros.yaml").read_bytes())
    assert "nearest" in records(call(*command).stdout)[0]
