"""Recognises YOLO-seg: a table of candidates, and prototypes that each one weighs into a mask."""

from __future__ import annotations

from typing import NamedTuple

from ...errors import ModelError
from ...model.graph.structure import Graph, Layout, Op, Tensor
from ...model.labels.classes import MOST_CLASSES
from ...model.signature import calibrated, classes_of_argmax

# What a candidate holds before its weights.
V8 = "v8"  # cx, cy, w, h, a score for each class
V5 = "v5"  # cx, cy, w, h, objectness, a score for each class
SELECTED = "selected"  # x0, y0, x1, y1, score, class id
FAMILIES = {
    V8: "YOLOv8-seg, or 11 or 26 with the same head",
    V5: "YOLOv5-seg",
    SELECTED: "YOLO-seg with NMS inside, or end to end",
}
DEFAULT_IOU = {V8: 0.7, V5: 0.45}
MOST_INSTANCES = 300

_STRIDES = ((8, 16, 32), (4, 8, 16, 32), (8, 16, 32, 64))  # the usual, then P2 and P6 models
_RUINOUS_STEP = 0.05
_BLINDING_STEP = 2.0  # even a score of 1 rounds to 0
_MANY_CONVOLUTIONS = 10  # a well-compiled file leaves one at most
_SIDE_THAT_COMPILES = 256


class Head(NamedTuple):
    family: str
    tensor_index: int
    tensor: Tensor
    candidates_first: bool  # the table is (candidates, fields), not the reverse
    step: float  # between two values that it can hold; 0 for true floats
    classes: int | None  # without the background; None if the graph does not show it
    prototypes: Layout


def find_head(graph: Graph, name: str, picture: Layout) -> Head | None:
    """None if it is another kind of model. Names mislead, so only shapes count."""
    indices = sorted(graph.outputs, key=lambda index: len(graph.tensors[index].shape))
    tensors = [graph.tensors[index] for index in indices]
    if [(len(t.shape), *t.shape[:1]) for t in tensors] != [(3, 1), (4, 1)]:
        return None
    if not all(t.is_quantized or t.dtype in ("float32", "float16") for t in tensors):
        return None
    table, cells = tensors[0], [_cells(picture, strides) for strides in _STRIDES]
    is_v5 = any(3 * count in table.shape for count in cells)
    prototypes = _as_prototypes(indices[1], tensors[1], picture, is_v5 or picture.channels_first)
    if not prototypes:
        return None

    _, rows, columns = table.shape
    is_long_table = rows in cells and rows > MOST_INSTANCES
    if is_v5:
        family, first = V5, any(3 * count == rows for count in cells)
    elif columns == 6 + prototypes.channels and not is_long_table:  # two classes make 38 too
        family, first = SELECTED, True
    elif rows in cells or columns in cells:
        family, first = V8, columns not in cells
    else:
        return None
    before_weights = (columns if first else rows) - prototypes.channels
    classes = _selected_classes(graph) if family == SELECTED else before_weights - 4 - is_v5
    if classes is not None and classes < 1:
        return None
    inner = calibrated(graph, indices[0])
    step = inner.scale if inner.is_quantized else 0.0
    head = Head(family, indices[0], table, first, step, classes, prototypes)
    _refuse_unusable(head, name)
    return head


def head_warnings(graph: Graph, head: Head, picture: Layout) -> list[str]:
    warnings = []
    if head.step > _RUINOUS_STEP:
        warnings.append(f"{_ruin(head)}, so its boxes and scores are coarse. {_cure(head)}")
    on_host = [op.code for op in graph.operators if not op.custom_name]
    convolutions = sum(code in (Op.CONV_2D, Op.DEPTHWISE_CONV_2D) for code in on_host)
    if graph.is_compiled and convolutions >= _MANY_CONVOLUTIONS:
        cure = (
            f"Export it with imgsz={_SIDE_THAT_COMPILES}, at which YOLOv8n-seg fits on the TPU."
            if max(picture.size_hw) > _SIDE_THAT_COMPILES
            else "The compiler's log names the operator that it stopped at; YOLOv8n-seg has none."
        )
        warnings.append(
            f"The compiler left most of the work on the host: {len(on_host)} operators, with "
            f"{convolutions} convolutions. The TPU will gain little. {cure}"
        )
    return warnings


def _cells(picture: Layout, strides: tuple[int, ...]) -> int:
    return sum(-(-picture.height // n) * -(-picture.width // n) for n in strides)


def _as_prototypes(index: int, tensor: Tensor, picture: Layout, first: bool) -> Layout | None:
    """`first` settles it where both readings fit, as with 32 x 32 x 32."""
    _, a, b, c = tensor.shape
    readings = [Layout(index, tensor, a, b, c, False), Layout(index, tensor, b, c, a, True)]
    sizes = [(picture.height // n, picture.width // n) for n in (4, 2)]
    fitting = (
        reading
        for size in sizes
        for reading in (readings[::-1] if first else readings)
        if reading.size_hw == size and reading.channels > 1
    )
    return next(fitting, None)


def _selected_classes(graph: Graph) -> int | None:
    """The NMS in a graph takes the best class with its one ARG_MAX."""
    counts = [classes_of_argmax(graph, op) for op in graph.operators if op.code == Op.ARG_MAX]
    return counts[0] if len(counts) == 1 else None


def _refuse_unusable(head: Head, name: str) -> None:
    if (head.classes or 0) >= MOST_CLASSES:
        raise ModelError(
            f"{name} has {head.classes} classes, and masks hold at most {MOST_CLASSES - 1} beside "
            "the background. Export the model with fewer classes."
        )
    if head.step >= _BLINDING_STEP:
        raise ModelError(f"{name} can never find anything. {_ruin(head)}. {_cure(head)}")


def _ruin(head: Head) -> str:
    return f"The head is ruined by quantisation: it moves in steps of {head.step:.2g}"


def _cure(head: Head) -> str:
    if head.family == SELECTED:
        return "Export it without nms=True, or use the file with float outputs."
    return "Export it again with a current Ultralytics, which gives boxes as shares."
