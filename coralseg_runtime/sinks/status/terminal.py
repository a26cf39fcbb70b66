"""Progress on a terminal: a status line for a live run, and a bar for files."""

from __future__ import annotations

import contextlib
import os
import sys

from ...results.result import Result
from ...stream.health import Health
from ..base import Output
from .board import StatusBoard, status_text

_CLEAR_LINE = "\r\x1b[K"


class StatusLine(StatusBoard):
    def _describe(self, health: Health, result: Result | None) -> str:
        if result is None or health.state != "running":
            return health.state  # its problem has been logged
        return status_text(health, result, is_brief=self.has_several)

    def _show(self, text: str, all_are_alive: bool) -> None:
        with contextlib.suppress(OSError):  # the terminal has hung up
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            sys.stderr.write(_CLEAR_LINE + text[: columns - 1])  # a wrapped line would stay
            sys.stderr.flush()

    def close(self) -> None:
        self._show("", False)


class ProgressBar(Output):
    def __init__(self, total: int | None) -> None:
        from tqdm import tqdm

        self._bar = tqdm(total=total, unit=" frames", leave=False)

    def write(self, result: Result) -> None:
        self._bar.set_postfix_str(result.scene.device, refresh=False)
        self._bar.update()

    def close(self) -> None:
        self._bar.close()
