"""Progress on a terminal, and for systemd."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Sequence

from ...core.outputs import Output, Outputs
from ...core.result import Result
from ...core.settings import Run
from ...core.stream.base import StreamCore
from ...core.stream.health import Health
from ...system.service import notify
from .board import StatusBoard, status_text

_CLEAR_LINE = "\r\x1b[K"


class RunStatus(Outputs):
    def __init__(self, run: Run) -> None:
        prints = run.wants_default_output and all(run.files)
        prints = prints or any(getattr(camera, "jsonl", None) == "-" for camera in run.cameras)
        self._has_terminal = sys.stderr.isatty() and not (prints and sys.stdout.isatty())
        self._boards: list[StatusBoard] = []

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        files, bars = streams[0].files, []
        if self._has_terminal and files and len(streams) == 1:
            counts = filter(None, (files.count, streams[0].settings.frames))
            bars.append(ProgressBar(min(counts, default=None)))
        elif self._has_terminal:
            self._boards.append(StatusLine(streams))
        if os.environ.get("NOTIFY_SOCKET"):
            self._boards.append(Notifier(streams))
        return [[*bars, *(board.output_for(each) for board in self._boards)] for each in streams]

    def close(self) -> None:
        for board in self._boards:
            board.close()


class Notifier(StatusBoard):
    """Pings come from the loops that handle results, never from a timer, so a hang ends them."""

    def __init__(self, streams: Sequence[StreamCore]) -> None:
        super().__init__(streams)
        notify("READY=1", f"STATUS={self.text}")

    def _describe(self, health: Health, result: Result | None) -> str:
        if result is None or health.state != "running":
            return f"{health.state}: {health.problem}" if health.problem else health.state
        return " | ".join(filter(None, (status_text(health, result), health.problem)))

    def _show(self, text: str, all_are_alive: bool) -> None:
        notify(*["WATCHDOG=1"] * all_are_alive, f"STATUS={text}")

    def close(self) -> None:
        notify("STOPPING=1")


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
    is_in_step = True

    def __init__(self, total: int | None) -> None:
        from tqdm import tqdm

        self._bar = tqdm(total=total, unit=" frames", leave=False)

    def write(self, result: Result) -> None:
        self._bar.set_postfix_str(result.device, refresh=False)
        self._bar.update()

    def close(self) -> None:
        self._bar.close()
