"""Locks and opens a free TPU. Call this only in a process that may crash, and that ends with it."""

from __future__ import annotations

import os
import socket
from contextlib import ExitStack
from typing import Any, Callable, NamedTuple, Sequence

from ...errors import DeviceError
from ...system.locks import lock, lock_holder, unlock
from ..runtime import import_runtime
from .bridge import load_delegate
from .diagnosis import NoneFreeError, OpenFailedError
from .libedgetpu import UNLISTED, Library, Tpu
from .ownership import other_holder
from .sysfs import device_node, missing_node


class OpenTpu(NamedTuple):
    delegate: Any
    tpu: Tpu
    locks: list[socket.socket]  # a second opener would reset the device under us


def open_tpu(
    library: Library,
    runtime: str,
    wanted: str,
    ours: Sequence[str] = (),
    last: Sequence[str] = (),
    announce: Callable[[Tpu], object] = lambda tpu: None,
) -> OpenTpu:
    """`ours` are the paths of TPUs that this program has open already, and `last` of those to
    try last. `announce` is called before each try, which may never return.
    """
    import_runtime(runtime)  # first, as it takes a while, and a stick may appear meanwhile
    listed, problems = library.devices(), []
    # The listing can be empty where an open still works, as in a container without sysfs.
    unlisted = Tpu(wanted.partition(":")[0], UNLISTED, wanted, 0, wanted)
    candidates = [tpu for tpu in listed if tpu.answers_to(wanted)] if listed else [unlisted]
    candidates.sort(key=lambda tpu: tpu.path in last)
    error: type[DeviceError] = NoneFreeError
    for tpu in (tpu for tpu in candidates if tpu.path not in ours):
        announce(tpu)
        try:
            return _open(library, runtime, tpu)
        except (NoneFreeError, OpenFailedError) as problem:
            problems.append(str(problem))
            error = OpenFailedError if isinstance(problem, OpenFailedError) else error
    if problems:
        raise error(" ".join(problems))
    if candidates:
        raise NoneFreeError("No further Edge TPU was found. Plug one in, or lower --tpus.")
    names = ", ".join(tpu.name for tpu in listed)
    raise NoneFreeError(f"There is no Edge TPU {wanted}. Use one of {names}.")


def _open(library: Library, runtime: str, tpu: Tpu) -> OpenTpu:
    obstacle = tpu.kind == "usb" and missing_node(tpu)  # only a stick is listed without its node
    if obstacle:
        raise NoneFreeError(". ".join(obstacle))
    node = device_node(tpu)
    if node and not os.access(node, os.R_OK | os.W_OK):  # libedgetpu would try for 25 s
        group = "plugdev" if tpu.kind == "usb" else "apex"
        raise NoneFreeError(
            f"No permission to open {node}. Join the group {group} and log in again, "
            "or run `coralseg doctor`."
        )
    held = lock(tpu.path)
    with ExitStack() as on_failure:
        if held:
            on_failure.callback(unlock, held)
        holder = other_holder(tpu) if held else lock_holder(tpu.path) or "another process"
        if holder or not held:
            name = f"The Edge TPU {tpu.name}".rstrip()
            raise NoneFreeError(f"{name} is in use by {holder}. Stop that first.")
        before = {other.path: other for other in library.devices()}  # another's open takes long
        if tpu.path != UNLISTED and tpu.path not in before:
            raise _not_found()
        device = before.get(tpu.path, tpu).library_name
        library.explain_failures(True)
        try:
            delegate = load_delegate(runtime, library.path, {"device": device} if device else {})
        except ValueError:  # the same error, whatever the cause
            raise _not_found() if tpu.path == UNLISTED else _did_not_open(tpu) from None
        finally:
            library.explain_failures(False)
        on_failure.pop_all()

    # A stick can come back on another bus once it has its firmware.
    paths = [other.path for other in library.devices()]
    new = [path for path in paths if path not in before]
    moved = lock(new[0]) if new and tpu.path not in paths else None
    if moved:
        return OpenTpu(delegate, tpu._replace(path=new[0]), [held, moved])
    return OpenTpu(delegate, tpu, [held])


def _not_found() -> NoneFreeError:
    return NoneFreeError(
        "No Edge TPU was found. Check that it is plugged in, or run `coralseg doctor`."
    )


def _did_not_open(tpu: Tpu) -> OpenFailedError:
    remedy = "Replug it" if tpu.kind == "usb" else "Look for apex in `dmesg` and reboot"
    return OpenFailedError(
        f"The Edge TPU {tpu.name} did not open. {remedy}, or run `coralseg doctor`."
    )
