"""What an overlay may have beside its tint: blur and outlines. All draw in place."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import cv2
import numpy as np

from .legend import draw_tag

_BLUR_CELLS = 24  # along the longer side: a face that fills a sixth of it keeps four


class InstanceMark(NamedTuple):
    patch: np.ndarray  # bool: True on the object
    corner: tuple[int, int]  # the patch's left and top
    text: str
    color: Sequence[int]


def blur_within(image: np.ndarray, hidden: np.ndarray, widen: bool) -> None:
    """`widen` also hides a margin, since a mask's edge is seldom exact."""
    height, width = hidden.shape
    cell = max(2, max(height, width) // _BLUR_CELLS)
    stencil: np.ndarray = hidden.view(np.uint8)
    if widen:
        stencil = cv2.dilate(stencil, np.ones((cell // 3 | 1,) * 2, np.uint8))
    if cv2.countNonZero(stencil):
        cells_w, cells_h = max(1, width // cell), max(1, height // cell)
        coarse = cv2.resize(image, (8 * cells_w, 8 * cells_h))  # INTER_AREA alone is slow
        coarse = cv2.resize(coarse, (cells_w, cells_h), interpolation=cv2.INTER_AREA)
        cv2.copyTo(cv2.resize(coarse, (width, height)), stencil, image)


def outline_class(image: np.ndarray, selected: np.ndarray, color: Sequence[int]) -> None:
    outlines, _ = cv2.findContours(selected.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(image, outlines, -1, _lightened(color), line_width(image))


def draw_instances(image: np.ndarray, marks: Sequence[InstanceMark]) -> None:
    """The first is drawn on top."""
    tags, width = [], line_width(image)
    for patch, corner, text, color in reversed(marks):
        outlines, _ = cv2.findContours(
            patch.view(np.uint8),
            cv2.RETR_EXTERNAL,
            cv2.CHAIN_APPROX_SIMPLE,
            offset=corner,
        )
        # Each corner of a thick line is costly, and most are only the pixels' steps.
        fewer = [cv2.approxPolyDP(outline, width / 2, True) for outline in outlines]
        cv2.drawContours(image, fewer, -1, _lightened(color), width)
        # An outline starts at its top. The box's corner may lie far away, on another object.
        top = max(outlines, key=cv2.contourArea)[0, 0].tolist()
        tags.append((text, top, color))
    for tag in tags:
        draw_tag(image, *tag)


def _lightened(color: Sequence[int]) -> list[int]:
    """So that PASCAL's dark colours show on a dark scene."""
    return [140 + channel * 115 // max(*color, 1) for channel in color]


def line_width(image: np.ndarray) -> int:
    return max(1, min(image.shape[:2]) // 360)
