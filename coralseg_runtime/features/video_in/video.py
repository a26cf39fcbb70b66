"""A video file."""

from __future__ import annotations

import os
import re
import subprocess
import time
from pathlib import Path
from typing import Iterator

import cv2
import numpy as np

from ...errors import InputError, OutputError, SourceError
from ...frames.base import FileSource
from ...frames.camera_mode import format_of
from ...frames.formats import stated_bytes
from ...frames.frame import Frame
from ...frames.jpeg import JPEG, JpegFrame
from ...frames.pace import Pace
from ...frames.view import as_upright
from ...system.ffmpeg import find_ffmpeg
from ...system.memory import check_fits, reporting_memory

_CONVERT = "convert it with `ffmpeg -i IN -c:v libx264 OUT.mp4`."
_DEFAULT_FPS = 25.0
_BYTES_PER_PIXEL = 16  # the decoder's pictures, and two frames in work
_MOST_BAD_FRAMES = 300  # in a row, before the video counts as ended
_MOST_SOUND_PACKETS = 200_000  # between two pictures: an hour, where OpenCV gives up after 90 s


class Video(FileSource):
    fps: float  # as stated: the average, or a rate that a live recording did not reach

    def __init__(self, path: Path) -> None:
        self.paths, self._path = [path], path
        os.environ.setdefault("OPENCV_FFMPEG_READ_ATTEMPTS", str(_MOST_SOUND_PACKETS))
        self._capture = capture = cv2.VideoCapture(str(path.resolve()))
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 has it off
        self._size_hw = (
            int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
        )
        check_fits(str(path), self._size_hw, _BYTES_PER_PIXEL)
        # FFmpeg fills in what a JPEG has lost from an earlier frame, so those are decoded here.
        self._is_jpeg = self._holds_plain_jpegs() and capture.set(cv2.CAP_PROP_FORMAT, -1)
        # FFmpeg would "play" a text file as ANSI art.
        if path.suffix.lower() in (".txt", ".nfo") or not capture.grab():
            raise InputError(f"Cannot read {path}: {self._why_unreadable()}")
        fps, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.fps = fps if 0 < fps <= 1000 else _DEFAULT_FPS
        self.count = int(count) if 0 < count < 1e9 else None
        self._has_gaps = False

    def frames(self, max_fps: float | None = None) -> Iterator[Frame]:
        pace, done, position_s = Pace(max_fps), 0, 0.0
        try:
            for position_s in self._positions():
                if pace.is_due(position_s):  # only then is the frame converted to BGR
                    image = self._convert()
                    if image is None:
                        self._has_gaps = True
                        continue
                    pace.take(position_s)
                    yield Frame(image, "bgr", done, time.monotonic(), position_s=position_s)
                done += 1
        finally:
            self._capture.release()
        is_cut = self._is_cut_short()
        if is_cut or self._has_gaps or self._ended_in_damage(position_s):
            of_its = f" of its {self.count}" if self.count and self.count > done else ""
            raise InputError(
                f"{self._path} is {'cut short' if is_cut else 'damaged or cut short'}. "
                f"{done}{of_its} frames could be read, and are done. Copy it again."
            )

    def _positions(self) -> Iterator[float]:
        """Decodes each frame in turn, and gives its time from the first."""
        first_ms, position_s, done = self._capture.get(cv2.CAP_PROP_POS_MSEC), 0.0, 0
        while True:
            yield round(position_s, 6)
            done += 1
            if not self._capture.grab():
                tries = min((self.count or 0) - done, _MOST_BAD_FRAMES)
                if not any(self._capture.grab() for _ in range(tries)):
                    return
                self._has_gaps = True
            stamp_s = (self._capture.get(cv2.CAP_PROP_POS_MSEC) - first_ms) / 1000
            # A bare stream has no times, and in joined recordings they start again.
            position_s = stamp_s if stamp_s > position_s else position_s + 1 / self.fps

    def _convert(self) -> np.ndarray | None:
        with reporting_memory(str(self._path), self._size_hw):
            ok, image = self._capture.retrieve()
        if not ok:
            raise InputError(
                f"OpenCV cannot convert a frame of {self._path}. Free some memory, or {_CONVERT}"
            )
        if not self._is_jpeg:
            return image
        try:
            jpeg = JpegFrame(image.tobytes(), 0.0)
            jpeg.check()
            return as_upright(jpeg, "bgr").image
        except SourceError:
            return None

    def _holds_plain_jpegs(self) -> bool:
        """One for each frame, which is neither interlaced nor to be turned."""
        if format_of(self._capture) != JPEG or self._capture.get(cv2.CAP_PROP_ORIENTATION_META):
            return False
        trial = cv2.VideoCapture(
            str(self._path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1]
        )
        ok, packet = trial.read()
        return ok and JpegFrame(packet.tobytes(), 0.0).size_hw == self._size_hw

    def _is_cut_short(self) -> bool:
        path = self._path
        return path.is_file() and (
            (stated_bytes(path) or 0) > path.stat().st_size or _ends_inside_a_packet(path)
        )

    def _ended_in_damage(self, position_s: float) -> bool:
        """A broken download can have its full length, and zeros where the rest should be."""
        if position_s * self.fps + 3 >= 0.9 * (self.count or 0) or not stated_bytes(self._path):
            return False
        if self._path.suffix.lower() == ".avi":  # whose count is exact
            return True
        # Or it was trimmed, or its sound goes on. OpenCV hides errors, so ffmpeg is asked.
        rest = ["-ss", str(position_s), "-i", f"file:{self._path}", "-map", "0:v:0", "-f", "null"]
        try:
            command = [*find_ffmpeg().command, "-xerror", *rest, "-"]
        except OutputError:
            return True
        done = subprocess.run(command, capture_output=True, check=False)
        # These containers' readers complain and go on. So may a decoder that starts in the middle
        # of a whole video, which is why its words do not count.
        return bool(done.returncode or re.search(rb"(matroska,webm|flv|asf) @", done.stderr))

    def _why_unreadable(self) -> str:
        fourcc = int(self._capture.get(cv2.CAP_PROP_FOURCC)) % 2**32
        codec = fourcc.to_bytes(4, "little").decode("ascii", "replace").strip("\0 ")
        if self._is_cut_short():
            return "it is cut short. Copy it again."
        if stated_bytes(self._path) is None:
            return f"it is not a picture or video in a supported format. If it plays, {_CONVERT}"
        if self._capture.isOpened() and codec.isalnum():
            return f"this OpenCV cannot decode its {codec.upper()} video. If it plays, {_CONVERT}"
        return (
            "it is damaged, holds only sound, or has a codec that is not supported. "
            f"If it plays, {_CONVERT}"
        )


def _ends_inside_a_packet(path: Path) -> bool:
    """MPEG-TS states no length, but all its packets have one size, and a G at the same place."""
    length = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(1000)
        for size, mark_at in ((188, 0), (192, 4)):  # the second is a camcorder's
            if head[mark_at::size].startswith(b"GGGGG"):
                file.seek(length - length % size + mark_at)
                return file.read(1) == b"G"
    return False
