"""Sources that another process receives, so that a stalled one can be killed."""

from __future__ import annotations

import contextlib
import os
import select
from abc import abstractmethod
from typing import Callable

import numpy as np

from ..errors import SourceError
from ..system.child import Child
from .base import IF_SLOW, LiveFrames, LiveSource
from .options import SourceOptions

_F_SETPIPE_SZ = 1031


class PipedSource(LiveSource):
    first_frame_s: float  # how long that may take

    def __init__(self, name: str, options: SourceOptions) -> None:
        self.name, self.options = name, options
        self._child: Child | None = None

    @abstractmethod
    def _launch(self, descriptor: int) -> Child:
        """Start the process, which writes its frames to `descriptor`."""

    @abstractmethod
    def _receive(self, pipe: Pipe, child: Child, is_wanted: Callable[[], bool]) -> LiveFrames:
        """Read frames until EOFError says what the process did."""

    @abstractmethod
    def _explain(self, child: Child, what: str) -> SourceError: ...

    def frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        # A slow camera may need several frames to be recognised.
        first_s = max(self.first_frame_s, 3 * self.options.lost_after_s)
        with contextlib.closing(Pipe(first_s)) as pipe:
            self._child = child = self._launch(pipe.write_end)
            try:
                pipe.close_write_end()
                for frame in self._receive(pipe, child, is_wanted):
                    pipe.timeout_s = self.options.lost_after_s
                    yield frame
            except EOFError as what:
                child.stop(grace_s=0.2)
                raise self._explain(child, str(what)) from None
            finally:
                child.stop()
                for stream in filter(None, (child.process.stdin, child.process.stdout)):
                    stream.close()

    def interrupt(self) -> None:
        if self._child:
            self._child.stop()


class Pipe:
    """Its reads raise EOFError if the writer ends or stalls."""

    def __init__(self, timeout_s: float) -> None:
        import fcntl

        read_end, self.write_end = os.pipe()
        self.timeout_s = timeout_s
        self._reader, self._writer = open(read_end, "rb", 0), open(self.write_end, "wb", 0)  # noqa: SIM115
        self._poll = select.poll()
        self._poll.register(read_end, select.POLLIN)
        with contextlib.suppress(OSError):  # a larger pipe is only faster
            fcntl.fcntl(read_end, _F_SETPIPE_SZ, 1 << 20)

    def read(self, size: int) -> np.ndarray:
        buffer = np.empty(size, np.uint8)
        rest = buffer.data
        while rest:
            if not self._poll.poll(1000 * self.timeout_s):
                raise EOFError(f"gave no frame for {self.timeout_s:g} s ({IF_SLOW})")
            count = self._reader.readinto(rest)
            if not count:
                raise EOFError("gives no frames")
            rest = rest[count:]
        return buffer

    def close_write_end(self) -> None:
        self._writer.close()

    def close(self) -> None:
        self._writer.close()
        self._reader.close()
