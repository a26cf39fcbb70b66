"""The rest of a robot, for the checks of `coralseg ros`: real rclpy, across processes, on loopback."""

import array
from collections import defaultdict

import cv2
import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from support import stripes, wait_for

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PICTURE, MASK = stripes()


def as_time(seconds):
    return Time(sec=int(seconds), nanosec=int(seconds % 1 * 1e9))


class Peer:
    """The rest of the robot: a camera, and whoever listens."""

    def __init__(self):
        self.node, self.heard, self.sent = rclpy.create_node("peer"), defaultdict(list), 0
        self.clock = None  # a function that gives the seconds to stamp messages with
        self.publishers = {
            Image: self.node.create_publisher(Image, "camera", qos_profile_sensor_data),
            CompressedImage: self.node.create_publisher(
                CompressedImage, "camera/compressed", qos_profile_sensor_data
            ),
        }
        self.listen("mask", Image, qos_profile_sensor_data)
        self.listen("diagnostics", DiagnosticArray, 10)

    def listen(self, topic, kind, qos):
        self.node.create_subscription(kind, topic, self.heard[topic].append, qos)

    def until(self, condition, *messages):
        """Publishes the messages over and over, as a camera does."""

        def step():
            for message in messages:
                if self.clock:
                    message.header.stamp = as_time(self.clock())
                self.publishers[type(message)].publish(message)
            for _ in range(5):
                rclpy.spin_once(self.node, timeout_sec=0.01)
            return condition()

        return wait_for(step, 60)

    def answer(self, message, topic="mask"):
        self.sent += 1
        message.header.frame_id, message.header.stamp.sec = "front", self.sent
        reply = self.until(
            lambda: next((m for m in self.heard[topic] if m.header == message.header), None),
            message,
        )
        assert reply.encoding == ("bgr8" if topic == "overlay" else "mono8")
        assert reply.step * reply.height == len(reply.data)
        return np.array(reply.data).reshape(reply.height, reply.width, -1).squeeze()

    def until_status(self, level, text, *messages):
        self.heard["diagnostics"].clear()

        def has_come():
            statuses = [report.status[0] for report in self.heard["diagnostics"]]
            return any(status.level == level and text in status.message for status in statuses)

        self.until(has_come, *messages)


def raw(pixels, encoding="rgb8", padding=0):
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (0, padding)))
    data = array.array("B", rows.tobytes())
    return Image(height=height, width=width, encoding=encoding, step=rows.shape[1], data=data)


def compressed(pixels, suffix, format):
    return CompressedImage(format=format, data=array.array("B", cv2.imencode(suffix, pixels)[1]))
