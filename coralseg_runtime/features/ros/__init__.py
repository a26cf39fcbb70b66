"""The ROS 2 node. rclpy is the user's own, and only `coralseg ros` imports it."""

from ...core.seams import Feature
from ...core.settings import OUTPUTS, SOURCE, Option


class Ros(Feature):
    settings = (
        Option("compressed", SOURCE, None, default=False),
        Option("scan_frame", OUTPUTS, None),
    )


feature = Ros(command=("ros", "be a ROS 2 node"))
