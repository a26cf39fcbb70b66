"""Reads Label Studio's JSON: polygons, brush strokes, boxes and ellipses."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...frames.pictures import PICTURE_SUFFIXES
from .drawings import BOX, Drawing, Sheet, corners, ellipse, outlines_of, turned
from .export_files import json_items
from .shapes import (
    IGNORED_NAME,
    Outlines,
    Shape,
    Size,
    WrongSizeError,
    class_name,
    cropped,
    expecting,
    polygon,
)

_FORM = "Label Studio JSON"
_NOTES = ("labels", "choices", "textarea", "rating", "number", "taxonomy")  # said of a shape


def read_label_studio(path: Path, pictures: list[Path]) -> Outlines:
    with expecting(_FORM, path):
        sheets = [_sheet(task) for task in json_items(path, "item")]
    return outlines_of(path, _FORM, sheets, pictures)


def _sheet(task: dict[str, Any]) -> Sheet:
    """Of several people's annotations, the one marked as the truth counts, or else the last."""
    given = task.get("annotations") or task.get("completions") or []
    done = [each for each in given if not each.get("was_cancelled")]
    done.sort(key=lambda each: bool(each.get("ground_truth")))
    results = [r for r in (done[-1]["result"] if done else []) if "value" in r]
    # A shape and its class may be two results with one id.
    classes = {r.get("id"): r["value"]["labels"] for r in results if r["type"] == "labels"}
    drawings = [
        _drawing(r, classes.get(r.get("id"), [])) for r in results if r["type"] not in _NOTES
    ]
    size_hw = next((_size(r) for r in results if r.get("original_width")), None)
    is_checked = bool(done and (drawings or not results))  # a note, such as "blurry", is no label
    return Sheet(_file_name(task), drawings, size_hw, is_checked=is_checked, is_upright=True)


def _size(result: dict[str, Any]) -> Size:
    """Shapes that were imported have none. Only a brush or a turn needs it."""
    return int(result.get("original_height") or 1), int(result.get("original_width") or 1)


def _file_name(task: dict[str, Any]) -> str:
    """From an upload's path, a link, or a local file's "/data/local-files/?d=a.jpg"."""
    values = (*task["data"].values(), task.get("file_upload"))
    names = [unquote(str(value).split("?d=")[-1].split("?")[0]) for value in values]
    return next((name for name in names if Path(name).suffix.lower() in PICTURE_SUFFIXES), names[0])


def _drawing(result: dict[str, Any], classes: list[str]) -> Drawing:
    value, kind = result["value"], result["type"].replace("labels", "")
    name = class_name((value.get(f"{kind}labels") or classes or [IGNORED_NAME])[0])
    if "rle" in value:
        return Drawing(name, kind, _brush, (_size(result), bytes(value["rle"])))
    if kind == "polygon":
        return Drawing(name, kind, _polygon, np.array(value["points"], np.float32))
    if kind not in ("rectangle", "ellipse"):
        return Drawing(name, kind)
    keys = "x y width height" if kind == "rectangle" else "x y radiusX radiusY"
    numbers = [float(value[key]) for key in keys.split()]
    scale = np.array(_size(result)[::-1])  # a turn is of pixels, not of percentages
    points = (corners if kind == "rectangle" else ellipse)(*numbers) * scale
    points = turned(points, float(value.get("rotation", 0)), numbers[:2] * scale) / scale
    return Drawing(name, BOX if kind == "rectangle" else kind, _polygon, points)


def _polygon(name: str, percentages: np.ndarray, size_hw: Size) -> Shape:
    return polygon(name, percentages * size_hw[::-1] / 100, size_hw)


def _brush(name: str, data: tuple[Size, bytes], size_hw: Size) -> Shape:
    """RGBA bytes, packed bit by bit: each run is one value repeated, or values one by one."""
    stated_hw, packed = data
    if stated_hw != size_hw:
        raise WrongSizeError(f"A brush stroke of {name!r}", stated_hw, size_hw)
    bits = io.StringIO(format(int.from_bytes(packed, "big"), f"0{8 * len(packed)}b"))

    def read(count: int) -> int:
        return int(bits.read(count), 2)

    total, value_bits = read(32), read(5) + 1
    length_bits = [read(4) + 1 for _ in range(4)]
    if total != 4 * size_hw[0] * size_hw[1]:
        raise ValueError("a brush stroke's runs do not add up to its size")
    is_painted, start = np.zeros(total // 4, bool), 0
    while start < total:
        is_repeated, length = read(1), 1 + read(length_bits[read(2)])
        for step in [length] if is_repeated else [1] * length:
            if read(value_bits) > 127:
                is_painted[start // 4 : (start + step) // 4] = True  # whose alphas are in the run
            start += step
    return cropped(name, is_painted.reshape(size_hw))
