"""Runs a graph on the CPU, in this process."""

from __future__ import annotations

import logging
import os
import platform
import threading
import time
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..model.graph.int8 import to_int8
from ..model.graph.pooled_bias import fold_pooled_bias
from ..model.graph.structure import Graph
from ..model.graph.writer import write_graph
from ..model.plan import Plan
from .runtime import LITERT, make_interpreter, refusal, runtime_for

log = logging.getLogger("coralseg")

# For a convolution with a changing bias: on x86, TFLite's uint8 kernel is twice as slow as float.
_FLOAT_IS_FASTER = platform.machine() in ("x86_64", "AMD64")


class Timed(NamedTuple):
    arrays: tuple[np.ndarray, ...]
    seconds: float  # without the time spent waiting for a turn


class Session(NamedTuple):
    """An interpreter, and the tensors to write and read."""

    interpreter: Any
    graph: Graph
    outputs: tuple[int, ...]

    def run(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        for index, array in zip(self.graph.inputs, inputs):
            self.interpreter.set_tensor(index, array.reshape(self.graph.tensors[index].shape))
        self.interpreter.invoke()
        return tuple(self.interpreter.get_tensor(index) for index in self.outputs)


def int8_if_faster(plan: Plan, graph: Graph) -> Graph | None:
    """Only LiteRT's XNNPACK gains from int8; tflite_runtime runs it 4 to 7 times slower on x86."""
    return to_int8(graph) if plan.optimized and runtime_for("cpu") == LITERT else None


def has_nan(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values.max()))


class HostGraph:
    """A whole plain model, or the part of a compiled one that the TPU leaves. Thread-safe."""

    def __init__(self, plan: Plan, graph: Graph, threads: int) -> None:
        self._plan, self._threads, self._runtime = plan, threads, runtime_for("cpu")
        # A rewrite may renumber the outputs, but keeps their order.
        self._places = [graph.outputs.index(index) for index in plan.outputs]
        self._folded = fold_pooled_bias(graph, _FLOAT_IS_FASTER) if plan.optimized else None
        if self._folded:
            graph, requantize = self._folded.graph, self._folded.requantize
            interpreter = make_interpreter(self._runtime, write_graph(requantize), 1)
            (self._table,) = Session(interpreter, requantize, (1,)).run(
                [np.arange(256, dtype=np.uint8)]
            )
        int8 = int8_if_faster(plan, graph)
        self._choices = [(int8, True)] if int8 else []
        self._choices += [(graph, True), (graph, False)]  # the second is without XNNPACK
        # By process: a fork inherits an interpreter without its threads, and can neither run it
        # nor free it.
        self._sessions = {os.getpid(): self._next_session(None)}
        self._locks = {os.getpid(): threading.Lock()}

    def run(self, inputs: Sequence[np.ndarray]) -> Timed:
        pid = os.getpid()
        with self._locks.setdefault(pid, threading.Lock()):
            if pid not in self._sessions:
                self._sessions[pid] = self._next_session(None)
            started = time.perf_counter()
            inputs = self._folded.inputs(inputs, self._table) if self._folded else inputs
            outputs = self._invoke(pid, inputs)
            if len(self._choices) > 1 and any(map(has_nan, outputs)):
                del self._choices[:-1]
                self._sessions[pid] = self._next_session(None)
                outputs = self._invoke(pid, inputs)
                if not any(map(has_nan, outputs)):
                    log.warning(
                        "%s gave NaN under XNNPACK, so it now runs without, which is slower. "
                        "A full-integer export may avoid this.",
                        self._plan.description.name,
                    )
            return Timed(outputs, time.perf_counter() - started)

    def _invoke(self, pid: int, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        while True:
            try:
                return self._sessions[pid].run(inputs)
            except (RuntimeError, ValueError) as error:  # XNNPACK may give up only now
                del self._choices[:1]
                self._sessions[pid] = self._next_session(error)

    def _next_session(self, error: Exception | None) -> Session:
        plan = self._plan
        while self._choices:
            graph, xnnpack = self._choices[0]
            try:
                interpreter = make_interpreter(
                    self._runtime, plan.content_of(graph), self._threads, xnnpack=xnnpack
                )
                return Session(interpreter, graph, tuple(graph.outputs[n] for n in self._places))
            except (RuntimeError, ValueError) as failure:
                log.debug(
                    "%s did not load with xnnpack=%s: %s", plan.description.name, xnnpack, failure
                )
                error = failure
                del self._choices[0]
        raise refusal(plan.description.name, self._runtime, error)
