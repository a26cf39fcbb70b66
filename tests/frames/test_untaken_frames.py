"""A frame that nobody takes is not converted or decoded. Work is counted here, not timed."""

import json

import pytest
from support import astronaut, free_port, need, run_script

COUNTING = """
import json
from coralseg_runtime import Segmenter
from coralseg_runtime.frames.base import LiveSource
from coralseg_runtime.frames.jpeg import JpegFrame
from coralseg_runtime.frames.raw import RawFrame

counts, formats = dict(came=0, copied=0, decoded=0), set()
sound_frames = LiveSource.sound_frames

def count_frames(source, is_wanted):
    for frame in sound_frames(source, is_wanted):
        counts["came"] += 1
        if frame:
            counts["copied"] += 1
            formats.add(getattr(frame, "format", "MJPG"))
        yield frame

def counted(picture):
    def count_decoding(*arguments):
        counts["decoded"] += 1
        return picture(*arguments)
    return count_decoding

LiveSource.sound_frames = count_frames
RawFrame.picture, JpegFrame.picture = counted(RawFrame.picture), counted(JpegFrame.picture)
with Segmenter(sys.argv[1], invoke_timeout_s=30) as segmenter:
    stream = segmenter.stream(sys.argv[2], wait=True, **json.loads(sys.argv[3]))
    next(stream), next(stream)
    before, results = dict(counts), stream.health.frames
    while counts["came"] < before["came"] + 30:
        next(stream)
    counts = {key: counts[key] - before[key] for key in counts}
    print(json.dumps(dict(counts, results=stream.health.frames - results, formats=[*formats])))
"""


@pytest.fixture
def open_source(rig, start):
    def open_source(kind):
        if kind in ("coral", "webcam"):
            rig.plug_in(kind, astronaut())
            return 0
        if kind == "gst":
            need("gst-launch-1.0")
            return "gst:videotestsrc is-live=true ! video/x-raw,format=NV12"
        need("ffmpeg")
        url = f"http://127.0.0.1:{free_port()}/"
        source = ("-re", "-f", "lavfi", "-i", "testsrc=size=160x120:rate=30")
        start("ffmpeg", *source, "-f", kind, "-listen", 1, url)
        return url

    return open_source


@pytest.mark.one_stack
@pytest.mark.parametrize("limit", ["max_fps", "tpu"])
@pytest.mark.parametrize(
    ("kind", "format"),
    [("coral", "YUYV"), ("webcam", "MJPG"), ("gst", "NV12"), ("mpjpeg", "MJPG"), ("flv", "BGR3")],
)
def test_only_frames_that_are_taken_are_decoded(rig, colors, open_source, kind, format, limit):
    options = {"size_wh": (1280, 720), "max_fps": 3 if limit == "max_fps" else None}
    rig.set("tpu_ms", 330 if limit == "tpu" else 0)
    counts = json.loads(
        run_script(COUNTING, colors.compiled, open_source(kind), json.dumps(options))
    )
    assert counts["formats"] == [format]
    assert counts["decoded"] <= counts["results"] + 2  # those in work at the end
    if kind != "gst":  # whose pipe must be read
        assert counts["copied"] < 0.75 * counts["came"]


def test_four_cameras_take_turns_and_their_frames_only_then(rig, colors):
    """A frame that was taken before its turn would be older than the result before it."""
    rig.set("camera_count", 4)
    rig.set("tpu_ms", 100)
    code = """
import statistics
from concurrent.futures import ThreadPoolExecutor
from coralseg_runtime import Segmenter
def read(stream):
    return [(next(stream).frame.captured_at, time.monotonic(), stream.name) for _ in range(6)]
with Segmenter(sys.argv[1], invoke_timeout_s=30) as segmenter, ThreadPoolExecutor(4) as pool:
    streams = [segmenter.stream(n, name=str(n)) for n in range(4)]
    results = [result for results in pool.map(read, streams) for result in results]
print(statistics.median(sum(a < other[1] < b for other in results) for a, b, _ in results))
"""
    results_made_while_it_aged = float(run_script("import time" + code, colors.compiled))
    assert results_made_while_it_aged <= 2
