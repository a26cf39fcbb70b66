"""Where an object is expected next: a Kalman filter for a steady speed.

Distances are in the object's own size, so that near and far ones are treated alike.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...imaging.boxes import Box

# Variances:
_JITTER = 0.1**2  # of a box's centre, from frame to frame
_FIRST_SPEED = 1.5**2  # a second: a new object may stand, walk or drive
_SWERVE = 0.25**2  # of the change of speed within a second

_RESIZE_S = 0.15  # how soon the expected size follows the boxes
_RESIZE_WEIGHT = 5.0  # for the height; half for the width, which changes with a walker's every step
_RISE_WEIGHT = 2.0  # things move along the ground, so more across a picture than up it
_TAIL = 5.0  # large misses are commoner than a normal distribution has them
_LONGEST_GUESS_S = 4.0

_LONGEST_COURSE_S = 7.0
_SLOWEST = 0.3  # in its own length a second, for an object to have a course
_SLACK, _DRIFT = 0.2, 0.25  # how far off its course it may be: of its size, and of the way gone
_WHOLE = 0.9  # of its length


class Motion:
    def __init__(self, box: Box) -> None:
        self._x, self._y, self._width, self._height = _centre_and_size(box)
        self._speed_x = self._speed_y = 0.0
        self._variances = _JITTER, 0.0, _FIRST_SPEED  # of place, of both, and of speed

    @property
    def speed(self) -> complex:
        return complex(self._speed_x, self._speed_y)

    @speed.setter
    def speed(self, speed: complex) -> None:
        self._speed_x, self._speed_y = speed.real, speed.imag

    def expected(self, after_s: float) -> tuple[float, float, float, float, float]:
        """Its box, and the variance of its place."""
        after_s = min(after_s, _LONGEST_GUESS_S)
        left = self._x + self._speed_x * after_s - self._width / 2
        top = self._y + self._speed_y * after_s - self._height / 2
        variance = self._variances_after(after_s)[0] + _JITTER
        return left, top, left + self._width, top + self._height, variance

    def correct(self, box: Box, after_s: float) -> None:
        x, y, width, height = _centre_and_size(box)
        miss_x = x - self._x - self._speed_x * after_s
        miss_y = y - self._y - self._speed_y * after_s
        place, both, speed = self._variances_after(after_s)
        gain, speed_gain = place / (place + _JITTER), both / (place + _JITTER)
        self._x, self._y = x - (1 - gain) * miss_x, y - (1 - gain) * miss_y
        self._speed_x += speed_gain * miss_x
        self._speed_y += speed_gain * miss_y
        self._variances = place * (1 - gain), both * (1 - gain), speed - speed_gain * both
        size_gain = 1 - math.exp(-after_s / _RESIZE_S)
        self._width += size_gain * (width - self._width)
        self._height += size_gain * (height - self._height)

    def _variances_after(self, seconds: float) -> tuple[float, float, float]:
        place, both, speed = self._variances
        swerve = _SWERVE * seconds
        return (
            place + seconds * (2 * both + seconds * (speed + swerve / 3)),
            both + seconds * (speed + swerve / 2),
            speed + swerve,
        )


class Course(NamedTuple):
    """A whole box that goes straight on, while a part of it is hidden or the picture is frozen."""

    box: Box
    speed: complex
    at_s: float

    @property
    def length_s(self) -> float:
        """How long it takes to move by its own length."""
        return self._length_of(self.box) / (abs(self.speed) or 1e-9)

    def holds(self, at_s: float) -> bool:
        return at_s - self.at_s <= _LONGEST_COURSE_S and _SLOWEST * self.length_s <= 1

    def offset_of(self, box: Box, at_s: float) -> float:
        """Under 1 if the box has its whole breadth, and lies within it by then."""
        if not self.holds(at_s):
            return math.inf
        way, is_level = self.speed * (at_s - self.at_s), abs(self.speed.real) > abs(self.speed.imag)
        _, _, width, height = _centre_and_size(self.box)
        offsets = [a - b - c for a, b, c in zip(box, self.box, (way.real, way.imag) * 2)]
        (back, front), sides = offsets[not is_level :: 2], offsets[is_level::2]
        along = max(-back, front) / (_SLACK * self._length_of(self.box) + _DRIFT * abs(way))
        return max(along, max(map(abs, sides)) / (_SLACK * (height if is_level else width)))

    def has_slice(self, box: Box, at_s: float) -> bool:
        is_short = self._length_of(box) < _WHOLE * self._length_of(self.box)
        return is_short and self.offset_of(box, at_s) < 1

    def _length_of(self, box: Box) -> float:
        return box[2] - box[0] if abs(self.speed.real) > abs(self.speed.imag) else box[3] - box[1]


def surprises(expected: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The negative log-likelihood of each box (columns), for each row from `Motion.expected`."""
    x, y, width, height = _centre_and_size(expected.T[:4, :, None])
    xs, ys, widths, heights = _centre_and_size(boxes.T)
    variance = expected[:, 4:]
    missed = ((x - xs) ** 2 + _RISE_WEIGHT * (y - ys) ** 2) / (width * height * variance)
    resized = np.abs(np.log(width / widths)) / 2 + np.abs(np.log(height / heights))
    vague = np.log(variance / _JITTER)
    return _TAIL * np.log1p(missed / (2 * _TAIL)) + _RESIZE_WEIGHT * resized + vague


def _centre_and_size(box: Any) -> tuple[Any, ...]:
    left, top, right, bottom = box
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
