"""The frames to choose from: a camera's newest, or any of a video or folder."""

from __future__ import annotations

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from typing import Any

import cv2
import numpy as np

from ....errors import InputError, SourceError, UsageError
from ....sources.base import FileSource, LiveSource
from ....sources.pictures import read_picture
from ....sources.view import as_upright
from ....system.backoff import Backoff
from .work import shrunk

_LONGEST_SIDE = 1280  # well over the model's, and light enough for a phone
_PERIOD_S = 0.1
_MOST_REMEMBERED = 8  # the frame on a page is a little older than the newest
_MOST_SKIPPED = 60  # beyond that, seeking is quicker than decoding


class Footage(ABC):
    """Frames are RGB and numbered. Use it from one thread."""

    count: int | None = None  # None for a camera
    fps: float | None = None  # of a video

    def __init__(self, rotate: int) -> None:
        self._rotate = rotate
        self._recent: OrderedDict[int, np.ndarray] = OrderedDict()

    def frame(self, number: int | None) -> tuple[int, np.ndarray]:
        """That frame, or else the newest. Raises SourceError."""
        if number is None or number not in self._recent:
            number, image = self._read(number)
            image = shrunk(image, _LONGEST_SIDE)
            self._recent[number] = np.ascontiguousarray(np.rot90(image, -self._rotate // 90))
            if len(self._recent) > _MOST_REMEMBERED:
                self._recent.popitem(last=False)
        return number, self._recent[number]

    @abstractmethod
    def _read(self, number: int | None) -> tuple[int, np.ndarray]: ...

    def close(self) -> None:  # noqa: B027
        pass


def open_footage(source: FileSource | LiveSource, rotate: int) -> Footage:
    if isinstance(source, LiveSource):
        return _CameraFootage(source, rotate)
    return (_VideoFootage if source.fps else _FolderFootage)(source, rotate)


class _FolderFootage(Footage):
    def __init__(self, source: FileSource, rotate: int) -> None:
        super().__init__(rotate)
        self._paths, self.count = source.paths, len(source.paths)

    def _read(self, number: int | None) -> tuple[int, np.ndarray]:
        number = (number or 0) % len(self._paths)
        return number, read_picture(self._paths[number])


class _VideoFootage(Footage):
    def __init__(self, source: FileSource, rotate: int) -> None:
        super().__init__(rotate)
        (self._path,), self.count, self.fps = source.paths, source.count, source.fps
        if not self.count:
            raise InputError(
                f"{self._path} does not state its length, so it cannot be wound. "
                "Convert it with `ffmpeg -i IN OUT.mp4`."
            )
        self._capture, self._next = cv2.VideoCapture(str(self._path.resolve())), 0
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)

    def _read(self, number: int | None) -> tuple[int, np.ndarray]:
        number = number or 0
        if 0 <= number - self._next <= _MOST_SKIPPED:
            for _ in range(number - self._next):
                self._capture.grab()
        else:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)
        self._next = number + 1
        is_read, image = self._capture.read()
        if not is_read:
            raise InputError("The video has no picture here. Move the slider.")
        return number, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)

    def close(self) -> None:
        self._capture.release()


class _CameraFootage(Footage):
    """A camera that is absent at the start is an error. One that goes later is waited for."""

    def __init__(self, source: LiveSource, rotate: int) -> None:
        super().__init__(rotate)
        self._source = source
        self._newest: tuple[int, float, Any] | None = None  # number, time and frame
        self._loss: SourceError | None = None
        self._has_answered, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._capture, name="coralseg-camera", daemon=True)
        self._thread.start()
        self._has_answered.wait()
        if not self._newest:
            self.close()
            raise self._loss or SourceError(f"{source.name} gives no frames. Check its cable.")

    def _read(self, number: int | None) -> tuple[int, np.ndarray]:
        if number is not None:
            raise UsageError("That picture is no longer the live one. Try again.")
        assert self._newest
        number, taken_at, frame = self._newest
        if self._loss or self._source.doubt:
            raise SourceError(str(self._loss or self._source.doubt))
        if time.monotonic() - taken_at > self._source.options.lost_after_s:
            raise SourceError(f"{self._source.name} has stopped giving frames.")
        return number, as_upright(frame, "rgb").image

    def close(self) -> None:
        self._closed.set()
        self._source.interrupt()
        self._thread.join(1)

    def _capture(self) -> None:
        backoff = Backoff()
        while not self._closed.is_set():
            try:
                self._capture_until_lost()
            except SourceError as error:
                self._loss = error
            finally:
                self._has_answered.set()
            self._closed.wait(backoff.next_s())

    def _capture_until_lost(self) -> None:
        with contextlib.closing(self._source.sound_frames(self._is_wanted)) as frames:
            for frame in frames:
                if self._closed.is_set():
                    return
                if frame:
                    number = self._newest[0] + 1 if self._newest else 0
                    self._newest, self._loss = (number, time.monotonic(), frame), None
                    self._has_answered.set()

    def _is_wanted(self) -> bool:
        return not self._newest or time.monotonic() - self._newest[1] > _PERIOD_S
