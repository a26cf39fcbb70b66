"""`coralseg teach`: a model for your own classes."""

from __future__ import annotations

import shlex
from pathlib import Path

from ..app.values import class_names
from ..errors import UsageError
from ..tools.teach.base_model import TEACHABLE
from ..tools.teach.checking import FEWEST_PICTURES
from ..tools.teach.teaching import TaughtModel, teach
from .console import print_table
from .options import Parser


def main(argv: list[str]) -> int:
    arguments = _parser().parse(argv)
    if not (arguments.images and arguments.masks):
        raise UsageError("Give the pictures with --images DIR, and their labels with --masks DIR.")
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
    return parser


def _print_report(taught: TaughtModel) -> None:
    too_few = f"too few pictures to tell: label it in {FEWEST_PICTURES} or more"
    rows = [(name, too_few if iou is None else f"{iou:.3f}") for name, iou in taught.iou.items()]
    print_table([("class", "IoU on pictures that it did not learn from"), *rows])
    print(f"\nPictures: {taught.pictures}, seen on the {taught.device}")
    print(f"Wrote {', '.join(map(str, taught.files))}")
    print(f"Try it: coralseg-run --model {shlex.quote(str(taught.path))} --camera 0")
