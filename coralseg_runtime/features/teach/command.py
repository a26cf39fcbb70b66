"""`coralseg teach`: a model for your own classes."""

from __future__ import annotations

import logging
import shlex
import threading
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from ...core.command.parser import Parser, variable
from ...core.settings import options
from ...core.sources import open_camera, open_input
from ...errors import UsageError
from ...frames.options import LOST_AFTER_S, SourceOptions
from ...system.console import print_table
from ...system.redaction import redact
from ...system.values import class_names
from ..labelled.formats import FORMATS
from .base_model import TEACHABLE, BaseModel
from .checking import FEWEST_PICTURES
from .painting.folder import stored_view
from .painting.footage import View
from .saving import files_of
from .teaching import TaughtModel, teach

log = logging.getLogger("coralseg")

_LABELLED = ("images", "masks", "labels", "classes", "sheet")
_AS_IN_RUN = ("size", "certificate", "lost_after", "frozen_after")
_PAINTING = {  # as `run` has them, some in other words
    "camera": "paint on frames of this camera",
    "input": "paint on frames of this video, or on these pictures",
    "serve": "where the page is (default: 8080, for this machine only)",
    "token": "the page's token (default: made at start, unless on loopback)",
    "wait": "wait for an absent camera",
    **{key: options()[key].help for key in ("rotate", *_AS_IN_RUN)},
}


def main(argv: list[str]) -> int:
    arguments = _parser().parse(argv)
    labelled = [key for key in _LABELLED if getattr(arguments, key)]
    painting = [key for key in _PAINTING if getattr(arguments, key)]
    if labelled and painting:
        raise UsageError(
            f"--{labelled[0]} is for labelled pictures, and {options()[painting[0]].flag} is for "
            "painting. Leave one of them out."
        )
    if bool(arguments.camera) != bool(arguments.input):
        return _paint(arguments)
    if not (arguments.images and arguments.masks):
        raise UsageError(
            "Give labelled pictures with --images DIR and --masks DIR. To paint the labels on a "
            "page, give either --camera 0 or --input VIDEO|FOLDER."
        )
    painted = stored_view(arguments.images.expanduser()) or View()
    if painted.crop and arguments.crop:
        raise UsageError(
            f"The pictures in {arguments.images} are cropped already. Leave out --crop."
        )
    taught = teach(
        arguments.images,
        arguments.masks,
        arguments.output,
        labels=arguments.labels,
        classes=arguments.classes,
        also=arguments.also,
        model=arguments.model,
        device=arguments.device,
        sheet=arguments.sheet,
        crop=arguments.crop,
    )
    _print_report(taught, View(painted.rotate, painted.crop or arguments.crop).flags)
    return 0


def _paint(arguments: Namespace) -> int:
    from .painting.page import PaintingPage  # aiohttp is slow to import

    asked = SourceOptions(
        arguments.size,
        lost_after_s=arguments.lost_after or LOST_AFTER_S,
        frozen_after_s=arguments.frozen_after,
        certificate=arguments.certificate,
    )
    open_ = open_camera if arguments.camera else open_input
    source = open_(arguments.camera or arguments.input, asked)
    token = arguments.token or variable("token")
    with BaseModel(arguments.model, arguments.device, arguments.also or ()) as base:
        page = PaintingPage(
            base,
            source,
            arguments.output,
            arguments.serve or None,
            token,
            arguments.rotate,
            _run_flags(arguments),
            arguments.crop,
            arguments.wait,
        )
        with closing(page):
            log.info("Open this page to paint: %s", page.url)
            for url in page.other_urls:
                log.info("From another network, it is %s", url)
            if page.is_loopback:
                log.info("To paint from a phone or another computer, add --serve 0.0.0.0:8080.")
            log.info("Your work is kept in %s as you go. Ctrl-C stops.", page.folder)
            threading.Event().wait()  # a signal ends it
    return 0


def _run_flags(arguments: Namespace) -> list[str]:
    given = {**vars(arguments), "size": arguments.size and "x".join(map(str, arguments.size))}
    keys = (key for key in ("camera", "input", *_AS_IN_RUN) if given[key] is not None)
    return [word for key in keys for word in (options()[key].flag, redact(str(given[key])))]


def _parser() -> Parser:
    parser = Parser("teach", "Learn your own classes from a few pictures, and write a model.")
    add = parser.add_argument
    add(
        "--output",
        type=Path,
        required=True,
        metavar="NAME",
        help="writes NAME_edgetpu.tflite, NAME.tflite and NAME.coralseg.json",
    )
    add(
        "--also",
        type=class_names,
        metavar="A,B",
        help="keep these classes of the base model, such as person",
    )
    add(
        "--model",
        default=variable("model"),
        metavar="NAME|FILE",
        help=f"the base: {' (default) or '.join(TEACHABLE)}",
    )
    add(
        "--device",
        default=variable("device") or "auto",
        help="where its features are computed: auto (default), edgetpu, cpu, usb[:N] or pci[:N]",
    )
    add(
        "--crop",
        type=options()["crop"].convert,
        metavar="L,T,R,B",
        help="learn from only this part of each picture, in shares, as coralseg-run will see it",
    )
    add = parser.add_argument_group("from labelled pictures").add_argument
    add("--images", type=Path, metavar="DIR", help="the pictures")
    add(
        "--masks",
        type=Path,
        metavar="DIR|FILE",
        help=f"their labels: {FORMATS}",
    )
    add("--labels", metavar="FILE|NAME", help="the masks' class names, if they carry none")
    add(
        "--classes",
        type=class_names,
        metavar="A,B",
        help="teach only these; the other labelled classes count as background",
    )
    add("--sheet", type=Path, metavar="FILE", help="draw the overlays in this .jpg or .png")
    add = parser.add_argument_group("by painting on a page").add_argument
    for key, text in _PAINTING.items():
        option = options()[key]
        if option.is_switch:
            add(option.flag, action="store_true", help=text)
        else:
            add(option.flag, type=option.convert, metavar=option.metavar, help=text)
    return parser


def _print_report(taught: TaughtModel, run_flags: list[str]) -> None:
    too_few = f"too few pictures to tell: label it in {FEWEST_PICTURES} or more"
    rows = [(name, too_few if iou is None else f"{iou:.3f}") for name, iou in taught.iou.items()]
    print_table([("class", "IoU on pictures that it did not learn from"), *rows])
    print(f"\nPictures: {taught.pictures}, seen on the {taught.device}")
    print(f"Wrote {', '.join(map(str, taught.files))}")
    earlier = files_of(taught.path).earlier
    if earlier.exists():
        print(f"The earlier model is in {earlier}")
    words = ["coralseg-run", "--model", str(taught.path), "--camera", "0", *run_flags]
    print("Try it:", *map(shlex.quote, words))
