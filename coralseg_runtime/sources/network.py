"""An RTSP or HTTP camera.

OpenCV receives it in a child process, because it blocks for up to 30 s on a dead connection and
prints addresses with their passwords. The child announces each frame, and sends it if it is wanted.
"""

from __future__ import annotations

import contextlib
import os
import struct
import subprocess
import sys
import time
from typing import Callable

import cv2

from ..errors import SourceError
from ..system.child import Child
from ..system.redaction import redact
from .base import STALL_S, AskedMode, LiveFrames
from .camera_mode import format_of
from .jpeg import JPEG, JpegFrame
from .piped import Pipe, PipedSource
from .raw import RawFrame

_URL_VARIABLE = "CORALSEG_INTERNAL_URL"  # other users can read arguments, but not the environment
_TOO_SLOW = "is decoded more slowly than it is sent. Use a smaller stream of the camera."
_FFMPEG_OPTIONS = "rtsp_transport;tcp|flags;low_delay|analyzeduration;500000|fpsprobesize;0"
_HAVE_ONE, _SEND_IT, _DROP_IT = b"?", b"y", b"n"
_HEADER = struct.Struct("d4s3I")  # time of capture, format, height, width, bytes to follow


class NetworkCamera(PipedSource):
    first_frame_s = 15.0  # connecting, and waiting for a key frame

    def __init__(
        self, url: str, size_wh: tuple[int, int] | None = None, fps: float | None = None
    ) -> None:
        self.name = f"Camera {redact(url)}"
        self._url, self._asked = url, AskedMode(size_wh, fps)

    def _launch(self, descriptor: int) -> Child:
        environment = {
            "OPENCV_FFMPEG_CAPTURE_OPTIONS": _FFMPEG_OPTIONS,
            **os.environ,
            "OPENBLAS_NUM_THREADS": "1",
            _URL_VARIABLE: self._url,
        }
        return Child.of_module(
            __name__,
            descriptor,
            name="coralseg-camera",
            pass_fds=[descriptor],
            stdin=subprocess.PIPE,
            env=environment,
        )

    def _receive(self, pipe: Pipe, child: Child, is_wanted: Callable[[], bool]) -> LiveFrames:
        assert child.process.stdin
        while True:
            pipe.read(len(_HAVE_ONE))
            answer = _SEND_IT if is_wanted() else _DROP_IT
            with contextlib.suppress(BrokenPipeError):  # the next read says so
                os.write(child.process.stdin.fileno(), answer)
            if answer == _DROP_IT:
                yield None
                continue
            captured_at, format, height, width, size = _HEADER.unpack(pipe.read(_HEADER.size).data)
            self._asked.compare(self.name, (height, width), 0, "Set that in the camera.")
            if format.decode() == JPEG:
                yield JpegFrame(pipe.read(size).tobytes(), captured_at)
            else:
                yield RawFrame(pipe.read(size), format.decode(), (height, width), captured_at)

    def _explain(self, child: Child, what: str) -> SourceError:
        if child.last_words() == _TOO_SLOW:
            return SourceError(f"{self.name} {_TOO_SLOW}")
        # Only known phrases are passed on: FFmpeg may print any part of a malformed address.
        for phrase in (
            "Unauthorized",
            "Forbidden",
            "Not Found",
            "Connection refused",
            "Failed to resolve",
        ):
            if phrase in child.last_words(phrase):
                what += f" ({phrase})"
        return SourceError(f"{self.name} {what}. Check the address, the password and the network.")


def main(descriptor: str) -> None:
    one_thread = [cv2.CAP_PROP_N_THREADS, 1]  # each further decoding thread holds a frame back
    capture = cv2.VideoCapture(os.environ[_URL_VARIABLE], cv2.CAP_FFMPEG, one_thread)
    # JPEGs are passed on as they are. Other codecs build on earlier frames, so all are decoded.
    is_jpeg = format_of(capture) == JPEG and capture.set(cv2.CAP_PROP_FORMAT, -1)
    stated_hw = [int(capture.get(n)) for n in (cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH)]
    caught_up_at = time.monotonic()
    with open(int(descriptor), "wb") as pipe:
        while True:
            waits = _times_waited()
            if not capture.grab():
                sys.exit(1)
            # A frame that did not have to be waited for lay in a queue, at most since the last
            # one that did. A decoder that falls behind must not pass its frames off as new.
            if _times_waited() != waits:
                caught_up_at = time.monotonic()
            elif time.monotonic() - caught_up_at > STALL_S:
                sys.exit(_TOO_SLOW)
            os.write(pipe.fileno(), _HAVE_ONE)
            if os.read(0, 1) == _SEND_IT:
                data = capture.retrieve()[1]
                format, size_hw = (JPEG, stated_hw) if is_jpeg else ("BGR3", data.shape[:2])
                pipe.write(_HEADER.pack(caught_up_at, format.encode(), *size_hw, data.nbytes))
                pipe.write(data.data)
                pipe.flush()


def _times_waited() -> int:
    import resource

    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
