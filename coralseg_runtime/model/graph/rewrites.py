"""Cuts and splits a graph in memory, so that the host does less and can overlap with the TPU."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, NamedTuple

from .structure import EDGETPU_OP, Graph, Layout, Op, constant_integers


class Cut(NamedTuple):
    """A graph that ends before its closing resize, and what that resize would have done."""

    graph: Graph
    output: Layout
    align: str


def cut_tail(graph: Graph, output: Layout) -> Cut | None:
    """End the graph before RESIZE_BILINEAR [conversion] [ARG_MAX [conversion]], if it ends so."""
    if not graph.rewritable:
        return None
    index = _skip(graph, output.tensor_index, (Op.CAST, Op.RESHAPE, Op.SQUEEZE))
    argmax = graph.producer(index)
    if argmax and argmax.code == Op.ARG_MAX and constant_integers(graph, argmax, 1) in ([3], [-1]):
        index = argmax.inputs[0]
    elif output.channels > 1 and not output.channels_first:
        index = output.tensor_index
    else:
        return None
    index = _skip(graph, index, (Op.DEQUANTIZE, Op.QUANTIZE))
    resize = graph.producer(index)
    if (
        not resize
        or resize.code != Op.RESIZE_BILINEAR
        or constant_integers(graph, resize, 1) != list(output.size_hw)
    ):
        return None
    index = _skip(graph, resize.inputs[0], (Op.RESIZE_BILINEAR,))
    scores = graph.tensors[index]
    if (
        len(scores.shape) != 4
        or index in graph.inputs
        or scores.dtype not in ("uint8", "int8", "float32")
    ):
        return None
    _, height, width, channels = scores.shape
    if not (1 < height <= output.height and 1 < width <= output.width and channels > 1):
        return None
    align = "corners" if resize.option(2, "B") else "centers" if resize.option(3, "B") else "origin"
    return Cut(keep_only(graph, [index]), Layout(index, scores, height, width, channels), align)


def keep_only(graph: Graph, outputs: Iterable[int], inputs: Iterable[int] | None = None) -> Graph:
    """The part of a graph that leads from `inputs` to `outputs`."""
    outputs, inputs = tuple(outputs), tuple(graph.inputs if inputs is None else inputs)
    needed, kept = set(outputs), []
    for operator in reversed(graph.operators):
        if (needed - set(inputs)) & set(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    # libedgetpu refuses a graph that leaves one of the TPU's outputs unused.
    unused = [
        i for op in kept if op.custom_name == EDGETPU_OP for i in op.outputs if i not in needed
    ]
    return replace(
        graph, operators=tuple(reversed(kept)), inputs=inputs, outputs=(*outputs, *unused)
    )


def split_after_tpu(graph: Graph, outputs: tuple[int, ...]) -> tuple[Graph, Graph] | None:
    """The part up to the last Edge TPU operator and the host's part after it, if there is one."""
    places = [n for n, op in enumerate(graph.operators) if op.custom_name == EDGETPU_OP]
    if not graph.rewritable or not places:
        return None
    before, after = graph.operators[: places[-1] + 1], graph.operators[places[-1] + 1 :]
    made = {*graph.inputs, *(index for op in before for index in op.outputs)}
    crossing = sorted(made & {*outputs, *(index for op in after for index in op.inputs)})
    # Only the TPU's outputs are sure to have the shapes that the file declares.
    from_tpu = {index for place in places for index in graph.operators[place].outputs}
    if not after or not crossing or not from_tpu.issuperset(crossing):
        return None
    return keep_only(graph, crossing), keep_only(graph, outputs, crossing)


def _skip(graph: Graph, index: int, codes: tuple[int, ...]) -> int:
    """Step back over operators of these kinds for as long as they lose and move nothing."""
    for operator in reversed(graph.operators):
        if operator.outputs == (index,) and operator.code in codes and operator.inputs:
            source, target = graph.tensors[operator.inputs[0]], graph.tensors[index]
            if [n for n in source.shape if n != 1] != [n for n in target.shape if n != 1]:
                break
            if operator.code == Op.QUANTIZE and source.scale != target.scale:
                break
            index = operator.inputs[0]
    return index
