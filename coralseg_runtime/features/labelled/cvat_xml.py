"""Reads the XML that CVAT calls "CVAT for images"."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ...errors import InputError
from .drawings import BOX, Drawing, Sheet, corners, ellipse, outline, outlines_of, turned
from .export_files import xml_elements
from .shapes import Outlines, Shape, Size, class_name, expecting, from_runs

_FORM = "CVAT XML"


def read_cvat(path: Path, pictures: list[Path]) -> Outlines:
    sheets = []
    with expecting(_FORM, path):
        for element in xml_elements(path):
            if element.tag == "track":
                raise InputError(
                    f"{path} is CVAT's XML for video, which is not read. "
                    "Export 'CVAT for images 1.1', with the images."
                )
            if element.tag == "image" and "name" in element.attrib:
                size_hw = (int(element.attrib["height"]), int(element.attrib["width"]))
                drawings = [_drawing(each) for each in element if each.tag != "tag"]
                name = os.path.join(element.get("subset", ""), element.attrib["name"])
                sheets.append(Sheet(name, drawings, size_hw))
                element.clear()
    return outlines_of(path, _FORM, sheets, pictures)


def _drawing(element: Element) -> Drawing:
    values, kind = element.attrib, element.tag
    name, layer = class_name(values["label"]), int(values.get("z_order", 0))

    def numbers(keys: str) -> list[float]:
        return [float(values[key]) for key in keys.split()]

    if kind == "polygon":
        return outline(name, kind, [p.split(",") for p in values["points"].split(";")], layer)
    if kind == "mask":
        runs = np.array(values["rle"].split(","), np.int32)
        return Drawing(name, kind, _mask, (numbers("left top height width"), runs), layer)
    if kind == BOX:
        left, top, right, bottom = numbers("xtl ytl xbr ybr")
        points = corners(left, top, right - left, bottom - top)
    elif kind == "ellipse":
        points = ellipse(*numbers("cx cy rx ry"))
    else:
        return Drawing(name, kind)
    points = turned(points, float(values.get("rotation", 0)), points.mean(axis=0))
    return outline(name, kind, points, layer)


def _mask(name: str, data: tuple[list[float], Any], size_hw: Size) -> Shape:
    left, top, height, width = map(int, data[0])
    if height * width > 4 * size_hw[0] * size_hw[1]:
        raise ValueError("a mask is larger than its picture")
    return Shape(name, left, top, from_runs(data[1], (height, width)))
