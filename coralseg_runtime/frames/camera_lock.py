"""Keeps a camera to one user. The boards' CSI driver does not: a second open stops the first."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import time
from typing import Iterator

from ..errors import SourceError
from ..system.locks import has_mapped, holder_pid, lock, lock_holder, name_process, unlock, users_of
from ..system.procfs import parent_of
from .options import LOST_AFTER_S

_ours: dict[str, CameraLock] = {}  # those that this process holds, by node


class CameraLock:
    def __init__(self, path: str) -> None:
        self.is_leaving = False  # its stream is closed, though its thread may be in the driver
        self._path = path

    @contextlib.contextmanager
    def held(self) -> Iterator[str]:
        """Gives the node to open. A link from /dev/v4l may point to another after each replug."""
        node = os.path.realpath(self._path)
        with contextlib.ExitStack() as stack:
            if sys.platform == "linux":
                stack.callback(unlock, self._take(node))
                _ours[node] = self
                stack.callback(_ours.pop, node)
                self._check_for_others(node)
            yield node

    def _take(self, node: str) -> socket.socket:
        """Waits only for a holder that is letting go."""
        give_up_at = time.monotonic() + 2 * LOST_AFTER_S
        while True:
            held = lock(node)
            if held:
                return held
            pid, ours = holder_pid(node), _ours.get(node)
            if pid == os.getpid() and ours and not ours.is_leaving:
                raise self._in_use_by("another stream of this program")
            if pid not in (None, os.getpid()) or time.monotonic() > give_up_at:
                raise self._in_use_by(lock_holder(node) or "another process")
            time.sleep(0.02)

    def _check_for_others(self, node: str) -> None:
        """A desktop's media server keeps cameras open, but only one that films maps the buffers."""
        for pid in users_of(node) if os.path.exists(node) else ():
            with contextlib.suppress(OSError):
                if has_mapped(pid, node) and parent_of(pid) != os.getpid():  # a fork has our maps
                    raise self._in_use_by(name_process(pid))

    def _in_use_by(self, holder: str) -> SourceError:
        return SourceError(f"Camera {self._path} is in use by {holder}. Stop that first.")
