"""`coralseg eval`: how good a model's masks are."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ...core.command.parser import Parser, add_model_flags, segmenter_options
from ...errors import UsageError
from ...system.console import print_table
from ...system.values import number
from ..labelled.formats import FORMATS
from ..labelled.ground_truth import Numbering
from .comparison import compare_with_cpu, compare_with_model
from .evaluation import Truth, evaluate, sweep

log = logging.getLogger("coralseg")


def main(argv: list[str]) -> int:
    parser = Parser(
        "eval", "Score a model against ground-truth masks, or against another model's masks."
    )
    add_model_flags(parser)
    parser.add_argument("--images", type=Path, required=True, metavar="DIR", help="the pictures")
    parser.add_argument(
        "--masks",
        type=Path,
        metavar="DIR|FILE",
        help=f"their labels: {FORMATS}",
    )
    parser.add_argument(
        "--mask-labels",
        metavar="FILE|NAME",
        help="the classes of the masks' ids or colours, to match with the model's by name",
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
        "--against",
        metavar="FILE|cpu",
        help="compare with another model's masks, or the TPU's with the twin's",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    arguments = parser.parse(argv)
    if bool(arguments.masks) == bool(arguments.against) or (arguments.sweep and arguments.against):
        raise UsageError(
            "Give either --masks DIR, which --sweep also needs, or --against FILE|cpu."
        )
    numbering = Numbering(sum(arguments.ignore, ()), arguments.first_id)
    if arguments.against and (numbering != Numbering() or arguments.mask_labels):
        raise UsageError("--ignore, --first-id and --mask-labels describe --masks. Leave them out.")

    options = segmenter_options(arguments)
    if arguments.against == "cpu":
        report = compare_with_cpu(options, arguments.images, _progress)
    elif arguments.against:
        report = compare_with_model(options, arguments.against, arguments.images, _progress)
    else:
        score = sweep if arguments.sweep else evaluate
        report = score(
            options,
            Truth(arguments.images, arguments.masks, numbering, arguments.mask_labels),
            _progress,
        )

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
    best = report["ranking"][0] if arguments.sweep else report
    if "without_labels" in best:
        log.warning(
            "%d of the pictures have no label, and were scored as if they showed nothing. "
            "If they await labelling, take them out of --images.",
            best["without_labels"],
        )
    if "hint" in best:
        log.warning("%s", best["hint"])
    return 0


def _ids(text: str) -> tuple[int, ...]:
    return tuple(map(number(int, -1, 65535), text.split(",")))


def _progress(items: Any, unit: str) -> Any:
    return tqdm(items, unit=f" {unit}", leave=False, disable=None)


def _print_scores(report: dict[str, Any]) -> None:
    rows = [(n, f"{iou:.3f}", f"{report['dice'][n]:.3f}") for n, iou in report["iou"].items()]
    print_table([("class", "IoU", "Dice"), *rows])
    print(
        f"\nmIoU {report['miou']:.3f}, pixel accuracy {report['pixel_accuracy']:.4f}: "
        f"{report['pictures']} picture{'s' * (report['pictures'] != 1)} on the {report['device']}"
    )
    if "against" in report:
        other = report["against"]
        print(
            f"{1 - report['pixel_accuracy']:.2%} of pixels differ from those of "
            f"{other['model']} on the {other['device']}"
        )
    if report["confusions"]:
        rows = [(c["truth"], c["predicted"], f"{c['share']:.2%}") for c in report["confusions"]]
        print()
        print_table([("class", "taken for", "of all pixels"), *rows])
        worst = [(w["path"], f"{1 - w['pixel_accuracy']:.2%}") for w in report["worst_pictures"]]
        print()
        print_table([("worst pictures", "pixels that differ"), *worst])
