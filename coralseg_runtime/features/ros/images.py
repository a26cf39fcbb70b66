"""sensor_msgs' Image and CompressedImage as frames, without cv_bridge."""

from __future__ import annotations

import contextlib
import time

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from ...errors import SourceError
from ...frames.frame import Size
from ...frames.jpeg import JpegFrame
from ...frames.raw import PIXEL_FORMATS, ROS_ENCODINGS, RawFrame
from ...frames.view import Undecoded, Window

_JPEG_START, _PNG_START = b"\xff\xd8\xff", b"\x89PNG"


def frame_of_raw(message: Image) -> Undecoded:
    """Raises SourceError."""
    encoding, size_hw, now = message.encoding, (message.height, message.width), time.monotonic()
    format = ROS_ENCODINGS.get(encoding.lower())
    if bytes(message.data[:3]) == _JPEG_START:  # usb_cam's raw_mjpeg, which it labels as YUV
        jpeg = JpegFrame(bytes(message.data), now, message.header)
        # Those three bytes may be a pink pixel in RGB, but are no real colour in YUV.
        if jpeg.size_hw == size_hw or not format or PIXEL_FORMATS[format].kind == "packed":
            return jpeg
    if not format:
        raise SourceError(
            f"Cannot read images encoded as {encoding!r}. "
            f"Publish one of {', '.join(ROS_ENCODINGS)}."
        )
    data = np.frombuffer(message.data, np.uint8)
    frame = RawFrame(data, format, size_hw, now, stride=message.step, header=message.header)
    try:
        frame.check()
    except SourceError:
        raise SourceError(
            f"The width, height, step and data of {encoding} images do not agree. "
            "Check the node that publishes them."
        ) from None
    return frame


def frame_of_compressed(message: CompressedImage) -> Undecoded:
    """Raises SourceError."""
    data, now = bytes(message.data), time.monotonic()
    # image_transport names the order of the array that it gave to OpenCV's encoder.
    is_swapped = "compressed rgb" in message.format
    if data.startswith(_JPEG_START):
        return (_SwappedJpeg if is_swapped else JpegFrame)(data, now, message.header)
    pixels, flags = None, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    if data.startswith(_PNG_START):
        with contextlib.suppress(cv2.error):  # for an absurd size
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise SourceError(
            f"Cannot read {'' if data else 'empty '}images of the format {message.format!r}. "
            "Publish whole JPEG or PNG pictures, or raw ones."
        )
    format, size_hw = "RGB3" if is_swapped else "BGR3", (pixels.shape[0], pixels.shape[1])
    return RawFrame(pixels.ravel(), format, size_hw, now, header=message.header)


class _SwappedJpeg(JpegFrame):
    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        return super().picture(window, least_hw, "rgb" if color == "bgr" else "bgr")
