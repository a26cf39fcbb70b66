"""`coralseg ros`: a ROS 2 node, from images to masks, zone states and scans."""

from __future__ import annotations

import logging
import sys
from pathlib import Path
from typing import Any

from ..app.configuration import Configuration
from ..app.options import Option, options_of
from ..app.settings import FRAMES, OPTIONS, OUTPUTS, OVERLAY, SOURCE, ModelSettings, SiteSettings
from ..errors import UsageError
from .console import become_verbose
from .options import Parser
from .signals import begin_finishing

log = logging.getLogger("coralseg")

_MODEL_OPTIONS = options_of(ModelSettings)
_OWN_OPTIONS = (
    Option(SOURCE, "a YAML file of flags, zones, lines and the ground", "FILE", key="config"),
    Option(SOURCE, "subscribe only to image/compressed", key="compressed", default=False),
    Option(OUTPUTS, "the scan's frame_id (default: NODE_ground)", "FRAME", key="scan_frame"),
)
_OPTIONS = {
    **{option.key: option for option in _OWN_OPTIONS},
    **{
        key: option
        for key, option in OPTIONS.items()
        if key in (*_MODEL_OPTIONS, "wait", "verbose") or option.group in (FRAMES, OVERLAY)
    },
}


def main(argv: list[str]) -> int:
    own, ros_arguments = _split(argv)
    parser = _parser()
    flags = vars(parser.parse(own))
    try:
        from ..ros.node import running_node
        from ..ros.parameters import given_parameters, show_parameters
        from ..ros.serving import serving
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
        flags = {**flags, **given_parameters(node, _OPTIONS), **typed}
        settings = _settle(flags)
        if settings.run.verbose:
            become_verbose()
        in_force = {**vars(settings.model), **vars(settings.run), **vars(settings.cameras[0])}
        scan_frame = flags.get("scan_frame") or f"{node.get_name()}_ground"
        show_parameters(node, _OPTIONS, {**flags, **in_force, "scan_frame": scan_frame})
        with serving(node, settings, flags.get("compressed", False), scan_frame) as wait:
            try:
                wait()
            finally:
                begin_finishing()
    return 0


def _settle(flags: dict[str, Any]) -> SiteSettings:
    """A node has one input, and its own outputs."""
    path = Path(flags["config"]).expanduser() if flags.get("config") else None
    configuration = Configuration(path, flags)
    file = configuration.read_file()
    if not file:
        return configuration.settle(None)
    if len(file.cameras) > 1:
        raise UsageError(
            f"{path} has several cameras, and a node has one input. Give each node a file."
        )
    section = {**file.top, **next(iter(file.cameras.values()), {})}
    unused = [key for key in section if key not in (*_OPTIONS, "zones", "lines", "ground")]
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
    parser = Parser(
        "ros",
        "A ROS 2 node. Name its input with --ros-args -r image:=TOPIC. "
        "Each flag is also a parameter: -p max_fps:=5.",
    )
    parser.add_options(_OPTIONS.values(), defaults=False)
    parser.read_environment(_MODEL_OPTIONS.values())
    return parser
