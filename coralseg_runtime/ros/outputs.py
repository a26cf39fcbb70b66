"""Publishes a stream's masks, overlay, labels, zones and diagnostics."""

from __future__ import annotations

import array
import json
import socket
import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import String

from ..event import Event
from ..results.result import Result
from ..sinks.base import Output, Painter
from ..stream.core import StreamCore
from ..stream.health import Health
from .inputs import Inputs

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_REPORT_S = 1.0


class Publishers(Output):
    """Publishers are reliable, which suits subscribers of either kind."""

    def __init__(
        self, node: Node, stream: StreamCore, inputs: Inputs, painter: Painter, labels: list[str]
    ) -> None:
        self._node, self._stream, self._inputs, self._painter = node, stream, inputs, painter
        self._mask = node.create_publisher(Image, "mask", 1)
        self._overlay = node.create_publisher(Image, "overlay", 1)
        self._zones = node.create_publisher(String, "zones", _LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.create_publisher(String, "labels", _LATCHED).publish(_as_json(labels))
        self._states: list[str] = []
        self._report_at = 0.0
        self._report()

    def write(self, result: Result) -> None:
        self._report()
        # Turned back, so that it lies over the input, whose header it carries.
        mask = np.rot90(result.scene.mask, self._stream.options.rotate // 90)
        self._mask.publish(_as_image(mask, "mono8", result.frame.header))
        if self._overlay.get_subscription_count():
            self._overlay.publish(_as_image(self._painter(result), "bgr8", result.frame.header))

    def tell(self, event: Event, result: Result | None) -> None:
        self._report()

    def idle(self, health: Health) -> None:
        self._report()

    def close(self) -> None:
        """Or subscribers would be left with a last "clear"."""
        self._stream.stop()
        self._report_at = 0.0
        self._report()

    def _report(self) -> None:
        zones = self._stream.zones
        states, is_due = [zone.state for zone in zones.values()], time.monotonic() > self._report_at
        if is_due or states != self._states:
            self._states = states
            self._zones.publish(_as_json({name: zone.to_dict() for name, zone in zones.items()}))
        if is_due:
            self._report_at = time.monotonic() + _REPORT_S
            report = DiagnosticArray(status=[self._status(self._stream.health)])
            report.header.stamp = self._node.get_clock().now().to_msg()
            self._diagnostics.publish(report)

    def _status(self, health: Health) -> DiagnosticStatus:
        problems = [self._inputs.problem, health.problem]
        if health.state in ("starting", "stale") and not any(problems):
            problems = [f"No images come on {self._inputs.topic}. Check the topic's name."]
        message = " ".join(filter(None, problems))
        level = DiagnosticStatus.WARN if message else DiagnosticStatus.OK
        values = {
            "state": health.state,
            "device": health.device,
            "fps": f"{health.fps:.1f}",
            "frames": health.frames,
            "drops": health.drops,
            "tpu_restarts": health.tpu_restarts,
        }
        is_blind = health.state != "running" or self._stream.findings.obscured
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if is_blind else level,
            name=f"{self._node.get_name()}: segmentation",
            message=message or health.state,
            hardware_id=socket.gethostname(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )


def _as_json(value: object) -> String:
    return String(data=json.dumps(value, ensure_ascii=False))


def _as_image(pixels: np.ndarray, encoding: str, header: Any) -> Image:
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())  # rclpy checks any other type byte by byte
    step = len(data) // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)
