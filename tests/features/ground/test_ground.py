"""Metres and scans, against rooms that are rendered without the product's geometry."""

import cv2
import numpy as np
import pytest
import yaml
from rendered_room import BOXES, LABELS, matrix_of, render, true_ranges
from support import call, load, records, wait_for

from coralseg_runtime import Feed, Frame, Ground, Segmentation, Site, UsageError
from coralseg_runtime.features.ground.ground import scan_of

SIZE = (640, 480)
FLOOR = np.ones(SIZE[::-1], np.uint8)
GROUND = Ground(height_m=0.5, pitch_deg=12, fov_deg=70)
MATRIX = np.array([[430.0, 0, 331], [0, 445, 228], [0, 0, 1]])
BARREL = [-0.2, 0.04, 0.004, -0.003, 0.0]


def frame_of(mask, rotate=0, crop=(0, 0, 1, 1)):
    turned = np.rot90(mask, -rotate // 90)
    left, top, right, bottom = np.rint(np.multiply(crop, turned.shape[::-1] * 2)).astype(int)
    mask = np.ascontiguousarray(turned[top:bottom, left:right])
    return Frame(np.dstack([mask] * 3), "rgb", 0, 0.0, rotate=rotate, crop=crop), mask


def scan(ground, mask, blind=None, **view):
    return scan_of(ground, *frame_of(mask, **view), [1], blind)


def assert_true_to_the_room(found, boxes=BOXES):
    truth, left, right = (true_ranges(found.angles_rad + turn, boxes) for turn in (0, 0.01, -0.01))
    hits = np.isfinite(truth) & np.isfinite(left) & np.isfinite(right)
    hits[hits] = np.abs(left[hits] - right[hits]) < 0.3  # not where a beam grazes a corner
    seen = hits & ~np.isnan(found.ranges_m)
    assert seen.sum() >= 15
    assert found.ranges_m[seen] == pytest.approx(truth[seen], rel=0.03)
    open_floor = np.isinf(truth) & np.isinf(left) & np.isinf(right)
    assert np.isinf(found.ranges_m[open_floor]).any()
    assert not np.isfinite(found.ranges_m[open_floor]).any()


@pytest.mark.parametrize(
    ("height_m", "pitch_deg", "fov_deg"), [(0.5, 12, 70), (0.2, 0, 60), (1.2, 30, 110)]
)
def test_a_scan_is_within_three_percent(height_m, pitch_deg, fov_deg):
    mask = render(height_m, pitch_deg, matrix_of(fov_deg, SIZE), SIZE)
    assert_true_to_the_room(scan(Ground(height_m, pitch_deg, fov_deg), mask))


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_a_calibrated_camera_stays_right_when_turned_and_cropped(rotate):
    mask = render(0.4, 15, MATRIX, SIZE, distortion=BARREL, rotate=rotate)
    ground = Ground(0.4, 15, camera_matrix=MATRIX, distortion=BARREL)
    assert_true_to_the_room(scan(ground, mask, rotate=rotate, crop=(0.1, 0.2, 0.85, 0.95)))


def test_a_field_of_view_is_across_the_cameras_own_width():
    mask = render(0.5, 12, matrix_of(70, SIZE), SIZE, rotate=90)
    assert_true_to_the_room(scan(GROUND, mask, rotate=90))


def test_a_fisheye_calibrated_at_another_size():
    bend, matrix = [-0.03, 0.004, 0, 0], matrix_of(92, SIZE)
    mask = render(0.6, 20, matrix, SIZE, distortion=bend, fisheye=True)
    lens = {"camera_matrix": matrix_of(92, (1280, 960)), "distortion": bend, "fisheye": True}
    assert_true_to_the_room(scan(Ground(0.6, 20, **lens, calibrated_size=(1280, 960)), mask))
    with pytest.raises(UsageError, match="not for pictures of 640x480"):
        scan(Ground(0.6, 20, **lens), mask)


def test_pixels_and_metres_agree_with_opencv():
    ground, frame = Ground(0.4, 0, camera_matrix=MATRIX, distortion=BARREL), frame_of(FLOOR)[0]
    metres = np.array([[1.0, 0.6], [3, -1], [0.8, -0.4]])
    optical = np.column_stack([-metres[:, 1], [0.4] * 3, metres[:, 0]])
    pixels = cv2.projectPoints(optical, np.zeros(3), np.zeros(3), MATRIX, np.array(BARREL))[0][:, 0]
    assert ground.to_pixels(metres, frame) == pytest.approx(pixels, abs=0.01)
    assert ground.to_metres(pixels, frame) == pytest.approx(metres, abs=0.001)
    assert np.isnan(ground.to_metres((320, 100), frame)).all()
    assert np.isnan(ground.to_pixels((-1, 0), frame)).all()


def test_what_is_out_of_view_is_never_free():
    found = scan(GROUND, FLOOR)
    assert np.isinf(found.ranges_m[np.abs(found.angles_rad) < np.radians(34)]).all()
    assert np.isnan(found.ranges_m[np.abs(found.angles_rad) > np.radians(35.5)]).all()
    assert found.to_dict() == {"state": "clear"}
    # The picture ends at 2.3 m.
    assert np.isnan(scan(GROUND, FLOOR, crop=(0, 0.5, 1, 1)).ranges_m).all()
    # Beams from 7 to 8 degrees right come in from the side, far beyond the others' start.
    off_centre = scan(Ground(0.5, 25, 70), FLOOR, crop=(0.6, 0, 1, 1))
    assert np.degrees(off_centre.angles_rad.max()) < -10


def test_a_formula_that_folds_back_makes_no_beams_from_outside_the_view():
    found = scan(Ground(0.5, 12, camera_matrix=MATRIX, distortion=[-0.12, 0, 0, 0]), FLOOR)
    assert np.abs(np.degrees(found.angles_rad)).max() < 60


def test_beams_end_unseen_in_a_blind_part_unless_they_hit_something_before():
    mask, blind = render(0.5, 12, matrix_of(70, SIZE), SIZE), np.zeros((2, 2), bool)
    blind[0, 0] = True  # on the left, from 2.3 m on
    whole, found = scan(GROUND, mask), scan(GROUND, mask, blind)
    is_lost = (whole.angles_rad > 0.001) & ~(whole.ranges_m < 2.3)
    assert np.isnan(found.ranges_m[is_lost]).all() and np.isinf(whole.ranges_m[is_lost]).any()
    np.testing.assert_array_equal(found.ranges_m[~is_lost], whole.ranges_m[~is_lost])
    assert scan(GROUND, FLOOR, blind).to_dict() == {"state": "unknown"}


def test_a_far_obstacle_is_not_called_the_nearest_while_a_nearer_part_is_blind():
    mask = render(0.5, 12, matrix_of(70, SIZE), SIZE, [(1.5, -0.6, 1.8, -0.2)])
    far, near = np.zeros((2, 2, 2), bool)
    far[0, 0] = near[1, 0] = True  # on the left, beyond and within 2.3 m
    assert scan(GROUND, mask, far).to_dict()["range_m"] == pytest.approx(1.52, rel=0.03)
    assert scan(GROUND, mask, near).to_dict() == {"state": "unknown"}
    found = scan(GROUND, mask, far)
    assert found.reach_m[found.angles_rad.searchsorted(0.01)] == pytest.approx(2.35, rel=0.03)


def test_a_region_has_a_distance():
    mask = render(0.5, 12, matrix_of(70, SIZE), SIZE, boxes=[(2.0, -0.8, 2.3, 0.4)])
    result = Segmentation.from_mask(mask, LABELS)
    (box,) = result.regions("box")
    assert GROUND.distance_m(box.mask, result.frame) == pytest.approx(2.0, rel=0.01)
    assert np.isnan(GROUND.distance_m(mask == 9, result.frame))


@pytest.mark.parametrize("view", [{}, {"rotate": 90, "crop": (0.1, 0.2, 1, 0.9)}])
def test_two_metres_ahead_is_a_zones_region(view):
    region = GROUND.region(2, 0.8, size=SIZE, **view)
    boxes = {
        (1.9, -0.1, 2.2, 0.1): True,
        (2.06, -0.1, 2.2, 0.1): False,
        (1.2, -0.6, 1.5, -0.36): True,
        (1.2, -0.6, 1.5, -0.43): False,
    }
    for box, is_in in boxes.items():
        mask = render(
            0.5, 12, matrix_of(70, (320, 240)), (320, 240), [box], rotate=view.get("rotate", 0)
        )
        result = Segmentation.from_mask(frame_of(mask, **view)[1], LABELS)
        assert (result.coverage("box", region) > 0) == is_in, box


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"height_m": 0}, "height_m"),
        ({"pitch_deg": "12"}, "pitch_deg"),
        ({"fov_deg": 1.2}, "degrees"),
        ({"fov_deg": None}, "either"),
        ({"distortion": BARREL}, "camera_matrix"),
        ({"fov_deg": None, "camera_matrix": MATRIX.T}, "fx, 0, cx"),
        ({"fov_deg": None, "camera_matrix": MATRIX, "distortion": [1, 2]}, "distortion"),
        ({"pitch_deg": -40}, "downwards is positive"),
    ],
)
def test_a_wrong_value_is_named(wrong, named):
    with pytest.raises(UsageError, match=named):
        scan(Ground(**{"height_m": 0.5, "pitch_deg": 12, "fov_deg": 70, **wrong}), FLOOR)


