"""Small YOLO-seg files. The head is fixed and the prototypes are the picture's colours."""

import json
import zipfile
from typing import NamedTuple

import numpy as np
from tiny_models import Net

from coralseg_runtime.model.graph.structure import EDGETPU_OP, Op, Operator

RED, GREEN, ALL = 0, 1, 2  # the prototypes: above zero where the picture is so, and everywhere
STEP = 0.02  # of a real int8 head


class Box(NamedTuple):
    corners: tuple  # in shares of the input
    score: float = 0.9
    class_id: int = 0
    prototype: int = ALL


def table_of(boxes, family, size_hw, classes, pixels=False):
    """(candidates, fields)"""
    cells = sum((size_hw[0] // n) * (size_hw[1] // n) for n in (8, 16, 32))
    count, scores = {
        "v8": (cells, classes),
        "v5": (3 * cells, 1 + classes),
        "selected": (min(300, cells), 2),
    }[family]
    table = np.zeros((count, 4 + scores + 32), np.float32)
    for row, box in zip(table, boxes):
        corners = np.array(box.corners) * (size_hw[::-1] * 2 if pixels else 1)
        row[:4] = [*(corners[:2] + corners[2:]) / 2, *(corners[2:] - corners[:2])]
        if family == "selected":
            row[:6] = [*corners, box.score, box.class_id]
        elif family == "v5":
            row[[4, 5 + box.class_id]] = box.score**0.5
        else:
            row[4 + box.class_id] = box.score
        row[box.prototype - 32] = 1
    return table


def save_yolo(
    path,
    boxes,
    family="v8",
    size_hw=(64, 64),
    classes=3,
    *,
    pixels=False,
    step=None,
    channels_first=False,
    transposed=False,
    head_first=True,
):
    """`step` quantises the outputs. `transposed` turns the family's usual table."""
    net = Net((1, 3, *size_hw)).transpose(0, 2, 3, 1) if channels_first else Net((1, *size_hw, 3))
    net.resize(size_hw[0] // 4, size_hw[1] // 4, "centers")
    net.mix(np.eye(32, 3) * [1, 1, 0], bias=[-0.5, -0.5, 1] + [0] * 29)
    if channels_first or family == "v5":
        net.transpose(0, 3, 1, 2)
    prototypes = (net.quantize("int8", 0.01, -50) if step else net).head

    table = table_of(boxes, family, size_hw, classes, pixels)
    table = table.T.copy() if (family == "v8") != transposed else table
    if step:
        net.head = net.constant(np.rint(table / step) + 20, "int8", (step, 20))
    else:
        net.head = net.constant(table, "float32")
    net.op(Op.RESHAPE, (1, *table.shape), [net.constant((1, *table.shape))], data=None)
    return net.save(path, [net.head, prototypes] if head_first else [prototypes, net.head])


def save_compiled(path, rig, boxes, classes=3, convolutions=0, side=64):
    """As real ones are: the TPU gives the prototypes, and the host finishes the head."""
    table = np.rint(table_of(boxes, "v8", (side, side), classes).T / STEP).astype(np.int8)
    grid = np.zeros((1, side // 4, side // 4, 32), np.int8)
    grid[..., ALL] = 100
    net = Net((1, side, side, 3), "int8", (0.01866, -14))
    prototypes = net.add("prototypes", grid.shape, "int8", (0.01, 0))
    net.head = net.add("table", (1, 1, *table.shape), "int8", (STEP, 0))
    net.operators.append(Operator(Op.CUSTOM, (0,), (prototypes, net.head), custom_name=EDGETPU_OP))
    if convolutions:
        net.dequantize()
    for _ in range(convolutions):
        net.mix(np.eye(table.shape[1]))
    for values in (table, grid):
        rig.set(f"replay-{values.nbytes}", values.tobytes())
    return net.save(path, [net.reshape(1, *table.shape).head, prototypes])


def add_notes(path, names, task="segment", file="metadata.json"):
    """Append the zip that Ultralytics does."""
    notes = {"task": task, "names": dict(enumerate(names))}
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(file, json.dumps(notes) if file.endswith(".json") else repr(notes))
    return path
