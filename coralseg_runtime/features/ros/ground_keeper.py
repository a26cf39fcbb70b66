"""Gives a stream its ground. If that has no lens, the topic `camera_info` describes it."""

from __future__ import annotations

import math
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from ...core.stream.base import StreamCore
from ...errors import UsageError
from ..ground.calibration import ROI, Calibration, calibration_from, read_calibration
from ..ground.ground import LENS_KEYS, GivenGround, Ground, calibration_of, has_lens
from .listener import Listener, keep_calling

_MOST_DIFFERENCE = 0.1  # between two fields of view, before the user is told


class GroundKeeper:
    def __init__(
        self, node: Node, stream: StreamCore, ground: dict[str, Any], image_topic: str
    ) -> None:
        """`ground` is keywords of Ground. Its own lens, if it has one, wins."""
        self._stream, self._ground = stream, dict(ground)
        with stream.settings.citing("ground"):
            stream.classes.ids_of(ground["free"])
        folder, _, image_name = image_topic.rpartition("/")
        self._is_rectified = "rect" in image_name.split("_")  # image_proc's names
        as_written = node.resolve_topic_name("camera_info", only_expand=True)
        is_remapped = node.resolve_topic_name("camera_info") != as_written
        name = "camera_info" if is_remapped else f"{folder}/camera_info"
        listener = Listener(node, CameraInfo, name, self._on_info)
        self.topic = listener.topic
        self._told: Calibration | None = None
        if self._is_rectified and "camera_matrix" not in ground:  # that is used as it was typed
            self._ground["fisheye"] = None
            if "calibration" in ground:
                self._ground["calibration"] = read_calibration(ground["calibration"].origin, True)
        if has_lens(ground):
            self._use(self._ground)
        else:
            stream.report(
                self,
                f"There is no scan until a calibration comes on {self.topic}. "
                "Calibrate the camera, or give the ground a calibration or a fov_deg.",
            )
        keep_calling(node, listener.match)

    def _on_info(self, info: CameraInfo) -> None:
        if not info.k[0]:  # as an uncalibrated camera sends it
            return
        try:
            told = calibration_from(_values_of(info), self.topic, self._is_rectified)
            if told == self._told:
                return
            if has_lens(self._ground):
                self._compare(told)
            else:
                self._use({**self._ground, "calibration": told})
                self._stream.report(self, None)
            self._told = told
        except UsageError as error:
            if has_lens(self._ground):  # so nothing is missing
                return
            problem, self._told = f"A calibration is ignored. {error}", None
            self._stream.report(self, problem)
            self._stream.warn_once(problem)

    def _use(self, keywords: dict[str, Any]) -> None:
        stages = self._stream.stages
        stages.prepare(stages.settings.changed(ground=GivenGround(keywords, fits_range=True)))()

    def _compare(self, told: Calibration) -> None:
        if not told.size:
            return
        own, told_deg = Ground(**self._ground), _fov_deg(told, told.size)
        own_deg = own.fov_deg or _fov_deg(calibration_of(own), told.size)
        if abs(told_deg / own_deg - 1) > _MOST_DIFFERENCE:
            key = next(key for key in LENS_KEYS if key in self._ground)
            self._stream.warn_once(
                f"The ground's {key} is used, with a view of {own_deg:.0f} degrees, but "
                f"{self.topic} gives {told_deg:.0f}. If that is right, remove {key}."
            )


def _values_of(info: CameraInfo) -> dict[str, Any]:
    """As a file would have them."""
    values = {
        key: getattr(info, key) for key in ["k", "p", "d", "distortion_model", "width", "height"]
    }
    return {**values, "roi": {key: getattr(info.roi, key) for key in ROI}}


def _fov_deg(lens: Calibration, otherwise_size: tuple[float, ...]) -> float:
    return math.degrees(2 * math.atan2((lens.size or otherwise_size)[0] / 2, lens.matrix[0]))
