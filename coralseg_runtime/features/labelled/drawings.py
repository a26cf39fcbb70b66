"""The shapes of a file that labels many pictures, kept small until a picture's turn comes."""

from __future__ import annotations

import logging
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np

from ...errors import InputError
from ...frames.pictures import open_picture
from .pairing import match_names
from .shapes import (
    IGNORED_NAME,
    Outlines,
    Shape,
    Size,
    WrongSizeError,
    expecting,
    polygon,
    smallest_on_top,
)

log = logging.getLogger("coralseg")

BOX = "box"
_ROUND = ("circle", "ellipse")  # these may lie far over the picture's edge
_MOST_OVERSHOOT = 1.2


class Drawing(NamedTuple):
    name: str
    kind: str  # BOX, or the tool's word for it
    draw: Callable[[str, Any, Size], Shape] | None = None  # None if it has no area
    data: Any = None
    layer: int = 0


class Sheet(NamedTuple):
    """What a file says of one picture."""

    file_name: str
    drawings: list[Drawing]
    size_hw: Size | None = None
    is_checked: bool = False  # somebody has finished it, so no drawing means an empty scene
    is_upright: bool = False  # drawn on the picture as EXIF turns it, whatever `size_hw` says


def outline(name: str, kind: str, points: Any, layer: int = 0) -> Drawing:
    return Drawing(name, kind, polygon, np.array(points, np.float32), layer)


def corners(left: float, top: float, width: float, height: float) -> np.ndarray:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (width, height) + (left, top)


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> np.ndarray:
    turn = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return np.column_stack([x + x_radius * np.cos(turn), y + y_radius * np.sin(turn)])


def turned(points: np.ndarray, degrees: float, about: Any) -> np.ndarray:
    """Clockwise, as the picture is seen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - about) @ np.array([(cos, sin), (-sin, cos)]) + about


def outlines_of(path: Path, form: str, sheets: list[Sheet], pictures: list[Path]) -> Outlines:
    """For the tools whose files have no list of classes, and where a box is a shape like any."""
    drawings = [drawing for sheet in sheets for drawing in sheet.drawings]
    names = sorted({drawing.name for drawing in drawings if drawing.draw})
    note_shapes(
        path,
        Counter(drawing.kind for drawing in drawings if drawing.draw),
        Counter(drawing.kind for drawing in drawings if not drawing.draw),
    )
    unnamed = sum(drawing.name == IGNORED_NAME for drawing in drawings if drawing.draw)
    if unnamed:
        log.warning("%s has %d shapes with no class. They count as unlabelled.", path, unnamed)
    if not names:
        raise InputError(f"Nothing is labelled in {path}. Label with polygons or a brush.")
    matched = match_names(pictures, [(sheet.file_name, sheet) for sheet in sheets], path)
    return as_outlines(path, form, names, matched)


def note_shapes(where: Path, areas: Counter[str], others: Counter[str]) -> None:
    unread = ", ".join(f"{kind} ({count})" for kind, count in others.items())
    if unread and not areas:
        raise InputError(f"The shapes in {where} have no area: {unread}. Label with polygons.")
    if unread:
        log.warning("These shapes in %s have no area, and are not read: %s.", where, unread)
    if areas[BOX]:
        boxes = "boxes alone" if len(areas) == 1 else f"{areas[BOX]} boxes"
        log.warning("%s holds %s. All that is inside a box counts as its class.", where, boxes)


def as_outlines(path: Path, form: str, names: list[str], sheets: dict[Path, Sheet]) -> Outlines:
    return Outlines(
        names,
        {p: partial(_shapes, path, form, p, sheet) for p, sheet in sheets.items()},
        frozenset(
            picture
            for picture, sheet in sheets.items()
            if not (sheet.is_checked or any(drawing.draw for drawing in sheet.drawings))
        ),
    )


def _shapes(path: Path, form: str, picture: Path, sheet: Sheet, size_hw: Size) -> list[Shape]:
    layers: dict[int, list[Shape]] = {}
    with expecting(form, path):
        _check_size(path, picture, sheet, size_hw)
        for name, _, draw, data, layer in sheet.drawings:
            if draw:
                layers.setdefault(layer, []).append(draw(name, data, size_hw))
    return [shape for layer in sorted(layers) for shape in smallest_on_top(layers[layer])]


def _check_size(path: Path, picture: Path, sheet: Sheet, size_hw: Size) -> None:
    """Labels that were drawn before the picture was resized would teach nonsense."""
    if sheet.size_hw == size_hw:
        return
    polygons = (d for d in sheet.drawings if d.draw is polygon and d.kind not in _ROUND)
    points = [each.data.reshape(-1, 2) for each in polygons]
    reach_hw = np.vstack([(0, 0), *points]).max(axis=0)[::-1]
    if sheet.size_hw is None:
        fits = bool((reach_hw <= np.multiply(size_hw, _MOST_OVERSHOOT)).all())
    else:  # some tools draw on a photo upright, but state its size before EXIF turns it
        with open_picture(picture) as image:
            stored_hw = (image.height, image.width)
        only_upright = (0.98 * reach_hw <= size_hw).all() and (0.98 * reach_hw > stored_hw).any()
        fits = sheet.size_hw == stored_hw and bool(sheet.is_upright or only_upright)
    if not fits:
        drawn_hw = sheet.size_hw or tuple(reach_hw.astype(int))
        raise WrongSizeError(f"{sheet.file_name} in {path}", drawn_hw, size_hw)
