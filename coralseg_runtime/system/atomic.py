"""Writes a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import threading
from pathlib import Path
from typing import Iterator

PARTIAL_NAME = r"\.\d+-\d+\.partial"  # what a power cut may leave beside the file


@contextlib.contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """Gives a path to write to, which then takes the place of `path`. Raises OSError.

    Unless it is `durable`, which is slow, a power cut could leave the name on an empty file.
    """
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with partial.open("rb") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    with replacing(path, durable) as partial:
        partial.write_bytes(content)
