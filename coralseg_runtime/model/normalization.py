"""What a graph shows of the range of numbers that its input was trained on."""

from __future__ import annotations

from typing import Sequence

from .graph.structure import Graph, Tensor
from .settings import Normalization
from .signature import real_range

_TF_SLIM_SCOPES = ("MobilenetV1/", "MobilenetV2/")


def infer_normalization(tensor: Tensor, graphs: Sequence[Graph]) -> str:
    if tensor.dtype == "float32":  # of 14 public models, only TF-Slim's two did not want 0:1
        names = (each.name for graph in graphs for each in graph.tensors)
        is_slim = any(scope in name for name in names for scope in _TF_SLIM_SCOPES)
        return "-1:1" if is_slim else "0:1"
    if not tensor.is_quantized:
        return "0:255"
    low, high = real_range(tensor)
    if high < 0.25:  # calibrated on noise / 255, so pictures were to be divided by 255 too
        return "0:1"
    if low > -0.1 * high:
        return "0:1" if high < 16 else "0:255"
    if high < 16:
        return "-1:1" if high < 1.6 else "imagenet"
    return "caffe" if high > 140 else "-128:127"


def calibration_warning(tensor: Tensor, normalize: str, least_used: float = 0.4) -> str | None:
    """Says so if pictures overflow the input's calibrated range, or use too small a share of it."""
    if tensor.dtype == "float32":
        return None
    low, high = Normalization.parse(normalize).range
    if not tensor.is_quantized:
        if (low, high) == (0, 255):
            return None
        return (
            "The input has no quantisation, so it gets raw pixels: "
            f"normalize {normalize} has no effect."
        )
    covered_low, covered_high = real_range(tensor)
    shared = max(0.0, min(high, covered_high) - max(low, covered_low))
    if shared < 0.85 * (high - low):
        effect = f"{1 - shared / (high - low):.0%} of the pixel range is clipped"
    elif shared < least_used * (covered_high - covered_low):
        effect = f"they use only {shared / tensor.scale:.0f} of its 256 levels"
    else:
        return None
    return (
        f"The input was calibrated for {covered_low:.3g} to {covered_high:.3g}, but pictures span "
        f"{low:.3g} to {high:.3g}: {effect}. If --normalize is right, the calibration is bad: "
        "convert the model again with real pictures, prepared as in training."
    )
