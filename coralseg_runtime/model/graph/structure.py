"""A .tflite file as tensors and operators. Field numbers are those of TFLite's schema.fbs."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .flatbuffer import Table

EDGETPU_OP = "edgetpu-custom-op"
METADATA_NAME = "TFLITE_METADATA"
DTYPES = (
    "float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8",
)  # fmt: skip


class Op(IntEnum):
    """The builtin operators that coralseg looks for."""

    ADD = 0
    AVERAGE_POOL_2D = 1
    CONCATENATION = 2
    CONV_2D = 3
    DEPTHWISE_CONV_2D = 4
    DEQUANTIZE = 6
    LOGISTIC = 14
    MAX_POOL_2D = 17
    MUL = 18
    RESHAPE = 22
    RESIZE_BILINEAR = 23
    SOFTMAX = 25
    CUSTOM = 32
    TRANSPOSE = 39
    DIV = 42
    SQUEEZE = 43
    STRIDED_SLICE = 45
    EXP = 47
    CAST = 53
    ARG_MAX = 56
    MINIMUM = 57
    SLICE = 65
    TRANSPOSE_CONV = 67
    TILE = 69
    EXPAND_DIMS = 70
    SUM = 74
    REDUCE_MAX = 82
    RESIZE_NEAREST_NEIGHBOR = 97
    QUANTIZE = 114
    ROUND = 116


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    quantized_axis: int = 0
    data: np.ndarray | None = None  # a constant's bytes
    is_dynamic: bool = False  # more than its batch is sized only when the model runs
    # Where the file holds it. `replace` resets this, so the writer knows what is unchanged.
    stored: Table | None = field(default=None, init=False)

    @property
    def scale(self) -> float:
        return self.scales[0] if self.scales else 0.0

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if self.zero_points else 0

    @property
    def is_quantized(self) -> bool:
        return self.scale > 0 and "int" in self.dtype

    @property
    def is_quantized_8_bit(self) -> bool:
        return self.is_quantized and self.dtype in ("uint8", "int8")

    def values(self) -> np.ndarray:
        assert self.data is not None
        return self.data.reshape(-1).view(self.dtype).reshape(self.shape)

    def __str__(self) -> str:
        return f"{self.name!r} ({self.dtype} {'x'.join(map(str, self.shape)) or 'no shape'})"


@dataclass(frozen=True, eq=False)
class Operator:
    code: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options_type: int = 0
    # The file's own table, or for a new operator a (struct code, value) pair for each field.
    options: Table | tuple[tuple[str, Any], ...] | None = None
    version: int = 1
    custom_name: str = ""
    custom_options_at: int = 0  # their place in the file: an Edge TPU's are its whole program

    def option(self, number: int, code: str, default: Any = 0) -> Any:
        if isinstance(self.options, Table):
            return self.options.scalar(number, code, default)
        return self.options[number][1] if self.options else default


@dataclass(frozen=True, eq=False)
class Graph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    content: bytes = b""  # the file that `stored` and `options` point into
    metadata: bytes = b""
    # False for files with features that the writer would drop, such as control flow.
    rewritable: bool = True

    @property
    def is_compiled(self) -> bool:
        return any(operator.custom_name == EDGETPU_OP for operator in self.operators)

    @property
    def custom_ops(self) -> list[str]:
        """The custom operators that the Edge TPU's delegate does not supply."""
        return sorted({op.custom_name for op in self.operators} - {"", EDGETPU_OP})

    def producer(self, tensor: int) -> Operator | None:
        return next((op for op in self.operators if tensor in op.outputs), None)


class Layout(NamedTuple):
    """A tensor read as a picture."""

    tensor_index: int
    tensor: Tensor
    height: int
    width: int
    channels: int
    channels_first: bool = False

    @property
    def size_hw(self) -> tuple[int, int]:
        return self.height, self.width


def read_graph(content: bytes) -> Graph:
    """Parse a model. A damaged file raises one of `flatbuffer.DAMAGE`."""
    model = Table.root(content)
    subgraphs, codes, buffer_tables = model.tables(2), model.tables(1), model.tables(4)
    buffers = [_read_buffer(table, content) for table in buffer_tables]
    metadata = [buffers[m.scalar(1, "I")] for m in model.tables(6) if m.text(0) == METADATA_NAME]
    main = subgraphs[0]
    operator_tables = main.tables(3)
    graph = Graph(
        tensors=tuple(_read_tensor(table, buffers) for table in main.tables(0)),
        operators=tuple(_read_operator(table, codes) for table in operator_tables),
        inputs=_small_list(main, 1),
        outputs=_small_list(main, 2),
        content=content,
        metadata=metadata[0].tobytes() if metadata else b"",
        rewritable=len(subgraphs) == 1
        and not any(table.scalar(1, "Q") > 1 for table in buffer_tables)
        and not any(_has_rare_fields(table) for table in operator_tables),
    )
    _check_indices(graph)
    return graph


