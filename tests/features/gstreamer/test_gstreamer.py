"""`gst:` pipelines, through the real gst-launch-1.0."""

import os
import shutil

import numpy as np
import pytest
from support import (
    RUN,
    call,
    error_of,
    need,
    records,
    wait_for,
)

from coralseg_runtime import Segmenter


def test_gstreamer_pipeline(colors):
    need("gst-launch-1.0")
    pipeline = (
        "gst:videotestsrc is-live=true pattern=green num-buffers=10 ! video/x-raw, width=162, "
        "height=90"
    )
    with Segmenter(colors.plain) as segmenter, segmenter.stream(pipeline) as stream:
        result = next(stream)
        assert result.frame.image.shape == (90, 162, 3) and result.coverage("green") == 1
        wait_for(lambda: stream.health.camera_restarts and next(stream).frame.sequence > 10)
    assert "nosuchsrc" in error_of(
        *RUN, "--camera", "gst:nosuchsrc", "--wait", "--jsonl", "-", status=2
    )


@pytest.mark.one_stack
def test_a_pipeline_that_is_slow_to_tell_its_size(run, monkeypatch, tmp_path):
    need("gst-launch-1.0")
    late = tmp_path / "gst-launch-1.0"
    spoil = "sleep 4; grep --line-buffered -v ': caps = '"  # under load, such lines get lost
    late.write_text(f'#!/bin/bash\nexec {shutil.which(late.name)} "$@" > >({spoil})\n')
    late.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    done = call(*run, "--camera", "gst:videotestsrc is-live=true", "--frames", 1, "--jsonl", "-")
    assert records(done.stdout)[0]["width"] == 320


@pytest.mark.parametrize(
    "caps",
    [
        "format=YUY2,width=160,height=96",
        "format=YUY2,width=160,height=96,colorimetry=bt709",
        "format=I420,width=160,height=96,colorimetry=1:4:0:0",
        "format=I420,width=160,height=90",
        "format=I420,width=161,height=91",
        "format=NV12,width=160,height=96",
        "format=NV12,width=1280,height=720",
        "format=Y42B,width=160,height=96,colorimetry=bt2020",
        "format=RGBA,width=162,height=90",
    ],
)
def test_colours_are_true_in_any_format(colors, caps):
    need("gst-launch-1.0")
    pipeline = (
        "gst:videotestsrc is-live=true pattern=solid-color foreground-color=0xff28c85a "
        f"! video/x-raw,format=RGB ! videoconvert ! video/x-raw,{caps}"
    )
    with Segmenter(colors.plain) as segmenter, segmenter.stream(pipeline) as stream:
        image = next(stream).frame.image
    assert f"width={image.shape[1]},height={image.shape[0]}" in caps
    assert np.abs(image.astype(int) - (0x28, 0xC8, 0x5A)).max() <= 6  # GStreamer alone errs by 5


@pytest.mark.parametrize(("size_wh", "fps", "warnings"), [((320, 240), 30, 0), ((64, 48), 5, 2)])
def test_a_size_or_rate_that_the_pipeline_lacks_is_a_warning(
    colors, caplog, size_wh, fps, warnings
):
    need("gst-launch-1.0")
    with Segmenter(colors.plain) as segmenter:
        segmenter.stream("gst:videotestsrc is-live=true", size_wh=size_wh, fps=fps)
    assert caplog.text.count("asked for") == caplog.text.count("caps") == warnings
