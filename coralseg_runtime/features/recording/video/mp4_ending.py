"""Finishes an MP4 that ffmpeg wrote in pieces. Its boxes are those of ISO 14496-12.

The video is usable without any of this, so a file that allows none, such as a pipe, is left.
"""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import time
from pathlib import Path

from ....system import signals
from ....system.atomic import replacing
from ....system.child import Child
from ....system.ffmpeg import find_ffmpeg

log = logging.getLogger("coralseg")

_REST_OF_STOP_S = 0.4  # what the other outputs need after this one


def make_ordinary(path: Path, container: str, fps: float, ticks_per_s: int) -> None:
    """Join the pieces under one index, without which Firefox shows the wrong length.

    It is a copy, which takes the file's place only when it is whole.
    """
    path = Path(os.path.realpath(path))
    if not path.is_file():
        return
    # Without a rate, ffmpeg 4 gives the last picture no time, and so drops it.
    options = f"-c copy -r {fps} -video_track_timescale {ticks_per_s} -movflags faststart"
    try:
        if shutil.disk_usage(path.parent).free < 2 * path.stat().st_size:
            raise OSError("there is too little space for a copy")
        with replacing(path, durable=True) as copy:
            files = ["-i", f"file:{path}", *options.split(), "-f", container, "-y", f"file:{copy}"]
            _run([*find_ffmpeg().command, *files])
            shutil.copymode(path, copy)
    except OSError as error:
        log.warning(
            "%s plays, but a browser may show the wrong length, since %s. "
            "`ffmpeg -i IN -c copy OUT.mp4` mends that, and --split makes shorter files.",
            path,
            error.strerror or error,
        )


def _run(command: list[str]) -> None:
    ffmpeg = Child.of_program(command)
    try:
        while not ffmpeg.ended.wait(0.02):
            if time.monotonic() > signals.deadline - _REST_OF_STOP_S:
                raise OSError("the stop left no time to index it")
    finally:
        ffmpeg.stop()
    if ffmpeg.process.returncode or ffmpeg.last_words():  # ffmpeg 4 may fail with status 0
        raise OSError(f"ffmpeg could not index it ({ffmpeg.how_it_ended()})")


def time_last_piece(path: Path, ticks: int) -> None:
    """ffmpeg 4 gives no duration to a last picture that is alone in its piece.

    The video would be a frame short, and its rate wrong.
    """
    with contextlib.suppress(OSError, ValueError), path.open("r+b") as file:
        file.seek(-27, os.SEEK_END)  # the index's last entry says where the piece is
        file.seek(int.from_bytes(file.read(8), "big") + 36)
        box = file.read(16)
        if box.startswith(b"tfhd") and box.endswith(bytes(4)):
            file.seek(-4, os.SEEK_CUR)
            file.write(ticks.to_bytes(4, "big"))


def drop_torn_piece(path: Path) -> None:
    """A full disk leaves part of a piece, at which a browser would stop with an error."""
    with contextlib.suppress(OSError), path.open("r+b") as file:
        length, end, whole = path.stat().st_size, 0, 0
        while True:
            file.seek(end)
            header = file.read(8)
            size = int.from_bytes(header[:4], "big")
            end += size
            if size < 8 or end > length:
                break
            if header[4:] == b"mdat":  # the pictures, which end a piece
                whole = end
        if whole:
            file.truncate(whole)
