"""Draws text on pictures: the legend, and the card that stands in for a lost camera."""

from __future__ import annotations

import unicodedata
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Iterator, Sequence

import cv2
import numpy as np

from .boxes import Box, shared_area
from .fonts import draw_line

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_WHITE = (245, 245, 245)
_MOST_ROWS = 12
_MOST_LETTERS = 48
_READABLE_LINE = 19  # in a screen's points, which gives letters as large as a page's small print
_screen_width: ContextVar[int | None] = ContextVar("screen_width", default=None)


@contextmanager
def readable_at(screen_width: int | None) -> Iterator[None]:
    """Text that this thread draws meanwhile can be read with the picture that many points wide."""
    before = _screen_width.set(screen_width)
    try:
        yield
    finally:
        _screen_width.reset(before)


def draw_legend(image: np.ndarray, entries: Sequence[tuple[str, Sequence[int]]]) -> None:
    """List (text, colour) pairs in the image's top left corner, as many as fit."""
    line = max(16, min(image.shape[:2]) // 27, _readable_line(image))
    gap, swatch = line // 3, line // 2
    entries = entries[: max(0, min(_MOST_ROWS, (image.shape[0] - 3 * gap) // line))]
    if not entries:
        return
    texts = [_lettering(text, line) for text, _ in entries]
    text_width = max(text.shape[1] for text in texts)
    image[gap : 2 * gap + line * len(entries), gap : 3 * gap + line + text_width] >>= 2
    for row, (text, (_, color)) in enumerate(zip(texts, entries)):
        top = gap + line * row + line // 8
        baseline = top + _baseline(line)
        image[baseline - swatch : baseline + 1, 2 * gap : 2 * gap + swatch + 1] = color
        _print(image, text, top, 2 * gap + line * 4 // 5, dark=False)


def draw_tag(
    image: np.ndarray,
    text: str,
    at_xy: Sequence[int],
    color: Sequence[int],
    taken: Sequence[Box] = (),
) -> Box:
    """A line of text on a coloured ground, whose bottom left corner is as near `at_xy` as fits.

    Gives its box, which keeps off those that are `taken` if there is room above or below.
    """
    line = max(14, min(image.shape[:2]) // 32, _readable_line(image))
    letters = _lettering(text, line)
    width = letters.shape[1] + line // 2
    left = max(0, min(at_xy[0], image.shape[1] - width))
    first = max(0, min(at_xy[1], image.shape[0]) - line)
    tops = (*range(first, -1, -line), *range(first, image.shape[0] - line + 1, line))
    boxes = ((left, top, left + width, top + line) for top in tops)
    top = next((box[1] for box in boxes if not any(shared_area(box, t) for t in taken)), first)
    image[top : top + line, left : left + width] = color
    _print(image, letters, top, left + line // 4, dark=color[0] + 3 * color[1] + color[2] > 600)
    return left, top, left + width, top + line


def notice_card(text: str, size_hw: tuple[int, int]) -> np.ndarray:
    """A grey card with one line of text, which nobody can take for an empty scene."""
    height, width = size_hw
    card = np.full((height, width, 3), 40, np.uint8)
    size, thickness = width / 700, max(1, width // 400)
    (text_w, text_h), _ = cv2.getTextSize(text, _FONT, size, thickness)
    origin = ((width - text_w) // 2, (height + text_h) // 2)
    cv2.putText(card, text, origin, _FONT, size, _WHITE, thickness, cv2.LINE_AA)
    return card


def _readable_line(image: np.ndarray) -> int:
    screen_width, (height, width) = _screen_width.get(), image.shape[:2]
    return min(_READABLE_LINE * width // screen_width, height // 6) if screen_width else 0


def _print(image: np.ndarray, letters: np.ndarray, top: int, left: int, dark: bool) -> None:
    ground = image[top : top + letters.shape[0], left : left + letters.shape[1]]
    letters = letters[: ground.shape[0], : ground.shape[1]]
    if dark:
        np.minimum(ground, ~letters, out=ground)
    else:
        np.maximum(ground, letters, out=ground)


def _lettering(text: str, line: int) -> np.ndarray:
    """White on black. The share or score at the end keeps changing, so it is cached apart."""
    name, space, figure = text.rpartition(" ")
    parts = (name, space + figure) if name and figure.isascii() else (text,)
    return np.concatenate([_rendered(part, line) for part in parts], axis=1)


@lru_cache(maxsize=512)
def _rendered(text: str, line: int) -> np.ndarray:
    text = text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 3] + "..."
    letters = None if text.isascii() else draw_line(text, line, _baseline(line))
    if letters is None:
        text, size, thickness = _ascii(text), line / 44, max(1, line // 18)
        width = cv2.getTextSize(text, _FONT, size, thickness)[0][0]
        letters = np.zeros((line, width + 1), np.uint8)
        cv2.putText(
            letters, text, (0, _baseline(line)), _FONT, size, _WHITE, thickness, cv2.LINE_AA
        )
    return cv2.cvtColor(letters, cv2.COLOR_GRAY2RGB)


def _baseline(line: int) -> int:
    return line - line // 4


def _ascii(text: str) -> str:
    """OpenCV's fonts have only ASCII, so accents are dropped and other letters become '?'."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(letters).encode("ascii", "replace").decode()
