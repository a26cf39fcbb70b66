"""The node's life: rclpy's context, its executor's thread, and our log on /rosout."""

from __future__ import annotations

import logging
import threading
from contextlib import ExitStack, contextmanager
from typing import Callable, Iterator

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ..errors import UsageError

log = logging.getLogger("coralseg")


@contextmanager
def running_node(ros_arguments: list[str]) -> Iterator[Node]:
    """Its callbacks run on a thread of their own."""
    with ExitStack() as stack:
        try:
            rclpy.init(args=ros_arguments, signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(rclpy.try_shutdown)
            node = Node("coralseg", automatically_declare_parameters_from_overrides=True)
        except RuntimeError as error:
            raise UsageError(
                f"ROS did not start: {' '.join(str(error).split())}. "
                "Check --ros-args and the ROS_ variables."
            ) from None
        stack.callback(node.destroy_node)
        handler = _Rosout(node)
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        executor, is_over = SingleThreadedExecutor(), threading.Event()
        executor.add_node(node)
        thread = threading.Thread(target=_spin, args=(executor, is_over), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(is_over.set)
        yield node


def every(node: Node, period_s: float, callback: Callable[[], None]) -> None:
    """By the real clock: with use_sim_time, the node's own stands still until /clock comes."""
    node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _spin(executor: SingleThreadedExecutor, is_over: threading.Event) -> None:
    while not is_over.is_set():
        executor.spin_once(timeout_sec=0.1)


class _Rosout(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__(logging.INFO)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:  # rclpy ties a severity to each line that logs
            self._logger.info(record.getMessage())
        else:
            self._logger.warning(record.getMessage())
