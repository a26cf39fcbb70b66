"""Cameras as they come: frozen or damaged."""

import contextlib
import io
import itertools
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import astronaut, call, need

from coralseg_runtime import Feed, SourceError
from coralseg_runtime.core.sources import open_input, open_source
from coralseg_runtime.errors import InputError
from coralseg_runtime.frames.frozen import FrozenWatch
from coralseg_runtime.frames.jpeg import JpegFrame
from coralseg_runtime.frames.options import SourceOptions
from coralseg_runtime.frames.raw import RawFrame
from coralseg_runtime.frames.view import as_upright


def jpeg_of(rgb, restarts=0, **options):
    if restarts:
        return cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_RST_INTERVAL, restarts])[1].tobytes()
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", **options)
    return file.getvalue()


def without_packets(jpeg, at=0.5, size=3000):
    return jpeg[: int(at * len(jpeg))] + jpeg[int(at * len(jpeg)) + size :]


def decode(jpeg, side):
    frame = JpegFrame(jpeg, 0.0)
    frame.check()
    return as_upright(frame, "rgb", crop=(0, 0, 0.5, 0.5), needed_hw=lambda _: (side, side))


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 1}, {"restarts": 32}, {"restarts": 500}, {"restarts": 3}]
)
def test_a_jpeg_with_lost_packets_is_refused_and_no_whole_one_is(options):
    letterboxed = astronaut()[:509, :500].copy()
    letterboxed[400:] = 128
    for side, at in itertools.product((20, 256), (0.1, 0.5, 0.8)):
        with pytest.raises(SourceError, match="missing"):
            decode(without_packets(jpeg_of(astronaut(), **options), at), side)
    for rgb in (astronaut(), letterboxed, letterboxed[..., 0], np.full_like(letterboxed, 128)):
        for whole in (jpeg_of(rgb, **options), jpeg_of(rgb, progressive=True)):
            extraneous = whole[:-2] + b"\0\1\2" + whole[-2:]
            for jpeg in (whole, extraneous, whole + bytes(99), whole[:-2] + b"\xff" + whole[-2:]):
                decode(jpeg, 20)


def test_files_with_lost_packets_are_reported():
    need("ffmpeg")
    whole = jpeg_of(astronaut())
    Path("a.jpg").write_bytes(without_packets(whole))
    with pytest.raises(InputError, match="missing"):
        list(open_input("a.jpg").frames())
    Path("clip").write_bytes(whole + without_packets(whole) + whole)
    call("ffmpeg", "-f", "mjpeg", "-i", "clip", "-c", "copy", "a.avi")
    frames = []
    with pytest.raises(InputError, match=r"damaged.* 2 of its"):
        frames.extend(open_input("a.avi").frames())
    assert [frame.position_s for frame in frames] == [0, 0.08]


@contextlib.contextmanager
def frames_of(source, **options):
    source = open_source(source, options=SourceOptions(**options))
    with contextlib.closing(source.sound_frames(lambda: True)) as frames:
        yield source, frames


@pytest.mark.parametrize("after_s", [None, 0, 0.01])
def test_a_feed_that_repeats_is_frozen_unless_that_is_allowed(after_s, monkeypatch):
    monkeypatch.setattr("coralseg_runtime.frames.base.FROZEN_AFTER_S", 0.01)
    feed, picture, doubts = Feed(), astronaut(), []
    with frames_of(feed, frozen_after_s=after_s) as (source, frames):
        for level in (1, 1, 2):  # of one pixel
            picture[301, 7, 1] = level
            feed.push(picture)
            next(frames)
            doubts.append("frozen" in (source.doubt or ""))
            time.sleep(0.02)
    assert doubts == [False, after_s != 0, False]


def test_a_video_may_repeat_until_its_next_key_frame():
    watch, frozen = FrozenWatch(1e-9), []
    for key_frames in (1, 1, 1, 2):
        frame = RawFrame(astronaut().reshape(-1), "RGB3", (512, 512), 0.0)
        frame.key_frames = key_frames
        frozen.append(watch.is_frozen(frame))
    assert frozen == [False, False, False, True]
