"""Reads COCO's JSON: polygons, and run-length masks both plain and compressed."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from .drawings import BOX, Drawing, Sheet, as_outlines, corners, outline
from .export_files import json_items
from .pairing import UPLOAD_PREFIX, match_names
from .shapes import (
    IGNORED_NAME,
    Outlines,
    Shape,
    Size,
    WrongSizeError,
    class_name,
    cropped,
    expecting,
    from_runs,
    only_boxes,
)

log = logging.getLogger("coralseg")

_FORM = "COCO JSON"


def read_coco(path: Path, pictures: list[Path]) -> Outlines:
    with expecting(_FORM, path):
        names = {int(c["id"]): class_name(c["name"]) for c in json_items(path, "categories.item")}
        sheets: dict[str, Sheet] = {}
        for image in json_items(path, "images.item"):
            if str(image["id"]) in sheets:
                raise ValueError("two images have one id")
            sheets[str(image["id"])] = _sheet(image)
        matched = match_names(pictures, [(s.file_name, key) for key, s in sheets.items()], path)
        sheets = {key: sheets[key] for key in matched.values()}
        count = boxes = 0
        for each in json_items(path, "annotations.item"):
            if "segments_info" in each:
                raise InputError(
                    f"{path} is panoptic JSON, which is not read. "
                    "Export COCO instances, or PNG masks."
                )
            if int(each["category_id"]) not in names:
                raise ValueError(f"no category has the id {each['category_id']}")
            count, boxes = count + 1, boxes + (not each.get("segmentation"))
            if str(each["image_id"]) in sheets:
                drawings = _drawings(names[int(each["category_id"])], each)
                sheets[str(each["image_id"])].drawings.extend(drawings)
    if boxes and boxes == count:
        raise only_boxes(path)
    if boxes:
        log.warning("%s has %d boxes with no outline. They count as unlabelled.", path, boxes)
    in_order = [names[category] for category in sorted(names)]
    return as_outlines(path, _FORM, in_order, {p: sheets[key] for p, key in matched.items()})


def _sheet(image: dict[str, Any]) -> Sheet:
    name, height, width = image["file_name"], image.get("height"), image.get("width")
    size_hw = (int(height), int(width)) if height and width else None
    return Sheet(name, [], size_hw, is_upright=bool(UPLOAD_PREFIX.search(name)))


def _drawings(name: str, annotation: dict[str, Any]) -> list[Drawing]:
    shape = annotation.get("segmentation")
    if not shape:
        return [outline(IGNORED_NAME, BOX, corners(*map(float, annotation["bbox"])))]
    if isinstance(shape, dict):
        counts = shape["counts"]
        runs = (
            counts
            if isinstance(counts, str)
            else np.array(counts, np.float64).clip(-1, 1e9).astype(np.int32)
        )
        return [Drawing(name, "mask", _mask, (tuple(map(int, shape["size"])), runs))]
    parts = shape if isinstance(shape[0], list) else [shape]
    return [outline(name, "polygon", part) for part in parts if part]


def _mask(name: str, data: tuple[Size, Any], size_hw: Size) -> Shape:
    stated_hw, counts = data
    if stated_hw != size_hw:
        raise WrongSizeError(f"A mask of {name!r}", stated_hw, size_hw)
    runs = _unpack(counts) if isinstance(counts, str) else counts
    return cropped(name, from_runs(runs, size_hw[::-1]).T)  # they go down the columns


def _unpack(text: str) -> list[int]:
    """Signed numbers of five bits a letter. From the fourth on, each adds to the last but one."""
    runs: list[int] = []
    value = bits = 0
    for letter in text:
        code = ord(letter) - ord("0")
        if not 0 <= code < 64 or bits > 32:
            raise ValueError("a mask's counts are damaged")
        value, bits = value | (code & 31) << bits, bits + 5
        if code < 32:  # the number's last letter, whose top bit is the sign
            value -= (code >> 4) << bits
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
