"""Reads flatbuffer tables by field number.

The generated TFLite bindings would name the fields, but importing and reading through them adds
half to the time to the first result, and they do not cover the metadata schema.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

# What reading a damaged file raises.
DAMAGE = (struct.error, IndexError, ValueError, TypeError, OverflowError)


class Table:
    def __init__(self, content: bytes, position: int) -> None:
        self.position = position
        self._content = content
        vtable = position - struct.unpack_from("<i", content, position)[0]
        if vtable < 0:
            raise ValueError("a table lies outside the file")
        fields = min(32, struct.unpack_from("<H", content, vtable)[0] // 2 - 2)
        self._offsets = struct.unpack_from(f"<{fields}H", content, vtable + 4)

    @classmethod
    def root(cls, content: bytes) -> Table:
        return cls(content, struct.unpack_from("<I", content)[0])

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        """Read a number, whose type is given as a `struct` code."""
        if field >= len(self._offsets) or not self._offsets[field]:
            return default
        return struct.unpack_from("<" + code, self._content, self.position + self._offsets[field])[
            0
        ]

    def array(self, field: int, dtype: str) -> np.ndarray:
        start = self.target(field)
        if not start:
            return np.empty(0, dtype)
        length = struct.unpack_from("<I", self._content, start)[0]
        return np.frombuffer(self._content, dtype, length, start + 4)

    def text(self, field: int) -> str:
        return self.array(field, "u1")[:500].tobytes().decode("utf-8", "replace")

    def table(self, field: int) -> Table | None:
        start = self.target(field)
        return Table(self._content, start) if start else None

    def tables(self, field: int) -> list[Table]:
        offsets, first = self.array(field, "<u4"), self.target(field) + 4
        if len(offsets) > 100_000:
            raise ValueError("a list is implausibly long")
        return [
            Table(self._content, first + 4 * n + offset)
            for n, offset in enumerate(offsets.tolist())
        ]

    def target(self, field: int) -> int:
        """Where an offset field points; 0 if it is absent."""
        distance = self.scalar(field, "I")
        return distance and self.position + self._offsets[field] + distance
