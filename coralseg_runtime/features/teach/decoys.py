"""Pastes made-up things on a picture, so that a lesson shows what its classes are not.

Without them, what stands on a floor borrows the floor's features from around it, and a plain box
fires so few features of its own that no gate finds it strange.
"""

from __future__ import annotations

import itertools
import zlib
from functools import lru_cache
from typing import Iterator

import cv2
import numpy as np

from ...frames.pictures import read_picture
from ...model.catalogue import bundled_dir

_SIDE = 513  # the model sees no more of the picture
_CELL = 16
_MARGIN = 4  # a cell this near to a thing counts as part of it


def cluttered(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A copy with things on it, and the cells that they cover. The same for the same picture."""
    picture = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    random = np.random.RandomState(zlib.crc32(picture.tobytes()))
    covered = np.zeros((_SIDE, _SIDE), np.uint8)
    for corner, room in _places(random):
        height, width = size = random.randint(room * 2 // 5, room * 9 // 10, 2)
        top, left = corner + random.randint(room - size)
        box = np.s_[top : top + height, left : left + width]
        y, x = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
        shape = x**2 + y**2 <= random.choice((1, 2))  # an oval or a box
        surface = (_plain, _photographed, _mottled)[random.randint(3)](random)
        picture[box][shape] = cv2.resize(surface, (width, height)).clip(0, 255)[shape]
        covered[box] = shape
    near = cv2.dilate(covered, np.ones((2 * _MARGIN + 1,) * 2, np.uint8))
    return picture, near[::_CELL, ::_CELL] > 0


def _places(random: np.random.RandomState) -> Iterator[tuple[np.ndarray, int]]:
    """Squares, by corner and side. Each half, upper and lower, has a large one and four small."""
    half, quarter = _SIDE // 2, _SIDE // 4
    for top in (0, half):
        large_left, small_left = random.permutation([0, half])
        yield np.array([top, large_left]), half
        for offset in itertools.product((0, quarter), repeat=2):
            yield np.add((top, small_left), offset), quarter


def _plain(random: np.random.RandomState) -> np.ndarray:
    color = random.uniform(20, 235) + random.normal(0, 45, 3)
    return color + random.normal(0, 2, (128, 128, 1))  # with a camera's noise


def _mottled(random: np.random.RandomState) -> np.ndarray:
    surface = _plain(random)
    for count in (3, 8, 20, 50):
        spots = random.normal(0, 1, (count, count, 1)) + random.normal(0, 0.3, (count, count, 3))
        surface += cv2.resize(spots, surface.shape[:2]) * 50 * random.random_sample() ** 2
    return surface


def _photographed(random: np.random.RandomState) -> np.ndarray:
    """A scrap of the demo's photograph, turned, and in other colours."""
    side = random.randint(60, 300)
    top, left = random.randint(len(_photograph()) - side, size=2)
    scrap = np.rot90(_photograph()[top : top + side, left : left + side], random.randint(4))
    return scrap.take(random.permutation(3), axis=2) * random.uniform(0.4, 1.1)


@lru_cache(maxsize=None)
def _photograph() -> np.ndarray:
    return read_picture(bundled_dir() / "astronaut.jpg")
