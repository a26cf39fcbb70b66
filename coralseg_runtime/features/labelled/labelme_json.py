"""Reads LabelMe's JSON, a file for each picture."""

from __future__ import annotations

import base64
import io
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .drawings import BOX, ellipse, note_shapes
from .export_files import read_json
from .pairing import has_name_of, match_names
from .shapes import (
    Outlines,
    Shape,
    Size,
    WrongSizeError,
    box,
    class_name,
    expecting,
    polygon,
)

_FORM = "LabelMe JSON"
_AREAS = ("polygon", "rectangle", "oriented_rectangle", "rotation", "circle", "mask")


def read_labelme(where: Path, files: list[Path], pictures: list[Path]) -> Outlines:
    names: set[str] = set()
    kinds: Counter[str] = Counter()
    unread: set[Path] = set()  # with lines or points alone. One with no shape was looked at
    is_paired, entries = has_name_of(pictures), []
    for path in files:  # each may hold its whole picture, so none is kept
        content = read_json(path)
        if isinstance(content, dict) and "shapes" in content:
            with expecting(_FORM, path):
                kinds.update(_kind(shape) for shape in content["shapes"])
                names.update(class_name(shape["label"]) for shape in _areas(content))
                if content["shapes"] and not _areas(content):
                    unread.add(path)
                # Its imagePath goes stale when both files are renamed.
                entries.append((str(path if is_paired(path) else content["imagePath"]), path))
    areas = Counter({BOX if k == "rectangle" else k: n for k, n in kinds.items() if k in _AREAS})
    note_shapes(where, areas, Counter({k: n for k, n in kinds.items() if k not in _AREAS}))
    matched = match_names(pictures, entries, where)
    readers = {picture: partial(_shapes, path) for picture, path in matched.items()}
    blank = frozenset(picture for picture, path in matched.items() if path in unread)
    return Outlines(sorted(names), dict(readers), blank)


def _kind(shape: dict[str, Any]) -> str:
    return shape.get("shape_type") or "polygon"


def _areas(content: dict[str, Any]) -> list[dict[str, Any]]:
    return [shape for shape in content["shapes"] if _kind(shape) in _AREAS]


def _shapes(path: Path, size_hw: Size) -> list[Shape]:
    content = read_json(path)
    with expecting(_FORM, path):
        height, width = content.get("imageHeight"), content.get("imageWidth")
        if height and width and (int(height), int(width)) != size_hw:
            raise WrongSizeError(path, (height, width), size_hw)
        return [_shape(shape, size_hw) for shape in _areas(content)]


def _shape(shape: dict[str, Any], size_hw: Size) -> Shape:
    name, kind, points = class_name(shape["label"]), _kind(shape), np.array(shape["points"], float)
    if kind == "rectangle" and len(points) == 2:
        return box(name, points[0, 0], points[0, 1], points[1, 0], points[1, 1], size_hw)
    if kind == "circle":
        centre, edge = points
        radius = np.hypot(*(edge - centre))
        points = ellipse(centre[0], centre[1], radius, radius)
    if kind == "mask":
        from PIL import Image

        bitmap = Image.open(io.BytesIO(base64.b64decode(shape["mask"])))
        return Shape(name, int(points[0, 0]), int(points[0, 1]), np.array(bitmap.convert("L")) > 0)
    return polygon(name, points, size_hw)
