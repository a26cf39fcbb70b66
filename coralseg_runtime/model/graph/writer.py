"""Turns a Graph back into the bytes of a .tflite file.

A flatbuffer is built from its end to its start, so the original file goes in first, whole. The new
tables then point into it for all that did not change, including options of operators unknown here.
"""

from __future__ import annotations

from typing import Any, Sequence

import flatbuffers
import numpy as np

from .flatbuffer import Table
from .structure import DTYPES, METADATA_NAME, Graph, Operator, Tensor

_ALIGNMENT = 16  # which kernels expect of weights
_ROOM_FOR_TABLES = 500_000
_OFFSET = "offset"
_SLOT_WRITERS = {
    "b": "PrependInt8Slot",
    "B": "PrependUint8Slot",
    "i": "PrependInt32Slot",
    "I": "PrependUint32Slot",
    "f": "PrependFloat32Slot",
    _OFFSET: "PrependUOffsetTRelativeSlot",
}


def write_graph(graph: Graph) -> bytes:
    return _Writer(graph).finish()


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        added = [t.data.nbytes for t in graph.tensors if t.data is not None and not t.stored]
        # Room for it all, since a builder that runs out doubles its memory.
        self._builder = flatbuffers.Builder(len(graph.content) + sum(added) + _ROOM_FOR_TABLES)
        self._builder.Prep(_ALIGNMENT, len(graph.content))
        self._original_start = self._builder.CreateByteVector(graph.content) - 4
        self._buffers = [self._table()]  # by convention, buffer 0 is empty
        if graph.content:
            self._buffers = [self._original(t) for t in Table.root(graph.content).tables(4)]
        self._codes: dict[tuple[int, str, int], int] = {}

    def finish(self) -> bytes:
        graph = self._graph
        subgraph = self._table(
            (_OFFSET, self._list([self._tensor(tensor) for tensor in graph.tensors])),
            (_OFFSET, self._vector(graph.inputs, "<i4")),
            (_OFFSET, self._vector(graph.outputs, "<i4")),
            (_OFFSET, self._list([self._operator(operator) for operator in graph.operators])),
        )
        metadata = self._list([self._metadata()]) if graph.metadata else 0
        model = self._table(
            ("I", 3),  # the schema's version
            (_OFFSET, self._list([self._code(*code) for code in self._codes])),
            (_OFFSET, self._list([subgraph])),
            (_OFFSET, 0),
            (_OFFSET, self._list(self._buffers)),
            (_OFFSET, 0),
            (_OFFSET, metadata),
        )
        self._builder.Finish(model, file_identifier=b"TFL3")
        return bytes(memoryview(self._builder.Bytes)[self._builder.Head() :])

    def _tensor(self, tensor: Tensor) -> int:
        if tensor.stored:
            return self._original(tensor.stored)
        buffer = quantization = 0
        if tensor.data is not None:
            buffer = self._buffer(np.ascontiguousarray(tensor.data).reshape(-1).view("u1"))
        if tensor.scales:
            quantization = self._table(
                (_OFFSET, 0),
                (_OFFSET, 0),
                (_OFFSET, self._vector(tensor.scales, "<f4")),
                (_OFFSET, self._vector(tensor.zero_points, "<i8")),
                ("B", 0),
                (_OFFSET, 0),
                ("i", tensor.quantized_axis),
            )
        return self._table(
            (_OFFSET, self._vector(tensor.shape, "<i4")),
            ("B", DTYPES.index(tensor.dtype)),
            ("I", buffer),
            (_OFFSET, self._builder.CreateString(tensor.name)),
            (_OFFSET, quantization),
        )

    def _metadata(self) -> int:
        buffer = self._buffer(np.frombuffer(self._graph.metadata, "u1"))
        return self._table((_OFFSET, self._builder.CreateString(METADATA_NAME)), ("I", buffer))

    def _buffer(self, data: np.ndarray) -> int:
        self._buffers.append(self._table((_OFFSET, self._vector(data, "u1"))))
        return len(self._buffers) - 1

    def _operator(self, operator: Operator) -> int:
        code = (operator.code, operator.custom_name, operator.version)
        options = custom_options = 0
        if isinstance(operator.options, Table):
            options = self._original(operator.options)
        elif operator.options is not None:
            options = self._table(*operator.options)
        if operator.custom_options_at:
            custom_options = self._original_start - operator.custom_options_at
        return self._table(
            ("I", self._codes.setdefault(code, len(self._codes))),
            (_OFFSET, self._vector(operator.inputs, "<i4")),
            (_OFFSET, self._vector(operator.outputs, "<i4")),
            ("B", operator.options_type),
            (_OFFSET, options),
            (_OFFSET, custom_options),
        )

    def _code(self, code: int, custom_name: str, version: int) -> int:
        name = self._builder.CreateString(custom_name) if custom_name else 0
        return self._table(("b", min(code, 127)), (_OFFSET, name), ("i", version), ("i", code))

    def _original(self, table: Table) -> int:
        return self._original_start - table.position

    def _table(self, *fields: tuple[str, Any]) -> int:
        self._builder.StartObject(len(fields))
        for number, (code, value) in enumerate(fields):
            default = 0 if code == _OFFSET else None  # numbers are always written
            getattr(self._builder, _SLOT_WRITERS[code])(number, value, default)
        return self._builder.EndObject()

    def _vector(self, values: Any, dtype: str) -> int:
        array = np.asarray(values, dtype)
        self._builder.Prep(_ALIGNMENT, array.nbytes)
        return self._builder.CreateNumpyVector(array)

    def _list(self, tables: Sequence[int]) -> int:
        self._builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self._builder.PrependUOffsetTRelative(table)
        return self._builder.EndVector()
