"""A report on a model file. It needs no TPU."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable

from ...engine.host import HostGraph, int8_if_faster
from ...model.description import Description
from ...model.graph.pooled_bias import fold_pooled_bias
from ...model.graph.rewrites import split_after_tpu
from ...model.graph.structure import EDGETPU_OP, Operator, Tensor
from ...model.loading import Model
from ...model.plan import plans_for
from ...model.signature import calibrated, real_range


def inspect_model(model: Model) -> dict[str, Any]:
    description = model.description
    graph, warnings = description.graph, list(description.warnings)
    if not graph.is_compiled:  # raises if this runtime cannot load it
        HostGraph(plans_for(description, optimize=False)[0], graph, threads=1)
    elif graph.custom_ops:
        warnings.append(f"The runtime may not have the custom ops {', '.join(graph.custom_ops)}.")
    if graph.is_compiled and not model.twin:
        warnings.append("Its plain twin is not here, so there is no CPU fallback. See --cpu-model.")
    if description.assumptions:
        warnings.append(f"Assuming {', '.join(description.assumptions)}.")
    return {
        "file": str(model.path),
        "catalogue": model.known.name if model.known else None,
        "task": "instances" if description.gives_instances else "semantic",
        "family": description.family.title if description.family else None,
        "compiled": graph.is_compiled,
        "twin": model.twin.name if model.twin else None,
        "inputs": [
            _tensor(graph.tensors[index], calibrated(graph, index)) for index in graph.inputs
        ],
        "outputs": [
            _tensor(graph.tensors[index], calibrated(graph, index)) for index in graph.outputs
        ],
        "operators": {
            "edgetpu": _count(op for op in graph.operators if op.custom_name == EDGETPU_OP),
            "host": _count(op for op in graph.operators if op.custom_name != EDGETPU_OP),
        },
        "optimizer": _optimizer(description),
        "settings": {
            name: {"value": value, "source": description.origins[name]}
            for name, value in description.settings_that_apply().items()
        },
        "classes": list(description.classes.names),
        "warnings": warnings,
    }


def _tensor(outer: Tensor, tensor: Tensor) -> dict[str, Any]:
    quantization = None
    if tensor.is_quantized_8_bit:
        quantization = {
            "scale": tensor.scale,
            "zero_point": tensor.zero_point,
            "range": real_range(tensor),
        }
    return {
        "name": outer.name,
        "shape": outer.shape,
        "dtype": outer.dtype,
        "quantization": quantization,
    }


def _count(operators: Iterable[Operator]) -> dict[str, int]:
    from tflite.utils import BUILTIN_OPCODE2NAME

    names = (
        op.custom_name or BUILTIN_OPCODE2NAME.get(op.code, f"builtin {op.code}") for op in operators
    )
    return dict(Counter(names))


def _optimizer(description: Description) -> dict[str, Any]:
    plan = plans_for(description, optimize=True)[0]
    parts = split_after_tpu(plan.graph, plan.outputs) if plan.optimized else None
    host = parts[1] if parts else plan.graph
    folded = fold_pooled_bias(host, in_float=False) if parts else None
    return {
        "cut": _count(op for op in description.graph.operators if op not in plan.graph.operators),
        "decodes": [plan.output.height, plan.output.width, plan.output.channels],
        "host_overlaps_tpu": bool(parts),
        "pooled_bias": bool(folded),
        "int8": not folded and bool(int8_if_faster(plan, host)),
    }
