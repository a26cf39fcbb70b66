"""Reads the JSON of VGG Image Annotator 1 and 2: exported annotations, or a saved project."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from .drawings import BOX, Drawing, Sheet, corners, ellipse, outline, outlines_of, turned
from .export_files import json_members
from .shapes import IGNORED_NAME, Outlines, class_name, expecting

log = logging.getLogger("coralseg")

_FORM = "VIA JSON"
# VIA has no classes: its users make up an attribute. The likeliest titles come first.
_TITLES = ("class", "label", "category", "type", "name", "object")
_UNSET = ("", "unknown", "not_defined")  # as the demo project, which many start from, leaves them


def read_via(path: Path, pictures: list[Path], place: str = "") -> Outlines:
    with expecting(_FORM, path):
        titles = (t for _, f in json_members(path, place) for r in _regions(f) for t in _filled(r))
        title = _class_title(path, sorted(set(titles)))
        sheets = [
            Sheet(file["filename"], [_drawing(region, title) for region in _regions(file)])
            for _, file in json_members(path, place)
        ]
    return outlines_of(path, _FORM, sheets, pictures)


def _regions(file: dict[str, Any]) -> list[dict[str, Any]]:
    regions = file["regions"]
    return list(filter(None, regions.values() if isinstance(regions, dict) else regions))


def _filled(region: dict[str, Any]) -> dict[str, Any]:
    """The attributes that have a value. Of check boxes, that is the first one ticked."""
    values = {
        title: next((k for k in value if value[k]), "") if isinstance(value, dict) else value
        for title, value in region.get("region_attributes", {}).items()
    }
    return {
        title: value
        for title, value in values.items()
        if str(value).strip() not in _UNSET and title != "image_quality"
    }


def _class_title(path: Path, titles: list[str]) -> str | None:
    if len(titles) < 2:
        return titles[0] if titles else None
    likely = [title for word in _TITLES for title in titles if title.lower().startswith(word)]
    if not likely:
        raise InputError(
            f"The regions in {path} have the attributes {', '.join(map(repr, titles))}. "
            "In VIA, rename the one that holds the class to 'class', and export again."
        )
    log.warning("The attribute %r in %s is taken for the class.", likely[0], path)
    return likely[0]


def _drawing(region: dict[str, Any], title: str | None) -> Drawing:
    name = "foreground" if title is None else class_name(_filled(region).get(title, IGNORED_NAME))
    shape = region["shape_attributes"]
    kind = shape["name"]

    def numbers(keys: str) -> list[float]:
        return [float(shape[key]) for key in keys.split()]

    if kind in ("polygon", "polyline"):
        points = np.array([shape["all_points_x"], shape["all_points_y"]], float).T
        # Many draw outlines with the line tool, and stop one side short of the start.
        sides = np.hypot(*np.diff(points, axis=0).T)
        is_closed = kind == "polygon" or np.hypot(*(points[0] - points[-1])) < sides.sum() / 2
        return outline(name, kind, points) if is_closed and len(points) else Drawing(name, kind)
    if kind == "rect":
        return outline(name, BOX, corners(*numbers("x y width height")))
    if kind in ("circle", "ellipse"):
        points = ellipse(*numbers("cx cy r r" if kind == "circle" else "cx cy rx ry"))
        degrees = np.degrees(float(shape.get("theta", 0)))
        return outline(name, kind, turned(points, degrees, points.mean(axis=0)))
    return Drawing(name, kind)
