"""The node's life: rclpy's context and thread, our log on /rosout, and the stream it serves."""

from __future__ import annotations

import logging
import queue
import threading
from contextlib import ExitStack, contextmanager
from typing import Iterator

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ...core.segmenter import description_of, open_stream
from ...core.settings import Settings
from ...core.stream.attachment import Attachment
from ...core.stream.stages import Stages
from ...core.waiting import open_segmenter
from ...errors import UsageError
from ...system.signals import begin_finishing
from .ground_keeper import GroundKeeper
from .inputs import ImageSource, Inputs
from .outputs import Publishers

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


def serve(node: Node, settings: Settings) -> None:
    """Until a signal or a failure, which it raises."""
    if settings.frozen_after is None and node.get_parameter("use_sim_time").value:
        settings = settings.changed(frozen_after=0)  # a simulator's picture has no noise
    with open_segmenter(settings) as segmenter:
        model, inputs = description_of(segmenter), Inputs(node, settings.compressed)
        # It waits, so that unreadable images do not end it. GroundKeeper gives it its ground.
        stages = Stages(settings.changed(ground=None, wait=True), model)
        stream = open_stream(segmenter, ImageSource(inputs.feed, settings.source_options), stages)
        heard = " or ".join(inputs.topics)
        if settings.ground:
            heard += (
                f", and {GroundKeeper(node, stream, settings.ground.keywords, inputs.topic).topic}"
            )
        publishers = Publishers(node, stream, inputs, settings)
        running = f"Running {settings.model or model.name} on the {stream.health.device}"
        log.info(
            "%s. Listening to %s. Publishing %s.", running, heard, ", ".join(publishers.topics)
        )
        ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        Attachment(stream, publishers, on_end=ended.put)
        stream.start()
        try:
            failure = ended.get() or stream.error
        finally:
            begin_finishing()
        if failure:
            raise failure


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
