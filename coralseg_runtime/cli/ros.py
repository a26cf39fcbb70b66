"""`coralseg ros`: a ROS 2 node, from images to masks and zone states."""

from __future__ import annotations

import contextlib
import logging
import queue
import sys
from pathlib import Path
from typing import Any

from ..app.cameras import check_classes, stream_of
from ..app.configuration import Configuration
from ..app.options import options_of
from ..app.settings import FRAMES, OPTIONS, OVERLAY, ModelSettings, SiteSettings
from ..app.waiting import open_segmenter
from ..errors import UsageError
from ..segmenter import description_of
from ..sinks.attachment import Attachment
from ..sinks.base import Painter
from ..sources.feed import FeedReader
from .options import Parser
from .signals import begin_finishing

log = logging.getLogger("coralseg")

_MODEL_OPTIONS = options_of(ModelSettings)
_OPTIONS = {
    key: option
    for key, option in OPTIONS.items()
    if key in (*_MODEL_OPTIONS, "wait", "verbose") or option.group in (FRAMES, OVERLAY)
}


def main(argv: list[str]) -> int:
    own, ros_arguments = _split(argv)
    flags = vars(_parser().parse(own))
    settings = _settle(flags)
    (camera,) = settings.cameras
    try:
        from ..ros.inputs import Inputs
        from ..ros.node import running_node
        from ..ros.outputs import Publishers
    except ImportError as error:
        version = "{}.{}".format(*sys.version_info)
        raise UsageError(
            f"ROS 2 (Humble or later) cannot be imported by this Python {version}: "
            f"{str(error).splitlines()[0]}. Source its setup.bash, and install coralseg with the "
            "Python that ROS uses."
        ) from None
    with contextlib.ExitStack() as stack:
        node = stack.enter_context(running_node(ros_arguments))
        segmenter = stack.enter_context(
            open_segmenter(settings.model.keywords(), settings.run.wait)
        )
        check_classes(camera, description_of(segmenter).classes)
        inputs = Inputs(node, flags["compressed"])
        # It waits, so that unreadable images do not end it.
        stream = stream_of(
            segmenter, camera, FeedReader(inputs.feed, camera.source_options), wait=True
        )
        publishers = Publishers(node, stream, inputs, Painter(camera.style), segmenter.labels)
        ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        Attachment(stream, publishers, on_end=ended.put)
        stack.callback(begin_finishing)
        stream.start()
        failure = ended.get() or stream.error
        if failure:
            raise failure
    return 0


def _settle(flags: dict[str, Any]) -> SiteSettings:
    """A node has one input, and its own outputs."""
    path = Path(flags["config"]).expanduser() if flags["config"] else None
    configuration = Configuration(path, flags)
    file = configuration.read_file()
    if not file:
        return configuration.settle(None)
    if len(file.cameras) > 1:
        raise UsageError(
            f"{path} has several cameras, and a node has one input. Give each node a file."
        )
    section = {**file.top, **next(iter(file.cameras.values()), {})}
    unused = [key for key in section if key not in (*_OPTIONS, "zones")]
    if unused:
        log.warning("The node ignores these keys of %s: %s.", path, ", ".join(unused))
    return configuration.settle(file._replace(top=section, cameras={}))


def _split(argv: list[str]) -> tuple[list[str], list[str]]:
    """ROS's own arguments run from --ros-args to -- or the end."""
    own: list[str] = []
    ros: list[str] = []
    is_ros = False
    for word in argv:
        is_ros = is_ros or word == "--ros-args"
        (ros if is_ros else own).append(word)
        is_ros = is_ros and word != "--"
    return own, ros


def _parser() -> Parser:
    parser = Parser("ros", "A ROS 2 node. Name its input with --ros-args -r image:=TOPIC.")
    add = parser.add_argument
    add("--config", metavar="FILE", help="a YAML file of zones and flags")
    add("--compressed", action="store_true", help="subscribe only to image/compressed")
    parser.add_options(_OPTIONS.values(), defaults=False)
    parser.read_environment(_MODEL_OPTIONS.values())
    return parser
