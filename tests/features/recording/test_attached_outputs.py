"""`stream.serve()` and `stream.record()`."""

import io
import os
import socket
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import free_port, read_video, save_video, scene, wait_for

from coralseg_runtime import CoralSegError, Feed, UsageError


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_a_recording_has_every_frame_in_its_true_colours(segmenter, color):
    stream = segmenter.stream(save_video("v.avi", [scene(n % 3) for n in range(30)]), color=color)
    stream.record("out/run.mp4", opacity=0, legend=False)
    assert len(list(stream)) == 30
    frames, fps = read_video("out/run.mp4")
    assert [np.argmax(bgr[-1, -1, ::-1]) for bgr in frames] == [n % 3 for n in range(30)]
    assert fps == pytest.approx(25, abs=0.1)
    held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert os.path.abspath("out/run.mp4") not in held


@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_a_preview_has_true_colours(segmenter, color):
    feed = Feed()
    with segmenter.stream(feed, color=color) as stream:
        url = stream.serve(0, opacity=0, legend=False).url

        def red_of_snapshot():
            feed.push(scene(0))
            try:
                jpeg = urllib.request.urlopen(url + "snapshot.jpg").read()
            except OSError:
                return False
            return np.array(Image.open(io.BytesIO(jpeg)))[-1, -1, 0] > 200

        wait_for(red_of_snapshot)


@pytest.mark.parametrize("closed", ["preview", "stream", "segmenter"])
def test_the_port_is_freed(segmenter, closed):
    port, stream = free_port(), segmenter.stream("demo", size_wh=(64, 48))
    preview = stream.serve(port)
    with pytest.raises(CoralSegError, match=str(port)):
        stream.serve(port)
    assert is_listening(port)
    {"preview": preview, "stream": stream, "segmenter": segmenter}[closed].close()
    assert not is_listening(port)


def test_a_closed_recording_plays_and_the_stream_goes_on(segmenter):
    with segmenter.stream("demo", size_wh=(64, 48)) as stream:
        with stream.record("run.mp4"):
            for _ in range(10):
                next(stream)
        assert read_video("run.mp4")[0] and stream.poll(30)


def test_a_recording_that_fails_is_a_problem_and_is_raised(segmenter):
    with segmenter.stream("demo", size_wh=(64, 48)) as stream:
        recording = stream.record("frames/")
        wait_for(lambda: os.listdir("frames"))
        os.rename("frames", "moved")
        Path("frames").touch()
        assert "frames" in wait_for(lambda: stream.health.problem)
        assert stream.poll(30)
        with pytest.raises(CoralSegError, match="frames"):
            recording.close()


def test_wrong_arguments_are_refused_at_once(segmenter):
    stream = segmenter.stream(save_video("v.avi", [scene(0)]))
    for path, keywords in [("a.mp4", {"blur": "gren"}), ("a.mp4", {"blurr": "red"}), ("v.avi", {})]:
        with pytest.raises(UsageError):
            stream.record(path, **keywords)
    assert len(list(stream)) == 1 and not os.path.exists("a.mp4")
