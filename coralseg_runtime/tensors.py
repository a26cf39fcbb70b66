"""Joins a model's description to the array functions: pixels to tensor, tensor to prediction."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from .errors import ModelError
from .imaging.axis import Axis
from .imaging.fit import Piece
from .imaging.prediction import Prediction
from .imaging.scale import input_table, to_tensor
from .model.description import Description
from .model.normalization import Normalization
from .model.plan import Plan


def input_tensor(description: Description, pixels: np.ndarray, color: str) -> np.ndarray:
    layout, tensor = description.input, description.input.tensor
    table = _table(
        description["normalize"], layout.channels, tensor.dtype, tensor.scale, tensor.zero_point
    )
    wanted = "grey" if layout.channels == 1 else description["channel_order"]
    return to_tensor(pixels, color, wanted, table, layout.channels_first)


def prediction_from(plan: Plan, output: np.ndarray, piece: Piece) -> Prediction:
    description, layout = plan.description, plan.output
    if output.size != layout.height * layout.width * layout.channels:
        raise ModelError(
            f"{description.name} declares {layout.tensor} but gave the shape {output.shape}. "
            "Export it with a fixed size."
        )
    if layout.channels_first:
        values = output.reshape(layout.channels, *layout.size_hw).transpose(1, 2, 0)
    else:
        values = output.reshape(*layout.size_hw, layout.channels)
    if plan.kind == "ids" and layout.tensor.is_quantized:
        values = np.rint(
            (values.astype(np.float32) - layout.tensor.zero_point) * layout.tensor.scale
        )
    _check_values(values, plan)

    axes = []
    for side, axis in enumerate((piece.rows, piece.columns)):
        declared = description.output.size_hw[side]
        axes.append(
            axis.then(Axis.between(description.input.size_hw[side], declared, description["align"]))
        )
    # At the size of the file's own output, round as it does, and so give the very same mask.
    rounded = bool(plan.cut_align) and layout.tensor.is_quantized and axes == [Axis(), Axis()]
    if plan.cut_align:
        sizes = zip(axes, description.output.size_hw, layout.size_hw)
        axes = [axis.then(Axis.between(full, grid, plan.cut_align)) for axis, full, grid in sizes]
    scale = layout.tensor.scale if layout.tensor.is_quantized else 0.0
    return Prediction(
        values,
        plan.kind,
        axes[0],
        axes[1],
        scale,
        layout.tensor.zero_point,
        description["threshold"],
        rounded,
    )


@lru_cache(maxsize=16)
def _table(
    normalize: str, channels: int, dtype: str, scale: float, zero_point: int
) -> np.ndarray | None:
    mean, std = Normalization.parse(normalize)
    if channels == 1:
        mean, std = (sum(mean) / 3,), (sum(std) / 3,)
    return input_table(mean, std, dtype, scale, zero_point)


def _check_values(values: np.ndarray, plan: Plan) -> None:
    """Nonsense must not decode to a mask of class 0, which would look like an empty scene."""
    name = plan.description.name
    if values.dtype.kind == "f" and np.isnan(values.max()):
        raise ModelError(f"{name} gave NaN. Check --normalize, and the model's conversion.")
    if plan.kind == "ids" and values.dtype != np.uint8:
        low, high = values.min(), values.max()
        if low < 0 or high > 255:
            raise ModelError(
                f"{name} gave the class id {low if low < 0 else high}, and masks hold 0 to 255. "
                "If the output is a score, say so with --scores."
            )
