"""Gives a stream its ground, with the lens that the topic `camera_info` describes."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from ..errors import UsageError
from ..ground import Ground, has_lens
from ..stream.core import StreamCore
from .listener import Listener
from .node import every

_NO_LENS = dict.fromkeys(("fov_deg", "camera_matrix", "distortion", "calibrated_size"))
_MODELS = ("plumb_bob", "rational_polynomial", "equidistant", "")
_CHECK_S = 0.25


class Calibration:
    def __init__(
        self, node: Node, stream: StreamCore, ground: dict[str, Any], image_topic: str
    ) -> None:
        """`ground` is keywords of Ground. Its own lens, if it has one, serves until then."""
        self._stream, self._ground = stream, ground
        folder, _, image_name = image_topic.rpartition("/")
        self._is_rectified = "rect" in image_name.split("_")  # image_proc's names
        as_written = node.resolve_topic_name("camera_info", only_expand=True)
        is_remapped = node.resolve_topic_name("camera_info") != as_written
        name = "camera_info" if is_remapped else f"{folder}/camera_info"
        listener = Listener(node, CameraInfo, name, self._on_info)
        self.topic = listener.topic
        self._lens: dict[str, Any] | None = None
        if has_lens(ground):
            stream.watcher.set_ground(Ground(**ground))
        else:
            stream.report(
                self,
                f"There is no scan until a calibration comes on {self.topic}. "
                "Calibrate the camera, or give the ground a fov_deg.",
            )
        listener.match()
        every(node, _CHECK_S, listener.match)

    def _on_info(self, info: CameraInfo) -> None:
        if not info.k[0]:  # as an uncalibrated camera sends it
            return
        try:
            lens = self._lens_of(info)
            if lens != self._lens:
                self._stream.watcher.set_ground(Ground(**{**self._ground, **_NO_LENS, **lens}))
                self._stream.report(self, None)
                self._lens = lens
        except UsageError as error:
            problem, self._lens = f"{self.topic} is ignored: {error}", None
            self._stream.report(self, problem)
            self._stream.warn_once(problem)

    def _lens_of(self, info: CameraInfo) -> dict[str, Any]:
        is_rectified = self._is_rectified and info.p[0]
        matrix = (info.p.reshape(3, 4)[:, :3] if is_rectified else info.k.reshape(3, 3)).copy()
        matrix[:2, 2] -= info.roi.x_offset, info.roi.y_offset  # a camera may send only a part
        size = info.roi.width or info.width, info.roi.height or info.height
        lens = {"camera_matrix": matrix.tolist(), "calibrated_size": size if all(size) else None}
        if is_rectified:
            return {**lens, "fisheye": False}
        if info.distortion_model not in _MODELS or any(info.d[8:]):
            raise UsageError(
                f"its distortion model {info.distortion_model!r} is not supported. "
                "Use the rectified image."
            )
        is_fisheye = info.distortion_model == "equidistant"
        return {**lens, "distortion": list(info.d[: 4 if is_fisheye else 8]), "fisheye": is_fisheye}
