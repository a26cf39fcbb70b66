"""A GStreamer pipeline, run by `gst_launch`, since the boards' OpenCV has no GStreamer.

It writes each frame to a pipe as a MIME part, and prints their size and format on stdout.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import shlex
import subprocess
import time
from typing import IO, Callable, NamedTuple

import numpy as np

from ...errors import InputError, SourceError
from ...frames.base import AskedMode, LiveFrames
from ...frames.camera_lock import CameraLock
from ...frames.login_pause import LoginPause
from ...frames.options import SourceOptions
from ...frames.piped import Pipe, PipedSource
from ...frames.raw import PIXEL_FORMATS, Colorimetry, RawFrame
from ...system.child import Child
from ...system.redaction import redact
from . import launch as gst_launch

# The usual formats pass videoconvert untouched, at sizes where their rows have no padding.
_FORMATS = {"BGR": "BGR3", "YUY2": "YUYV", "I420": "YU12", "NV12": "NV12"}
_OUR_CAPS = (
    "video/x-raw,format=BGR;"
    "video/x-raw,format={YUY2,I420,NV12},width=[8,32760,8],height=[2,32760,2]"
)
_OUR_END = (
    "! queue leaky=downstream max-size-buffers=1 ! videoconvert "
    f"! capsfilter caps={_OUR_CAPS} ! identity name=coralseg silent=false ! multipartmux ! fdsink"
)
# A matrix's name or number in GStreamer -> the shares of red and blue in Y, if not BT.601's
_MATRICES = {
    **dict.fromkeys(("bt709", "3"), (0.2126, 0.0722)),
    **dict.fromkeys(("smpte240m", "5"), (0.212, 0.087)),
    **dict.fromkeys(("bt2020", "bt2100", "6"), (0.2627, 0.0593)),
}


class _Caps(NamedTuple):
    format: str
    size_hw: tuple[int, int]
    fps: float
    colorimetry: Colorimetry


class GStreamer(PipedSource):
    first_frame_s = 30.0  # at its first start, GStreamer loads every plugin that is installed

    def __init__(self, pipeline: str, options: SourceOptions) -> None:
        super().__init__(f"The pipeline {redact(pipeline)!r}", options)
        try:
            self._words = shlex.split(
                re.sub(r"!\s*appsink[^!]*$", "", pipeline)
            )  # as written for OpenCV
        except ValueError as error:
            raise InputError(f"{self.name} is wrong: {error}. Check its quotes.") from None
        self.cameras = _cameras_in(" ".join(self._words))
        self._locks, self._asked = [CameraLock(path) for path in self.cameras], AskedMode(options)
        self._pause = LoginPause()

    def frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        self._pause.check()
        with contextlib.ExitStack() as stack:
            for lock in self._locks:
                stack.enter_context(lock.held())
            yield from super().frames(is_wanted)

    def interrupt(self) -> None:
        for lock in self._locks:
            lock.is_leaving = True
        super().interrupt()

    def _launch(self, descriptor: int) -> Child:
        pipeline = [*self._words, *_OUR_END.split(), f"fd={descriptor}"]
        variables = {"LC_ALL": "C.UTF-8", "LANGUAGE": "", gst_launch.VARIABLE: json.dumps(pipeline)}
        return Child.of_module(
            gst_launch.__name__,
            name="coralseg-gst",
            pass_fds=[descriptor],
            stdout=subprocess.PIPE,
            env={**os.environ, **variables},
        )

    def _receive(self, pipe: Pipe, child: Child, is_wanted: Callable[[], bool]) -> LiveFrames:
        assert child.process.stdout
        printed = _Printed(child.process.stdout)
        while True:
            size = _part_size(pipe)
            captured_at = time.monotonic()
            data = pipe.read(size)
            caps = printed.newest_caps()
            if not caps:
                raise EOFError("did not tell its frame size")
            self._pause.reset()
            self._asked.compare(self.name, caps.size_hw, caps.fps, "Set that in its caps.")
            format, size_hw, _, colorimetry = caps
            yield RawFrame(data, format, size_hw, captured_at, colorimetry, _stride(data, caps))

    def _explain(self, child: Child, what: str) -> SourceError:
        if gst_launch.NO_LIBRARY in child.last_lines():
            return InputError("gst: needs GStreamer. Install gstreamer1.0-plugins-good.")
        mistake = child.last_words(gst_launch.MISTAKE).partition(gst_launch.MISTAKE)[2]
        if mistake.startswith("no element"):
            return InputError(
                f"{self.name} has {mistake}. Check that name, or install its plugin, as from "
                "gstreamer1.0-plugins-bad."
            )
        if mistake:
            return InputError(
                f"{self.name} is wrong: {mistake}. It must end in raw video, with no sink."
            )
        failure = child.last_words(gst_launch.FAILURE)
        if re.search(r"Unauthorized|\(40[13]\)", child.last_lines()):
            return self._pause.start(
                f"{self.name} was refused by the camera. Check the user and the password."
            )
        return SourceError(f"{self.name} {what}. {failure or 'Try it with gst-launch-1.0.'}")


class _Printed:
    """What the child prints. It is read at every frame, or its pipe would fill.

    The caps are those that our `identity` reports, which it does before it passes their first
    frame on. Pads will not do: GStreamer loses their reports when two threads make one at once.
    """

    def __init__(self, stdout: IO[bytes]) -> None:
        self._stdout, self._rest = stdout, b""
        self._caps: _Caps | None = None
        self._poll = select.poll()
        self._poll.register(stdout, select.POLLIN)

    def newest_caps(self) -> _Caps | None:
        while self._poll.poll(0):
            text = os.read(self._stdout.fileno(), 65_536)
            if not text:
                break
            *lines, self._rest = (self._rest[-4096:] + text).split(b"\n")
            for line in lines:
                if b"(coralseg:sink) E (type: caps" in line:
                    self._caps = _parse_caps(line.decode(errors="replace").replace("\\", ""))
        return self._caps


def _parse_caps(line: str) -> _Caps:
    fields = dict(re.findall(r"([\w-]+)=\(\w+\)([\w:/]+)", line))
    format, height = _FORMATS[fields["format"]], int(fields["height"])
    frames, seconds = map(int, fields.get("framerate", "0/1").split("/"))
    # A name, or range:matrix:transfer:primaries. Without either, GStreamer goes by the size.
    stated = fields.get("colorimetry", "bt709" if height > 576 else "bt601")
    span, matrix = stated.split(":")[:2] if ":" in stated else ("", stated)
    shares = _MATRICES.get(matrix, Colorimetry()[:2])
    colorimetry = Colorimetry() if format == "BGR3" else Colorimetry(*shares, span == "1")
    return _Caps(format, (height, int(fields["width"])), frames / seconds, colorimetry)


def _part_size(pipe: Pipe) -> int:
    headers = pipe.read(48).tobytes()  # they are never shorter
    while not headers.endswith(b"\r\n\r\n"):
        headers += pipe.read(1).tobytes()
    return int(re.findall(rb"Content-Length: (\d+)", headers)[0])


def _stride(data: np.ndarray, caps: _Caps) -> int:
    height, width = caps.size_hw
    format = PIXEL_FORMATS[caps.format]
    rows, row_size = int(height * format.rows), width * format.channels
    if data.size not in (rows * row_size, rows * (row_size + -row_size % 4)):
        raise EOFError("changed its frame size")
    return data.size // rows


def _cameras_in(pipeline: str) -> list[str]:
    paths = re.findall(r"v4l2://([^\s!\"']+)", pipeline)
    for properties in re.findall(r"(?<![^\s!(])(?:\w*v4l2\w*|autovideo)src\b([^!]*)", pipeline):
        device = re.search(r"""\bdevice\s*=\s*("[^"]*"|\S+)""", properties)
        paths.append(device[1].strip('"') if device else "/dev/video0")
    return list(dict.fromkeys(paths))
