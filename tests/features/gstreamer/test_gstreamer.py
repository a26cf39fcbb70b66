"""`gst:` pipelines, through the real GStreamer."""

import numpy as np
import pytest
from support import (
    RUN,
    error_of,
    need,
    wait_for,
)

from coralseg_runtime import Segmenter, SourceError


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


def test_a_pipeline_that_cannot_start_gives_its_cause(colors):
    need("gst-launch-1.0")
    with Segmenter(colors.plain) as segmenter, pytest.raises(SourceError, match="not found"):
        segmenter.stream("gst:filesrc location=absent.avi ! decodebin")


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
