"""What every kind of model does with a frame. A task is built once, and shared by threads."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ..engine.host import has_nan
from ..errors import ModelError
from ..frames.frame import Frame
from ..imaging.fit import Placement, fit_as_ultralytics, fit_frame, fitted_hw
from ..imaging.prediction import Prediction
from ..imaging.scale import input_table, to_tensor
from ..model.graph.structure import Layout
from ..model.plan import Plan
from ..model.settings import Normalization


class Task(ABC):
    def __init__(self, plan: Plan) -> None:
        self._name, self._settings = plan.description.name, plan.description.settings
        self._input = layout = plan.description.input
        mean, std = Normalization.parse(self._settings.normalize)
        if layout.channels == 1:
            mean, std = (sum(mean) / 3,), (sum(std) / 3,)
        tensor = layout.tensor
        self._table = input_table(mean, std, tensor.dtype, tensor.scale, tensor.zero_point)
        self._color = "grey" if layout.channels == 1 else self._settings.channel_order
        self._fit = fit_as_ultralytics if plan.description.is_from_ultralytics else fit_frame

    def prepare(self, frame: Frame) -> tuple[np.ndarray, Placement]:
        """The model's input, and where the frame lies in it."""
        fitting = frame.size_hw, self._input.size_hw, self._settings.fit
        pixels, placement = self._fit(frame.at_least(fitted_hw(*fitting)), *fitting)
        return self.tensor(pixels, frame.color), placement

    @abstractmethod
    def decode(self, outputs: tuple[np.ndarray, ...], placement: Placement) -> Prediction:
        """`outputs` are those that the plan names."""

    def tensor(self, pixels: np.ndarray, color: str) -> np.ndarray:
        """The input for pixels that have its size already."""
        return to_tensor(pixels, color, self._color, self._table, self._input.channels_first)

    def _as_grid(self, output: np.ndarray, layout: Layout) -> np.ndarray:
        """(height, width, channels)"""
        if output.size != layout.height * layout.width * layout.channels:
            raise ModelError(
                f"{self._name} declares {layout.tensor} but gave the shape {output.shape}. "
                "Export it with a fixed size."
            )
        if layout.channels_first:
            return output.reshape(layout.channels, *layout.size_hw).transpose(1, 2, 0)
        return output.reshape(*layout.size_hw, layout.channels)

    def _refuse_nan(self, values: np.ndarray) -> None:
        """Nonsense must not decode to a mask of class 0, which would look like an empty scene."""
        if has_nan(values):
            raise ModelError(
                f"{self._name} gave NaN. Check --normalize, and the model's conversion."
            )
