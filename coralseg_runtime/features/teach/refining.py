"""Refines the surfaces of a taught model, such as a floor, by the picture itself.

The features have one cell for 16 pixels, so they blur edges and miss a cable. Here the scores are
moved to the picture's edges, and whatever looks unlike all of the taught surface is taken out.
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from ...imaging.axis import Axis, interpolate
from ...imaging.grid import Grid

_INPUT, _LOOKS, _OUTPUT, _GUIDE, _CELLS = 512, 256, 128, 64, 33  # the side of each, in its points
_LOG_LUMA = np.rint(80 * np.log(np.arange(256) / 12 + 1)).astype(np.uint8)  # alike in any light
_THIN = np.ones((7, 7), np.uint8)  # the edge of a shadow is wider, and so does not stand out
# A wider thing stands out only if it is darker than a shadow, by more than this.
_WIDE, _SHADOW = np.ones((11, 11), np.uint8), 35  # in points of the guide, and of _LOG_LUMA
_AROUND, _FEWEST_ODD = (25, 25), 40  # which spares specks, and keeps a long thin thing
_SURE = 3.0  # a lead over the other classes. A larger one must not outweigh an edge
_STEP, _ZERO = 0.05, 128  # how a lead is quantised. It counts double as a logit
_WINDOW, _FLAT = (7, 7), 30.0  # of the guided filter
# A surface's limits lie twice as far out as nine in ten of its cells reach: the rest may hold its
# labels' mistakes. And they lie at least this far out, in each of the four looks.
_RARE, _WIDER, _LEAST = 10, 2.0, np.array([38, 55, 12, 12])
_PLAIN = 90  # the widest limit of lightness for a surface to count as plain


def glance(inputs: np.ndarray) -> np.ndarray:
    """The model's input, at the size that is looked at."""
    return cv2.resize(inputs[:_INPUT, :_INPUT], (_LOOKS, _LOOKS), interpolation=cv2.INTER_AREA)


def looks_of(rgb: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """A glance's small luma, and four looks: lighter and darker than around it, and its chroma."""
    luma, red, blue = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    luma = cv2.LUT(luma, _LOG_LUMA)
    guide = _halved(_halved(luma))
    widely: np.ndarray = cv2.morphologyEx(guide, cv2.MORPH_CLOSE, _WIDE)
    shadow = cv2.resize(np.maximum(widely, _SHADOW) - _SHADOW, luma.shape)
    around = cv2.max(cv2.morphologyEx(luma, cv2.MORPH_CLOSE, _THIN), shadow)
    lighter = cv2.morphologyEx(luma, cv2.MORPH_TOPHAT, _THIN)
    return guide, [lighter, cv2.subtract(around, luma), red, blue]


def _halved(picture: np.ndarray) -> np.ndarray:
    """OpenCV is much faster at a half than at any other share."""
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def extremes_of(rgb: np.ndarray) -> np.ndarray:
    """uint8 (cells, 2, 4): the lowest and highest of each look, in each cell of a glance."""
    step = _LOOKS // (_CELLS - 1)
    looks = np.pad(np.dstack(looks_of(rgb)[1]), [(0, 1), (0, 1), (0, 0)], "edge")
    cell = np.ones((step, step))
    ends = [spread(looks, cell)[::step, ::step] for spread in (cv2.erode, cv2.dilate)]
    return np.stack(ends, axis=2).reshape(-1, 2, 4)


def limits_for(extremes: np.ndarray) -> np.ndarray:
    """From those of a surface's cells. So a tiled or patterned floor sets its own limits."""
    low = np.percentile(extremes[:, 0], _RARE, axis=0)
    high = np.percentile(extremes[:, 1], 100 - _RARE, axis=0)
    usual = np.median(extremes.reshape(-1, 4), axis=0)
    reach = np.maximum(np.abs([low - usual, high - usual]) * _WIDER, _LEAST)
    return np.clip(usual + reach * [[-1], [1]], 0, 255).astype(np.uint8)


def is_plain(limits: np.ndarray) -> bool:
    """Whether a thin thing can stand out from this surface, as it cannot from rough soil."""
    return bool(limits[1, :2].max() <= _PLAIN)


def refined(grid: Grid, rgb: np.ndarray, limits: np.ndarray) -> Grid:
    """`limits` is uint8 (classes, 2, 4), and all 0 for a class that is no surface."""
    guide, looks = looks_of(rgb)
    to_guide = Axis.between(_GUIDE, _INPUT).then(Axis((_CELLS - 1) / _INPUT))
    planes: list[np.ndarray] = [np.full((_OUTPUT, _OUTPUT), _ZERO, np.uint8)]
    for lead, (low, high) in zip(_leads(grid, len(limits)), limits[1:]):
        lead = interpolate(interpolate(lead, to_guide, _GUIDE, 0), to_guide, _GUIDE, 1)
        is_surface = high.any() and lead.max() > 0
        lead = _guided(lead, guide.astype(np.float32)) if is_surface else lead
        plane = cv2.resize(cv2.convertScaleAbs(lead, alpha=1 / _STEP, beta=_ZERO), planes[0].shape)
        if is_surface:
            plane[_odd(looks, low, high, plane)] = _ZERO - round(_SURE / _STEP)
        planes.append(plane)
    values = np.dstack(planes)
    to_output = Axis(_INPUT / (grid.values.shape[0] - 1)).then(Axis.between(_INPUT, _OUTPUT))
    rows, columns = grid.rows.then(to_output), grid.columns.then(to_output)
    if grid.kind == "ids":
        return Grid(values.argmax(axis=2).astype(np.uint8)[..., None], "ids", rows, columns)
    grid = replace(grid, values=values, rows=rows, columns=columns)
    return replace(grid, scale=2 * _STEP, zero_point=_ZERO, rounded=False)


def _leads(grid: Grid, count: int) -> list[np.ndarray]:
    """Of each class but the background, over the best of the others, in each cell."""
    if grid.kind == "ids":  # of the file as it is, with no scores
        step = _INPUT // (_CELLS - 1)
        scores = np.float32(_SURE) * (grid.values[::step, ::step] == np.arange(count))
    else:
        scores = grid.real()
    rivals = (np.delete(scores, each, axis=2).max(axis=2) for each in range(1, count))
    return [np.clip(scores[..., i] - r, -_SURE, _SURE) for i, r in enumerate(rivals, 1)]


def _guided(lead: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """The guided filter of He, Sun and Tang: in each window, the lead is a line in the luma."""

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, _WINDOW)

    usual, usual_lead = mean(guide), mean(lead)
    slope = (mean(guide * lead) - usual * usual_lead) / (mean(guide * guide) - usual**2 + _FLAT)
    return np.clip(mean(slope) * guide + mean(usual_lead - slope * usual), -2 * _SURE, 2 * _SURE)


def _odd(
    looks: list[np.ndarray], low: np.ndarray, high: np.ndarray, plane: np.ndarray
) -> np.ndarray:
    """True at the points of the output that hold something odd."""
    is_near = cv2.resize((plane > _ZERO - 1 / _STEP).view(np.uint8), (_LOOKS, _LOOKS))
    are_usual: list[np.ndarray] = list(map(cv2.inRange, looks, low.tolist(), high.tolist()))
    odd = ~reduce(np.bitwise_and, are_usual) & is_near
    counts = cv2.boxFilter(odd, -1, _AROUND, normalize=False, borderType=cv2.BORDER_CONSTANT)
    odd &= (counts >= _FEWEST_ODD).view(np.uint8)
    return _halved(odd) > 0
