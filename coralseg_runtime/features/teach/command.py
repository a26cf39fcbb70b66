"""`coralseg teach`: a model for your own classes."""

from __future__ import annotations

import logging
import os
import shlex
import threading
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from ..app.settings import OPTIONS
from ..app.values import class_names
from ..errors import UsageError
from ..sources import open_camera, open_input
from ..sources.options import SourceOptions
from ..system.redaction import redact
from ..tools.teach.base_model import TEACHABLE, BaseModel
from ..tools.teach.checking import FEWEST_PICTURES
from ..tools.teach.teaching import TaughtModel, teach
from .console import print_table
from .options import Parser

log = logging.getLogger("coralseg")

_LABELLED = ("images", "masks", "labels", "classes", "sheet")
_PAINTING = {  # as `run` has them, some in other words
    "camera": "paint on frames of this camera",
    "input": "paint on frames of this video, or on these pictures",
    "serve": "where the page is (default: 8080, for this machine only)",
    "token": "the page's token (default: made at start, unless on loopback)",
    **{key: OPTIONS[key].help for key in ("size", "rotate", "certificate", "frozen_after")},
}


def main(argv: list[str]) -> int:
    arguments = _parser().parse(argv)
    labelled = [key for key in _LABELLED if getattr(arguments, key)]
    painting = [key for key in _PAINTING if getattr(arguments, key)]
    if labelled and painting:
        raise UsageError(
            f"--{labelled[0]} is for labelled pictures, and {OPTIONS[painting[0]].flag} is for "
            "painting. Leave one of them out."
        )
    if bool(arguments.camera) != bool(arguments.input):
        return _paint(arguments)
    if not (arguments.images and arguments.masks):
        raise UsageError(
            "Give labelled pictures with --images DIR and --masks DIR. To paint the labels on a "
            "page, give either --camera 0 or --input VIDEO|FOLDER."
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
    )
    _print_report(taught)
    return 0


def _paint(arguments: Namespace) -> int:
    from ..tools.teach.painting.page import PaintingPage  # aiohttp is slow to import

    options = SourceOptions(
        arguments.size, frozen_after_s=arguments.frozen_after, certificate=arguments.certificate
    )
    open_ = open_camera if arguments.camera else open_input
    source = open_(arguments.camera or arguments.input, options)
    token = arguments.token or os.environ.get("CORALSEG_TOKEN", "").strip() or None
    rotate = arguments.rotate or 0
    with BaseModel(arguments.model, arguments.device, arguments.also or ()) as base:
        page = PaintingPage(
            base, source, arguments.output, arguments.serve, token, rotate, _run_flags(arguments)
        )
        with closing(page):
            log.info("Open this page to paint: %s", page.url)
            if page.is_loopback:
                log.info("To paint from a phone or another computer, add --serve 0.0.0.0:8080.")
            log.info("Your work is kept in %s as you go. Ctrl-C stops.", page.folder)
            threading.Event().wait()  # a signal ends it
    return 0


def _run_flags(arguments: Namespace) -> list[str]:
    """A model knows only the view that it was taught, so the run must get the same."""
    size = arguments.size and "x".join(map(str, arguments.size))
    given = {**vars(arguments), "size": size}
    keys = (key for key in ("camera", "input", "size", "rotate", "certificate") if given[key])
    return [word for key in keys for word in (OPTIONS[key].flag, redact(str(given[key])))]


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
    add("--model", metavar="NAME|FILE", help=f"the base: {' (default) or '.join(TEACHABLE)}")
    add(
        "--device",
        default="auto",
        help="where its features are computed: auto (default), edgetpu, cpu, usb[:N] or pci[:N]",
    )
    add = parser.add_argument_group("from labelled pictures").add_argument
    add("--images", type=Path, metavar="DIR", help="the pictures")
    add(
        "--masks",
        type=Path,
        metavar="DIR|FILE",
        help="their labels: PNG masks (255 is unlabelled), YOLO text, COCO JSON or LabelMe JSON",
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
        option = OPTIONS[key]
        add(option.flag, type=option.convert, metavar=option.metavar, help=text)
    return parser


def _print_report(taught: TaughtModel) -> None:
    too_few = f"too few pictures to tell: label it in {FEWEST_PICTURES} or more"
    rows = [(name, too_few if iou is None else f"{iou:.3f}") for name, iou in taught.iou.items()]
    print_table([("class", "IoU on pictures that it did not learn from"), *rows])
    print(f"\nPictures: {taught.pictures}, seen on the {taught.device}")
    print(f"Wrote {', '.join(map(str, taught.files))}")
    print(f"Try it: coralseg-run --model {shlex.quote(str(taught.path))} --camera 0")
