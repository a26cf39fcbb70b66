"""A line across the picture, at which objects are counted."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Iterable

import numpy as np

from ...errors import UsageError
from ...model.labels.classes import Names, as_names

IN, OUT = "in", "out"
_LARGEST_SHARE = 2  # not 1: an end may lie past the frame's edge
_SHORTEST = 0.002
_TURNED_DEG = 135  # a line that is turned by less has only been moved


@dataclass(frozen=True)
class Line:
    """Counts the objects of `classes` whose foot crosses between its two `points`, given in shares.

    "in" is towards the left hand of one who walks from the first point to the second.

        Line("door", "person", points=[(0.5, 0), (0.5, 1)])  # "in" is rightwards

    Raises UsageError for wrong points. The classes are checked when a stream opens.
    """

    name: str
    classes: Names
    points: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise UsageError(f"A line's name cannot be {self.name!r}. Use a text such as 'door'.")
        object.__setattr__(self, "classes", as_names(self.classes))
        object.__setattr__(self, "points", tuple(map(tuple, self._checked_points().tolist())))

    def _checked_points(self) -> np.ndarray:
        try:
            points = np.array(self.points, float)
        except (TypeError, ValueError):
            points = np.empty(0)
        if points.shape != (2, 2) or not np.isfinite(points).all():
            remedy = "Give its two ends, as in [[0.5, 0], [0.5, 1]]"
        elif np.abs(points).max() > _LARGEST_SHARE:
            remedy = "Use shares of the frame: divide its pixels by the width and height"
        elif np.abs(points[1] - points[0]).max() < _SHORTEST:
            remedy = "Its two ends are in one place: move them apart"
        elif (points.min(axis=0) >= 1).any() or (points.max(axis=0) <= 0).any():
            remedy = "No foot can cross it there: put it inside the frame, between 0 and 1"
        else:
            return points
        raise UsageError(f"In line {self.name!r}, points cannot be {self.points!r}. {remedy}.")


def predecessors(olds: Iterable[Line], news: Iterable[Line]) -> dict[Line, tuple[Line, bool]]:
    """The old line that each new one continues, if any, and whether it has been turned round.

    That is the one with its place and classes, or else the one with its name.
    """
    fits = []
    for old, new in itertools.product(olds, news):
        is_in_place = old.classes == new.classes and set(old.points) == set(new.points)
        if is_in_place or old.name == new.name:
            fits.append((2 * is_in_place + (old.name == new.name), old, new))
    found: dict[Line, tuple[Line, bool]] = {}
    for _, old, new in sorted(fits, key=lambda fit: -fit[0]):
        if new not in found and all(old is not taken for taken, _ in found.values()):
            was, now = (complex(*np.subtract(*line.points)) for line in (old, new))
            found[new] = old, bool(abs(np.angle(now / was, deg=True)) > _TURNED_DEG)
    return found
