"""Reads COCO's JSON: polygons, and run-length masks both plain and compressed."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...errors import InputError
from .pairing import match_names
from .shapes import (
    IGNORED_NAME,
    Outlines,
    Shape,
    Size,
    WrongSizeError,
    box,
    class_name,
    expecting,
    only_boxes,
    polygon,
    smallest_on_top,
)

log = logging.getLogger("coralseg")

_FORM = "COCO JSON"


def read_coco(path: Path, content: dict[str, Any], pictures: list[Path]) -> Outlines:
    with expecting(_FORM, path):
        annotations = content["annotations"]
        if any("segments_info" in each for each in annotations):
            raise InputError(
                f"{path} is panoptic JSON, which is not read. Export COCO instances, or PNG masks."
            )
        boxes = sum(not each.get("segmentation") for each in annotations)
        if boxes and boxes == len(annotations):
            raise only_boxes(path)
        if boxes:
            log.warning("%s has %d boxes with no outline. They count as unlabelled.", path, boxes)
        categories = sorted(content["categories"], key=lambda category: int(category["id"]))
        names = {int(category["id"]): class_name(category["name"]) for category in categories}
        by_image: dict[str, list[Any]] = {str(image["id"]): [] for image in content["images"]}
        if len(by_image) < len(content["images"]):
            raise ValueError("two images have one id")
        for each in annotations:
            if int(each["category_id"]) not in names:
                raise ValueError(f"no category has the id {each['category_id']}")
            by_image.get(str(each["image_id"]), []).append(each)
        entries = [(image["file_name"], image) for image in content["images"]]
        readers = {
            picture: partial(_shapes, path, image, by_image[str(image["id"])], names)
            for picture, image in match_names(pictures, entries, path).items()
        }
    return Outlines(list(names.values()), dict(readers))


def _shapes(
    path: Path, image: dict[str, Any], annotations: list[Any], names: dict[int, str], size_hw: Size
) -> list[Shape]:
    shapes, boxes = [], []
    what = f"{image['file_name']} in {path}"
    with expecting(_FORM, path):
        stated = (int(image.get("height") or size_hw[0]), int(image.get("width") or size_hw[1]))
        if stated != size_hw:
            raise WrongSizeError(what, stated, size_hw)
        for each in annotations:
            name, outline = names[int(each["category_id"])], each.get("segmentation")
            if not outline:
                x, y, width, height = map(float, each["bbox"])
                boxes.append(box(IGNORED_NAME, x, y, x + width, y + height, size_hw))
            elif isinstance(outline, dict):
                if tuple(outline["size"]) != size_hw:
                    raise WrongSizeError(f"A mask of {what}", outline["size"], size_hw)
                shapes.append(_from_runs(name, outline["counts"], size_hw))
            else:
                parts = outline if isinstance(outline[0], list) else [outline]
                shapes += [polygon(name, part, size_hw) for part in parts if part]
    return smallest_on_top(boxes + shapes)


def _from_runs(name: str, counts: str | list[int], size_hw: Size) -> Shape:
    """Runs go down the columns, and are off and on in turn."""
    runs = _unpack(counts) if isinstance(counts, str) else counts
    if sum(runs) != size_hw[0] * size_hw[1] or min(runs) < 0:
        raise ValueError("a mask's runs do not add up to its size")
    columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size_hw[::-1])
    top, left, height, width = cv2.boundingRect(columns.view(np.uint8))
    return Shape(name, left, top, columns[left : left + width, top : top + height].T.copy())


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
