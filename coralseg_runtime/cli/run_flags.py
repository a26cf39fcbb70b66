"""The flags of `coralseg run`, some of which `coralseg ros` shares."""

from __future__ import annotations

import logging
import os

from ..results.painting import DEFAULT_OPACITY
from .model_flags import add_model_flags
from .options import (
    PREFIX,
    Parser,
    byte_count,
    class_names,
    nearest,
    number,
    plain_name,
    rotation,
    size,
)

log = logging.getLogger("coralseg")

SOURCE_KEYS = ("camera", "input", "demo")
_READ_ELSEWHERE = ("model_dir", "model_url", "kernel")
_OF_OTHER_COMMANDS = (
    *("json", "write", "try", "images", "ignore", "first_id"),
    *("against", "blocks", "compare", "sweep", "compressed"),
)


def run_parser(argv: list[str]) -> Parser:
    parser = Parser(
        "run",
        "Segment a camera, a video or pictures. Each flag can also be set as CORALSEG_<FLAG>.",
    )
    add_model_flags(parser)
    parser.add_argument(
        "--config", metavar="FILE", help="a YAML file of flags, named cameras and their zones"
    )
    add = parser.add_argument_group("source").add_argument
    add("--camera", metavar="N|PATH|URL|gst:PIPELINE", help="a live source: the newest frame wins")
    add("--input", metavar="FILE|FOLDER|GLOB", help="pictures or a video: every frame, in order")
    add("--demo", action="store_true", help="a built-in moving scene")
    add("--size", type=size, metavar="WxH", help="the size to ask of a camera")
    add(
        "--fps",
        type=number(float, 0.1, 1000),
        help="the rate to ask of a camera, or of a video made from pictures",
    )
    add("--frames", type=number(int, 1, 1e12), metavar="N", help="stop after N results")
    add("--wait", action="store_true", help="wait for an absent camera or TPU")
    add_frame_flags(parser)
    add = parser.add_argument_group("outputs").add_argument
    add(
        "--output",
        metavar="FILE|FOLDER",
        help="the overlay: a picture, a video or a folder of pictures",
    )
    add("--masks", metavar="FOLDER", help="a palette PNG of class ids for each frame")
    add("--jsonl", metavar="FILE|-", help="a line of JSON for each frame")
    add("--serve", metavar="[HOST:]PORT", help="a browser preview, with metrics")
    add("--token", help="the preview's token (default: made at start, unless on loopback)")
    add("--display", action="store_true", help="a window")
    add_overlay_flags(parser)
    add = parser.add_argument_group("reports of zones, which --config defines").add_argument
    add("--mqtt", metavar="URL", help="a broker: mqtt[s]://[USER:PASSWORD@]HOST[:PORT]")
    add(
        "--mqtt-ca",
        metavar="FILE",
        help="the certificate to trust for mqtts (default: the system's)",
    )
    add("--node", type=plain_name, metavar="NAME", help="in topics (default: the host's name)")
    add("--events", metavar="FOLDER", help="a snapshot and a record when a zone becomes occupied")
    add(
        "--keep",
        type=byte_count,
        default="500M",
        metavar="SIZE",
        help="of events; the oldest go first (default: %(default)s)",
    )
    # A source on the command line replaces one in the environment.
    flags = tuple(f"--{key}" for key in SOURCE_KEYS)
    has_source = any(word.partition("=")[0] in flags for word in argv)
    parser.take_defaults_from_environment(skip=flags if has_source else ())
    return parser


def add_frame_flags(parser: Parser) -> None:
    add = parser.add_argument_group("frames").add_argument
    add(
        "--max-fps",
        type=number(float, 0.001, 1000),
        metavar="N",
        help="segment at most N frames a second",
    )
    add(
        "--rotate",
        type=rotation,
        default=0,
        metavar="DEGREES",
        help="turn frames clockwise by 90, 180 or 270 first",
    )
    add("--smooth", action="store_true", help="steady the mask where the picture stands still")


def add_overlay_flags(parser: Parser) -> None:
    add = parser.add_argument_group("overlay").add_argument
    add(
        "--opacity",
        type=number(float, 0, 1),
        default=DEFAULT_OPACITY,
        help="of the overlay (default: %(default)s)",
    )
    add("--no-legend", action="store_true", help="leave the legend out of the overlay")
    add("--outline", action="store_true", help="draw a light line around each class")
    add("--classes", type=class_names, metavar="NAME,...", help="tint only these classes")
    add(
        "--blur",
        type=class_names,
        metavar="NAME,...",
        help="blur these classes, or the background, in every picture",
    )


def warn_of_unknown_variables(parser: Parser) -> None:
    """A mistyped name in a service's .env file would otherwise do nothing, in silence."""
    read = [key.upper() for key in (*parser.flags, *_READ_ELSEWHERE)]
    real = {*read, *(key.upper() for key in _OF_OTHER_COMMANDS)}
    for variable in sorted(os.environ):
        name = variable[len(PREFIX) :]
        is_ours = variable.upper().startswith(PREFIX) and not name.startswith("INTERNAL_")
        if is_ours and not (variable.startswith(PREFIX) and name in real):
            meant = PREFIX + nearest(name.upper(), read)
            log.warning("%s is not a setting, and is ignored. Did you mean %s?", variable, meant)
