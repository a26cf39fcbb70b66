"""Publishes what a stream finds, and how it is doing."""

from __future__ import annotations

import socket
import time
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import String

from ..event import Event
from ..results.result import Result
from ..sinks.base import Output, Painter
from ..stream.core import StreamCore
from ..stream.health import Health
from .inputs import Inputs
from .messages import (
    image_message,
    json_message,
    label_info_message,
    over_input,
    scan_message,
    stamp_of,
)

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_REPORT_S = 1.0
_UNLABELLED = 255  # vision_msgs' id for it
_MOST_EVENTS = 1000  # kept for a slow subscriber


class Publishers(Output):
    """They are reliable, which suits subscribers of either kind."""

    name = "The ROS node"

    def __init__(
        self,
        node: Node,
        stream: StreamCore,
        inputs: Inputs,
        painter: Painter,
        scan_frame: str | None,
    ) -> None:
        """Without a `scan_frame` there is no topic `scan`."""
        self._node, self._stream, self._inputs, self._painter = node, stream, inputs, painter
        self.topics: list[str] = []
        self._mask = self._publisher(Image, "mask", 1)
        self._confidence = self._publisher(Image, "confidence", 1)
        self._overlay = self._publisher(Image, "overlay", 1)
        self._scan_frame = scan_frame or ""
        self._scan = self._publisher(LaserScan, "scan", 1) if scan_frame else None
        self._zones = self._publisher(String, "zones", _LATCHED)
        self._lines = self._publisher(String, "lines", _LATCHED) if stream.lines else None
        self._events = self._publisher(String, "events", _MOST_EVENTS)
        labels = list(stream.classes.names)
        self._publisher(String, "labels", _LATCHED).publish(json_message(labels))
        label_info = label_info_message(labels, node.get_clock().now().to_msg())
        if label_info:
            self._publisher(type(label_info), "label_info", _LATCHED).publish(label_info)
        self._diagnostics = self._publisher(DiagnosticArray, "/diagnostics", 10)
        self._stamp: dict[str, int] | None = None  # of the newest result's image
        self._states: list[str] = []
        self._counts: dict[str, dict[str, int]] = {}
        self._report_at = 0.0
        self._report()

    def write(self, result: Result) -> None:
        scene, frame, scan = result.scene, result.frame, result.findings.scan
        self._stamp = stamp_of(frame)
        self._report()
        if self._scan and scan:
            self._scan.publish(scan_message(scan, frame.header.stamp, self._scan_frame))
        self._mask.publish(over_input(scene.mask, frame, _UNLABELLED))
        if self._confidence.get_subscription_count() and scene.confidence is not None:
            levels = cv2.convertScaleAbs(scene.confidence, alpha=255)
            self._confidence.publish(over_input(levels, frame, 0))
        if self._overlay.get_subscription_count():
            self._overlay.publish(image_message(self._painter(result), "bgr8", frame.header))

    def tell(self, event: Event, result: Result | None) -> None:
        stamp = stamp_of(result.frame) if result else None
        self._events.publish(json_message({**event.to_dict(), "time": event.time, "stamp": stamp}))
        self._stamp = stamp or self._stamp
        self._report()

    def idle(self, health: Health) -> None:
        self._report()

    def close(self) -> None:
        """Or subscribers would be left with a last "clear"."""
        self._stream.stop()
        self._report_at = 0.0
        self._report()

    def _publisher(self, kind: type, name: str, qos: QoSProfile | int) -> Any:
        self.topics.append(self._node.resolve_topic_name(name))
        return self._node.create_publisher(kind, name, qos)

    def _report(self) -> None:
        zones = self._stream.zones
        states, is_due = [zone.state for zone in zones.values()], time.monotonic() > self._report_at
        if is_due or states != self._states:
            self._states = states
            # Each zone has the stamp, as programs take every key of the message for a zone's name.
            stamped = {name: {**z.to_dict(), "stamp": self._stamp} for name, z in zones.items()}
            self._zones.publish(json_message(stamped))
        counts = self._stream.lines
        if self._lines and counts != self._counts:
            self._counts = counts
            self._lines.publish(json_message(counts))
        if is_due:
            self._report_at = time.monotonic() + _REPORT_S
            report = DiagnosticArray(status=[self._status(self._stream.health)])
            report.header.stamp = self._node.get_clock().now().to_msg()
            self._diagnostics.publish(report)

    def _status(self, health: Health) -> DiagnosticStatus:
        silence = self._inputs.silence() if health.state in ("starting", "stale") else None
        message = " ".join(filter(None, (self._inputs.problem or silence, health.problem)))
        level = DiagnosticStatus.WARN if message else DiagnosticStatus.OK
        values = {
            "state": health.state,
            "device": health.device,
            "fps": f"{health.fps:.1f}",
            "frames": health.frames,
            "drops": health.drops,
            "tpu_restarts": health.tpu_restarts,
        }
        blind_cells = self._stream.findings.blind_cells
        is_blind = health.state != "running" or (blind_cells is not None and blind_cells.all())
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if is_blind else level,
            name=f"{self._node.get_name()}: segmentation",
            message=message or health.state,
            hardware_id=socket.gethostname(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
