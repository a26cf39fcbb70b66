"""The frames to choose from: a camera's newest, or any of a video or folder."""

from __future__ import annotations

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from functools import partial
from typing import Any, Callable, NamedTuple

import cv2
import numpy as np

from ....errors import InputError, SourceError, UsageError
from ....frames.base import FileSource, LiveSource
from ....frames.capture import Capture
from ....frames.frame import Frame
from ....frames.options import Crop
from ....frames.pictures import read_picture
from ....frames.view import Undecoded, as_upright
from .work import as_jpeg, shrunk

MOST_CANDIDATES = 40  # for the next picture to paint; each takes an inference
_LONGEST_SIDE = 1280  # well over the model's, and light enough for a phone
_PERIOD_S = 0.1
_CANDIDATE_PERIOD_S = 3.0
_MOST_REMEMBERED = 8  # the frame on a page is a little older than the newest
_MOST_SKIPPED = 60  # beyond that, seeking is quicker than decoding


class View(NamedTuple):
    """As --rotate and --crop."""

    rotate: int = 0
    crop: Crop | None = None

    @property
    def flags(self) -> list[str]:
        rotate = ["--rotate", str(self.rotate)] if self.rotate else []
        return rotate + (["--crop", ",".join(f"{at:g}" for at in self.crop)] if self.crop else [])

    def of(self, frame: Frame | Undecoded) -> np.ndarray:
        return shrunk(as_upright(frame, "rgb", self.rotate, self.crop).image, _LONGEST_SIDE)


class Footage(ABC):
    """Frames are RGB and numbered. Use it from one thread."""

    count: int | None = None  # None for a camera
    fps: float | None = None  # of a video

    def __init__(self, view: View) -> None:
        self._view = view
        self._jpegs: dict[int, bytes] = {}
        self._recent: OrderedDict[int, np.ndarray] = OrderedDict()

    def frame(self, number: int | None) -> tuple[int, np.ndarray]:
        """That frame, or else the newest. Raises SourceError."""
        if number is None or number not in self._recent:
            number, frame = self._read(number)
            self._recent[number] = self._view.of(frame)
            if len(self._recent) > _MOST_REMEMBERED:
                self._recent.popitem(last=False)
        return number, self._recent[number]

    def candidates(self) -> list[Callable[[], bytes]]:
        """Frames from all through it, each read as a JPEG when called. That raises SourceError."""
        assert self.count
        numbers = np.linspace(0, self.count - 1, min(self.count, MOST_CANDIDATES))
        return [partial(self._jpeg, int(number)) for number in numbers.round()]

    def _jpeg(self, number: int) -> bytes:
        if number not in self._jpegs:
            self._jpegs[number] = as_jpeg(self._view.of(self._read(number)[1]))
        return self._jpegs[number]

    @abstractmethod
    def _read(self, number: int | None) -> tuple[int, Frame | Undecoded]: ...

    def close(self) -> None:  # noqa: B027
        pass


def open_footage(source: FileSource | LiveSource, view: View, wait: bool) -> Footage:
    if isinstance(source, LiveSource):
        return _CameraFootage(source, view, wait)
    return (_VideoFootage if source.fps else _FolderFootage)(source, view)


class _FolderFootage(Footage):
    def __init__(self, source: FileSource, view: View) -> None:
        super().__init__(view)
        self._paths, self.count = source.paths, len(source.paths)

    def _read(self, number: int | None) -> tuple[int, Frame | Undecoded]:
        number = (number or 0) % len(self._paths)
        return number, Frame(read_picture(self._paths[number]), "rgb", number, 0.0)


class _VideoFootage(Footage):
    def __init__(self, source: FileSource, view: View) -> None:
        super().__init__(view)
        (self._path,), self.count, self.fps = source.paths, source.count, source.fps
        if not self.count:
            raise InputError(
                f"{self._path} does not state its length, so it cannot be wound. "
                "Convert it with `ffmpeg -i IN OUT.mp4`."
            )
        self._capture, self._next = cv2.VideoCapture(str(self._path.resolve())), 0
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)

    def _read(self, number: int | None) -> tuple[int, Frame | Undecoded]:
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
        return number, Frame(image, "bgr", number, 0.0)

    def close(self) -> None:
        self._capture.release()


class _CameraFootage(Footage):
    """A camera that goes is waited for. One that is absent at the start needs `wait`."""

    def __init__(self, source: LiveSource, view: View, wait: bool) -> None:
        super().__init__(view)
        self._source = source
        self._newest: tuple[int, float, Any] | None = None  # number, time and frame
        self._lately: deque[bytes] = deque(maxlen=MOST_CANDIDATES)
        self._next_candidate_at = 0.0
        self._refusal = SourceError(f"{source.name} gives no frames. Check its cable.")
        self._has_answered, self._closed = threading.Event(), threading.Event()
        self._capture = Capture(source, wait, self._closed)
        self._thread = threading.Thread(target=self._run, name="coralseg-camera", daemon=True)
        self._thread.start()
        self._has_answered.wait()
        if not self._newest:
            raise self._refusal

    def _read(self, number: int | None) -> tuple[int, Frame | Undecoded]:
        if number is not None:
            raise UsageError("That picture is no longer the live one. Try again.")
        assert self._newest
        number, taken_at, frame = self._newest
        problem = self._capture.problem or self._source.doubt
        if problem:
            raise SourceError(problem)
        if time.monotonic() - taken_at > self._source.options.lost_after_s:
            raise SourceError(f"{self._source.name} has stopped giving frames.")
        return number, frame

    def candidates(self) -> list[Callable[[], bytes]]:
        return [partial(bytes, jpeg) for jpeg in self._lately.copy()]

    def close(self) -> None:
        self._closed.set()
        self._source.interrupt()
        self._thread.join(1)

    def _run(self) -> None:
        try:
            self._capture.run(self._is_wanted, self._take)
        except SourceError as error:
            self._refusal = error
        finally:
            self._has_answered.set()

    def _take(self, frame: Frame | Undecoded | None) -> None:
        if not frame:
            return
        now = time.monotonic()
        self._newest = (self._newest[0] + 1 if self._newest else 0, now, frame)
        if now >= self._next_candidate_at:
            self._next_candidate_at = now + _CANDIDATE_PERIOD_S
            with contextlib.suppress(SourceError):  # a damaged frame
                self._lately.append(as_jpeg(self._view.of(frame)))
        self._has_answered.set()

    def _is_wanted(self) -> bool:
        return not self._newest or time.monotonic() - self._newest[1] > _PERIOD_S
