"""A ROS 1 node, for a board whose Python cannot have ROS 2: `image` in, `mask` and `path` out.

python examples/ros1_node.py image:=/camera/image_raw _model:=deeplab-pascal
"""

import signal
import sys
import time

import numpy as np
import rospy
from sensor_msgs.msg import Image
from std_msgs.msg import String

from coralseg_runtime import Feed, Segmenter, Zone


def on_image(message: Image, feed: Feed) -> None:
    if message.encoding not in ("rgb8", "bgr8"):
        rospy.logerr_once(f"Cannot read {message.encoding} images. Publish rgb8 or bgr8.")
        return
    rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)
    pixels = rows[:, : 3 * message.width].reshape(message.height, message.width, 3)
    feed.push(pixels, color=message.encoding[:3], header=message.header)


def main() -> None:
    rospy.init_node("coralseg", disable_signals=True)  # its own handlers close the topics at once
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    feed, zone = Feed(), Zone("path", "person", region=(0.2, 0.4, 0.8, 1.0), max_age_s=0.5)
    masks = rospy.Publisher("mask", Image, queue_size=1)
    states = rospy.Publisher("path", String, queue_size=1)
    # With a buffer smaller than a frame, rospy hands over old ones.
    rospy.Subscriber("image", Image, on_image, feed, queue_size=1, buff_size=1 << 24)
    with Segmenter(rospy.get_param("~model", "deeplab-pascal")) as segmenter:
        may_repeat = rospy.get_param("/use_sim_time", False)  # a simulator's picture has no noise
        stream = segmenter.stream(feed, zones=[zone], frozen_after_s=0 if may_repeat else None)
        try:
            while not rospy.is_shutdown():
                result = stream.poll(0.1)
                states.publish(stream.zones["path"].state)
                if result:
                    header, (height, width) = result.frame.header, result.mask.shape
                    masks.publish(header, height, width, "mono8", 0, width, result.mask.tobytes())
        finally:
            states.publish("unknown")  # or the last word could be "clear"
            time.sleep(0.2)  # another thread sends it


if __name__ == "__main__":
    main()
