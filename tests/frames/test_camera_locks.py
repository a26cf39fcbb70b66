"""A second open kills a board's CSI camera, so nothing opens a camera that is in use."""

import os
import sys
from pathlib import Path

import pytest
from support import CORALSEG, call, error_of, need, run_script, wait_for

from coralseg_runtime import SourceError
from coralseg_runtime.features.gstreamer.pipeline import GStreamer
from coralseg_runtime.frames.camera import V4l2Camera
from coralseg_runtime.frames.options import SourceOptions

STILL_OPEN = "oYUYV"  # opened once and started, and neither opened again nor closed


@pytest.fixture
def holder(rig, run, start):
    process = start(*run, "--camera", 0, "--max-fps", 5, "--jsonl", "-")
    process.next_record()
    return process


def test_the_stand_in_dies_of_a_second_open(rig, holder):
    call(sys.executable, "-c", "open('/dev/video0', 'rb')")
    wait_for(lambda: "stopped giving frames" in holder.err)


def test_every_name_of_a_camera_in_use_is_refused(rig, run, holder, tmp_path):
    need("gst-launch-1.0")
    os.symlink("/dev/video0", "by-id")
    for name in ("0", tmp_path / "by-id", "gst:v4l2src"):
        error = error_of(*run, "--camera", name, "--frames", 1, "--jsonl", "-", status=1)
        assert f"in use by process {holder.pid} (coralseg_runtime)" in error
    call(*CORALSEG, "doctor")
    holder.next_record()
    assert rig.camera_log() == STILL_OPEN


@pytest.mark.parametrize(
    ("pipeline", "paths"),
    [
        ("videotestsrc ! tee name=v4l2src0", []),
        ("v4l2src ! v4l2convert device=/dev/video9", ["/dev/video0"]),
        ("v4l2src io-mode=2 device = '/dev/video1'!queue", ["/dev/video1"]),
        ("""v4l2src device='"/dev/a b"' ! queue""", ["/dev/a b"]),
        ("v4l2src ! m. v4l2src device=/dev/video2 ! compositor", ["/dev/video0", "/dev/video2"]),
        ("uridecodebin uri=v4l2:///dev/video3", ["/dev/video3"]),
    ],
)
def test_the_cameras_of_a_pipeline(pipeline, paths):
    need("gst-launch-1.0")
    assert GStreamer(pipeline, SourceOptions()).cameras == paths


def test_wait_takes_the_camera_when_its_holder_is_killed(rig, run, holder, start):
    waiter = start(*run, "--camera", 0, "--wait", "--jsonl", "-")
    wait_for(lambda: f"in use by process {holder.pid}" in waiter.err)
    assert rig.camera_log() == STILL_OPEN
    holder.kill()
    waiter.next_record()
    assert waiter.err.count("in use") == 1


def test_two_streams_in_one_program(rig, colors):
    """The second is refused, but not one that follows a stream still stuck in the driver."""
    rig.set("camera_count", 2)
    code = """
import os, pathlib, time
from coralseg_runtime import Segmenter, SourceError
stall = pathlib.Path(os.environ["STAND_IN_DIR"], "camera_stall")
with Segmenter(sys.argv[1]) as segmenter:
    first = segmenter.stream(0)
    try:
        segmenter.stream("/dev/video0")
    except SourceError as error:
        print(error)
    with segmenter.stream(1) as other:
        next(other), next(first)
    stall.touch()
    time.sleep(0.2)
    first.close()
    stall.unlink()
    next(segmenter.stream(0))
"""
    assert "in use by another stream of this program" in run_script(code, colors.plain)
    assert rig.camera_log().startswith("oYUYVcoYUYV")


def test_our_service_is_named_with_its_stop_command(holder, colors):
    code = """
from coralseg_runtime import Segmenter, SourceError
from coralseg_runtime.system import locks
cgroup = "0::/system.slice/system-coralseg.slice/coralseg@default.service"
locks._read = lambda pid, name: cgroup * (name == "cgroup")
try:
    Segmenter(sys.argv[1]).stream(0)
except SourceError as error:
    print(error)
"""
    assert "`sudo systemctl stop coralseg@default`" in run_script(code, colors.plain)


@pytest.mark.parametrize(("maps_it", "reason"), [(True, "in use by process"), (False, "no frames")])
def test_a_program_that_takes_no_lock_counts_if_it_maps_the_buffers(
    start, tmp_path, maps_it, reason
):
    """A desktop's media server keeps cameras open without using them. A file is the node here."""
    Path("node").write_bytes(bytes(4096))
    code = f"""
import mmap, sys
node = open("node", "r+b")
buffers = {maps_it} and mmap.mmap(node.fileno(), 0)
print("ready", flush=True)
sys.stdin.read()
"""
    other = start("sh", "-c", '"$@"; true', "-", sys.executable, "-c", code, stdin=-1)
    with other.stdin:
        wait_for(lambda: other.out)
        with pytest.raises(SourceError, match=reason):
            next(V4l2Camera(str(tmp_path / "node"), SourceOptions()).frames(lambda: True))


def test_a_busy_webcam_says_so(rig, run, start):
    rig.set("camera_webcam")
    code = "import cv2, time; c = cv2.VideoCapture(0); print(c.grab(), flush=True); time.sleep(99)"
    other = start(sys.executable, "-c", code)
    wait_for(lambda: "True" in other.out)
    assert "Stop any program" in error_of(*run, "--camera", 0, "--jsonl", "-", status=1)
