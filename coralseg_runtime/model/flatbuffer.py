"""Reads flatbuffer tables by field number.

The generated TFLite bindings would name the fields, but they take longer to import than a model
takes to load, and they do not cover the metadata schema.
"""

from __future__ import annotations

import struct
from typing import Any

import flatbuffers
import numpy as np

# What reading a damaged file raises. The flatbuffers library reports a bad offset as TypeError.
DAMAGE = (struct.error, IndexError, ValueError, TypeError, OverflowError)


class Table:
    def __init__(self, content: bytes, position: int) -> None:
        self.position = position
        self._content = content
        self._table = flatbuffers.table.Table(content, position)

    @classmethod
    def root(cls, content: bytes) -> Table:
        return cls(content, struct.unpack_from("<I", content)[0])

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        """Read a number, whose type is given as a `struct` code."""
        offset = self._offset(field)
        if not offset:
            return default
        return struct.unpack_from("<" + code, self._content, self.position + offset)[0]

    def array(self, field: int, dtype: str) -> np.ndarray:
        offset = self._offset(field)
        if not offset:
            return np.empty(0, dtype)
        length, start = self._table.VectorLen(offset), self._table.Vector(offset)
        return np.frombuffer(self._content, dtype, length, start)

    def text(self, field: int) -> str:
        return self.array(field, "u1")[:500].tobytes().decode("utf-8", "replace")

    def table(self, field: int) -> Table | None:
        offset = self._offset(field)
        if not offset:
            return None
        return Table(self._content, self._table.Indirect(self.position + offset))

    def tables(self, field: int) -> list[Table]:
        offsets = self.array(field, "<u4")
        if len(offsets) > 100_000:
            raise ValueError("a list is implausibly long")
        start = self._table.Vector(self._offset(field)) if len(offsets) else 0
        return [
            Table(self._content, start + 4 * index + offset)
            for index, offset in enumerate(offsets.tolist())
        ]

    def _offset(self, field: int) -> int:
        return self._table.Offset(4 + 2 * field)
