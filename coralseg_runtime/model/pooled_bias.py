"""Halves the convolution that DeepLab leaves on the host.

DeepLab spreads one pooled vector over the grid, joins it to the features and convolves both. The
pooled half adds the same to every pixel, so it is worked out once a frame and given as the bias.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .graph import Graph, Op, Tensor

_PATTERN = [Op.RESIZE_BILINEAR, Op.QUANTIZE, Op.CONCATENATION, Op.CONV_2D]


class PooledBias(NamedTuple):
    graph: Graph  # takes the features and the bias
    pooled_position: int  # among the original graph's two inputs
    table: np.ndarray  # the QUANTIZE, as a look-up
    weights: np.ndarray
    bias: np.ndarray

    def inputs(self, original: list[np.ndarray]) -> list[np.ndarray]:
        pooled = self.table[original[self.pooled_position].ravel()]
        bias = self.bias + (self.weights * pooled).sum(axis=1, dtype=np.int32)
        return [original[1 - self.pooled_position], bias]


def fold_pooled_bias(graph: Graph) -> PooledBias | None:
    """Applies to the host's part of a compiled model, if it starts with exactly this pattern."""
    if [op.code for op in graph.operators[:4]] != _PATTERN or len(graph.inputs) != 2:
        return None
    spread, quantize, join, convolution, *rest = graph.operators
    if len(join.inputs) != 2 or len(convolution.inputs) != 3:
        return None
    pooled_index, features_index = spread.inputs[0], join.inputs[1]
    pooled, features = graph.tensors[pooled_index], graph.tensors[features_index]
    joined, kernel, bias = (graph.tensors[index] for index in convolution.inputs)
    dropped = {pooled_index, *spread.outputs, *quantize.outputs, *convolution.inputs}
    if not (
        {pooled_index, features_index} == set(graph.inputs)
        and (quantize.inputs, join.inputs[:1], convolution.inputs[:1])
        == (spread.outputs, quantize.outputs, join.outputs)
        and not dropped & {*graph.outputs, *(index for op in rest for index in op.inputs)}
        and pooled.shape[:-1] == (1, 1, 1)
        and kernel.shape[1:] == (1, 1, pooled.shape[-1] + features.shape[-1])
        and {pooled.dtype, features.dtype, kernel.dtype} == {"uint8"}
        and _quantization(features)
        == _quantization(joined)
        == _quantization(graph.tensors[join.inputs[0]])
        and kernel.data is not None
        and bias.data is not None
    ):
        return None

    split = pooled.shape[-1]
    real = (np.arange(256) - pooled.zero_point) * pooled.scale
    table = (
        np.clip(np.floor(real / joined.scale + 0.5) + joined.zero_point, 0, 255) - joined.zero_point
    )
    feature_weights = kernel.values()[..., split:].copy()
    tensors = list(graph.tensors)
    tensors[convolution.inputs[1]] = replace(
        kernel, shape=feature_weights.shape, data=feature_weights
    )
    tensors[convolution.inputs[2]] = replace(bias, data=None)
    halved = replace(convolution, inputs=(features_index, *convolution.inputs[1:]))
    return PooledBias(
        replace(
            graph,
            tensors=tuple(tensors),
            operators=(halved, *rest),
            inputs=(features_index, convolution.inputs[2]),
        ),
        graph.inputs.index(pooled_index),
        table.astype(np.int32),
        kernel.values()[:, 0, 0, :split].astype(np.int32) - kernel.zero_point,
        bias.values(),
    )


def _quantization(tensor: Tensor) -> tuple[float, int]:
    return tensor.scale, tensor.zero_point
