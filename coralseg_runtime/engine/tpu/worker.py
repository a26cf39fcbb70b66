"""The parent's side of a TPU's process: a future for each request, and one thread that reads."""

from __future__ import annotations

import array
import contextlib
import itertools
import json
import os
import select
import socket
import sys
import threading
import time
from queue import SimpleQueue
from typing import Any, NamedTuple, Sequence

from ...errors import DeviceError, SetupError
from ...system.child import Child
from ...system.locks import TPU_PROCESS
from ...system.procfs import main_thread_activity
from ..runtime import runtime_for
from .diagnosis import (
    NoneFreeError,
    OpenFailedError,
    RefusedError,
    Versions,
    death,
    failed_open,
    hang,
    stuck_open,
)
from .libedgetpu import Tpu, library_path
from .sysfs import hidden_from
from .worker_main import END_OF_OPEN

OPEN_TIMEOUT_S = 35.0  # a USB open takes 3 s, and one that fails takes 25 s
_PCI_OPEN_TIMEOUT_S = 5.0  # it loads no firmware; libedgetpu polls a dead chip without end
_MOST_COMPUTING_S = 30.0  # for a frame's layers on the CPU, beside the TPU's own deadline
_IDLE_S = 0.5  # how soon the reader learns of the deadline of a request that is never answered
_ERRORS = {e.__name__: e for e in (NoneFreeError, OpenFailedError, RefusedError, SetupError)}


class Reply:
    """A future. The standard one has a lock, which a KeyboardInterrupt can leave taken."""

    def __init__(self) -> None:
        self._outcome: SimpleQueue[dict[str, Any] | DeviceError] = SimpleQueue()

    def set(self, outcome: dict[str, Any] | DeviceError) -> None:
        self._outcome.put(outcome)

    def result(self) -> dict[str, Any]:
        """Wait for it. It is given once."""
        outcome = self._outcome.get()
        if isinstance(outcome, DeviceError):
            try:
                raise outcome
            finally:
                del outcome  # a cycle with its traceback, which would keep the dead TPU's memory
        return outcome


class _Pending(NamedTuple):
    action: str
    sent_at: float
    timeout_s: float
    computes: bool  # on the CPU too, so that a busy process is not a hung one
    reply: Reply


