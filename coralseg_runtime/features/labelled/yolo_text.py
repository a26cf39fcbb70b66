"""Reads YOLO's text files, a line for each polygon, and the class names in their data.yaml."""

from __future__ import annotations

import logging
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from ...errors import InputError
from ...model.labels.classes import read_entries
from ...system.text_files import read_text
from .pairing import match_names
from .shapes import (
    IGNORED_NAME,
    Outlines,
    Shape,
    Size,
    box,
    class_name,
    expecting,
    only_boxes,
    polygon,
    smallest_on_top,
)

log = logging.getLogger("coralseg")

_NAME_FILES = ("data.yaml", "dataset.yaml", "*.yaml", "*.yml", "classes.txt", "obj.names")
_BOX_NUMBERS = 4


def read_yolo(
    where: Path, files: list[Path], pictures: list[Path], spare: Sequence[str]
) -> Outlines:
    """`where` is a folder or the data.yaml. `spare` names the ids if no file does."""
    matched = match_names(pictures, [(str(path), path) for path in files], where)
    names = _names(where, next(iter(matched.values())), spare)
    sizes = Counter(
        len(numbers) == _BOX_NUMBERS
        for path in matched.values()
        for _, numbers in _rows(path, names)
    )
    if sizes[True] and not sizes[False]:
        raise only_boxes(where)
    if sizes[True]:
        log.warning(
            "%s has %d boxes with no outline. They count as unlabelled.", where, sizes[True]
        )
    blank = _without_objects(pictures, set(matched))
    outlines = Outlines(
        [names[class_id] for class_id in sorted(names)],
        {picture: partial(_shapes, path, names) for picture, path in matched.items()},
        frozenset(blank),
    )
    for picture in blank:
        outlines.readers[picture] = lambda size_hw: []
    return outlines


def _without_objects(pictures: list[Path], labelled: set[Path]) -> list[Path]:
    """YOLO needs no file for an empty scene. But where most lack one, they await labelling."""
    lead: Counter[Path] = Counter()
    for picture in pictures:
        lead[picture.parent] += 1 if picture in labelled else -1
    return [p for p in pictures if p not in labelled and lead[p.parent] >= 0]


def _names(where: Path, sample: Path, spare: Sequence[str]) -> dict[int, str]:
    folders = list(sample.absolute().parents)[:3]  # labels/train/a.txt, or train/labels/a.txt
    nearby = (p for pattern in _NAME_FILES for f in folders for p in sorted(f.glob(pattern)))
    for path in [where] if where.suffix in (".yaml", ".yml") else nearby:
        if path.name.startswith("."):
            continue
        text = read_text(path, "labels file")
        if re.search(r"(?m)^kpt_shape *:", text):
            raise InputError(f"{path} is for poses, which are not read. Export for segmentation.")
        if path.suffix in (".txt", ".names") or re.search(r"(?m)^\W*names\W*:", text):
            entries = read_entries(path, "labels").items()
            with expecting("as a list of classes", path):
                return {class_id: class_name(entry.name) for class_id, entry in entries}
    if not spare:
        raise InputError(f"No data.yaml names the classes of {where}. Add it, or give --labels.")
    log.warning("No data.yaml names the classes of %s, so 0 is taken for %r.", where, spare[0])
    return dict(enumerate(spare))


def _rows(path: Path, names: dict[int, str]) -> Iterator[tuple[str, np.ndarray]]:
    for place, line in enumerate(read_text(path, "labels file").split("\n"), 1):
        words = line.split("#")[0].split()
        if not words:
            continue
        try:
            class_id, *shares = map(float, words)
        except ValueError:
            class_id, shares = 0, []
        if len(shares) < _BOX_NUMBERS or len(shares) % 2:
            raise InputError(
                f"Line {place} of {path} is not a class id and pairs of x and y, "
                "as in '0 0.1 0.1 0.9 0.1 0.5 0.9'. Export it for YOLO segmentation."
            )
        if class_id not in names:
            raise InputError(
                f"Line {place} of {path} has the class id {words[0]}, which has no name. "
                "Add it to the names in data.yaml."
            )
        if not all(-0.5 <= share <= 1.5 for share in shares):  # tools overshoot the edge a little
            raise InputError(
                f"Line {place} of {path} has coordinates far outside 0 to 1. "
                "Divide them by the picture's width and height."
            )
        yield names[int(class_id)], np.array(shares)


def _shapes(path: Path, names: dict[int, str], size_hw: Size) -> list[Shape]:
    shapes, boxes = [], []
    for name, shares in _rows(path, names):
        points = shares.reshape(-1, 2) * size_hw[::-1]
        if len(shares) == _BOX_NUMBERS:
            (x0, y0), (x1, y1) = points[0] - points[1] / 2, points[0] + points[1] / 2
            boxes.append(box(IGNORED_NAME, x0, y0, x1, y1, size_hw))
        else:
            shapes.append(polygon(name, points, size_hw))
    return smallest_on_top(boxes + shapes)
