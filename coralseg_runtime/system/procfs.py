"""What Linux tells of a process. Each function raises OSError if the process is gone."""

from __future__ import annotations

import os
from pathlib import Path


def parent_of(pid: int) -> int:
    return int(_stat(pid)[1])


def cpu_time_s(pid: int) -> float:
    return sum(map(int, _stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def main_thread_activity(pid: int) -> tuple[bool, int]:
    """Whether it runs or waits for a core, and its CPU time so far, in ticks."""
    fields = _stat(f"{pid}/task/{pid}")
    return fields[0] == "R", sum(map(int, fields[11:13]))


def _stat(pid: int | str) -> list[str]:
    """The fields after the process's name, which may itself hold spaces."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
