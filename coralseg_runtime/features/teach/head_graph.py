"""Writes a head into a base model's graph, in uint8 operators that tflite_runtime 2.5 has.

features ─┬─ layer ──────────────────────────┬─ minimum ─ resize ─ argmax
          └─ offsets ─ squares ─ likeness ───┘
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ...model.graph.rewrites import keep_only
from ...model.graph.structure import Graph, Op, Operator, Tensor
from ...model.settings import TAUGHT_OUTPUT
from . import LIMITS
from .base_model import features_index
from .fitting import GATE_SLOPE, SCORE_STEP, SCORE_ZERO, TaughtHead
from .gate import RANK

# A step and a zero point for each kind of tensor. An offset beyond 1 closes a gate by itself.
_SCORES, _OFFSETS, _SQUARES = (SCORE_STEP, SCORE_ZERO), (0.011, 128), (2 / 255, 0)
_HIGHEST_SCORE = SCORE_STEP * (255 - SCORE_ZERO)
_GIVING_WAY = 4  # how steeply a taught class's score falls as a kept class's rises
# Each operator's kind of options in TFLite's schema, and their fields.
_OPTIONS: dict[int, tuple[int, Any]] = {
    Op.CONV_2D: (1, (("b", 0), ("i", 1), ("i", 1))),  # padding and strides
    Op.CONCATENATION: (10, (("i", 3),)),  # the axis
    Op.MUL: (21, ()),
    Op.REDUCE_MAX: (27, (("b", 1),)),  # keeps the axis
    Op.MINIMUM: (39, ()),
}


def with_head(base: Graph, head: TaughtHead, kept_ids: Sequence[int]) -> Graph:
    """The base model with the head's classes, followed by those of its own that are kept."""
    *body, same_size, resize, argmax = base.operators
    layers = _Extension(base.tensors)
    scores = _taught_scores(layers, features_index(base), head)
    if kept_ids:
        scores = _with_kept(layers, scores, same_size.inputs[0], kept_ids)
    tensors, (enlarged,), (ids,) = layers.tensors, resize.outputs, argmax.outputs
    shape = (*tensors[enlarged].shape[:3], layers.channels(scores))
    tensors[enlarged] = replace(tensors[scores], name=tensors[enlarged].name, shape=shape)
    tensors[ids] = replace(tensors[ids], name=TAUGHT_OUTPUT)
    tail = replace(resize, inputs=(scores, resize.inputs[1])), argmax
    graph = replace(base, tensors=tuple(tensors), operators=(*body, *layers.operators, *tail))
    graph = keep_only(graph, [ids])
    if not head.limits.any():
        return graph
    limits = np.pad(head.limits, [(0, len(kept_ids)), (0, 0), (0, 0)])
    constant = Tensor(LIMITS, limits.shape, "uint8", data=limits)
    return replace(graph, tensors=(*graph.tensors, constant))


def _taught_scores(layers: _Extension, features: int, head: TaughtHead) -> int:
    unit = layers.tensors[features].scale  # the head was fitted on the stored integers
    scores = layers.linear(features, head.weights / unit, head.biases, _SCORES)
    directions = np.concatenate([gate.directions for gate in head.gates]) / unit
    centres = np.repeat([gate.centre for gate in head.gates], RANK, axis=0) * unit
    offsets = layers.linear(features, directions, np.zeros(len(centres)), _OFFSETS, centres)
    squares = layers.apply(Op.MUL, (offsets, offsets), len(centres), _SQUARES)
    sums = np.repeat(np.eye(len(head.names))[:, 1:], RANK, axis=1)
    likeness = layers.linear(squares, -GATE_SLOPE * sums, np.full(len(sums), GATE_SLOPE), _SCORES)
    return layers.apply(Op.MINIMUM, (scores, likeness), len(sums), _SCORES)


def _with_kept(layers: _Extension, taught: int, stock: int, kept_ids: Sequence[int]) -> int:
    """A kept class scores its lead over the base model's other classes, and wins if it has one."""
    count, own = layers.channels(stock), layers.tensors[stock]
    as_stock, rows = (own.scale, own.zero_point), np.eye(count + 1)
    dropped = np.delete(np.eye(count), kept_ids, axis=0)
    rival = layers.highest(layers.linear(stock, dropped, np.zeros(len(dropped)), as_stock))
    both = layers.apply(Op.CONCATENATION, (stock, rival), count + 1, as_stock)
    leads = layers.linear(both, rows[list(kept_ids)] - rows[-1], np.zeros(len(kept_ids)), _SCORES)

    is_background = np.arange(layers.channels(taught)) == 0
    slopes = np.where(is_background, 0, -_GIVING_WAY)[:, None]
    room = layers.linear(layers.highest(leads), slopes, is_background * _HIGHEST_SCORE, _SCORES)
    taught = layers.apply(Op.MINIMUM, (taught, room), len(slopes), _SCORES)
    return layers.apply(Op.CONCATENATION, (taught, leads), len(slopes) + len(kept_ids), _SCORES)


class _Extension:
    """Operators over the grid of cells. Each method takes and gives the indices of tensors."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = list(tensors)
        self.operators: list[Operator] = []

    def channels(self, index: int) -> int:
        return self.tensors[index].shape[3]

    def apply(
        self, code: Op, inputs: tuple[int, ...], channels: int, steps: tuple[float, int]
    ) -> int:
        shape = (*self.tensors[inputs[0]].shape[:3], channels)
        output = self._add(Tensor("", shape, "uint8", (steps[0],), (steps[1],)))
        self.operators.append(Operator(code, inputs, (output,), *_OPTIONS[code]))
        return output

    def linear(
        self,
        source: int,
        weights: np.ndarray,
        biases: np.ndarray,
        steps: tuple[float, int],
        centres: np.ndarray | float = 0.0,
    ) -> int:
        """weights x (source - centres) + biases. Rounding the weights moves no centre."""
        weight_step = float(np.float32(max(np.abs(weights).max(), 1e-3) / 127))
        rounded = np.rint(weights / weight_step)
        biases = biases - (rounded * weight_step * centres).sum(axis=1)
        bias_step = weight_step * self.tensors[source].scale
        kernel = self._constant((rounded + 128).astype(np.uint8)[:, None, None], weight_step, 128)
        bias = self._constant(np.rint(biases / bias_step).astype(np.int32), bias_step, 0)
        return self.apply(Op.CONV_2D, (source, kernel, bias), len(weights), steps)

    def highest(self, source: int) -> int:
        axis = self._add(Tensor("", (1,), "int32", data=np.array([3], np.int32)))
        tensor = self.tensors[source]
        return self.apply(Op.REDUCE_MAX, (source, axis), 1, (tensor.scale, tensor.zero_point))

    def _constant(self, data: np.ndarray, step: float, zero: int) -> int:
        return self._add(Tensor("", data.shape, data.dtype.name, (step,), (zero,), data=data))

    def _add(self, tensor: Tensor) -> int:
        self.tensors.append(replace(tensor, name=f"{TAUGHT_OUTPUT}_{len(self.tensors)}"))
        return len(self.tensors) - 1
