"""The objects that an instance model found. Each one's mask is made inside its box alone."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Callable, Sequence

import cv2
import numpy as np

from ...imaging.axis import Axis
from ...imaging.prediction import Instance, Prediction

# When two masks are of one object. Within a class, one is mostly inside the other, and not so much
# smaller that it may be a child in someone's arms.
_INSIDE, _MOST_TIMES_LARGER = 0.7, 3
_IOU_ACROSS_CLASSES = 0.7  # they are much the same: a rider lies inside a horse's mask too


@dataclass(eq=False)
class Detections(Prediction):
    """A row in each array for each object, the highest score first."""

    class_ids: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray  # left, top, right, bottom, in the frame's pixels; they may reach past it
    weights: np.ndarray  # float32: an object is where its sum of the prototypes is above zero
    prototypes: np.ndarray  # (height, width, channels), as the model gave them
    zero_point: int  # theirs; their scale does not change a sign
    rows: Axis  # from the frame to `prototypes`
    columns: Axis
    _instances: list[Instance] | None = field(default=None, init=False)

    def instances(self, size_hw: tuple[int, int]) -> list[Instance]:
        if self._instances is None:
            boxes = np.clip(np.rint(self.boxes), 0, size_hw[::-1] * 2).astype(int).tolist()
            rows = zip(self.class_ids.tolist(), self.scores.tolist(), boxes, self.weights)
            found = [
                Instance(class_id, score, tuple(box), self._patch(box, weights))
                for class_id, score, box, weights in rows
                if box[0] < box[2] and box[1] < box[3]
            ]
            self._instances = _one_for_each_object(found)
        return self._instances

    def mask(self, size_hw: tuple[int, int]) -> np.ndarray:
        return _paint(self.instances(size_hw), "class_id", np.zeros(size_hw, np.uint8))

    def confidence(self, mask: np.ndarray) -> np.ndarray:
        """The score of the instance that has each pixel, and 1 where there is none."""
        instances = self.instances((mask.shape[0], mask.shape[1]))
        return _paint(instances, "score", np.ones(mask.shape, np.float32))

    def probability(self, ids: Sequence[int], size_hw: tuple[int, int]) -> np.ndarray:
        """The best score among their instances. The background has what the best of all leaves."""
        instances = self.instances(size_hw)
        chosen = [instance for instance in instances if instance.class_id in ids]
        values = _paint(chosen, "score", np.zeros(size_hw, np.float32))
        if 0 in ids:
            values += 1 - _paint(instances, "score", np.zeros(size_hw, np.float32))
        return values

    def rough(self, size_hw: tuple[int, int], side: int) -> Callable[[Sequence[int]], np.ndarray]:
        return partial(_in_boxes, self.boxes / (size_hw[::-1] * 2), self.class_ids, side)

    def _patch(self, box: Sequence[int], weights: np.ndarray) -> np.ndarray:
        left, top, right, bottom = box
        rows = _points_around(self.rows, top, bottom)
        columns = _points_around(self.columns, left, right)
        values = self.prototypes[rows, columns].astype(np.float32)
        sums = np.einsum("yxc,c->yx", values, weights)  # `@` would wake BLAS's threads
        sums -= self.zero_point * weights.sum()
        enlarged = cv2.resize(sums, None, fx=1 / self.columns.step, fy=1 / self.rows.step)
        in_box = (
            _pixels_within(self.rows, top, bottom, rows, enlarged.shape[0]),
            _pixels_within(self.columns, left, right, columns, enlarged.shape[1]),
        )
        # The bits of a float have its sign, and a board's numpy compares integers far faster.
        return enlarged[in_box].view(np.int32) > 0


def _one_for_each_object(found: list[Instance]) -> list[Instance]:
    """Boxes of one object may differ enough to pass NMS, above all in 8 bits, but its masks agree.

    The best keeps its class and score, and gains the others' pixels, of which many are right.
    """
    objects: list[Instance] = []
    areas: list[int] = []
    boxes = np.zeros((len(found), 4), int)  # the objects', so that a crowd is searched in one step
    for instance in found:
        area, box = _area(instance.patch), instance.box
        touch = ((boxes[:, :2] < box[2:]) & (boxes[:, 2:] > box[:2])).all(axis=1)
        for place in np.flatnonzero(touch).tolist():
            if _are_one_object(objects[place], instance, *sorted((area, areas[place]))):
                objects[place] = joined = _joined(objects[place], instance)
                areas[place], boxes[place] = _area(joined.patch), joined.box
                break
        else:
            if area:
                boxes[len(objects)] = box
                objects.append(instance)
                areas.append(area)
    # One that has grown may now hold another.
    return objects if len(objects) == len(found) else _one_for_each_object(objects)


def _are_one_object(a: Instance, b: Instance, smaller_area: int, larger_area: int) -> bool:
    if larger_area > _MOST_TIMES_LARGER * smaller_area:
        return False
    common = (*map(max, a.box[:2], b.box[:2]), *map(min, a.box[2:], b.box[2:]))
    shared = _area(cv2.bitwise_and(_within(a, common), _within(b, common)))
    if a.class_id == b.class_id:
        return shared > _INSIDE * smaller_area
    return shared > _IOU_ACROSS_CLASSES * (smaller_area + larger_area - shared)


def _area(patch: np.ndarray) -> int:
    return cv2.countNonZero(patch.view(np.uint8))


def _joined(better: Instance, other: Instance) -> Instance:
    left, top = map(min, better.box[:2], other.box[:2])
    right, bottom = map(max, better.box[2:], other.box[2:])
    box = left, top, right, bottom
    joined = better._replace(box=box, patch=np.zeros((bottom - top, right - left), bool))
    for instance in (better, other):
        part = _within(joined, instance.box)
        cv2.bitwise_or(part, instance.patch.view(np.uint8), part)
    return joined


def _within(instance: Instance, box: Sequence[int]) -> np.ndarray:
    """That part of its patch, as bytes for OpenCV, which is faster than a board's numpy."""
    left, top = instance.box[:2]
    return instance.patch.view(np.uint8)[box[1] - top : box[3] - top, box[0] - left : box[2] - left]