class Worker:
    def __init__(self) -> None:
        if sys.platform != "linux":
            raise SetupError("coralseg uses Edge TPUs on Linux only.")
        self.versions = Versions(runtime_for("edgetpu"))
        self.tpu: Tpu | None = None  # once it is open
        self.opening: Tpu | None = None  # the last that it began to open
        self.listed: list[Tpu] = []  # at its last look
        self.failure: DeviceError | None = None
        self.has_hung = False
        self.users: dict[object, threading.Event] = {}  # each event is set when the process ends
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self._child = Child.of_module(
                f"{__package__}.worker_main",
                theirs.fileno(),
                self.versions.runtime,
                name=TPU_PROCESS,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        self._lock = threading.RLock()
        self._ids = itertools.count()
        self._pending: dict[int, _Pending] = {}  # the oldest first
        self._answered_at = self._computed_at = 0.0
        self._cpu_ticks = 0
        threading.Thread(target=self._read, name="coralseg-replies", daemon=True).start()

    def open(self, wanted: str, ours: Sequence[str] = (), last: Sequence[str] = ()) -> None:
        """Open a free TPU. `ours` and `last` are paths, as for `open_tpu`."""
        # The child starts without `site`, and so does not know which environment it is in.
        found = self.request("look", OPEN_TIMEOUT_S, library=library_path()).result()
        self.versions = self.versions._replace(library=found["version"])
        self.listed = [Tpu(*tpu) for tpu in found["listed"]]
        try:
            reply = self.request(
                "open", OPEN_TIMEOUT_S, wanted=wanted, ours=ours, last=last
            ).result()
        except OpenFailedError as error:
            raise failed_open(error, self._child.lines_before(END_OF_OPEN)) from None
        except NoneFreeError:
            hidden = [] if self.listed else hidden_from([])
            if hidden:
                raise NoneFreeError(". ".join(hidden[0])) from None
            raise
        self.tpu = Tpu(*reply["tpu"])

    def request(
        self,
        action: str,
        timeout_s: float,
        descriptor: int | None = None,
        *,
        computes: bool = False,
        **fields: Any,
    ) -> Reply:
        """Any thread may ask. Each deadline starts when the request before it is answered."""
        reply = Reply()
        rights = []
        if descriptor is not None:
            rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))]
        with self._lock:
            if self.failure:
                reply.set(self._error())
                return reply
            number, sent_at = next(self._ids), time.perf_counter()
            message = json.dumps({"id": number, "action": action, **fields}).encode()
            with contextlib.suppress(OSError):  # the reader finds that it has died, and why
                self._socket.sendmsg([message], rights, socket.MSG_NOSIGNAL)
            # Noted last: an interrupt must not leave a deadline for a request that was never sent.
            self._pending[number] = _Pending(action, sent_at, timeout_s, computes, reply)
        return reply

    def fail(self, error: DeviceError) -> DeviceError:
        """End the process. Everyone who used it is given the first reason."""
        self.failure = self.failure or error
        self._child.stop()
        return self._error()

    def close(self) -> None:
        self.failure = self.failure or DeviceError("The Edge TPU was closed.")
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)  # it then closes the device and exits
        self._child.stop(grace_s=0.3 if self.tpu else 0.0)

    def _error(self) -> DeviceError:
        return type(self.failure or DeviceError())(str(self.failure))

    def _read(self) -> None:
        try:
            self.fail(self._read_until_lost())
        finally:
            with self._lock:
                self._socket.close()
                pending, self._pending = self._pending, {}
            for request in pending.values():
                request.reply.set(self._error())
            for ended in list(self.users.values()):
                ended.set()

    def _read_until_lost(self) -> DeviceError:
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        while True:
            oldest, wait_s = self._oldest(), _IDLE_S
            if oldest:
                wait_s = self._deadline(oldest) - time.perf_counter()
            if poll.poll(1000 * min(max(0.0, wait_s), _IDLE_S)):
                if not self._take_reply():
                    break
            elif oldest:
                is_computing = oldest.computes and self._is_computing()
                if is_computing:
                    latest = self._started_at(oldest) + _MOST_COMPUTING_S
                    self._computed_at = min(time.perf_counter(), latest)
                if time.perf_counter() >= self._deadline(oldest):
                    self.has_hung = True
                    if oldest.action == "open" and self.opening:
                        return stuck_open(self.opening, oldest.timeout_s)
                    return hang(oldest.timeout_s, _MOST_COMPUTING_S * is_computing)
        self._child.stop(grace_s=0.5)
        oldest = self._oldest()
        return death(self._child, bool(oldest and oldest.action != "invoke"), self.versions)

    def _take_reply(self) -> bool:
        """False once the process has ended."""
        try:
            reply = json.loads(self._socket.recv(65_536))
        except (OSError, ValueError):
            return False
        if "opening" in reply:
            self._begin_opening(reply["id"], Tpu(*reply["opening"]))
            return True
        with self._lock:
            request = self._pending.pop(reply["id"], None)
        now = time.perf_counter()
        if request and "error" in reply:
            request.reply.set(_ERRORS.get(reply["kind"], DeviceError)(reply["error"]))
        elif request:
            request.reply.set({**reply, "seconds": now - self._started_at(request)})
        self._answered_at = now
        return True

    def _begin_opening(self, number: int, tpu: Tpu) -> None:
        """Each TPU that is tried gets the time that its kind needs."""
        self.opening, self._answered_at = tpu, time.perf_counter()
        timeout_s = _PCI_OPEN_TIMEOUT_S if tpu.kind == "pci" else OPEN_TIMEOUT_S
        with self._lock:
            if number in self._pending:
                self._pending[number] = self._pending[number]._replace(timeout_s=timeout_s)

    def _is_computing(self) -> bool:
        """Since the last look. The thread that invokes sleeps while it waits for the TPU."""
        before = self._cpu_ticks
        try:
            is_running, self._cpu_ticks = main_thread_activity(self._child.process.pid)
        except OSError:
            return False
        return is_running or self._cpu_ticks != before

    def _deadline(self, request: _Pending) -> float:
        return max(self._started_at(request), self._computed_at) + request.timeout_s

    def _oldest(self) -> _Pending | None:
        with self._lock:
            return next(iter(self._pending.values()), None)

    def _started_at(self, request: _Pending) -> float:
        return max(request.sent_at, self._answered_at)
