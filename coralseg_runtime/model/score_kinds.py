"""What a semantic model's output holds: as its graph shows, or else as its values do."""

from __future__ import annotations

import numpy as np

from .graph.structure import Graph, Layout, Op, Operator, constant_reals
from .signature import calibrated, classes_of_ids, origin_of, real_range

_MORE_THAN_ANY_ID = 200  # the largest data sets in use have under 200 classes


def infer_kind(graph: Graph, output: Layout) -> tuple[str, bool]:
    """One of the values of --scores, and whether that is certain."""
    index = output.tensor_index
    tensor, origin = calibrated(graph, index), origin_of(graph, index)
    whole_numbers = "float" not in tensor.dtype and (not tensor.is_quantized or tensor.scale == 1)
    scaled = _multiplied_by_255(graph, origin)
    if scaled is not None and (whole_numbers or _gives_probabilities(graph, scaled)):
        return "matte", True
    if origin and origin.code == Op.ARG_MAX:
        return "ids", True
    if output.channels == 1 and (whole_numbers or classes_of_ids(graph, index)):
        return "ids", True
    if _gives_probabilities(graph, index):
        return "probabilities", True
    if tensor.is_quantized_8_bit:
        low, high = real_range(tensor)
        if low > -0.01 and high < 1.01:
            return "probabilities", True
        return "logits", low < -1
    return "logits", False


def kind_shown_by(values: np.ndarray, taken_for: str, step: float) -> str | None:
    """What real values (height, width, channels) are. None if they leave it open, as zeros do.

    `step` is their quantisation's, or 0.
    """
    low, high, slack = values.min(), values.max(), step / 2 + 0.001
    is_like_matte = low >= -slack and _MORE_THAN_ANY_ID < high <= 255 + slack
    if taken_for == "ids":
        return "matte" if is_like_matte else None
    if low < -slack - 0.1:
        return "logits"
    if taken_for == "probabilities":
        return None if high < 1.5 else "matte" if is_like_matte else None
    if values.shape[2] > 1:
        totals = values.sum(axis=2)
        for kind, total in (("probabilities", 1), ("matte", 255)):
            if np.abs(totals / total - 1).max() < 0.05:
                return kind
        return "logits"
    if is_like_matte:
        return "matte"
    if high > 0.9 and np.abs(values - np.rint(values)).max() <= slack:
        return "ids"
    return "probabilities" if low < 0.1 and 0.5 < high <= 1 + slack else None


def _multiplied_by_255(graph: Graph, operator: Operator | None) -> int | None:
    """The tensor that the operator multiplies so, if it does."""
    if operator and operator.code == Op.MUL and len(operator.inputs) == 2:
        for factor, other in (operator.inputs, operator.inputs[::-1]):
            if [round(value) for value in constant_reals(graph, factor)] == [255]:
                return other
    return None


def _gives_probabilities(graph: Graph, index: int) -> bool:
    """Also where a converter spelled it out, as exp / sum(exp) or 1 / (1 + exp)."""
    origin = origin_of(graph, index)
    if not origin or origin.code != Op.DIV or len(origin.inputs) != 2:
        return bool(origin and origin.code in (Op.LOGISTIC, Op.SOFTMAX))
    above, below = (origin_of(graph, each) for each in origin.inputs)
    for code in (Op.ADD, Op.SUM):  # the ADD is of 1, or of a little against dividing by zero
        if below and below.code == code:
            below = next(filter(None, (origin_of(graph, each) for each in below.inputs)), None)
    is_one = constant_reals(graph, origin.inputs[0]) == [1]
    return bool(below and below.code == Op.EXP and (above is below or is_one))
