"""Keeps a model loaded on one TPU: restarts the TPU's process whenever it ends, with back-off."""

from __future__ import annotations

import threading
from typing import Callable

import numpy as np

from ...errors import CoralSegError, DeviceError, ModelError, SetupError
from ...system.backoff import Backoff
from ..base import TpuHealth
from ..options import EngineOptions, tpu_name
from ..runner import first_that_loads
from .diagnosis import NoneFreeError, RefusedError, StuckError
from .program import Programs
from .runner import TpuRunner
from .sharing import open_workers
from .sysfs import is_any_plugged_in
from .worker import Worker

_REST_S = 20.0  # between opens of a dead chip, each of which spins a core


class Supervisor:
    """`on_change` is called after each attempt, and with True when a working TPU is lost."""

    def __init__(
        self,
        programs: Programs,
        options: EngineOptions,
        on_change: Callable[[Supervisor, bool], None],
    ) -> None:
        self.has_tried = self.has_been_up = self.has_given_up = self._is_present = False
        self.devices_seen = 0  # of the wanted kind, at the last look
        self._programs, self._options, self._on_change = programs, options, on_change
        self._error: CoralSegError = DeviceError("The Edge TPU is being opened.")
        self._runner: TpuRunner | None = None  # the latest, even once it has failed
        self._worker: Worker | None = None
        self._earlier_invokes = self._restarts = 0
        self._closed, self._ended = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="coralseg-tpu", daemon=True)
        self._thread.start()

    @property
    def runner(self) -> TpuRunner | None:
        """None while the TPU is gone; `error` then says why."""
        runner = self._runner
        return runner if runner and not runner.worker.failure else None

    @property
    def error(self) -> CoralSegError:
        runner, worker = self._runner, self._worker
        return (worker and runner and runner.worker is worker and worker.failure) or self._error

    def health(self) -> TpuHealth:
        runner, is_up = self._runner, bool(self.runner)
        is_present = self._is_present or self.has_been_up
        is_missed = not is_up and (is_present or self._options.expects_tpu)
        return TpuHealth(
            name=runner.worker.tpu.name if runner and runner.worker.tpu else "",
            is_up=is_up,
            frames=self._earlier_invokes + (runner.invokes if runner else 0),
            restarts=self._restarts,
            problem=str(self.error) if is_missed else None,
            is_present=is_present,
        )

    def close(self) -> None:
        self._closed.set()
        self._ended.set()
        self._release(self._worker)  # which also cuts short an open in progress
        if self._thread is not threading.current_thread():
            self._thread.join(0.3)

    def _supervise(self) -> None:
        backoff, on_probation = Backoff(), False
        while not self._closed.is_set() and not self.has_given_up:
            was_stuck, rest_s = isinstance(self._error, StuckError), 0.0
            try:
                runner = self._connect(on_probation)
            except StuckError as error:  # at once the first time, since another TPU may work
                self._note_failure(error)
                rest_s = _REST_S * was_stuck
            except NoneFreeError as error:  # the process is kept: it is cheap to ask again
                self._note_failure(error, keep_process=True)
            except CoralSegError as error:
                self._note_failure(error)
            except Exception as error:  # such as a full /dev/shm; this thread must go on
                self._note_failure(DeviceError(f"The Edge TPU could not be set up: {error!r}."))
            else:
                self._serve(runner)
                on_probation = runner.worker.has_hung or not runner.invokes
                if runner.invokes:
                    backoff.reset()
            self._closed.wait(0 if self.has_given_up else rest_s or backoff.next_s())
        self._release(self._worker)
        del self._on_change  # a cycle, which would keep a closed engine's models in memory

    def _connect(self, on_probation: bool) -> TpuRunner:
        worker, programs = self._attach(), self._programs
        runner = first_that_loads(
            programs.plans,
            lambda plan: TpuRunner(programs.of(plan), worker, self._options.invoke_timeout_s),
            RefusedError,
        )
        if on_probation:  # a TPU that opens but always hangs must not cost the caller more frames
            tensor = runner.plan.description.input.tensor
            runner.run(np.zeros(tensor.shape, tensor.dtype), 0)
        return runner

    def _attach(self) -> Worker:
        """Share a TPU that another Segmenter has open, or else open one."""
        wanted, idle = tpu_name(self._options.device), self._worker
        with open_workers.opening:
            self._ended.clear()
            worker = open_workers.share(wanted, self._programs, self._ended)
            if worker or (idle and idle.failure):
                self._release(idle)
            worker = self._worker = worker or self._worker or Worker()
            try:
                if self._closed.is_set():
                    raise DeviceError("The Segmenter is closed.")
                if not worker.tpu:
                    open_workers.open(worker, wanted, self._programs, self._ended)
            finally:
                self.devices_seen = sum(tpu.answers_to(wanted) for tpu in worker.listed)
        return worker

    def _serve(self, runner: TpuRunner) -> None:
        self._earlier_invokes, self._runner = self.health().frames, runner
        self.has_tried = self.has_been_up = True
        self._on_change(self, False)
        if not runner.worker.failure:
            self._ended.wait()
        runner.unload()
        if not self._closed.is_set():
            self._restarts += 1
            self._note_failure(self.error, was_lost=True)

    def _note_failure(
        self, error: CoralSegError, keep_process: bool = False, was_lost: bool = False
    ) -> None:
        self._error = error
        self._is_present = self._is_present or bool(self.devices_seen) or is_any_plugged_in()
        # What has worked once is no mismatch. Each further try would reset a USB port.
        self.has_given_up = isinstance(error, (SetupError, ModelError)) and not self.health().frames
        if not keep_process:
            self._release(self._worker)
        self.has_tried = True
        if not self._closed.is_set():
            self._on_change(self, was_lost)

    def _release(self, worker: Worker | None) -> None:
        self._worker = None
        if worker:
            open_workers.release(worker, self._programs, self._ended)
