"""What a command prints: its own messages on stderr, and none of the native libraries' chatter."""

from __future__ import annotations

import faulthandler
import logging
import os
import sys
import warnings
from typing import Sequence

OPENCV_SPINS = ("OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER", "OPENCV_THREAD_POOL_ACTIVE_WAIT_MAIN")
_JOURNAL_PRIORITIES = {logging.ERROR: "<3>", logging.WARNING: "<4>"}
_PREFIXES = {logging.ERROR: "error: ", logging.WARNING: "note: "}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = _PREFIXES.get(record.levelno, "") + record.getMessage()
        if sys.stderr.isatty():
            return "\r\x1b[K" + text  # over the status line, which is drawn again below
        return (_JOURNAL_PRIORITIES.get(record.levelno, "") if _is_journal() else "") + text


def set_up_console(verbose: bool) -> None:
    if not verbose:
        # FFmpeg, OpenCV and TFLite write straight to descriptor 2, often for every frame.
        sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        warnings.simplefilter("ignore")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused, and slow to start
    for variable in OPENCV_SPINS:  # or its threads spin between frames
        os.environ.setdefault(variable, "0")
    faulthandler.enable(sys.stderr)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logging.getLogger().addHandler(handler)
    _set_levels(verbose)


def become_verbose() -> None:
    """For a config file, which is read after the console is set up."""
    os.dup2(sys.stderr.fileno(), 2)
    _set_levels(verbose=True)


def _set_levels(verbose: bool) -> None:
    logging.getLogger("coralseg").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("aiohttp").setLevel(logging.DEBUG if verbose else logging.CRITICAL)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(row[column])) for row in rows) for column in range(len(rows[0]))]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths)).rstrip())


def _is_journal() -> bool:
    status = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
