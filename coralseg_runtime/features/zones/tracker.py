"""The tracker on its own, for boxes from any detector."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np

from ...errors import UsageError
from .track import Sighting
from .tracks import Tracks

_MOST_BOXES = 1000  # each is compared with each


class Tracker:
    """Gives each object an id that it keeps from frame to frame. Use one for each camera.

    tracker = Tracker()
    ids = tracker.update([(10, 20, 50, 120)], [0.93], ["person"], time_s=0.2)
    """

    def __init__(self) -> None:
        self._tracks = Tracks()

    def update(self, boxes: Any, scores: Any, labels: Any, time_s: float) -> list[int | None]:
        """An id for each (left, top, right, bottom). Call it for each frame, empty ones too.

        None is for a box that is still in doubt, repeats another or has no area. `scores` are from
        0 to 1, or None if unknown. Raises UsageError unless each box has a score and a label.
        """
        if not (isinstance(time_s, Real) and math.isfinite(time_s)):
            raise UsageError(f"time_s cannot be {time_s!r}. Use the frame's time in seconds.")
        sightings = _as_sightings(boxes, scores, labels)
        kept = [i for i, (box, _, _) in enumerate(sightings) if box[0] < box[2] and box[1] < box[3]]
        tracks = self._tracks.update([sightings[i] for i in kept], float(time_s))
        ids = {i: track.id for i, track in zip(kept, tracks) if track}
        return [ids.get(i) for i in range(len(sightings))]


def _as_sightings(boxes: Any, scores: Any, labels: Any) -> list[Sighting]:
    try:
        rows = np.asarray(boxes, float).reshape(len(boxes), 4)
        scores = [None] * len(rows) if scores is None else scores
        scores = [None if score is None else float(score) for score in scores]
        labels = [None] * len(rows) if labels is None else list(labels)
        is_right = len(rows) == len(scores) == len(labels) and bool(np.isfinite(rows).all())
    except (TypeError, ValueError):
        is_right = False
    if not is_right:
        raise UsageError(
            "update needs rows of four finite numbers (left, top, right, bottom), "
            "and a score and a label for each."
        )
    if len(rows) > _MOST_BOXES:
        raise UsageError(f"A frame can have {_MOST_BOXES} boxes, not {len(rows)}. Keep the best.")
    return list(map(Sighting, map(tuple, rows.tolist()), scores, labels))
