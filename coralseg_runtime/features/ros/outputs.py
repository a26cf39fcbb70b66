"""Publishes what a stream finds, and how it is doing."""

from __future__ import annotations

import array
import contextlib
import json
import socket
import time
from typing import Any

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header, String

from ...core.outputs import Output
from ...core.overlay import Painter, Style
from ...core.result import Event, Result
from ...core.settings import Settings
from ...core.stream.base import StreamCore
from ...core.stream.health import Health
from ...frames.frame import Frame
from ..ground.beams import BEAM_STEP_RAD
from ..ground.ground import Scan
from ..ground.stage import Scanned
from .inputs import Inputs

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_REPORT_S = 1.0
_UNLABELLED = 255  # vision_msgs' id for it
_MOST_EVENTS = 1000  # kept for a slow subscriber


class Publishers(Output):
    """They are reliable, which suits subscribers of either kind."""

    name = "The ROS node"

    def __init__(self, node: Node, stream: StreamCore, inputs: Inputs, settings: Settings) -> None:
        self._node, self._stream, self._inputs = node, stream, inputs
        self._painter, self._scan_frame = Painter(Style.of(settings)), settings.scan_frame
        self.topics: list[str] = []
        self._mask = self._publisher(Image, "mask", 1)
        self._confidence = self._publisher(Image, "confidence", 1)
        self._overlay = self._publisher(Image, "overlay", 1)
        self._scan = self._publisher(LaserScan, "camera_scan", 1) if settings.ground else None
        self._zones = self._publisher(String, "zones", _LATCHED)
        self._lines = self._publisher(String, "lines", _LATCHED) if stream.lines else None
        self._events = self._publisher(String, "events", _MOST_EVENTS)
        labels = list(stream.classes.names)
        self._publisher(String, "labels", _LATCHED).publish(_json_message(labels))
        with contextlib.suppress(ImportError):  # vision_msgs is not part of ROS's base
            info = label_info_message(labels, node.get_clock().now().to_msg())
            self._publisher(type(info), "label_info", _LATCHED).publish(info)
        self._diagnostics = self._publisher(DiagnosticArray, "/diagnostics", 10)
        self._stamp: dict[str, int] | None = None  # of the newest result's image
        self._states: list[Any] = []
        self._counts: dict[str, dict[str, int]] = {}
        self._report_at = 0.0
        self._report()

    def write(self, result: Result) -> None:
        frame, found = result.frame, result.findings.get("ground")
        scan = found.scan if isinstance(found, Scanned) else None
        self._stamp = _stamp_of(frame)
        self._report()
        if self._scan and scan and not result.obscured:  # only silence stops Nav2
            self._scan.publish(_scan_message(scan, frame.header.stamp, self._scan_frame))
        self._mask.publish(_over_input(result.mask, frame, _UNLABELLED))
        if self._confidence.get_subscription_count() and result.confidence is not None:
            levels = cv2.convertScaleAbs(result.confidence, alpha=255)
            self._confidence.publish(_over_input(levels, frame, 0))
        if self._overlay.get_subscription_count():
            self._overlay.publish(_image_message(self._painter(result), "bgr8", frame.header))

    def tell(self, event: Event, result: Result | None) -> None:
        stamp = _stamp_of(result.frame) if result else None
        self._events.publish(_json_message({**event.to_dict(), "time": event.time, "stamp": stamp}))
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
            self._zones.publish(_json_message(stamped))
        counts = self._stream.lines
        if self._lines and counts != self._counts:
            self._counts = counts
            self._lines.publish(_json_message(counts))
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
        is_blind = health.state != "running" or self._stream.is_obscured
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if is_blind else level,
            name=f"{self._node.get_name()}: segmentation",
            message=message or health.state,
            hardware_id=socket.gethostname(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )


def _json_message(value: object) -> String:
    return String(data=json.dumps(value, ensure_ascii=False))


def _image_message(pixels: np.ndarray, encoding: str, header: Header) -> Image:
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())  # rclpy checks any other type byte by byte
    step = len(data) // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)


def _over_input(values: np.ndarray, frame: Frame, outside: int) -> Image:
    """Uncropped and turned back, so that it lies over the input, whose header it carries."""
    (height, width), (left, top, right, bottom) = frame.size_hw, frame.crop
    rows = [round(share * height / (bottom - top)) for share in (top, 1 - bottom)]
    columns = [round(share * width / (right - left)) for share in (left, 1 - right)]
    whole = np.pad(values, (rows, columns), constant_values=outside)
    return _image_message(np.rot90(whole, frame.rotate // 90), "mono8", frame.header)


def _scan_message(scan: Scan, stamp: Any, frame_id: str) -> LaserScan:
    # A costmap skips NaN, and would leave a black obstacle free.
    ranges_m = np.where(scan.is_blinded, scan.reach_m, scan.ranges_m)
    return LaserScan(
        header=Header(stamp=stamp, frame_id=frame_id),
        angle_min=float(scan.angles_rad[0]),
        angle_max=float(scan.angles_rad[-1]),
        angle_increment=BEAM_STEP_RAD,
        range_min=0.99 * scan.min_range_m,  # many readers drop a range that equals it
        range_max=float(scan.max_range_m),
        ranges=array.array("f", ranges_m.tolist()),
    )


def label_info_message(labels: list[str], stamp: Any) -> Any:
    from vision_msgs.msg import LabelInfo, VisionClass

    classes = [VisionClass(class_id=i, class_name=name) for i, name in enumerate(labels)]
    return LabelInfo(header=Header(stamp=stamp), class_map=classes)


def _stamp_of(frame: Frame) -> dict[str, int]:
    """The image's, for JSON."""
    return {"sec": frame.header.stamp.sec, "nanosec": frame.header.stamp.nanosec}