def _points_around(axis: Axis, start: int, stop: int) -> slice:
    """The grid's points that the pixels from `start` to `stop` lie between."""
    low, high = (math.floor(axis.step * (edge - 0.5) + axis.offset) for edge in (start, stop))
    return slice(max(0, low), high + 2)


def _pixels_within(axis: Axis, start: int, stop: int, points: slice, length: int) -> slice:
    """Where those pixels are once the points are enlarged to `length`.

    That is to the nearest pixel, since a plain resize is several times faster than a warp.
    """
    first = round(start + (axis.offset - points.start + 0.5) / axis.step - 0.5)
    first = max(0, min(first, length - (stop - start)))
    return slice(first, first + stop - start)


def _paint(instances: list[Instance], value: str, canvas: np.ndarray) -> np.ndarray:
    """Set each instance's pixels to that field of it, the lowest score first."""
    for instance in reversed(instances):
        left, top, right, bottom = instance.box
        filled = np.full(instance.patch.shape, getattr(instance, value), canvas.dtype)
        cv2.copyTo(filled, instance.patch.view(np.uint8), canvas[top:bottom, left:right])
    return canvas


def _in_boxes(
    shares: np.ndarray, class_ids: np.ndarray, side: int, ids: Sequence[int]
) -> np.ndarray:
    cells, boxes = np.zeros((side, side), bool), np.clip(shares * side, 0, side).astype(int)
    for (left, top, right, bottom), class_id in zip(boxes.tolist(), class_ids.tolist()):
        if class_id in ids:
            cells[top : bottom + 1, left : right + 1] = True
    return cells
