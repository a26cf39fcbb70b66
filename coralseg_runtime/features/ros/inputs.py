"""Fills a Feed from the topic `image`, or else from its compressed form, and says why not."""

from __future__ import annotations

import math
import time
from typing import Any, Callable

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from ...errors import SourceError
from ...frames.feed import Feed, FeedReader
from ...frames.frame import Frame, Size
from ...frames.view import Undecoded, Window
from ...system.log_once import LogOnce
from .images import frame_of_compressed, frame_of_raw
from .listener import Listener, keep_calling

_MOST_LAG_S = 1.0
_DRIFT = 0.001  # between two clocks, which is no lag
_RECENT_S, _SILENCE_S = 0.5, 2.0
_PATIENCE_S = 5.0  # before silence is logged: discovery, and a camera's start, take a few seconds
_MOST_SUGGESTED = 5


class Inputs:
    def __init__(self, node: Node, only_compressed: bool) -> None:
        self.feed = Feed()
        self._node, self._log = node, LogOnce()
        self._silence: str | None = None  # its cause, until the first message
        self._silence_since = 0.0
        raw = _Form(node, Image, "image", frame_of_raw, self.feed)
        self.topic = raw.listener.topic
        if self.topic.endswith("/compressed"):  # as `ros2 topic list` shows it
            self.topic, only_compressed = self.topic.rpartition("/")[0], True
        name = f"{self.topic}/compressed"
        compressed = _Form(node, CompressedImage, name, frame_of_compressed, self.feed)
        compressed.yields_to = raw
        self._forms = [compressed] if only_compressed else [raw, compressed]
        self.topics = [form.listener.topic for form in self._forms]
        keep_calling(node, self._check)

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
            if form.is_wanted:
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


class ImageSource(FeedReader):
    """The stream's view of the inputs' feed."""

    name = "The camera"
    silence = None  # `Inputs.silence` knows more

    def _doubt_about(self, frame: Frame | Undecoded) -> str | None:
        frozen = super()._doubt_about(frame)
        if isinstance(frame, _Reporting) and frame.lag_s > _MOST_LAG_S:
            return (
                "The images are old: their stamps stand still, or fall behind their arrival. "
                "Check the camera's node and its link. For a simulator or a bag, set use_sim_time."
            )
        return frozen


class _Form:
    """The raw topic or the compressed one."""

    def __init__(
        self, node: Node, kind: type, name: str, read: Callable[[Any], Undecoded], feed: Feed
    ) -> None:
        self.listener = Listener(node, kind, name, self._on_message)
        self._read, self._feed, self._lag = read, feed, _Lag(node)
        self.yields_to: _Form | None = None
        self.heard_at = self.sound_at = -math.inf
        self.problem: str | None = None  # until one of its pictures is decoded

    @property
    def is_wanted(self) -> bool:
        return not self.yields_to or time.monotonic() > self.yields_to.sound_at + _SILENCE_S

    def note_damage(self, damage: SourceError) -> None:
        self.problem = f"It gave {damage}. Check the camera's cable, or try a smaller size."

    def _on_message(self, message: Any) -> None:
        if not self.is_wanted:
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
        self._feed.slot.put(_Reporting(frame, self, self._lag.of(message.header.stamp)))


class _Lag:
    """How much later an image comes than the promptest did. With a stuck stamp it grows too."""

    def __init__(self, node: Node) -> None:
        self._sim_clock = node.get_clock() if node.get_parameter("use_sim_time").value else None
        self._least_delay_s = math.inf
        self._last_stamp_s = self._last_at_s = 0.0

    def of(self, stamp: Any) -> float:
        stamp_s = stamp.sec + stamp.nanosec / 1e9
        # A simulation may run slower than the real clock.
        now_s = self._sim_clock.now().nanoseconds / 1e9 if self._sim_clock else time.monotonic()
        if not (stamp_s and now_s):  # unstamped, or /clock has not come yet
            return 0.0
        delay_s = now_s - stamp_s
        if self._sim_clock:  # an image may overtake /clock
            delay_s = max(0.0, delay_s)
        if stamp_s < self._last_stamp_s - _MOST_LAG_S:  # its clock was set back, or a bag looped
            self._least_delay_s = math.inf
        drift_s = _DRIFT * abs(now_s - self._last_at_s)
        self._least_delay_s = min(delay_s, self._least_delay_s + drift_s)
        self._last_stamp_s, self._last_at_s = stamp_s, now_s
        return delay_s - self._least_delay_s


class _Reporting(Undecoded):
    """Tells its topic how the decoding went, which happens only if the stream takes the frame."""

    def __init__(self, frame: Undecoded, form: _Form, lag_s: float) -> None:
        self.size_hw, self.header = frame.size_hw, frame.header
        self.captured_at, self.lag_s = frame.captured_at - lag_s, lag_s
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
