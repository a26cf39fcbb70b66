"""Works out how a model takes its picture and gives its mask, or refuses it by name."""

from __future__ import annotations

import math
import re

from ..errors import ModelError
from .graph.structure import Graph, Layout, Op, Operator, Tensor, constant_integers, constant_reals
from .labels.classes import MOST_CLASSES

_USE_SEGMENTATION = "Use a segmentation model: DeepLab, U-Net or YOLO-seg (`coralseg models list`)."
_MASK_TYPES = ("float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool")
_SMALLEST_GRID = 4
_LARGEST_SIDE = 8192
_DETECTOR_NAMES = re.compile(r"detection|boxes|bbox|anchors", re.IGNORECASE)
_MASK_NAMES = re.compile(r"seg|mask|semantic", re.IGNORECASE)
# Operators that move or convert values but keep their meaning.
_CARRIERS = (
    Op.RESHAPE, Op.SQUEEZE, Op.TRANSPOSE, Op.CAST, Op.QUANTIZE, Op.DEQUANTIZE, Op.RESIZE_BILINEAR,
    Op.RESIZE_NEAREST_NEIGHBOR, Op.EXPAND_DIMS, Op.STRIDED_SLICE, Op.SLICE, Op.ROUND,
)  # fmt: skip


def find_input(graph: Graph, name: str) -> Layout:
    tensors = [graph.tensors[index] for index in graph.inputs]
    if len(tensors) > 1:
        raise ModelError(
            f"{name} has {len(tensors)} inputs: {', '.join(map(str, tensors))}. coralseg supplies "
            "only a picture; export the model with the picture as its one input."
        )
    tensor = tensors[0]
    shape = (
        tensor.shape[1:] if len(tensor.shape) > 2 and tensor.shape[0] in (1, -1) else tensor.shape
    )
    shape = shape if len(shape) != 2 else (*shape, 1)
    if len(shape) != 3 or tensor.dtype not in ("uint8", "int8", "float32"):
        raise ModelError(
            f"{name} takes {tensor}, which is not one picture in uint8, int8 or float32. "
            "Export the model with a batch of 1 and one of these types."
        )
    first = shape[0] < shape[2] and shape[2] not in (1, 3)
    channels, height, width = shape if first else (shape[2], shape[0], shape[1])
    if channels not in (1, 3):
        raise ModelError(
            f"{name} takes {channels} input channels: {tensor}. coralseg supplies colour (3) or "
            "grey (1); export the model without the extra ones, such as depth or a previous mask."
        )
    if min(height, width) < 2 or max(height, width) > _LARGEST_SIDE:
        raise ModelError(f"{name} has no usable input size: {tensor}. Export it with a fixed size.")
    return Layout(graph.inputs[0], tensor, height, width, channels, first)


def find_output(graph: Graph, name: str, picture: Layout, wanted: str | None) -> Layout:
    """`wanted` is an output's name, or its position among the outputs."""
    layouts = [_as_picture(graph, index, picture) for index in graph.outputs]
    masks = [layout for layout in layouts if layout]
    listing = "; ".join(f"{n}: {graph.tensors[index]}" for n, index in enumerate(graph.outputs))
    _refuse_other_tasks(graph, name, masks, listing, wanted)
    if wanted is not None:
        positions = [n for n, i in enumerate(graph.outputs) if graph.tensors[i].name == wanted]
        positions = positions or [n for n in range(len(layouts)) if str(n) == wanted]
        masks = [layout for layout in (layouts[n] for n in positions) if layout]
        if not masks:
            raise ModelError(f"{name} has no mask output {wanted!r}. Its outputs are {listing}.")
    elif len(masks) > 1:
        masks = [layout for layout in masks if _MASK_NAMES.search(layout.tensor.name)]
        if len(masks) != 1:
            raise ModelError(
                f"{name} has several outputs that could be the mask: {listing}. "
                "Choose one with --output-tensor NAME."
            )
    mask = masks[0]
    count = count_classes(graph, mask) or 0
    if count > MOST_CLASSES:
        raise ModelError(
            f"{name} has {count} classes, and masks hold at most {MOST_CLASSES}. "
            "Export the model with fewer classes."
        )
    return mask


def count_classes(graph: Graph, output: Layout) -> int | None:
    """None if the model gives ids and the graph does not show how many there can be."""
    ids = classes_of_ids(graph, output.tensor_index)
    return ids or (output.channels if output.channels > 1 else None)


def classes_of_ids(graph: Graph, index: int) -> int | None:
    """How many classes there are, if the graph shows that the tensor holds their ids.

    The Edge TPU has no ARG_MAX, so some models multiply 0, 1, 2... by 1 for the winner and 0 for
    the others, and take the largest product or the sum.
    """
    origin = origin_of(graph, index)
    if origin and origin.code == Op.ARG_MAX:
        return classes_of_argmax(graph, origin)
    if origin and origin.code in (Op.REDUCE_MAX, Op.SUM) and origin.inputs:
        product = origin_of(graph, origin.inputs[0])
        for factor in product.inputs if product and product.code == Op.MUL else ():
            numbers = [round(value) for value in constant_reals(graph, factor)]
            if len(numbers) > 1 and numbers == list(range(len(numbers))):
                return len(numbers)
    return None


