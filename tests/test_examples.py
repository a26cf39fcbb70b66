"""The programs in examples/, run as a user runs them."""

import re
import runpy
import signal
import sys

import cv2
import numpy as np
import pytest
from rendered_room import LABELS, matrix_of, render
from support import ROOT, astronaut, call, save_video, scene, wait_for

from coralseg_runtime import Segmentation, Segmenter

EXAMPLES = ROOT / "examples"


def test_own_frames():
    video = save_video("v.avi", [astronaut()] * 3)
    lines = call(sys.executable, EXAMPLES / "own_frames.py", video).stdout.splitlines()
    assert len(lines) == 3 and all("stamp_ms" in line and "[(" in line for line in lines)


def test_stop_for_person_goes_only_on_clear(rig, start):
    empty = scene(2, 480, 512)
    rig.show(empty)
    robot = start(sys.executable, EXAMPLES / "stop_for_person.py", 0, "person")
    wait_for(lambda: robot.out.endswith("GO\n"))
    assert robot.out.startswith("STOP: blind")
    for picture, order in [
        (astronaut()[:480], "STOP: person"),
        (np.zeros_like(empty), "STOP: blind"),
        (empty, "GO"),
    ]:
        rig.show(picture)
        wait_for(lambda order=order: robot.out.endswith(f"{order}\n"))
    rig.set("camera_absent")
    wait_for(lambda: robot.out.endswith("STOP: blind\n"))


def test_stop_for_person_replays_a_video_and_ends_stopped(start):
    video = save_video("v.avi", [astronaut()] * 2 + [scene(2, 512, 512)] * 30, fps=10)
    robot = start(sys.executable, EXAMPLES / "stop_for_person.py", video, "person")
    assert robot.wait(60) == 0, robot.err
    orders = [order for order in robot.out.splitlines() if order != "STOP: blind"]
    assert list(dict.fromkeys(orders)) == ["STOP: person", "GO", "STOP: ended"]
    assert orders[-1] == "STOP: ended"


@pytest.mark.one_stack
def test_a_person_taken_for_a_bird_does_not_clear_the_path(data):
    zone = runpy.run_path(str(EXAMPLES / "stop_for_person.py"))["ZONE"]
    seen = {}
    with Segmenter("deeplab-pascal", device="cpu") as segmenter:
        for result in segmenter.stream(
            data / "video/one-by-one-person-detection.mp4", zones=[zone]
        ):
            seen[result.frame.sequence] = result.zones["path"]
            if len(seen) == 95:
                break
    assert any(seen[n].coverage <= zone.above for n in range(80, 95))
    assert {seen[n].state for n in range(80, 95)} == {"occupied"}


@pytest.mark.parametrize(
    ("boxes", "turn"),
    [
        ([], 0),
        ([(1.5, -0.05, 1.8, 1.0)], 1),
        ([(1.5, -1.0, 1.8, 0.05)], -1),
        ([(0.7, 0.3, 1.0, 0.6)], 0),
        ([(0.7, -0.05, 1.0, 0.05)], None),
    ],
)
def test_steering_aims_at_free_floor_and_stops_for_what_is_near(boxes, turn):
    mask = render(0.5, 12, matrix_of(70, (320, 240)), (320, 240), boxes)
    steering = runpy.run_path(str(EXAMPLES / "follow_road.py"))["steering"]
    found = steering(Segmentation.from_mask(mask, LABELS), ["floor"])
    assert (None if found is None else np.sign(found)) == turn


def test_steering_stops_for_a_black_thing_at_the_robots_corner():
    floor = render(0.5, 12, matrix_of(70, (640, 480)), (640, 480), [])
    thing = render(0.5, 12, matrix_of(70, (640, 480)), (640, 480), [(0.6, 0.17, 0.7, 0.4)]) == 2
    image = cv2.resize(astronaut(), (640, 480)) // 2 + 64
    steering = runpy.run_path(str(EXAMPLES / "follow_road.py"))["steering"]
    assert steering(Segmentation.from_mask(floor, LABELS, image=image), ["floor"]) == 0
    image[thing] = 0
    assert steering(Segmentation.from_mask(floor, LABELS, image=image), ["floor"]) is None


def test_follow_road_steers_and_stops(rig, start, colors):
    picture = scene(0, 480, 640)
    picture[:300, :320] = scene(1, 300, 320)  # an obstacle, 1.4 m away on the left
    rig.show(picture)
    robot = start(sys.executable, EXAMPLES / "follow_road.py", 0, colors.plain, "red")
    wait_for(lambda: re.search(r"STEER \+0\.[3-7]\d\n$", robot.out))
    rig.show(np.full((480, 640, 3), (90, 10, 10), np.uint8))  # a finger over the lens
    wait_for(lambda: robot.out.endswith("STOP\n"))
    rig.show(scene(0, 480, 640))
    wait_for(lambda: robot.out.splitlines()[-1].startswith("STEER"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("name", ["follow_road", "stop_for_person"])
def test_a_robot_that_is_told_to_end_stops_first(rig, start, colors, name, number):
    rig.show(scene(2, 480, 640))
    model = (colors.plain, "blue") if name == "follow_road" else ("person",)
    command = (sys.executable, EXAMPLES / f"{name}.py", 0, *model)
    # A shell's background job would pass on that it ignores Ctrl-C.
    robot = start(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: re.search(r"(GO|STEER .*)\n$", robot.out))
    robot.send_signal(number)
    robot.wait(60)
    assert re.search(r"STOP(: ended)?\n$", robot.out)
