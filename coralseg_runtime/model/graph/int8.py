"""Rewrites an old uint8 graph as per-channel int8, for which XNNPACK has faster kernels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .structure import Graph, Op, Operator, Tensor

# The operators that can be converted, with the first version of each that takes int8.
_INT8_VERSIONS: dict[int, int] = {
    Op.ADD: 2,
    Op.AVERAGE_POOL_2D: 2,
    Op.CONCATENATION: 2,
    Op.CONV_2D: 3,
    Op.DEPTHWISE_CONV_2D: 3,
    Op.MAX_POOL_2D: 2,
    Op.MINIMUM: 2,
    Op.MUL: 2,
    Op.QUANTIZE: 1,
    Op.REDUCE_MAX: 2,
    Op.RESHAPE: 1,
    Op.RESIZE_BILINEAR: 2,
    Op.TILE: 1,
}
_CHANNEL_AXES: dict[int, int] = {Op.CONV_2D: 0, Op.DEPTHWISE_CONV_2D: 3}


def to_int8(graph: Graph) -> Graph | None:
    """The same network in int8, with the same input and output types; None if it does not apply."""
    convolutions = [op for op in graph.operators if op.code in _CHANNEL_AXES]
    if not (graph.rewritable and convolutions and _is_convertible(graph, convolutions)):
        return None
    tensors = list(graph.tensors)
    weights = {op.inputs[1] for op in convolutions}
    used = {index for op in graph.operators for index in op.inputs + op.outputs}
    for index in used - weights:
        if tensors[index].dtype == "uint8":
            tensors[index] = _signed(tensors[index])
    for op in convolutions:
        source, kernel, bias = (graph.tensors[index] for index in op.inputs)
        converted = _per_channel(kernel, bias, source.scale, _CHANNEL_AXES[op.code])
        tensors[op.inputs[1]], tensors[op.inputs[2]] = converted

    # The outer tensors stay uint8, joined to their int8 counterparts by a QUANTIZE each.
    outer = {old: len(tensors) + n for n, old in enumerate(graph.inputs + graph.outputs)}
    tensors += [graph.tensors[index] for index in graph.inputs + graph.outputs]
    operators = [Operator(Op.QUANTIZE, (outer[index],), (index,)) for index in graph.inputs]
    operators += [
        replace(op, version=max(op.version, _INT8_VERSIONS[op.code])) for op in graph.operators
    ]
    operators += [Operator(Op.QUANTIZE, (index,), (outer[index],)) for index in graph.outputs]
    return replace(
        graph,
        tensors=tuple(tensors),
        operators=tuple(operators),
        inputs=tuple(outer[index] for index in graph.inputs),
        outputs=tuple(outer[index] for index in graph.outputs),
    )


def _is_convertible(graph: Graph, convolutions: list[Operator]) -> bool:
    constants = [index for op in convolutions for index in op.inputs[1:]]
    unsigned = [*graph.inputs, *graph.outputs, *(op.inputs[1] for op in convolutions)]
    unsigned += [index for op in graph.operators for index in op.outputs]
    return (
        all(op.code in _INT8_VERSIONS for op in graph.operators)
        and all(graph.tensors[i].dtype == "uint8" and graph.tensors[i].scale > 0 for i in unsigned)
        and not set(graph.inputs) & set(graph.outputs)
        and len(set(constants)) == 2 * len(convolutions)  # each has a kernel and bias of its own
        and all(i >= 0 and graph.tensors[i].data is not None for i in constants)
    )


def _signed(tensor: Tensor) -> Tensor:
    data = None if tensor.data is None else tensor.data ^ np.uint8(128)
    return replace(tensor, dtype="int8", zero_points=(tensor.zero_point - 128,), data=data)


def _per_channel(
    kernel: Tensor, bias: Tensor, input_scale: float, axis: int
) -> tuple[Tensor, Tensor]:
    """Centre the weights on zero. Only a channel that then exceeds 127 is rounded again."""
    weights = kernel.values().astype(np.float32) - np.float32(kernel.zero_point)
    other_axes = tuple(a for a in range(4) if a != axis)
    shrink = np.maximum(np.abs(weights).max(axis=other_axes, keepdims=True) / 127, 1)
    scales = kernel.scale * shrink.ravel()
    zeros = (0,) * len(scales)
    return (
        replace(
            kernel,
            dtype="int8",
            data=np.rint(weights / shrink).astype(np.int8),
            scales=tuple(scales.tolist()),
            zero_points=zeros,
            quantized_axis=axis,
        ),
        replace(
            bias,
            data=np.rint(bias.values() / shrink.ravel()).astype(np.int32),
            scales=tuple((input_scale * scales).tolist()),
            zero_points=zeros,
        ),
    )
