"""Mends the end of an MP4 that ffmpeg wrote in pieces. Its boxes are those of ISO 14496-12.

The video is usable without either repair, so a file that allows none, such as a pipe, is left.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path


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
