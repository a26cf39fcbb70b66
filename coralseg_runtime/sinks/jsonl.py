"""A line of JSON for each result."""

from __future__ import annotations

import contextlib
import json
import time
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import OutputError
from ..result import Segmentation
from .base import Sink


def latency_ms(result: Segmentation, is_live: bool) -> float:
    """From capture to now. A file's frames are read ahead, so for them only the work counts."""
    return 1000 * result.age_s if is_live else sum(result.timings.values())


def as_record(result: Segmentation, is_live: bool) -> dict[str, Any]:
    frame = result.frame
    coverage = {name: round(share, 8) for name, share in result.coverages().items()}
    record = {
        "sequence": frame.sequence,
        "time": round(time.time() - result.age_s, 3),
        "device": result.device,
        "latency_ms": round(latency_ms(result, is_live), 2),
        "width": frame.image.shape[1],
        "height": frame.image.shape[0],
        "coverage": coverage,
        "path": frame.path,
        "position_s": frame.position_s and round(frame.position_s, 3),
    }
    return {key: value for key, value in record.items() if value is not None}


class JsonLines(Sink):
    def __init__(self, path: Path | None, is_live: bool) -> None:
        """Without a path, it writes to standard output."""
        self._path, self._is_live = path, is_live
        self._file: BinaryIO | None = None

    def write(self, result: Segmentation) -> None:
        line = json.dumps(as_record(result, self._is_live)).encode() + b"\n"
        written = 0
        try:
            # Opened only now, so that a run that never starts leaves an older file alone.
            self._file = self._file or open(self._path or 1, "wb", 0, closefd=bool(self._path))  # noqa: SIM115
            while written < len(line):
                written += self._file.write(line[written:])
        except BrokenPipeError:
            raise OutputError(
                "The program that read the JSON lines closed its pipe, so the run ends."
            ) from None
        except OSError as error:
            if self._file and written:
                with contextlib.suppress(OSError):  # leave only whole lines
                    self._file.truncate(self._file.tell() - written)
            raise OutputError(
                f"Cannot write {self._path or 'standard output'}: {error.strerror}. "
                "Free some space, or choose another place."
            ) from None

    def close(self) -> None:
        if self._file:
            self._file.close()
