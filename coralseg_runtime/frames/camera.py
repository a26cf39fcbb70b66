"""A V4L2 camera, through OpenCV."""

from __future__ import annotations

import errno
import os
import re
import sys
import time
from pathlib import Path
from typing import Callable

import cv2

from ..errors import SourceError
from .base import AskedMode, LiveFrames, LiveSource
from .camera_lock import CameraLock
from .camera_mode import Mode, choose_mode
from .folders import natural_order
from .frame import Frame
from .jpeg import JPEG, JpegFrame
from .options import LOST_AFTER_S, SourceOptions
from .raw import PIXEL_FORMATS, RawFrame

_SYSFS = Path("/sys/class/video4linux")


class V4l2Camera(LiveSource):
    def __init__(self, path: str, options: SourceOptions) -> None:
        self.name, self.options = f"Camera {path}", options
        self._asked, self._lock = AskedMode(options), CameraLock(path)
        # OpenCV reads this once, for all cameras. Its own is 10 s.
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(int(LOST_AFTER_S)))

    def frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        with self._lock.held() as node:
            capture = _open(node)
            try:
                mode = choose_mode(capture, self._asked) if capture.isOpened() else None
                if mode and self._grab(capture):
                    remedy = f"`v4l2-ctl -d {node} --list-formats-ext` shows what it has."
                    self._asked.compare(self.name, mode.size_hw, mode.fps, remedy)
                    yield from _grabbed(capture, mode, is_wanted, self._grab)
                    raise SourceError(f"{self.name} stopped giving frames. Check its cable.")
            finally:
                capture.release()
            raise SourceError(f"{self.name} {_why_not(node)} {describe_cameras()}")

    def _grab(self, capture: cv2.VideoCapture) -> bool:
        """OpenCV's wait is repeated for a slow camera. An unplugged one fails without waiting."""
        started_at = time.monotonic()
        while True:
            tried_at = time.monotonic()
            if capture.grab():
                return True
            now = time.monotonic()
            is_over = now - started_at >= self.options.lost_after_s - 0.1
            if is_over or now - tried_at < 0.9 or self._lock.is_leaving:
                return False

    def interrupt(self) -> None:
        self._lock.is_leaving = True


def _open(node: str) -> cv2.VideoCapture:
    number = re.fullmatch(r"/dev/video(\d+)", node)
    if number and sys.platform != "linux":  # a laptop's camera, which has only a number
        return cv2.VideoCapture(int(number[1]))
    return cv2.VideoCapture(node, cv2.CAP_V4L2)


def _grabbed(
    capture: cv2.VideoCapture,
    mode: Mode,
    is_wanted: Callable[[], bool],
    grab: Callable[[cv2.VideoCapture], bool],
) -> LiveFrames:
    """The frame that has been grabbed, and all that follow. Grabbing alone copies nothing."""
    is_jpeg = mode.format in (JPEG, "JPEG")
    is_known = sys.platform == "linux" and (is_jpeg or mode.format in PIXEL_FORMATS)
    is_raw = is_known and capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    is_our_clock = False
    while True:
        # The driver's time shows a frame's true age even if it lay in a buffer.
        now, stamp_s = time.monotonic(), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        is_our_clock = is_our_clock or -0.1 < now - stamp_s < LOST_AFTER_S
        captured_at = min(stamp_s, now) if is_our_clock else now
        data = capture.retrieve()[1] if is_wanted() else None
        if data is None:
            yield None
        elif is_raw and is_jpeg:
            yield JpegFrame(data.tobytes(), captured_at)
        elif is_raw:  # its shape differs between versions of OpenCV
            yield RawFrame(data.reshape(-1), mode.format, mode.size_hw, captured_at)
        else:
            yield Frame(data, "bgr", 0, captured_at)
        if not grab(capture):
            return


def _why_not(node: str) -> str:
    try:
        os.close(os.open(node, os.O_RDWR | getattr(os, "O_NONBLOCK", 0)))
    except OSError as error:
        if error.errno == errno.EACCES:
            return "may not be opened by this user. Join the group video and log in again."
        if error.errno != errno.EBUSY:
            return "is not there. Plug it in, or choose another."
    return (
        "gives no frames. Stop any program that uses it, and check its cable; "
        "a Pi's CSI camera needs gst:libcamerasrc."
    )


def list_cameras() -> dict[str, str]:
    """Path -> name. A UVC camera's second node carries only metadata, and is left out.

    It opens none: that would stop a CSI camera that is in use.
    """
    cameras = {}
    for folder in sorted(_SYSFS.glob("video*"), key=natural_order):
        try:
            if not (folder / "index").exists() or (folder / "index").read_text().strip() == "0":
                cameras[f"/dev/{folder.name}"] = (
                    (folder / "name").read_text(errors="replace").strip()
                )
        except OSError:
            continue
    return cameras


def describe_cameras() -> str:
    listed = ", ".join(f"{path} ({name})" for path, name in list_cameras().items())
    return f"Capture devices: {listed or 'none found'}."