def test_a_wrong_argument_is_named():
    result = Segmentation.from_mask(FLOOR, LABELS)
    for named, mistake in {
        "result's `frame`": lambda: GROUND.to_metres((320, 400), result),
        "region's `mask`": lambda: GROUND.distance_m(result.regions()[0], result.frame),
        "width and height": lambda: GROUND.region(2, 0.8, size=(480, 640, 3)),
        "as shares": lambda: GROUND.region(2, 0.8, size=SIZE, crop=(100, 0, 500, 480)),
    }.items():
        with pytest.raises(UsageError, match=named):
            mistake()


def room(rotate=0):
    """For the colour model: red walls, a green floor and blue boxes."""
    mask = render(0.5, 12, matrix_of(70, SIZE), SIZE, [(1.0, 0.1, 1.3, 0.6)], rotate=rotate)
    return np.where(mask[..., None] == np.arange(3), 220, 40).astype(np.uint8)


def test_a_result_scans_itself_and_an_obscured_one_sees_nothing():
    mask = render(0.5, 12, matrix_of(70, SIZE), SIZE)
    result = Segmentation.from_mask(mask, LABELS)
    assert_true_to_the_room(result.scan(GROUND, "floor"))
    assert np.nanmin(result.scan(GROUND, ["floor", "box"]).ranges_m) == np.inf
    near = result.scan(GROUND, "floor", max_range_m=1.5).ranges_m
    assert 0.9 < near[np.isfinite(near)].max() < 1.5
    dark = Segmentation.from_mask(mask, LABELS, image=np.zeros((480, 640, 3), np.uint8))
    assert np.isnan(dark.scan(GROUND, "floor").ranges_m).all()
    with pytest.raises(UsageError, match="free classes"):
        result.scan(GROUND)


