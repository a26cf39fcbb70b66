"""A subscription that is as reliable as its topic's publishers."""

from __future__ import annotations

from typing import Any, Callable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

_CHECK_S = 0.25


class Listener:
    """A best-effort subscriber loses most large messages, as one lost fragment drops the whole.
    A reliable one hears nothing from a best-effort publisher. So `match` follows the publishers.
    """

    def __init__(self, node: Node, kind: type, name: str, callback: Callable[[Any], None]) -> None:
        self.topic: str = node.resolve_topic_name(name)
        self.has_publisher = self.is_reliable = False
        self._node, self._kind, self._name, self._callback = node, kind, name, callback
        self._subscription: Any = None

    def match(self) -> None:
        """Subscribe, or subscribe anew if the publishers have changed."""
        publishers = self._node.get_publishers_info_by_topic(self._name)
        offers = {publisher.qos_profile.reliability for publisher in publishers}
        self.has_publisher, is_reliable = bool(offers), offers == {ReliabilityPolicy.RELIABLE}
        if self._subscription and is_reliable == self.is_reliable:
            return
        self.stop()
        self.is_reliable = is_reliable
        reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        newest = QoSProfile(depth=1, reliability=reliability)
        self._subscription = self._node.create_subscription(
            self._kind, self._name, self._callback, newest
        )

    def stop(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None


def keep_calling(node: Node, check: Callable[[], None]) -> None:
    """Now, and then by the real clock: with use_sim_time, the node's waits for /clock."""
    check()
    node.create_timer(_CHECK_S, check, clock=Clock(clock_type=ClockType.STEADY_TIME))
