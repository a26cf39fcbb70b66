"""A live source that the program fills."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, Callable

from ..errors import SourceError, UsageError
from .base import LiveFrames, LiveSource
from .frame import Frame, capture_time, checked_color
from .options import SourceOptions
from .pictures import as_image
from .view import Undecoded

if TYPE_CHECKING:
    from .frame import ColorOrder


class Feed:
    """Frames that the program already has, such as those of a ROS callback. The newest wins.

    feed = Feed()
    stream = segmenter.stream(feed)
    feed.push(image, color="bgr", header=message.header)
    """

    def __init__(self) -> None:
        self.slot = NewestFrame()

    def push(
        self,
        image: Any,
        color: ColorOrder = "rgb",
        *,
        header: Any = None,
        captured_at: float | None = None,
    ) -> None:
        """Takes what `Segmenter.segment` takes, copies it, and never waits for the model.

        Raises SourceError for a wrong picture, and UsageError for a wrong keyword or once closed.
        """
        if self.slot.is_closed:
            raise UsageError("The feed is closed. Make a new one, with a new stream.")
        captured_at = capture_time(captured_at)
        pixels, _ = as_image(image, checked_color(color))
        self.slot.put(Frame(pixels, color, 0, captured_at, header))

    def close(self) -> None:
        """Its streams end after the last picture, as a file's do."""
        self.slot.is_closed = True
        self.slot.wake()


class NewestFrame:
    """Holds one frame, decoded or not, for any number of readers."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # entered directly: Ctrl-C can break a Condition's own entry
        self._changed = threading.Condition(self._lock)
        self._frame: Frame | Undecoded | None = None
        self.count = 0  # of all that were put
        self.is_closed = False

    def put(self, frame: Frame | Undecoded) -> None:
        with self._lock:
            self._frame = frame
            self.count += 1
            self._changed.notify_all()

    def wait_for(self, is_over: Callable[[], bool]) -> tuple[Frame | Undecoded | None, int]:
        """The frame and the count. `is_over` is asked after each `put` and `wake`."""
        with self._lock:
            self._changed.wait_for(is_over)
            return self._frame, self.count

    def wake(self) -> None:
        with self._lock:
            self._changed.notify_all()


class FeedReader(LiveSource):
    """One stream's view of a feed, which may serve several."""

    name = "The feed"
    starts_by_itself = False
    silence: str | None = "The feed gets no pictures. Check the code that calls its `push`."

    def __init__(self, feed: Feed, options: SourceOptions) -> None:
        self.options = options
        self._slot, self._is_interrupted = feed.slot, False
        self._seen = max(0, feed.slot.count - 1)

    def frames(self, is_wanted: Callable[[], bool]) -> LiveFrames:
        slot = self._slot
        while True:
            frame, count = slot.wait_for(
                lambda: slot.count > self._seen or slot.is_closed or self._is_interrupted
            )
            missed, self._seen = count - self._seen - 1, count
            if self._is_interrupted:
                raise SourceError("The stream is closed.")
            if missed < 0:
                return
            yield from [None] * missed
            yield frame

    def interrupt(self) -> None:
        self._is_interrupted = True
        self._slot.wake()