def _read_buffer(table: Table, content: bytes) -> np.ndarray:
    offset = table.scalar(1, "Q")  # newer converters may keep weights after the flatbuffer
    if offset > 1:
        return np.frombuffer(content, "u1", table.scalar(2, "Q"), offset)
    return table.array(0, "u1")


def _read_tensor(table: Table, buffers: list[np.ndarray]) -> Tensor:
    type_code = table.scalar(1, "B")
    quantization = table.table(4)
    data = buffers[table.scalar(2, "I")]
    tensor = Tensor(
        name=table.text(3),
        shape=_small_list(table, 0),
        dtype=DTYPES[type_code] if type_code < len(DTYPES) else f"type {type_code}",
        scales=_small_list(quantization, 2, "<f4") if quantization else (),
        zero_points=_small_list(quantization, 3, "<i8") if quantization else (),
        quantized_axis=quantization.scalar(6, "i") if quantization else 0,
        data=data if len(data) else None,
        is_dynamic=-1 in _small_list(table, 7)[1:],
    )
    object.__setattr__(tensor, "stored", table)
    return tensor


def _read_operator(table: Table, codes: list[Table]) -> Operator:
    code = codes[table.scalar(0, "I")]
    return Operator(
        code=max(code.scalar(0, "b"), code.scalar(3, "i")),  # the old field is one byte wide
        inputs=_small_list(table, 1),
        outputs=_small_list(table, 2),
        options_type=table.scalar(3, "B"),
        options=table.table(4),
        version=code.scalar(2, "i", 1),
        custom_name=code.text(1),
        custom_options_at=table.target(5) if len(table.array(5, "u1")) else 0,
    )


def _has_rare_fields(operator: Table) -> bool:
    """Intermediates, options outside the flatbuffer, or the second union of options."""
    return bool(
        len(operator.array(8, "<i4")) or operator.scalar(9, "Q") or operator.scalar(11, "B")
    )


def _small_list(table: Table, number: int, dtype: str = "<i4") -> tuple[Any, ...]:
    values = table.array(number, dtype)
    if len(values) > 65_536:
        raise ValueError("a list is implausibly long")
    return tuple(values.tolist())


def _check_indices(graph: Graph) -> None:
    used = [*graph.inputs, *graph.outputs]
    for operator in graph.operators:
        used += [*operator.outputs, *(i for i in operator.inputs if i != -1)]  # -1: left out
    if not graph.inputs or not graph.outputs:
        raise ValueError("it has no input or no output")
    if min(used) < 0 or max(used) >= len(graph.tensors):
        raise ValueError("it refers to a tensor that it does not have")


def constant_integers(graph: Graph, operator: Operator, position: int) -> list[int]:
    """The values of an operator's input if it is a constant, such as an axis."""
    for index in operator.inputs[position : position + 1]:
        tensor = graph.tensors[index]
        if (
            tensor.data is not None
            and tensor.dtype in ("int32", "int64")
            and len(tensor.data) % (int(tensor.dtype[3:]) // 8) == 0
        ):
            return tensor.data.view(tensor.dtype)[:8].tolist()
    return []


def constant_reals(graph: Graph, index: int) -> list[float]:
    """The real values of a small constant, such as a factor. Empty for any other tensor."""
    source = graph.producer(index)
    if source and source.code == Op.DEQUANTIZE and source.inputs:  # as float16 weights are
        index = source.inputs[0]
    tensor = graph.tensors[index]
    if tensor.data is None or tensor.dtype not in ("float32", "float16", "uint8", "int8", "int32"):
        return []
    if len(tensor.data) > 1024 or len(tensor.data) % np.dtype(tensor.dtype).itemsize:
        return []
    values = tensor.data.view(tensor.dtype).astype(float)
    values = (values - tensor.zero_point) * tensor.scale if tensor.is_quantized else values
    return values.tolist() if np.isfinite(values).all() else []
