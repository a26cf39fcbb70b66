"""An engine leases places on whichever devices can run its model at the moment."""

from __future__ import annotations

import ctypes
import os
import weakref
from abc import ABC, abstractmethod
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterator, NamedTuple

from ..errors import CoralSegError, UsageError
from .leases import Leases, Requester, Slot
from .runner import Runner

if TYPE_CHECKING:
    from .runner import Device


@dataclass(frozen=True)
class TpuHealth:
    name: str  # such as "usb:0"; empty until one has been found
    is_up: bool
    frames: int  # inferences, for all streams of the Segmenter
    restarts: int
    problem: str | None
    is_present: bool = True  # False on a machine that has shown no sign of a TPU


class Status(NamedTuple):
    device: Device  # where the next frame would run
    tpus: tuple[TpuHealth, ...] = ()


class Engine(ABC):
    def __init__(self) -> None:
        self._leases = Leases()
        self._pid = os.getpid()
        self._is_closed = False
        _engines.add(self)

    @property
    def most_tries(self) -> int:
        """How many devices a frame is tried on before any is waited for."""
        return 1

    @contextmanager
    def lease(self, requester: Requester) -> Iterator[Slot]:
        """Wait for a turn. DeviceError if no device works."""
        self.check_open()
        with self._leases.lease(requester, self._open_runners) as slot:
            yield slot

    def dismiss(self, requester: Requester) -> None:
        """End its waits, for a turn or for a device."""
        requester.has_left = True
        self._leases.wake()

    def wait_for_device(self, requester: Requester, timeout_s: float) -> bool:
        """After a DeviceError: False if no device is back by then, or nothing can bring one."""
        return False

    @abstractmethod
    def status(self) -> Status: ...

    def check_open(self) -> None:
        if self._is_closed:
            raise UsageError("The Segmenter is closed. Use it inside its `with` block.")
        if self._pid != os.getpid():
            if not self._go_on_in_child():
                raise inherited("Segmenter")
            self._leases, self._pid = Leases(), os.getpid()  # their holders stayed behind

    def close(self) -> None:
        """Safe in a signal handler, and while other threads hold leases."""
        self._is_closed = True
        self._leases.wake()

    @abstractmethod
    def _runners(self) -> list[Runner]: ...

    @abstractmethod
    def _go_on_in_child(self) -> bool:
        """After a fork. False if it uses a TPU, which stays the parent's."""

    def _open_runners(self) -> list[Runner]:
        self.check_open()
        return self._runners()


class FixedEngine(Engine):
    """One runner that nothing supervises: the CPU, or the program's own interpreter."""

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._held, self._device = [runner], runner.device

    def status(self) -> Status:
        return Status(self._device)

    def close(self) -> None:
        super().close()
        self._held = []  # frees the interpreter

    def _runners(self) -> list[Runner]:
        runners = self._held
        self.check_open()  # it may just have been closed
        return runners

    def _go_on_in_child(self) -> bool:
        return self._device == "cpu"


def inherited(name: str) -> CoralSegError:
    return UsageError(
        f"This {name} was made before a fork, and belongs to the parent process. "
        "Make a new Segmenter in the child."
    )


def _keep_inherited() -> None:
    """To free an interpreter is to wait for its threads, and a fork has left those behind.

    So a child holds on to what its parent's engines hold, even through its own exit.
    """
    held = [dict(vars(engine)) for engine in _engines]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_inherited)
