"""What a model's input was trained on: (pixel - mean) / std, with pixels from 0 to 255."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from ..graph.structure import Tensor
from .signature import real_range

FORMS = (
    "LOW:HIGH (0:1, -1:1, 0:255), imagenet, caffe, or MEAN/STD in pixels (127.5/127.5, "
    "or R,G,B/R,G,B)"
)
_NAMED = {
    "imagenet": "123.675,116.28,103.53/58.395,57.12,57.375",
    "caffe": "103.939,116.779,123.68/1",  # in the order blue, green, red
}
USUAL = ("0:1", "-1:1", "0:255", *_NAMED)  # those worth trying on an unknown model


class Normalization(NamedTuple):
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Normalization:
        text = _NAMED.get(text.lower(), text)
        try:
            if ":" in text:
                low, high = map(float, text.split(":"))
                mean, std = [-low * 255 / (high - low)], [255 / (high - low)]
            else:
                mean, std = ([float(n) for n in part.split(",")] for part in text.split("/"))
        except (ValueError, ZeroDivisionError):
            mean = std = []
        if not (
            {len(mean), len(std)} <= {1, 3} and all(map(math.isfinite, mean + std)) and min(std) > 0
        ):
            raise ValueError(FORMS)
        return cls(tuple(mean * (3 // len(mean))), tuple(std * (3 // len(std))))

    @property
    def range(self) -> tuple[float, float]:
        ends = [(pixel - mean) / std for pixel in (0, 255) for mean, std in zip(*self)]
        return min(ends), max(ends)


def as_text(mean: Sequence[float], std: Sequence[float]) -> str:
    if set(mean) == set(std) == {127.5}:
        return "-1:1"
    if (set(mean), set(std)) == ({0}, {255}):
        return "0:1"
    return "/".join(",".join(f"{number:g}" for number in part) for part in (mean, std))


def infer_normalization(tensor: Tensor) -> str:
    if tensor.dtype == "float32":
        return "-1:1"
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
