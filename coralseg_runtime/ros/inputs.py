"""Fills a Feed from the topic `image`, or else from its compressed form."""

from __future__ import annotations

import logging
import math
import time
from typing import Any, Callable

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from ..errors import SourceError
from ..frame import Frame
from ..sources.feed import Feed
from .images import bgr_of_compressed, bgr_of_raw, check_compressed, check_raw

log = logging.getLogger("coralseg")

_NEWEST_SENSOR_DATA = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_RAW_SILENCE_S = 2.0
_MOST_REPORTS = 20
_Reader = Callable[[Any], np.ndarray]


class Inputs:
    def __init__(self, node: Node, only_compressed: bool) -> None:
        self.feed = Feed()
        self.problem: str | None = None  # with the last message
        self.topic: str = node.resolve_topic_name("image")
        self._node = node
        self._reported: set[str] = set()
        self._raw_at = -math.inf
        self._compressed: Any = None
        if not only_compressed:
            node.create_subscription(Image, "image", self._on_raw, _NEWEST_SENSOR_DATA)
        self._choose_form()
        node.create_timer(0.25, self._choose_form)

    def _choose_form(self) -> None:
        """A camera's node offers both, and compresses only while someone listens."""
        if self._has_raw() and self._compressed:
            self._node.destroy_subscription(self._compressed)
            self._compressed = None
        elif not self._has_raw() and not self._compressed:
            self._compressed = self._node.create_subscription(
                CompressedImage,
                f"{self.topic}/compressed",
                self._on_compressed,
                _NEWEST_SENSOR_DATA,
            )

    def _has_raw(self) -> bool:
        return time.monotonic() - self._raw_at < _RAW_SILENCE_S

    def _on_raw(self, message: Image) -> None:
        if self._offer(message, check_raw, bgr_of_raw):
            self._raw_at = time.monotonic()

    def _on_compressed(self, message: CompressedImage) -> None:
        if not self._has_raw():
            self._offer(message, check_compressed, bgr_of_compressed)

    def _offer(self, message: Any, check: Callable[[Any], None], read: _Reader) -> bool:
        try:
            check(message)
            pixels = self._read(read, message)
        except SourceError as error:
            self._report(error)
            return False
        self.feed.slot.put(Frame(pixels, "bgr", 0, time.monotonic(), message.header))
        return True

    def _read(self, read: _Reader, message: Any) -> np.ndarray:
        try:
            pixels = read(message)
        except SourceError as error:
            self._report(error)
            raise
        self.problem = None
        return pixels

    def _report(self, error: SourceError) -> None:
        self.problem = problem = str(error)
        if problem not in self._reported and len(self._reported) < _MOST_REPORTS:
            self._reported.add(problem)
            log.warning("%s: %s", self.topic, problem)
