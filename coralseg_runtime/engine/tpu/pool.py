"""The engine for a compiled model: its TPUs while any is up, and else the CPU if allowed."""

from __future__ import annotations

import logging
import os
import threading
from contextlib import contextmanager
from typing import Iterator

from ...errors import CoralSegError, DeviceError, ModelError, SetupError
from ...model.loading import Model
from ...model.plan import plans_for
from ..base import Engine, Status
from ..leases import Requester, Slot
from ..options import EngineOptions
from ..runner import Runner, load_on_cpu
from .program import Programs
from .supervisor import Supervisor

log = logging.getLogger("coralseg")


class TpuPool(Engine):
    def __init__(self, model: Model, options: EngineOptions) -> None:
        super().__init__()
        self._options = options
        self._programs = Programs(plans_for(model.description, options.optimize), options.threads)
        self._twin = model.twin if options.device == "auto" else None
        self._cpu: Runner | None = None  # made on first need: a board has little memory
        self._cpu_lock = threading.Lock()
        self._tpus: list[Supervisor] = []
        self._tpus_lock = threading.RLock()
        self._has_started = False
        try:
            self._start(model)
        except BaseException:
            self.close()
            raise

    @property
    def most_tries(self) -> int:
        # A TPU may be back, and fail again, before the twin has loaded or has a place free.
        return 2 * len(self._tpus) + 1 if self._twin else len(self._tpus)

    @contextmanager
    def lease(self, requester: Requester) -> Iterator[Slot]:
        self.check_open()
        slot, had_twin = None, bool(self._twin)  # another thread may give it up meanwhile
        try:
            if not self._up():
                self._load_twin()
            with super().lease(requester) as slot:
                yield slot
        except (ModelError, SetupError, MemoryError) as error:
            if not had_twin or (slot and slot.runner.device != "cpu"):
                raise
            self._do_without_twin(error)
            raise self._why_none() from None

    def wait_for_device(self, requester: Requester, timeout_s: float) -> bool:
        def has_device() -> bool:
            return bool(self._twin or self._up())

        def is_pointless() -> bool:
            return requester.has_left or self._is_closed or self._has_given_up()

        self._leases.wait_for(lambda: has_device() or is_pointless(), timeout_s)
        return has_device()

    def status(self) -> Status:
        is_on_cpu = self._twin and not self._up()
        return Status("cpu" if is_on_cpu else "edgetpu", tuple(tpu.health() for tpu in self._tpus))

    def close(self) -> None:
        if self._pid != os.getpid():  # the TPUs are the parent's
            return
        super().close()
        self._cpu = None
        with self._tpus_lock:  # one may be on its way
            tpus = list(self._tpus)
        for tpu in tpus:
            tpu.close()

    def _start(self, model: Model) -> None:
        self._grow_to(self._options.tpus if isinstance(self._options.tpus, int) else 1)
        self._leases.wait_for(lambda: all(tpu.has_tried for tpu in self._tpus))
        if not any(tpu.has_been_up for tpu in self._tpus):
            self._start_without_tpu(model)
        self._has_started = True
        down = [tpu.error for tpu in self._tpus if not tpu.runner]
        if down:
            self._announce(self._why_none() if not self._up() else down[0])

    def _start_without_tpu(self, model: Model) -> None:
        error = self._why_none()
        if isinstance(error, ModelError):
            raise error
        can_wait = self._options.wait and not self._has_given_up()
        if self._options.device == "auto":
            try:
                self._twin = model.fetch_twin()
            except ModelError as no_twin:
                error = type(error)(f"{error} {no_twin}")
        if not (self._twin or can_wait):
            raise error
        try:
            self._load_twin()
        except ModelError as failure:
            if not can_wait:
                raise
            self._do_without_twin(failure)

    def _grow_to(self, count: int) -> None:
        with self._tpus_lock:
            while len(self._tpus) < count and not self._is_closed:
                self._tpus.append(Supervisor(self._programs, self._options, self._on_change))

    def _on_change(self, tpu: Supervisor, was_lost: bool) -> None:
        if self._options.tpus == "all":
            self._grow_to(tpu.devices_seen)
        self._leases.wake()
        if was_lost:
            self._announce(tpu.error)
        elif tpu.runner and self._has_started:
            name = f" {tpu.health().name}" if len(self._tpus) > 1 else ""
            log.warning("The Edge TPU%s is up, and results come from it.", name)
        elif tpu.has_given_up and self._has_started:
            log.warning("The Edge TPU is not tried again. %s", tpu.error)

    def _announce(self, error: CoralSegError) -> None:
        if self._up():
            log.warning("Using %d of %d Edge TPUs. %s", len(self._up()), len(self._tpus), error)
        elif self._twin:
            log.warning("Falling back to the CPU, with %s. %s", self._twin.name, error)
        else:
            log.warning("Waiting for the Edge TPU. %s", error)

    def _load_twin(self) -> None:
        with self._cpu_lock:
            if self._twin and not self._cpu:
                self._cpu = load_on_cpu(self._twin, self._options.threads, self._options.optimize)

    def _do_without_twin(self, error: Exception) -> None:
        with self._cpu_lock:
            if self._twin:
                reason = str(error) or "There is too little memory for it."
                log.warning("There is no CPU fallback, so the Edge TPU is waited for. %s", reason)
            self._twin = self._cpu = None

    def _runners(self) -> list[Runner]:
        cpu = self._cpu
        runners = self._up() or ([cpu] if cpu else [])
        if not runners:
            raise DeviceError(str(self._why_none())) if self._twin else self._why_none()
        return runners

    def _up(self) -> list[Runner]:
        return [runner for runner in (tpu.runner for tpu in self._tpus) if runner]

    def _why_none(self) -> CoralSegError:
        errors = [tpu.error for tpu in self._tpus]
        kind = type(errors[0]) if self._has_given_up() else DeviceError
        return kind(" ".join(dict.fromkeys(map(str, errors))))

    def _has_given_up(self) -> bool:
        return all(tpu.has_given_up for tpu in self._tpus)

    def _go_on_in_child(self) -> bool:
        if not self._cpu or any(tpu.has_been_up for tpu in self._tpus):
            return False
        self._tpus = []  # whose threads stayed behind
        return True
