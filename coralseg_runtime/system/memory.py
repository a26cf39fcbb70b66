"""How much memory is left, and the message when a picture does not fit in it."""

from __future__ import annotations

import contextlib
import ctypes
import math
import re
from pathlib import Path
from typing import Iterator

import cv2

from ..errors import CoralSegError, InputError

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_REMEDY = "Shrink it first, or free some memory."
_LEAST_CHECKED_BYTES = 20_000_000  # a smaller need is not worth reading /proc for
# A control group's folder, the file with its limit, and the statistic of what cannot be reclaimed
_CGROUP_V2 = ("sys/fs/cgroup", "memory.max", "anon")
_CGROUP_V1 = ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss")


def check_fits(name: str, size_hw: tuple[int, ...], bytes_per_pixel: float) -> None:
    """Beforehand, since Linux kills a process that takes too much, and gives it no error."""
    needed = size_hw[0] * size_hw[1] * bytes_per_pixel
    free = free_bytes() if needed >= _LEAST_CHECKED_BYTES else math.inf
    if needed > free:
        raise InputError(
            f"{name} is {size_hw[1]}x{size_hw[0]}, which needs about {needed / 1e6:.0f} MB of "
            f"memory, and {max(free, 0) / 1e6:.0f} MB is free. {_REMEDY}"
        )


@contextlib.contextmanager
def reporting_memory(
    name: str, size_hw: tuple[int, ...], kind: type[CoralSegError] = InputError
) -> Iterator[None]:
    """Turns each library's way of running out of memory into one message."""
    try:
        yield
    except (MemoryError, cv2.error, OSError) as error:
        if isinstance(error, MemoryError) or re.search(
            "(Insufficient|out of|allocate) memory|bad_alloc", str(error)
        ):
            raise kind(
                f"Out of memory for {name}, which is {size_hw[1]}x{size_hw[0]}. {_REMEDY}"
            ) from None
        raise


def share_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread: megabytes, for dozens of threads."""
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def keep_no_freed_pictures() -> None:
    """From now on glibc gives each block of a megabyte back, at the price of page faults."""
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 1_000_000)


def release_freed_memory() -> None:
    """glibc keeps what a picture's decoder has freed, beside the larger arrays that follow."""
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))


def free_bytes(root: Path = Path("/")) -> float:
    """The least that the machine, a control group and `ulimit` leave. Infinite if unknown."""
    machine, status, limits = (
        _read(root / "proc" / n) for n in ("meminfo", "self/status", "self/limits")
    )
    room = [
        1024 * (_number(machine, "MemAvailable:") + _number(machine, "SwapFree:")),
        _number(limits, "Max address space") - 1024 * _number(status, "VmSize:", 0),
        _number(limits, "Max data size") - 1024 * _number(status, "VmData:", 0),
    ]
    groups = re.findall(r"^\d+:(memory|):/(.*)$", _read(root / "proc/self/cgroup"), re.MULTILINE)
    for controller, group in groups:
        mount, limit_file, statistic = _CGROUP_V1 if controller else _CGROUP_V2
        for folder in (root / mount / part for part in (Path(group), *Path(group).parents)):
            used = _number(_read(folder / "memory.stat"), statistic + " ", 0)
            room.append(_number(_read(folder / limit_file), "") - used)
    return min(room)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _number(text: str, key: str, default: float = math.inf) -> float:
    found = re.search(rf"^{key}[ \t]*(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else default