def test_the_configs_ground_gives_the_nearest_obstacle_and_marks_the_overlay(run, tmp_path):
    (tmp_path / "in").mkdir()
    cv2.imwrite("in/1.png", room(rotate=180)[..., ::-1])
    cv2.imwrite("in/2.png", room() * 0)
    ground = "ground: {height_m: 0.5, pitch_deg: 12, fov_deg: 70, free: [green]}"
    (tmp_path / "robot.yaml").write_text(f"{ground}\nrotate: 180\nopacity: 0\n")
    done = call(*run, "--config", "robot.yaml", "--input", "in", "--jsonl", "-", "--output", "out")
    seen, dark = (record["nearest"] for record in records(done.stdout))
    assert seen["range_m"] == pytest.approx(1.0, abs=0.06) and 4 < seen["angle_deg"] < 12
    assert dark == {"state": "unknown"}
    column = load(sorted((tmp_path / "out").iterdir())[0])[:, 330].min(axis=1)
    light_rows = np.flatnonzero(column > 150)
    assert np.abs(light_rows - 142).min() <= 1  # the horizon
    assert np.abs(light_rows - 256).min() <= 1  # the arc at 2 m


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("{height_m: 0.5, pitch_deg: 12, free: green}", "fov_deg or camera_matrix"),
        ("{height_m: 0.5, pitch_deg: 12, fov_deg: 70}", "needs free"),
        ("{height_m: 0.5, pitch_deg: 12, fov_deg: 70, free: gren}", "green"),
        ("{height_m: 50cm, pitch_deg: 12, fov_deg: 70, free: green}", "50cm"),
        ("{height: 0.5}", "`height_m`"),
    ],
)
def test_a_wrong_ground_in_a_config_is_refused_with_its_place(colors, text, named):
    config = {"model": str(colors.plain), "source": "demo", "ground": yaml.safe_load(text)}
    with pytest.raises(UsageError, match=f"ground.*{named}"), Site(config):
        pass


def test_a_streams_ground_follows_its_crop_and_one_that_sees_no_ground_is_a_problem(segmenter):
    feed, ground = Feed(), Ground(0.5, 12, 70, free="green")
    feed.push(room(rotate=90))
    with segmenter.stream(feed, rotate=90, crop=(0, 0.3, 0.8, 1), ground=ground) as stream:
        assert np.nanmin(stream.poll(30).scan().ranges_m) == pytest.approx(1.0, abs=0.06)
    with segmenter.stream(feed, ground=Ground(0.5, -40, 70, free="green")) as stream:
        assert stream.poll(30).to_dict()["nearest"] == {"state": "unknown"}
        assert "pitch_deg" in stream.health.problem
    with segmenter.stream(feed, ground=Ground(0.5, 45, 70, free="green")) as stream:
        stream.poll(30)
        assert "Lower max_range_m" in stream.health.problem
    with pytest.raises(UsageError, match="classes to drive on"):
        segmenter.stream(feed, ground=GROUND)


def test_the_pitch_can_be_tuned_while_the_camera_runs(colors):
    ground = {"height_m": 0.5, "pitch_deg": 12, "fov_deg": 70, "free": ["green"]}
    with Site({"model": str(colors.plain), "source": "demo", "ground": ground}) as site:
        stream = site.streams["default"]
        assert stream.poll(30).scan().min_range_m > 0.5
        ground["pitch_deg"] = 30
        site.reload()
        wait_for(lambda: stream.poll(30).scan().min_range_m < 0.4)
        assert "restart" not in (stream.health.problem or "")
