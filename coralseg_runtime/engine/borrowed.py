"""Runs an interpreter that the program made itself: in this process, as it is."""

from __future__ import annotations

import threading
import time
from typing import Any

import numpy as np

from ..errors import DeviceError, ModelError
from ..model.graph.structure import EDGETPU_OP, Graph, Op, Operator, Tensor
from ..model.plan import Plan
from .host import Session, Timed
from .runner import Runner


class BorrowedRunner(Runner):
    def __init__(self, plan: Plan, interpreter: Any) -> None:
        self.plan = plan
        self.device = "edgetpu" if plan.graph.is_compiled else "cpu"
        self._session = Session(interpreter, plan.graph, plan.outputs)
        self._lock = threading.Lock()

    def run(self, tensor: np.ndarray, place: int) -> Timed:
        with self._lock:
            started = time.perf_counter()
            try:
                return Timed(self._session.run([tensor]), time.perf_counter() - started)
            except (RuntimeError, ValueError) as error:
                raise DeviceError(f"The interpreter failed: {error} Make a new one.") from None


def graph_of(interpreter: Any) -> Graph:
    """As much of the graph as an interpreter shows: no weights, options or metadata."""
    try:
        interpreter.allocate_tensors()  # pycoral's make_interpreter leaves this to the caller
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        details = {d["index"]: d for d in interpreter.get_tensor_details() + inputs + outputs}
        operators = [_operator(op) for op in interpreter._get_ops_details()]
    except (AttributeError, RuntimeError, ValueError) as error:
        raise ModelError(
            f"The interpreter cannot be used: {error} Pass one from pycoral's make_interpreter."
        ) from None
    count = 1 + max([*details, *(i for op in operators for i in op.inputs + op.outputs)])
    tensors = [_tensor(details[i]) if i in details else Tensor("", (), "") for i in range(count)]
    for op in operators:
        if op.code == Op.ARG_MAX:  # its axis tells the number of classes
            axis = op.inputs[1]
            tensors[axis] = _tensor(details[axis], interpreter.get_tensor(axis))
    return Graph(
        tuple(tensors),
        tuple(operators),
        tuple(d["index"] for d in inputs),
        tuple(d["index"] for d in outputs),
        rewritable=False,
    )


def _tensor(detail: dict[str, Any], value: Any = None) -> Tensor:
    scale, zero_point = detail["quantization"]
    data = None if value is None else np.array(value).reshape(-1).view(np.uint8)
    shape, dtype = tuple(detail["shape"].tolist()), np.dtype(detail["dtype"]).name
    return Tensor(detail["name"], shape, dtype, (scale,), (zero_point,), data=data)


def _operator(detail: dict[str, Any]) -> Operator:
    name = detail["op_name"]
    if name == "DELEGATE":  # repeats the operators that it took over, which are still listed
        return Operator(Op.CUSTOM, (), ())
    inputs, outputs = (tuple(map(int, detail[key])) for key in ("inputs", "outputs"))
    code = Op.__members__.get(name, Op.CUSTOM)
    return Operator(code, inputs, outputs, custom_name=name if name == EDGETPU_OP else "")
