"""`coralseg ros`: a ROS 2 node, from images to masks, zone states and scans."""

from __future__ import annotations

import logging
import sys
from typing import Any

from ...core.command.parser import Parser
from ...core.settings import FRAMES, MODEL_OPTIONS, OVERLAY, Run, Settings, options
from ...errors import UsageError
from ...system.console import become_verbose

log = logging.getLogger("coralseg")

_OWN_HELP = {  # without it in the table, they are no flags of the other commands
    "compressed": "subscribe only to image/compressed",
    "scan_frame": "the scan's frame_id (default: NODE_ground)",
}
_OPTIONS = {
    key: row._replace(help=_OWN_HELP.get(key, row.help))
    for key, row in options().items()
    if row in MODEL_OPTIONS
    or row.group in (FRAMES, OVERLAY)
    or key in ("config", "wait", "verbose", *_OWN_HELP)
}
_PARAMETERS = {key: row for key, row in _OPTIONS.items() if row.help}


def main(argv: list[str]) -> int:
    own, ros_arguments = _split(argv)
    parser = Parser(
        "ros",
        "A ROS 2 node. Name its input with --ros-args -r image:=TOPIC. "
        "Each flag is also a parameter: -p max_fps:=5.",
    )
    parser.add_options(_OPTIONS.values(), defaults=False)
    parser.read_environment(MODEL_OPTIONS)
    flags = vars(parser.parse(own))
    try:
        from .node import running_node, serve
        from .parameters import given_parameters, show_parameters
    except ImportError as error:
        _settle(flags)  # so that a file can be checked on a machine without ROS
        version = "{}.{}".format(*sys.version_info)
        raise UsageError(
            f"ROS 2 (Humble or later) cannot be imported by this Python {version}: "
            f"{str(error).splitlines()[0]}. Source its setup.bash, and install coralseg with the "
            "Python that ROS uses."
        ) from None
    with running_node(ros_arguments) as node:
        typed = {key: value for key, value in flags.items() if key not in parser.from_environment}
        settings = _settle({**flags, **given_parameters(node, _PARAMETERS, ros_arguments), **typed})
        settings = settings.changed(scan_frame=settings.scan_frame or f"{node.get_name()}_ground")
        if settings.verbose:
            become_verbose()
        show_parameters(node, _PARAMETERS, vars(settings))
        serve(node, settings)
    return 0


def _settle(flags: dict[str, Any]) -> Settings:
    """A node has one input, and its own outputs."""
    (camera, *others), path = Run(flags, {}, is_command=False).cameras, flags.get("config")
    if others:
        raise UsageError(
            f"{path} has several cameras, and a node has one input. Give each node a file."
        )
    unused = [key for key in options() if key in camera.places and key not in _OPTIONS]
    if unused:
        log.warning("The node ignores these keys of %s: %s.", path, ", ".join(unused))
    return camera.changed(name="default", **{key: options()[key].default for key in unused})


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
