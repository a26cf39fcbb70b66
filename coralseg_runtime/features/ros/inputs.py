"""Fills a Feed from the topic `image`, or else from its compressed form, and says why not."""

from __future__ import annotations

import math
import time
from typing import Any, Callable

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from ..errors import SourceError
from ..frame import Size
from ..sources.feed import Feed
from ..sources.view import Undecoded, Window
from ..system.log_once import LogOnce
from .images import frame_of_compressed, frame_of_raw
from .listener import Listener
from .node import every

_CHECK_S = 0.25
_RECENT_S, _SILENCE_S = 0.5, 2.0
_PATIENCE_S = 5.0  # before silence is logged: discovery, and a camera's start, take a few seconds
_MOST_SUGGESTED = 5


class Inputs:
    def __init__(self, node: Node, only_compressed: bool) -> None:
        self.feed = Feed()
        self._node, self._log = node, LogOnce()
        self._silence: str | None = None  # its cause, until the first message
        self._silence_since = 0.0
        self._raw = _Form(node, Image, "image", frame_of_raw, self.feed, lambda: True)
        self.topic = self._raw.listener.topic
        if self.topic.endswith("/compressed"):  # as `ros2 topic list` shows it
            self.topic, only_compressed = self.topic.rpartition("/")[0], True
        self._compressed = _Form(
            node,
            CompressedImage,
            f"{self.topic}/compressed",
            frame_of_compressed,
            self.feed,
            lambda: time.monotonic() > self._raw.sound_at + _SILENCE_S,
        )
        self._forms = [self._compressed] if only_compressed else [self._raw, self._compressed]
        self.topics = [form.listener.topic for form in self._forms]
        self._check()
        every(node, _CHECK_S, self._check)

    @property
    def problem(self) -> str | None:
        """With the last messages: the raw topic's if both come, as the other is made from it."""
        last_at = max(form.heard_at for form in self._forms)
        recent = [form for form in self._forms if form.heard_at > last_at - _SILENCE_S]
        if recent and recent[0].problem:
            return f"{recent[0].listener.topic}: {recent[0].problem}"
        return None

    def silence(self) -> str | None:
        """Why no images come. None if they do."""
        last = max(self._forms, key=lambda form: form.heard_at)
        if time.monotonic() < last.heard_at + _RECENT_S:
            return None
        offered = [form.listener for form in self._forms if form.listener.has_publisher]
        if last.heard_at > -math.inf:
            cause = "Check the camera" if offered else "Their publisher is gone: start it again"
            return f"The images on {last.listener.topic} have stopped. {cause}."
        if offered:
            lossy = "" if offered[0].is_reliable else ", or make it reliable: large ones get lost"
            return (
                f"No image has come yet, although {offered[0].topic} has a publisher. "
                f"Check that node{lossy}."
            )
        others = [
            topic
            for topic, kinds in self._node.get_topic_names_and_types()
            if "sensor_msgs/msg/Image" in kinds
            and any(
                publisher.node_name != self._node.get_name()
                for publisher in self._node.get_publishers_info_by_topic(topic)
            )
        ]
        found = f" Images are on {', '.join(others[:_MOST_SUGGESTED])}." if others else ""
        return (
            f"No image has come on {self.topics[0]}, as nothing publishes it.{found} "
            "Name the camera's topic with --ros-args -r image:=TOPIC."
        )

    def _check(self) -> None:
        for form in self._forms:
            if form.is_wanted():
                form.listener.match()
            else:  # a camera's node offers both, and compresses only while someone listens
                form.listener.stop()
        has_heard = any(form.heard_at > -math.inf for form in self._forms)
        silence, now = None if has_heard else self.silence(), time.monotonic()
        if silence != self._silence:
            self._silence, self._silence_since = silence, now
        problem = self.problem or (silence if now > self._silence_since + _PATIENCE_S else None)
        if problem:
            self._log.warning(problem)


class _Form:
    """The raw topic or the compressed one."""

    def __init__(
        self,
        node: Node,
        kind: type,
        name: str,
        read: Callable[[Any], Undecoded],
        feed: Feed,
        is_wanted: Callable[[], bool],
    ) -> None:
        self.listener = Listener(node, kind, name, self._on_message)
        self.is_wanted, self._read, self._feed = is_wanted, read, feed
        self.heard_at = self.sound_at = -math.inf
        self.problem: str | None = None  # until one of its pictures is decoded

    def note_damage(self, damage: SourceError) -> None:
        self.problem = f"It gave {damage}. Check the camera's cable, or try a smaller size."

    def _on_message(self, message: Any) -> None:
        if not self.is_wanted():
            return
        self.heard_at = time.monotonic()
        try:
            frame = self._read(message)
        except SourceError as error:
            self.problem = str(error)
            return
        try:
            frame.check()
        except SourceError as damage:
            self.note_damage(damage)
            return
        self.sound_at = self.heard_at
        self._feed.slot.put(_Reporting(frame, self))


class _Reporting(Undecoded):
    """Tells its topic how the decoding went, which happens only if the stream takes the frame."""

    def __init__(self, frame: Undecoded, form: _Form) -> None:
        self.size_hw, self.captured_at, self.header = frame.size_hw, frame.captured_at, frame.header
        self._frame, self._form = frame, form

    @property
    def content(self) -> np.ndarray:
        return self._frame.content

    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        try:
            picture = self._frame.picture(window, least_hw, color)
        except SourceError as damage:
            self._form.note_damage(damage)
            raise
        self._form.problem = None
        return picture
