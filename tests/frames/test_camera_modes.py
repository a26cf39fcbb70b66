"""The size, rate and format that a V4L2 camera is put in, and the frames that come of it."""

import cv2
import numpy as np
import pytest
from support import RUN, astronaut, call, error_of, records, run_script, stripes, wait_for

from coralseg_runtime import Frame, Segmenter, SourceError
from coralseg_runtime.frames.base import LiveSource
from coralseg_runtime.frames.options import SourceOptions


def first_result(run, *flags):
    done = call(*run, "--camera", 0, "--frames", 1, "--jsonl", "-", *flags)
    notes = [line for line in done.stderr.splitlines() if "asked for" in line]
    return records(done.stdout)[0], " ".join(notes)


@pytest.mark.parametrize(
    ("kind", "flags", "mode", "warning"),
    [
        ("webcam", "", "YUYV 640x480", ""),
        ("webcam", "--size 1280x720", "MJPG 1280x720", ""),
        ("webcam", "--size 1280x720 --fps 15", "MJPG 1280x720", ""),
        ("webcam", "--size 1280x720 --fps 10", "YUYV 1280x720", ""),
        ("webcam", "--size 1920x1080 --fps 5", "MJPG 1920x1080", ""),
        ("webcam", "--fps 60", "YUYV 640x480", "30 frames a second, not the 60"),
        ("coral", "--size 1280x720 --fps 30", "YUYV 1280x720", ""),
        ("coral", "--size 1280x800", "YUYV 1280x720", "1280x720, not the 1280x800"),
        ("coral", "--size 320x240 --fps 20", "YUYV 640x480", "30 frames a second, not the 20"),
        ("coral", "--size 1920x1080 --fps 20", "YUYV 1920x1080", "15 frames a second, not the 20"),
        ("bgr", "", "BGR3 640x480", ""),
    ],
)
def test_the_nearest_mode_is_used_and_a_miss_is_a_warning(rig, run, kind, flags, mode, warning):
    rig.plug_in(kind, stripes()[0])
    result, notes = first_result(run, *flags.split())
    assert "{} {width}x{height}".format(rig.camera_log().strip("oc"), **result) == mode
    assert warning in notes if warning else not notes
    assert result["coverage"]["green"] == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("kind", ["coral", "webcam", "bgr"])
def test_the_picture_is_true_in_both_colour_orders_and_in_a_crop(rig, colors, kind):
    rig.plug_in(kind, astronaut())
    code = """
import numpy
from coralseg_runtime import Segmenter
with Segmenter(sys.argv[1]) as segmenter:
    for color in ("rgb", "bgr"):
        with segmenter.stream(0, size_wh=(1280, 720), color=color) as stream:
            numpy.save(color, next(stream).frame.image)
    with segmenter.stream(0, size_wh=(1280, 720), crop=(0.25, 0.5, 0.75, 1)) as stream:
        numpy.save("part", next(stream).frame.image)
"""
    run_script(code, colors.plain)
    truth = cv2.resize(astronaut(), (1280, 720)).astype(int)
    assert np.abs(np.load("rgb.npy") - truth)[8:].mean() < 3
    assert np.abs(np.load("bgr.npy")[..., ::-1] - truth)[8:].mean() < 3
    assert np.abs(np.load("part.npy") - truth[360:, 320:960]).mean() < 3


def test_damaged_jpegs_are_never_results(rig, run, start):
    rig.plug_in("webcam", astronaut())
    name = "camera_MJPG_1280x720"
    whole = (rig.folder / name).read_bytes()
    process = start(*run, "--camera", 0, "--size", "1280x720", "--jsonl", "-")
    process.next_record()
    rig.set(name, whole.replace(b"\xff\xdb", b"\xff\xfe"))  # its tables become comments
    wait_for(lambda: "cannot be decoded" in process.err)
    rig.set(name, whole[: len(whole) // 2] + whole[len(whole) // 2 + 3000 :])  # lost packets
    wait_for(lambda: "data missing" in process.err)
    rig.set(name, whole[: len(whole) // 2])
    wait_for(lambda: "damaged" in process.err)
    rig.set(name, whole)
    process.next_record()
    process.stop()
    assert process.err.count("frames are dropped") == 2
    assert len({str(record["coverage"]) for record in records(process.out)}) == 1


@pytest.mark.one_stack
def test_a_camera_that_gives_only_rubbish_fails_at_start(rig):
    rig.set("camera_webcam")
    rig.set("camera_MJPG_1280x720", b"\xff\xd8 no picture \xff\xd9")
    flags = ("--camera", 0, "--size", "1280x720", "--jsonl", "-")
    assert "damaged" in error_of(*RUN, *flags, status=1)


@pytest.mark.parametrize("shape", [(1, 921_600), (1, 307_200, 3), (48, 64, 4), (0, 0, 3)])
def test_a_frame_of_the_wrong_shape_is_refused_from_any_source(colors, shape):
    class Odd(LiveSource):
        name = "The odd one"
        options = SourceOptions(lost_after_s=0.05)

        def frames(self, is_wanted):
            while True:
                yield Frame(np.zeros(shape, np.uint8), "rgb", 0, 0.0)

    with Segmenter(colors.plain) as segmenter, pytest.raises(SourceError, match=r"odd one.*shape"):
        segmenter.stream(Odd())
