"""Where a stream's classes were in the last second, so that blur outlasts a miss of the model's.

Any reader may ask for blur later, so every frame leaves a footprint. Leaving one costs next to
nothing: it is decoded only when it is blurred.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple, Sequence

import cv2
import numpy as np

from .prediction import Prediction

_HOLD_S = 1.0
_CELLS, _MARGIN_CELLS = 64, 3  # along each side of the frame
_WIDTHS_A_SECOND, _MOST_REACH_CELLS = 3.5, 16  # a brisk walk, and a quarter of the frame
_MOST_FOOTPRINTS = 300  # in case a video's clock stands still


class _Marks(NamedTuple):
    cells: np.ndarray  # uint8: 1 on the classes
    boxes: list[list[int]]  # left, top, width and height of each separate patch


class Footprint:
    """Roughly where each class was in one frame. It does not hold the frame."""

    def __init__(self, prediction: Prediction, size_hw: tuple[int, int], at_s: float) -> None:
        self.at_s, self._find = at_s, prediction.rough(size_hw, _CELLS)
        self._known: dict[tuple[int, ...], _Marks] = {}

    def marks_of(self, ids: tuple[int, ...]) -> _Marks:
        if ids not in self._known:
            cells = self._find(ids).view(np.uint8)
            patches = cv2.connectedComponentsWithStats(cells)[2]
            self._known[ids] = _Marks(cells, patches[1:, :4].tolist())
        return self._known[ids]


class Trail:
    """One stream's. It takes one frame at a time, in order."""

    def __init__(self) -> None:
        self._footprints: deque[Footprint] = deque(maxlen=_MOST_FOOTPRINTS)

    def before(
        self, prediction: Prediction, size_hw: tuple[int, int], at_s: float
    ) -> tuple[Footprint, ...]:
        """The last second's, up to this frame's. The one before is there however old it is."""
        footprints = self._footprints
        while len(footprints) > 1 and abs(at_s - footprints[0].at_s) > _HOLD_S:
            footprints.popleft()
        footprints.append(Footprint(prediction, size_hw, at_s))
        return tuple(footprints)


def area_along(
    footprints: Sequence[Footprint], ids: Sequence[int], size_hw: tuple[int, int]
) -> np.ndarray | None:
    """True where those classes were, and as far around as they may have moved. None if nowhere."""
    if len(footprints) < 2 or not ids:
        return None
    now, aspect = footprints[-1], size_hw[1] / size_hw[0]
    seen_since, area = now.marks_of(tuple(ids)).cells.copy(), np.zeros((_CELLS, _CELLS), np.uint8)
    for footprint in reversed(footprints[:-1]):
        cells, boxes = footprint.marks_of(tuple(ids))
        for box in boxes:
            if not seen_since[_around(box, 0, aspect)].any():  # lost, so it may have moved on
                reach = _WIDTHS_A_SECOND * box[2] * abs(now.at_s - footprint.at_s)
                area[_around(box, min(reach, _MOST_REACH_CELLS), aspect)] = 1
        seen_since |= cells
        area |= cells
    if not area.any():
        return None
    widened = cv2.dilate(area, np.ones((2 * _MARGIN_CELLS + 1,) * 2, np.uint8))
    return cv2.resize(widened, size_hw[::-1], interpolation=cv2.INTER_NEAREST).view(bool)


def _around(box: Sequence[int], reach: float, aspect: float) -> tuple[slice, slice]:
    """`reach` is in cells across, and goes as many pixels up and down."""
    (left, top, width, height), across, down = box, round(reach), round(reach * aspect)
    return (
        slice(max(0, top - down), top + height + down),
        slice(max(0, left - across), left + width + across),
    )
