"""`coralseg eval`: how good a model's masks are."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..app.values import number
from ..errors import UsageError
from ..tools.eval.evaluation import compare_with_cpu, evaluate, sweep
from ..tools.eval.ground_truth import Numbering
from .console import print_table
from .model_flags import add_model_flags, segmenter_options
from .options import Parser

log = logging.getLogger("coralseg")


def main(argv: list[str]) -> int:
    parser = Parser(
        "eval", "Score a model against ground-truth masks, or its TPU masks against the CPU's."
    )
    add_model_flags(parser)
    parser.add_argument("--images", type=Path, required=True, metavar="DIR", help="the pictures")
    parser.add_argument(
        "--masks",
        type=Path,
        metavar="DIR|FILE",
        help="their labels: PNG masks, YOLO text, COCO JSON or LabelMe JSON",
    )
    parser.add_argument(
        "--ignore",
        type=_ids,
        action="append",
        default=[],
        metavar="ID",
        help="an id in the masks to leave out, as 255 is; may be repeated",
    )
    parser.add_argument(
        "--first-id",
        type=number(int, -254, 254),
        default=0,
        metavar="N",
        help="the masks' id of the model's class 0; lower ids are left out (ADE20K: 1)",
    )
    parser.add_argument(
        "--sweep", action="store_true", help="rank normalisations, colour orders and fits"
    )
    parser.add_argument(
        "--against", choices=("cpu",), help="compare the TPU's masks with the twin's"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    arguments = parser.parse(argv)
    if bool(arguments.masks) == bool(arguments.against) or (arguments.sweep and arguments.against):
        raise UsageError("Give either --masks DIR, which --sweep also needs, or --against cpu.")
    numbering = Numbering(sum(arguments.ignore, ()), arguments.first_id)
    if arguments.against and numbering != Numbering():
        raise UsageError("--ignore and --first-id describe --masks. Leave them out.")

    options = segmenter_options(arguments)
    if arguments.against:
        report = compare_with_cpu(options, arguments.images, _progress)
    else:
        score = sweep if arguments.sweep else evaluate
        report = score(options, arguments.images, arguments.masks, numbering, _progress)

    if arguments.json:
        print(json.dumps(report, indent=2))
    elif arguments.sweep:
        rows = [
            (f"{r['miou']:.3f}", f"{r['pixel_accuracy']:.3f}", r["flags"])
            for r in report["ranking"]
        ]
        print_table([("mIoU", "accuracy", "flags"), *rows])
        print(f"\nBest: {report['best']}")
    else:
        _print_scores(report)
    hint = (report["ranking"][0] if arguments.sweep else report).get("hint")
    if hint:
        log.warning("%s", hint)
    return 0


def _ids(text: str) -> tuple[int, ...]:
    return tuple(map(number(int, -1, 65535), text.split(",")))


def _progress(items: Any, unit: str) -> Any:
    return tqdm(items, unit=f" {unit}", leave=False, disable=None)


def _print_scores(report: dict[str, Any]) -> None:
    print_table([("class", "IoU"), *((name, f"{iou:.3f}") for name, iou in report["iou"].items())])
    print(
        f"\nmIoU {report['miou']:.3f}, pixel accuracy {report['pixel_accuracy']:.4f}: "
        f"{report['pictures']} picture{'s' * (report['pictures'] != 1)} on the {report['device']}"
    )
    if "worst" in report:
        worst = report["worst"]
        print(
            f"{1 - report['pixel_accuracy']:.2%} of pixels differ from the CPU's; at most "
            f"{1 - worst['pixel_accuracy']:.2%}, in {worst['path']}"
        )