def classes_of_argmax(graph: Graph, argmax: Operator) -> int | None:
    axis = constant_integers(graph, argmax, 1)
    shape = graph.tensors[argmax.inputs[0]].shape if axis else ()
    return shape[axis[0]] if axis and -len(shape) <= axis[0] < len(shape) else None


def calibrated(graph: Graph, index: int) -> Tensor:
    """The tensor, or the 8-bit one inside it: converters wrap quantised models in floats."""
    outer = graph.tensors[index]
    if outer.dtype != "float32":
        return outer
    for op in graph.operators:
        if op.code == Op.QUANTIZE and op.inputs == (index,) and op.outputs:
            inner = graph.tensors[op.outputs[0]]
        elif op.code == Op.DEQUANTIZE and op.outputs == (index,) and op.inputs:
            inner = graph.tensors[op.inputs[0]]
        else:
            continue
        return inner if inner.is_quantized_8_bit else outer
    return outer


def real_range(tensor: Tensor) -> tuple[float, float]:
    """The real numbers that an 8-bit tensor can hold."""
    lowest = (-128 if tensor.dtype == "int8" else 0) - tensor.zero_point
    return lowest * tensor.scale, (lowest + 255) * tensor.scale


def origin_of(graph: Graph, index: int) -> Operator | None:
    """The operator that computed a tensor's values."""
    for operator in reversed(graph.operators):
        if index in operator.outputs:
            if operator.code not in _CARRIERS or not operator.inputs:
                return operator
            index = operator.inputs[0]
    return None


def _as_picture(graph: Graph, index: int, picture: Layout) -> Layout | None:
    """Of the ways to read a tensor as a grid, the one with the input's proportions."""
    tensor = graph.tensors[index]
    if tensor.dtype not in _MASK_TYPES:
        return None
    sides = [side for side in tensor.shape if side != 1]
    if len(tensor.shape) > 3 and tensor.shape[0] not in (1, -1):
        return None
    sides = [side for side in sides if side > 0]
    readings = []
    if len(sides) == 3:
        readings = [(sides[0], sides[1], sides[2], False), (sides[1], sides[2], sides[0], True)]
    elif len(sides) == 2:
        readings = [(sides[0], sides[1], 1, False)]
        readings += [(*size, sides[1], False) for size in _flat_sizes(sides[0], picture)]
        readings += [(*size, sides[0], True) for size in _flat_sizes(sides[1], picture)]
    elif len(sides) == 1:
        readings = [(*size, 1, False) for size in _flat_sizes(sides[0], picture) if size[0] > 32]
        pixels = picture.height * picture.width
        if sides[0] % pixels == 0:
            readings.insert(0, (*picture.size_hw, sides[0] // pixels, False))

    def misfit(reading: tuple[int, int, int, bool]) -> tuple[float, bool]:
        skew = abs(math.log(reading[0] / picture.height * picture.width / reading[1]))
        return round(skew, 2), len(sides) == 3 and reading[3] != picture.channels_first

    readings = [r for r in readings if min(r[:2]) >= min(_SMALLEST_GRID, *picture.size_hw)]
    readings = [r for r in readings if misfit(r)[0] < (0.7 if len(sides) == 3 else 0.2)]
    return Layout(index, tensor, *min(readings, key=misfit)) if readings else None


def _flat_sizes(length: int, picture: Layout) -> list[tuple[int, int]]:
    sizes = [(-(-picture.height // n), -(-picture.width // n)) for n in (1, 2, 4, 8)]
    return [size for size in sizes if size[0] * size[1] == length]


def _refuse_other_tasks(
    graph: Graph, name: str, masks: list[Layout], listing: str, wanted: str | None
) -> None:
    grids = {layout.tensor_index for layout in masks}
    others = [graph.tensors[index] for index in graph.outputs if index not in grids]
    tables = [t for t in others if sum(side > 1 for side in t.shape) == 2]
    # A YOLO-seg row is 4 box numbers, the class scores, and a weight for each of 32 prototypes.
    has_prototypes = any(layout.channels == 32 for layout in masks)
    if has_prototypes and any(min(s for s in t.shape if s > 1) > 36 for t in tables):
        kind = "an instance segmentation model, but not in one of the layouts of YOLO-seg"
    elif masks and wanted is not None:
        return
    elif any(
        _DETECTOR_NAMES.search(t.name) or t.shape[-1:] == (4,)
        for t in (tables if masks else others)
        if len(graph.outputs) > 1
    ):
        kind = "an object detector, which gives boxes" + (" and instance masks" if masks else "")
    elif masks:
        return
    elif any("Detection" in op.custom_name for op in graph.operators) or tables:
        kind = "an object detector or a similar model, which gives boxes or points"
    elif all(
        sum(side > 1 for side in t.shape) <= 1 and t.shape and not t.is_dynamic for t in others
    ):
        kind = "a classifier, which gives one answer for the whole picture"
    else:
        kind = "not a segmentation model, or was exported without a fixed output size"
    raise ModelError(f"{name} is {kind}. Its outputs are {listing}. {_USE_SEGMENTATION}")
