"""YOLO-seg: of thousands of candidates, the few that are confident and do not repeat another."""

from __future__ import annotations

import cv2
import numpy as np

from ...core.task import Task
from ...errors import ModelError
from ...imaging.axis import Axis
from ...imaging.fit import Placement
from ...model.labels.classes import MOST_CLASSES
from ...model.plan import Plan
from ...system.log_once import LogOnce
from .instances import Detections
from .layout import MOST_INSTANCES, SELECTED, V5, Head

_LARGEST_SHARE = 4  # a box with a larger number is in pixels, as in a few exports
_OUTWARDS = np.array([-1, -1, 1, 1])
# These bound a frame's time and memory.
_MOST_CANDIDATES = 3000  # about ten for each instance
_MOST_FRAMES_OF_BOXES = 32  # the area of all boxes together


class YoloTask(Task):
    def __init__(self, plan: Plan, head: Head) -> None:
        super().__init__(plan)
        self._head = head
        self._weights_at = head.tensor.shape[2 if head.candidates_first else 1]
        self._weights_at -= head.prototypes.channels
        self._to_prototypes = [
            Axis.between(pixels, points)
            for pixels, points in zip(self._input.size_hw, head.prototypes.size_hw)
        ]
        self._once = LogOnce()

    def decode(self, outputs: tuple[np.ndarray, ...], placement: Placement) -> Detections:
        layout = self._head.prototypes
        prototypes = self._as_grid(outputs[1], layout)
        candidates, scores = self.confident(outputs)
        if len(candidates):
            self._refuse_nan(candidates)
            self._refuse_nan(prototypes)
        class_ids, (boxes, slack) = self._class_ids(candidates), self._boxes(candidates)
        kept = self._distinct(boxes, scores, class_ids)
        pixels = self._in_frame((boxes + slack)[kept], placement)
        kept = kept[: len(pixels)]
        rows, columns = map(Axis.then, placement, self._to_prototypes)
        return Detections(
            class_ids[kept],
            scores[kept],
            pixels,
            candidates[kept, self._weights_at :],
            prototypes,
            layout.tensor.zero_point if layout.tensor.is_quantized else 0,
            rows,
            columns,
        )

    def confident(self, outputs: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The rows above the threshold as real numbers, and their scores, the highest first."""
        table = outputs[0][0] if self._head.candidates_first else outputs[0][0].T
        family, threshold = self._head.family, self._settings.threshold
        if family in (SELECTED, V5):
            scores = self._real(table[:, 4])
        else:
            scores = self._real(_highest(table.T[4 : self._weights_at]))
        self._refuse_nan(scores)
        chosen = np.flatnonzero(scores > threshold)
        if family == V5:  # that was the objectness
            scores[chosen] *= self._real(table[chosen, 5 : self._weights_at].max(axis=1))
            self._refuse_nan(scores)
            chosen = chosen[scores[chosen] > threshold]
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")[:_MOST_CANDIDATES]]
        return self._real(table[chosen]), np.minimum(scores[chosen], 1)

    def _class_ids(self, candidates: np.ndarray) -> np.ndarray:
        """As the mask has them, from 1."""
        if self._head.family != SELECTED:
            first = 5 if self._head.family == V5 else 4
            return 1 + candidates[:, first : self._weights_at].argmax(axis=1)
        ids = 1 + np.rint(candidates[:, 5]).astype(np.intp)
        if ((ids < 1) | (ids >= MOST_CLASSES)).any():
            raise ModelError(
                f"{self._name} gave a class id outside 0 to {MOST_CLASSES - 2}, which masks "
                "cannot hold. Export the model with fewer classes."
            )
        return ids

    def _boxes(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Left, top, right and bottom in the input's pixels, and what to add before cutting masks.

        That is half a step of a quantised head, whose rounding would otherwise cut objects short.
        """
        boxes = candidates[:, :4].astype(np.float64)
        are_pixels = boxes.max(axis=1, keepdims=True) > _LARGEST_SHARE
        units = np.where(are_pixels, 1, self._input.size_hw[::-1] * 2)
        if self._head.family != SELECTED:
            centres, halves = boxes[:, :2], boxes[:, 2:] / 2
            boxes = np.concatenate([centres - halves, centres + halves], axis=1)
        return boxes * units, units * _OUTWARDS * (self._head.step / 2)

    def _distinct(self, boxes: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
        """The places of the boxes that have a size and repeat no better one of their class."""
        sizes = boxes[:, 2:] - boxes[:, :2]
        kept = np.flatnonzero(sizes.min(axis=1) > 0)
        if len(boxes) and len(kept) <= len(boxes) / 2:  # a sound model gives a few, for specks
            self._once.warning(
                f"{self._name} gave confident boxes that have no size, which are dropped. Unless "
                "the objects are tiny, quantisation has ruined its head: export it again."
            )
        if self._settings.iou is not None and len(kept) > 1:
            apart = class_ids[:, None] * np.ptp(boxes)  # so that classes never overlap
            corners_and_sizes = np.concatenate([boxes[:, :2] + apart, sizes], axis=1)
            kept = kept[
                cv2.dnn.NMSBoxes(
                    corners_and_sizes[kept].tolist(), scores[kept].tolist(), 0, self._settings.iou
                )
            ]
        return kept[:MOST_INSTANCES]

    def _in_frame(self, boxes: np.ndarray, placement: Placement) -> np.ndarray:
        """The boxes in the frame's pixels, as many as there is room for."""
        steps = np.array([axis.step for axis in placement[::-1]])
        margins = np.array([axis.offset + (1 - axis.step) / 2 for axis in placement[::-1]])
        corners = (boxes.reshape(-1, 2, 2) - margins) / steps
        frame_wh = (self._input.size_hw[::-1] - 2 * margins) / steps
        shares = np.diff(np.clip(corners / frame_wh, 0, 1), axis=1).prod(axis=2).ravel()
        room = np.count_nonzero(shares.cumsum() <= _MOST_FRAMES_OF_BOXES)
        if room < len(boxes):
            self._once.warning(
                f"{self._name} found boxes that together cover the frame over "
                f"{_MOST_FRAMES_OF_BOXES} times, so the least confident are dropped. "
                "Raise --threshold."
            )
        return corners[:room].reshape(-1, 4)

    def _real(self, values: np.ndarray) -> np.ndarray:
        tensor, real = self._head.tensor, values.astype(np.float32)
        return (
            (real - tensor.zero_point) * np.float32(tensor.scale) if tensor.is_quantized else real
        )


def _highest(rows: np.ndarray) -> np.ndarray:
    """`rows.max(axis=0)`, which takes a board's numpy twelve times as long for bytes."""
    while rows.itemsize == 1 and rows.flags.c_contiguous and len(rows) > 1:
        half = (len(rows) + 1) // 2
        rows = cv2.max(rows[:half], rows[-half:])
    return rows.max(axis=0)
