"""Reads LabelMe's JSON, a file for each picture."""

from __future__ import annotations

import base64
import io
import logging
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from .pairing import match_names
from .shapes import (
    Outlines,
    Shape,
    Size,
    WrongSizeError,
    box,
    class_name,
    expecting,
    polygon,
    read_json,
)

log = logging.getLogger("coralseg")

_FORM = "LabelMe JSON"
_AREAS = ("polygon", "rectangle", "oriented_rectangle", "rotation", "circle", "mask")


def read_labelme(where: Path, files: list[Path], pictures: list[Path]) -> Outlines:
    names: set[str] = set()
    kinds: Counter[str] = Counter()
    stems, entries = {picture.stem for picture in pictures}, []
    for path in files:  # each may hold its whole picture, so none is kept
        content = read_json(path)
        if isinstance(content, dict) and "shapes" in content:
            with expecting(_FORM, path):
                kinds.update(_kind(shape) for shape in content["shapes"])
                names.update(class_name(shape["label"]) for shape in _areas(content))
                # Its imagePath goes stale when both files are renamed.
                entries.append((str(path if path.stem in stems else content["imagePath"]), path))
    unread = ", ".join(f"{kind} ({count})" for kind, count in kinds.items() if kind not in _AREAS)
    if unread and not names:
        raise InputError(f"The shapes in {where} have no area: {unread}. Label with polygons.")
    if unread:
        log.warning("These shapes in %s have no area, and are not read: %s.", where, unread)
    if set(kinds) == {"rectangle"}:
        log.warning("%s holds boxes alone. All that is inside a box counts as its class.", where)
    matched = match_names(pictures, entries, where)
    return Outlines(sorted(names), {p: partial(_shapes, path) for p, path in matched.items()})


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
        turn = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        points = centre + np.hypot(*(edge - centre)) * np.column_stack([np.cos(turn), np.sin(turn)])
    if kind == "mask":
        from PIL import Image

        bitmap = Image.open(io.BytesIO(base64.b64decode(shape["mask"])))
        return Shape(name, int(points[0, 0]), int(points[0, 1]), np.array(bitmap.convert("L")) > 0)
    return polygon(name, points, size_hw)
