"""Keeps a camera from filling its disk, on which the rest of the system may depend."""

from __future__ import annotations

import logging
import math
import shutil
import time
from pathlib import Path
from typing import Callable, Sequence

from ...core.stream.base import StreamCore

log = logging.getLogger("coralseg")

_LEAST_FREE_MB, _LOOK_S = 200, 1.0


class DiskGuard:
    """Says whether a folder may be written to, and if not, says why in the streams' health."""

    def __init__(self, folder: Path, name: str, streams: Sequence[StreamCore]) -> None:
        self._folder, self._name, self._streams = folder, name, streams
        self._has_room, self._look_at = True, -math.inf

    def has_room(self, on_lack: Callable[[], None] = lambda: None) -> bool:
        """It looks once a second, and calls `on_lack` for each look that finds too little."""
        if time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_S
            self._report(_free_bytes(self._folder) >= _LEAST_FREE_MB * 1_000_000)
            if not self._has_room:
                on_lack()
        return self._has_room

    def withdraw(self) -> None:
        for stream in self._streams:
            stream.report(self, None)

    def _report(self, has_room: bool) -> None:
        if has_room == self._has_room:
            return
        self._has_room = has_room
        problem = (
            f"{self._name} is paused, since its disk has under {_LEAST_FREE_MB} MB free. "
            "Free some space, or have the oldest files removed with --keep."
        )
        log.warning("%s", f"{self._name} goes on." if has_room else problem)
        for stream in self._streams:
            stream.report(self, None if has_room else problem)


def _free_bytes(folder: Path) -> float:
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return math.inf  # the next write says what is wrong
    return usage.free if usage.total else math.inf  # some network and FUSE mounts state no size
