"""Measures time by stage, and the CPU time and memory of a process with its descendants."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from ...system.procfs import cpu_time_s, parent_of


class Stopwatch:
    def __init__(self) -> None:
        self.stages_ms: dict[str, float] = {}
        self._lap_started = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.stages_ms[stage], self._lap_started = 1000 * (now - self._lap_started), now


class Usage(NamedTuple):
    cpu_s_by_name: dict[str, float]  # this process is "coralseg"
    memory_mb: float  # resident; pages that the processes share count once for each
    peak_mb: float

    @property
    def cpu_s(self) -> float:
        return sum(self.cpu_s_by_name.values())


def usage() -> Usage:
    """Without /proc, only this process's CPU time is known."""
    times = os.times()
    cpu_s, memory_kb = {"coralseg": time.process_time()}, {"VmRSS": 0, "VmHWM": 0}
    if times.children_user or times.children_system:  # such as a worker that was replaced
        cpu_s["ended"] = times.children_user + times.children_system
    for pid in [os.getpid(), *child_pids()]:
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text(errors="replace")
            if pid != os.getpid():
                name = status.splitlines()[0].partition("\t")[2]
                name = "ffmpeg" if name.startswith("ffmpeg") else name  # less its platform
                cpu_s[name] = cpu_s.get(name, 0.0) + cpu_time_s(pid)
            for key, kb in re.findall(r"(VmRSS|VmHWM):\s*(\d+)", status):
                memory_kb[key] += int(kb)
    return Usage(cpu_s, memory_kb["VmRSS"] * 1024 / 1e6, memory_kb["VmHWM"] * 1024 / 1e6)


def child_pids() -> list[int]:
    """Theirs too: a program may be started through a script."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(folder.name)] = parent_of(int(folder.name))
    family = [os.getpid()]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family[1:]
