"""A plan divided between the TPU's process and this one."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from ...model.graph.rewrites import split_after_tpu
from ...model.graph.structure import EDGETPU_OP, Graph
from ...model.plan import Plan
from ..host import HostGraph
from ..runner import PLACES


class Program:
    def __init__(self, plan: Plan, threads: int) -> None:
        parts = split_after_tpu(plan.graph, plan.outputs) if plan.optimized else None
        graph = parts[0] if parts else plan.graph
        self.plan = plan
        self.content = plan.content_of(graph)
        self.host = HostGraph(plan, parts[1], threads) if parts else None
        self.threads = threads if len(graph.operators) > 1 else 1
        # Whether the TPU's process has layers of its own to compute, which may take long.
        self.computes = any(op.custom_name != EDGETPU_OP for op in graph.operators)
        outputs = parts[1].inputs if parts else plan.outputs
        self.places, self.size = _lay_out(graph, graph.inputs + outputs)


class Programs:
    """One for each plan, made on first need. They serve every TPU, and outlast its restarts."""

    def __init__(self, plans: list[Plan], threads: int) -> None:
        self.plans, self._threads = plans, threads
        self._made: dict[Plan, Program] = {}
        self._lock = threading.Lock()

    def of(self, plan: Plan) -> Program:
        with self._lock:
            if plan not in self._made:
                self._made[plan] = Program(plan, self._threads)
            return self._made[plan]


def _lay_out(graph: Graph, indices: tuple[int, ...]) -> tuple[list[list[Any]], int]:
    """Each place's (tensor index, shape, type, offset) entries, and the bytes they take in all."""
    places: list[list[Any]] = [[] for _ in range(PLACES)]
    offset = 0
    for place in places:
        for index in indices:
            tensor = graph.tensors[index]
            place.append((index, tensor.shape, tensor.dtype, offset))
            offset += -(-int(np.prod(tensor.shape)) * np.dtype(tensor.dtype).itemsize // 64) * 64
    return places, offset
