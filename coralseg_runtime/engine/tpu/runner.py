"""A program loaded into one TPU's process, with what the TPU leaves run in this one."""

from __future__ import annotations

import mmap
import os
import tempfile
from typing import Any

import numpy as np

from ...errors import DeviceError
from ..host import Timed
from ..runner import Runner
from ..runtime import refusal
from .diagnosis import RefusedError, failed_invoke, failed_mapping, is_failed_mapping, is_mismatch
from .program import Program
from .worker import OPEN_TIMEOUT_S, Worker

_FIRST_INVOKE_FACTOR = 5  # the first invoke also sends the weights to the device


class TpuRunner(Runner):
    device = "edgetpu"

    def __init__(self, program: Program, worker: Worker, timeout_s: float) -> None:
        self.plan, self.worker = program.plan, worker
        self.invokes = 0
        self._host, self._timeout_s = program.host, timeout_s
        self._computes, self._is_loaded = program.computes, True
        with tempfile.TemporaryFile(
            dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        ) as file:
            # Written, not truncated to size: a full /dev/shm must fail here, not as SIGBUS later.
            file.writelines([bytes(program.size), program.content])
            file.flush()
            memory = mmap.mmap(file.fileno(), program.size)
            self._model = self._load(program, file.fileno())
        self._places = [
            [np.ndarray(shape, dtype, memory, offset) for _, shape, dtype, offset in place]
            for place in program.places
        ]

    def run(self, tensor: np.ndarray, place: int) -> Timed:
        # An interrupted caller's request may still use this place. That does no harm: requests
        # are answered in order, so ours writes the outputs last.
        picture, *outputs = self._places[place]
        picture.reshape(tensor.shape)[...] = tensor
        timeout_s = self._timeout_s * (1 if self.invokes else _FIRST_INVOKE_FACTOR)
        reply = self.worker.request(
            "invoke", timeout_s, computes=self._computes, model=self._model, place=place
        )
        try:
            seconds = reply.result()["seconds"]
        except RefusedError as error:
            if not self._is_loaded:  # no reason to end a process that others may share
                raise DeviceError("The Segmenter is closed.") from None
            raise self.worker.fail(failed_invoke(str(error))) from None
        self.invokes += 1
        return Timed(tuple(output.copy() for output in outputs), seconds)

    def finish(self, arrays: tuple[np.ndarray, ...]) -> Timed:
        return self._host.run(arrays) if self._host else super().finish(arrays)

    def unload(self) -> None:
        self._is_loaded = False
        self.worker.request("unload", OPEN_TIMEOUT_S, model=self._model)

    def _load(self, program: Program, descriptor: int) -> int:
        layout: dict[str, Any] = {
            "places": program.places,
            "model_at": program.size,
            "threads": program.threads,
        }
        try:
            return self.worker.request("load", OPEN_TIMEOUT_S, descriptor, **layout).result()["id"]
        except RefusedError as error:
            name = self.plan.description.name
            if is_failed_mapping(str(error)):
                raise failed_mapping(str(error)) from None
            if is_mismatch(str(error)):
                raise self.worker.versions.mismatch(f"{name} did not load: {error}") from None
            if "tpu" not in str(error).lower() or self.plan.graph.custom_ops:
                raise refusal(name, self.worker.versions.runtime, error) from None
            raise RefusedError(
                f"The Edge TPU refused {name}: {error} Run `coralseg doctor`."
            ) from None
