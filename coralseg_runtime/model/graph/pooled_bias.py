"""Halves the convolution that DeepLab leaves on the host.

DeepLab spreads one pooled vector over the grid, joins it to the features and convolves both. The
pooled half adds the same to every pixel, so it is worked out once a frame and given as the bias.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, Sequence

import numpy as np

from .structure import Graph, Op, Operator, Tensor

_PATTERN = [Op.RESIZE_BILINEAR, Op.QUANTIZE, Op.CONCATENATION, Op.CONV_2D]
_CONV_OPTIONS, _ADD_OPTIONS = 1, 11


class PooledBias(NamedTuple):
    graph: Graph  # takes the features and the bias
    # The QUANTIZE alone, over 256 values. Runtimes round it differently, so each makes its table.
    requantize: Graph
    pooled_position: int  # among the original graph's two inputs
    weights: np.ndarray
    bias: np.ndarray

    def inputs(self, original: Sequence[np.ndarray], table: np.ndarray) -> list[np.ndarray]:
        pooled = table[original[self.pooled_position].ravel()].astype(self.weights.dtype)
        pooled -= self.requantize.tensors[1].zero_point
        bias = self.bias + np.einsum("ij,j", self.weights, pooled)  # `@` would wake BLAS's threads
        return [original[1 - self.pooled_position], bias]


def fold_pooled_bias(graph: Graph, in_float: bool) -> PooledBias | None:
    """Applies to the host's part of a compiled model, if it starts with exactly this pattern."""
    if not _has_pattern(graph):
        return None
    spread, quantize, join, convolution, *rest = graph.operators
    pooled, features = spread.inputs[0], join.inputs[1]
    _, kernel_index, bias_index = convolution.inputs
    tensors = list(graph.tensors)
    kernel, bias, split = tensors[kernel_index], tensors[bias_index], tensors[pooled].shape[-1]
    weights: np.ndarray = kernel.values()[:, 0, 0, :split].astype(np.int32) - kernel.zero_point
    offsets = bias.values()

    kept = kernel.values()[..., split:].copy()
    tensors[kernel_index] = replace(kernel, shape=kept.shape, data=kept)
    tensors[bias_index] = replace(bias, data=None)
    halved = [replace(convolution, inputs=(features, kernel_index, bias_index))]
    if in_float:
        halved = _in_float(halved[0], tensors)
        weights, offsets = ((part * bias.scale).astype(np.float32) for part in (weights, offsets))
    ends = tuple(replace(tensors[i], shape=(256,)) for i in quantize.inputs + quantize.outputs)
    return PooledBias(
        replace(
            graph, tensors=tuple(tensors), operators=(*halved, *rest), inputs=(features, bias_index)
        ),
        Graph(ends, (Operator(Op.QUANTIZE, (0,), (1,)),), (0,), (1,)),
        graph.inputs.index(pooled),
        weights,
        offsets,
    )


def _has_pattern(graph: Graph) -> bool:
    if [(op.code, len(op.inputs)) for op in graph.operators[:4]] != list(
        zip(_PATTERN, (2, 1, 2, 3))
    ):
        return False
    spread, quantize, join, convolution, *rest = graph.operators
    pooled, features = graph.tensors[spread.inputs[0]], graph.tensors[join.inputs[1]]
    joined, kernel, bias = (graph.tensors[index] for index in convolution.inputs)
    dropped = {spread.inputs[0], *spread.outputs, *quantize.outputs, *convolution.inputs}
    halves = (features, graph.tensors[join.inputs[0]], joined)
    return (
        sorted(graph.inputs) == sorted((spread.inputs[0], join.inputs[1]))
        and quantize.inputs == spread.outputs
        and join.inputs[:1] == quantize.outputs
        and convolution.inputs[:1] == join.outputs
        and not dropped & {*graph.outputs, *(index for op in rest for index in op.inputs)}
        and pooled.shape[:-1] == (1, 1, 1)
        and kernel.shape[1:] == (1, 1, pooled.shape[-1] + features.shape[-1])
        and graph.tensors[convolution.outputs[0]].shape[:-1] == features.shape[:-1]
        and {pooled.dtype, features.dtype, kernel.dtype} == {"uint8"}
        and len({(half.scale, half.zero_point) for half in halves}) == 1
        and kernel.data is not None
        and bias.data is not None
    )


def _in_float(convolution: Operator, tensors: list[Tensor]) -> list[Operator]:
    """The same convolution in float, with the bias added after it. Adds to `tensors`."""

    def add(shape: tuple[int, ...], data: np.ndarray | None = None) -> int:
        tensors.append(Tensor(f"float_{len(tensors)}", shape, "float32", data=data))
        return len(tensors) - 1

    features, kernel, bias = (tensors[index] for index in convolution.inputs)
    weights = (kernel.values().astype(np.float32) - kernel.zero_point) * np.float32(kernel.scale)
    constants = add(kernel.shape, weights), add(bias.shape, np.zeros(bias.shape, np.float32))
    shape = tensors[convolution.outputs[0]].shape
    real, product, total = add(features.shape), add(shape), add(shape)
    tensors[convolution.inputs[2]] = Tensor(bias.name, bias.shape, "float32")
    activation = ("b", convolution.option(3, "b"))
    return [
        Operator(Op.DEQUANTIZE, convolution.inputs[:1], (real,)),
        Operator(
            Op.CONV_2D,
            (real, *constants),
            (product,),
            _CONV_OPTIONS,
            (("b", 0), ("i", 1), ("i", 1)),
        ),
        Operator(Op.ADD, (product, convolution.inputs[2]), (total,), _ADD_OPTIONS, (activation,)),
        Operator(Op.QUANTIZE, (total,), convolution.outputs),
    ]
