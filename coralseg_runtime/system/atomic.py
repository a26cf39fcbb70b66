"""Writes a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import threading
from pathlib import Path

PARTIAL_NAME = r"\.\d+-\d+\.partial"  # what a power cut may leave beside the file


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    """Makes its folder too. Raises OSError.

    Unless it is `durable`, which is slow, a power cut could leave the name on an empty file.
    """
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
