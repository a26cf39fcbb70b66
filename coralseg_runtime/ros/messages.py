"""Results as ROS messages."""

from __future__ import annotations

import array
import json
from typing import Any

import numpy as np
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header, String

from ..frame import Frame
from ..ground import Scan
from ..imaging.beams import BEAM_STEP_RAD


def json_message(value: object) -> String:
    return String(data=json.dumps(value, ensure_ascii=False))


def image_message(pixels: np.ndarray, encoding: str, header: Header) -> Image:
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())  # rclpy checks any other type byte by byte
    step = len(data) // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)


def over_input(values: np.ndarray, frame: Frame, outside: int) -> Image:
    """Uncropped and turned back, so that it lies over the input, whose header it carries."""
    (height, width), (left, top, right, bottom) = frame.size_hw, frame.crop
    rows = [round(share * height / (bottom - top)) for share in (top, 1 - bottom)]
    columns = [round(share * width / (right - left)) for share in (left, 1 - right)]
    whole = np.pad(values, (rows, columns), constant_values=outside)
    return image_message(np.rot90(whole, frame.rotate // 90), "mono8", frame.header)


def scan_message(scan: Scan, stamp: Any, frame_id: str) -> LaserScan:
    return LaserScan(
        header=Header(stamp=stamp, frame_id=frame_id),
        angle_min=float(scan.angles_rad[0]),
        angle_max=float(scan.angles_rad[-1]),
        angle_increment=BEAM_STEP_RAD,
        range_min=0.99 * scan.min_range_m,  # many readers drop a range that equals it
        range_max=float(scan.max_range_m),
        ranges=array.array("f", scan.ranges_m.tolist()),
    )


def label_info_message(labels: list[str], stamp: Any) -> Any:
    """None without vision_msgs, which is not part of ROS's base."""
    try:
        from vision_msgs.msg import LabelInfo, VisionClass
    except ImportError:
        return None
    classes = [VisionClass(class_id=i, class_name=name) for i, name in enumerate(labels)]
    return LabelInfo(header=Header(stamp=stamp), class_map=classes)


def stamp_of(frame: Frame) -> dict[str, int]:
    """The image's, for JSON."""
    return {"sec": frame.header.stamp.sec, "nanosec": frame.header.stamp.nanosec}
