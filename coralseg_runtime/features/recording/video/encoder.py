"""An ffmpeg process that turns pictures and their times into a video file."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import socket
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from ....errors import OutputError
from ....imaging.fit import letterbox
from ....system.child import Child
from ....system.ffmpeg import find_ffmpeg
from . import matroska
from .mp4_ending import drop_torn_piece, make_ordinary, time_last_piece

# Each container is written in pieces of 0.4 s that play without a closing index.
_PIECES = "-movflags empty_moov+default_base_moof -frag_duration 400000"
CONTAINERS = {
    ".mp4": f"-f mp4 {_PIECES}",
    ".mov": f"-f mov {_PIECES}",
    ".m4v": f"-f mp4 {_PIECES}",
    ".mkv": "-f matroska -cluster_time_limit 400",
    ".avi": "-f avi",
}
_INPUT = "-probesize 32 -analyzeduration 0 -fpsprobesize 0 -threads 1 -f matroska -i pipe:0"
_H264 = (
    "-c:v libx264 -preset ultrafast -tune zerolatency -g 60 "
    # OpenCV converts by BT.601. Unless told so, players take HD for BT.709 and shift its colours.
    # ffmpeg 4 heeds only the options, and newer ones need the filter.
    "-color_range tv -colorspace smpte170m -color_primaries bt709 -color_trc iec61966-2-1 "
    "-vf setparams=range=tv:colorspace=smpte170m:color_primaries=bt709:color_trc=iec61966-2-1"
)
_MJPEG = "-c:v mjpeg -q:v 4 -pix_fmt yuvj420p"
_H264_TICKS_PER_S = 90_000
_LONGEST_SIDE = 16384  # x264's limit
_PATIENCE_S = 20.0  # for an ffmpeg that takes in nothing, or does not finish
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def has_fixed_rate(path: Path) -> bool:
    """AVI keeps no times, only evenly spaced slots, each with a picture or empty."""
    return path.suffix.lower() == ".avi"


class Encoder:
    """Its calls wait for ffmpeg, and raise OutputError if that has failed."""

    def __init__(self, path: Path, fps: float, size_hw: tuple[int, ...]) -> None:
        if max(size_hw[:2]) > _LONGEST_SIDE:
            raise OutputError(
                f"A video's sides are at most {_LONGEST_SIDE} pixels, and the picture is "
                f"{size_hw[1]}x{size_hw[0]}. Give a folder in place of {path}."
            )
        self._path, self._fps = path, fps
        self._size_hw = (max(2, size_hw[0] & ~1), max(2, size_hw[1] & ~1))  # colour is kept per 2x2
        self._ticks_per_s = fps if has_fixed_rate(path) else _H264_TICKS_PER_S
        self._last_tick = -1
        self._is_mp4 = _PIECES in CONTAINERS[path.suffix.lower()]
        self._header = matroska.stream_header(self._size_hw, fps)
        # A pipe would not do: while a fork of this process held it, ffmpeg would never see its end.
        self._input, theirs = socket.socketpair()
        self._input.settimeout(_PATIENCE_S)
        command = _command(path, self._ticks_per_s)
        # ffmpeg inherits this mask. A Ctrl-C could reach it before it has left the process group.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            self._ffmpeg = Child.of_program(command, stdin=theirs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def encode(self, bgr: np.ndarray, at_s: float) -> None:
        """`at_s` counts from the first picture, and never goes back."""
        wanted = round(at_s * self._ticks_per_s)
        tick = max(wanted, self._last_tick + 1)
        if tick > wanted + 1 and has_fixed_rate(self._path):  # more pictures than slots
            return
        self._last_tick, at_s = tick, tick / self._ticks_per_s
        height, width = self._size_hw
        if bgr.shape[0] - height in (0, 1) and bgr.shape[1] - width in (0, 1):
            bgr = bgr[:height, :width]
        pixels = cv2.cvtColor(letterbox(bgr, self._size_hw), cv2.COLOR_BGR2YUV_I420)
        try:
            self._send(memoryview(self._header + matroska.picture_header(at_s, pixels.nbytes)))
            self._send(pixels.ravel().data)
        except OSError:
            self._ffmpeg.ended.wait(1.0)  # for its last words
            raise self._failure() from None
        self._header = b""

    def finish(self) -> None:
        with contextlib.suppress(OSError):
            self._input.shutdown(socket.SHUT_WR)
        self._ffmpeg.ended.wait(_PATIENCE_S)
        # ffmpeg 4 exits with 0 even if it could not write the end of the file.
        if self._ffmpeg.process.returncode != 0 or self._lack_of_room():
            raise self._failure()
        if self._is_mp4:
            time_last_piece(self._path, round(_H264_TICKS_PER_S / self._fps))
            container = "mov" if self._path.suffix.lower() == ".mov" else "mp4"
            make_ordinary(self._path, container, self._fps, _H264_TICKS_PER_S)

    def close(self) -> None:
        self._input.close()
        self._ffmpeg.stop()
        if self._is_mp4 and self._lack_of_room():
            drop_torn_piece(self._path)

    def _send(self, content: memoryview) -> None:
        """`sendall` has one deadline for the whole, which a pause by Ctrl-Z would use up."""
        while content:
            content = content[self._input.send(content) :]

    def _lack_of_room(self) -> str | None:
        return next((words for words in _NO_ROOM if words in self._ffmpeg.last_words(words)), None)

    def _failure(self) -> OutputError:
        if self._lack_of_room():
            cause, remedy = self._lack_of_room(), "Free some space, or choose another place."
        elif self._ffmpeg.ended.is_set():
            cause = f"ffmpeg ended ({self._ffmpeg.how_it_ended()})"
            remedy = "Check the path, the disk and the free memory."
        else:
            cause, remedy = f"ffmpeg has been stuck for {_PATIENCE_S:g} s", "Check the disk."
        return OutputError(
            f"Cannot write {self._path}: {cause}. Any video written until then is kept. {remedy}"
        )


def _command(path: Path, ticks_per_s: float) -> list[str]:
    ffmpeg, tick_s = find_ffmpeg(), 1 / Fraction(ticks_per_s).limit_denominator(1001)
    options = (
        f"-xerror {_INPUT} {_MJPEG if has_fixed_rate(path) else _H264} "
        f"{ffmpeg.timing_option} passthrough -enc_time_base {tick_s} "
        f"{CONTAINERS[path.suffix.lower()]} -flush_packets 1 -y"
    )
    return [*ffmpeg.command, *options.split(), f"file:{path}"]
