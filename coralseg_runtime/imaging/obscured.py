"""Tells where a camera is blind, as through a covered or smeared lens, from a dim or plain scene.

It reads 128 x 128 pixels spread over the picture. Levels are of grey, from 0 to 255.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

LEAST_HW = (128, 128)  # a larger picture tells it no more
_MARGIN = 12  # the top and bottom tenths are no sign of a scene, as cameras print the time there
_BLANK = "The picture shows nothing. Check the lens and the light."
_SMEARED = "The picture is smeared. Clean the lens, and check its focus."

_BURNT_OUT = 242
_LEAST_UNLIT, _MOST_UNLIT = 11, 22  # a picture with nine tenths below this has no light
_MOST_BLACK = 22  # in one that has
_BLACK_SHARE = 0.1  # both rise with the brightest parts, by this share of their level
_PATCH, _FLAT = np.ones((5, 5), np.uint8), 7  # a shadow that is smaller or varies more is a scene
_MOST_BLIND = 0.98  # of the cells

_CARD_LEVELS, _CARD_SHARE = 9, 0.8  # so much of a card lies within so few levels; of a scene, less
_INK = 64  # the contrast of its writing
_LEAST_STROKE_EDGES = 6  # in one row of that

_LEAST_FEATURE = 2.0
_NOISE_FEATURE = 0.7  # the most that noise makes of a cell, for each level of it
_GLOW_FEATURE = 0.04  # the most that light through a cover does, for each level of its range
_NOISE_EDGE = 5.0  # the sharpest edge that noise makes, for each level of it
# Edges, for each level of the picture's range. Real scenes have 0.3 or more.
_LEAST_EDGE, _MOST_NOISE_EDGE = 0.06, 0.12


class Sight(NamedTuple):
    blindness: str | None  # why none of the picture can be used, and the remedy
    blind_cells: np.ndarray  # bool, laid evenly over the picture: nearly black, or burnt out

    @classmethod
    def blind(cls, why: str) -> Sight:
        return cls(why, np.ones((1, 1), bool))


def sight_of(image: np.ndarray, is_turned: bool = False) -> Sight:
    """`is_turned` says that the camera's own top and bottom are now the picture's sides."""
    colors = cv2.resize(image, LEAST_HW, interpolation=cv2.INTER_NEAREST)
    colors = cv2.transpose(colors) if is_turned else colors
    grey = cv2.cvtColor(colors, cv2.COLOR_RGB2GRAY)  # red and blue may as well change places
    cells = _halved(grey)
    darker = cv2.calcHist([cells], [0], None, [256], [0, 256]).cumsum()  # cells, for each level
    blind = _blind_cells(cells, darker, peak=cv2.norm(colors, cv2.NORM_INF))
    blind = cv2.transpose(blind) if is_turned else blind
    if cv2.countNonZero(blind) > _MOST_BLIND * blind.size or _is_card(colors, grey, darker):
        return Sight.blind(_BLANK)
    middle = grey[_MARGIN:-_MARGIN]
    edges = cv2.absdiff(middle, cv2.blur(middle, (3, 3)))[1:-1, 1:-1]
    sharpest, levels = cv2.norm(edges, cv2.NORM_INF), _range_of(_halved(middle))
    layers = (
        middle,
        *colors[_MARGIN:-_MARGIN].transpose(2, 0, 1),
    )  # hues of one brightness differ too
    side = min(image.shape[:2])
    if all(_is_featureless(layer, sharpest, _noise_of(layer, side)) for layer in layers):
        return Sight.blind(_BLANK)
    from_noise = min(1 + _NOISE_EDGE * cv2.mean(edges)[0], _MOST_NOISE_EDGE * levels)
    is_smeared = sharpest < _LEAST_EDGE * levels + from_noise
    return Sight.blind(_SMEARED) if is_smeared else Sight(None, blind > 0)


def _is_card(colors: np.ndarray, grey: np.ndarray, darker: np.ndarray) -> bool:
    """Whether it is one even colour with some white or black writing, such as "NO SIGNAL"."""
    if (darker[_CARD_LEVELS:] - darker[:-_CARD_LEVELS]).max() < _CARD_SHARE * darker[-1]:
        return False
    layers = grey, colors.min(axis=2)  # a coloured thing on a plain floor changes only one
    steps = np.minimum(*(cv2.absdiff(layer[:, 1:], layer[:, :-1]) for layer in layers))
    edges = np.count_nonzero(steps[_MARGIN:-_MARGIN] > _INK, axis=1)  # in each row
    return bool(edges.max() >= _LEAST_STROKE_EDGES and np.count_nonzero(edges) < len(edges) / 2)


def _blind_cells(cells: np.ndarray, darker: np.ndarray, peak: float) -> np.ndarray:
    """At dusk all is dim, so black is judged against the rest. A lamp or a clock lights nothing."""
    most, bright = darker.searchsorted([0.9 * cells.size, 0.98 * cells.size]).tolist()
    unlit = min(max(_BLACK_SHARE * peak, _LEAST_UNLIT), _MOST_UNLIT)
    if most <= unlit:
        return cv2.inRange(cells, (0,), (unlit,))
    highest, lowest = cv2.dilate(cells, _PATCH), cv2.erode(cells, _PATCH)
    black = int(min(_BLACK_SHARE * bright, _MOST_BLACK))
    is_blind = ((highest <= black) & (highest - lowest <= _FLAT)) | (lowest >= _BURNT_OUT)
    return cv2.dilate(is_blind.view(np.uint8), _PATCH)


def _noise_of(grey: np.ndarray, pictures_side: int) -> float:
    # In a small picture, samples lie so close that they share their noise.
    crowding = max(1.0, 2 * LEAST_HW[0] / pictures_side)
    apart = min(8, round(crowding))
    # Both ways, as a sensor in the dark shows bands along its rows or its columns.
    pairs = (grey[apart:], grey[:-apart]), (grey[:, apart:], grey[:, :-apart])
    return max(cv2.norm(*pair, cv2.NORM_L1) for pair in pairs) / grey.size * min(2, crowding**0.5)


def _is_featureless(grey: np.ndarray, sharpest: float, noise: float) -> bool:
    """Whether nothing stands out from its neighbours, beyond what noise and vignetting do."""
    without_hot_pixels = cv2.medianBlur(grey, 3)
    cells = _halved(_halved(_halved(without_hot_pixels)).astype(np.float32))
    levels, least = _range_of(cells), _LEAST_FEATURE + _NOISE_FEATURE * noise
    if levels > least and sharpest > 2 * _LEAST_FEATURE + _NOISE_EDGE * noise:
        return False  # as of a plain floor at dusk, with some specks
    across = cv2.norm(cells[:, 2:] + cells[:, :-2], 2 * cells[:, 1:-1], cv2.NORM_INF) / 2
    down = cv2.norm(cells[2:] + cells[:-2], 2 * cells[1:-1], cv2.NORM_INF) / 2
    return max(across, down) < least + _GLOW_FEATURE * levels


def _halved(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _range_of(values: np.ndarray) -> float:
    lowest, highest, _, _ = cv2.minMaxLoc(values)
    return highest - lowest
