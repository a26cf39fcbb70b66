"""Models that give a class, or a score for each class, at every point of a grid."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from ..errors import ModelError
from ..imaging.axis import Axis
from ..imaging.fit import Placement
from ..imaging.grid import Grid
from ..model.plan import Plan
from ..model.score_kinds import kind_shown_by
from .task import Task

log = logging.getLogger("coralseg")

_ALMOST_INFINITE, _CERTAIN = 1e30, 1e4  # as scores
_SAMPLES_A_SIDE = 24


class SemanticTask(Task):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._output, self._kind, self._cut_align = plan.output, plan.kind, plan.cut_align
        self._scale = plan.output.tensor.scale if plan.output.tensor.is_quantized else 0.0
        if plan.kind == "matte":
            self._scale = (self._scale or 1) / 255
        self._kind_is_open = plan.kind_is_open
        declared_hw = plan.description.output.size_hw
        # From the input to the file's own output, and from there to where its tail was cut.
        self._to_declared = [
            Axis.between(pixels, points, self._settings.align)
            for pixels, points in zip(self._input.size_hw, declared_hw)
        ]
        self._to_cut = [
            Axis.between(declared, points, plan.cut_align) if plan.cut_align else Axis()
            for declared, points in zip(declared_hw, plan.output.size_hw)
        ]

    def decode(self, outputs: tuple[np.ndarray, ...], placement: Placement) -> Grid:
        values, tensor = self._as_grid(outputs[0], self._output), self._output.tensor
        if self._kind == "ids" and tensor.is_quantized:
            values = np.rint((values.astype(np.float32) - tensor.zero_point) * tensor.scale)
        elif self._kind == "ids" and values.dtype.kind == "f":  # sums may fall just short
            values = np.rint(values)
        self._check(values)
        if values.dtype.kind == "f" and max(-values.min(), values.max()) > _ALMOST_INFINITE:
            values = np.clip(values, -_CERTAIN, _CERTAIN)  # infinities would interpolate to NaN
        axes = [axis.then(onward) for axis, onward in zip(placement, self._to_declared)]
        rows, columns = (axis.then(onward) for axis, onward in zip(axes, self._to_cut))
        grid = Grid(
            values,
            "probabilities" if self._kind == "matte" else self._kind,
            rows,
            columns,
            scale=self._scale,
            zero_point=tensor.zero_point,
            threshold=self._settings.threshold,
            # At the size of the file's own output, round as it does, and so give the same mask.
            rounded=bool(self._cut_align) and tensor.is_quantized and axes == [Axis(), Axis()],
        )
        if self._kind_is_open:
            self._check_kind(grid)
        return grid

    def _check(self, values: np.ndarray) -> None:
        self._refuse_nan(values)
        if self._kind == "ids" and values.dtype != np.uint8:
            low, high = values.min(), values.max()
            if low < 0 or high > 255:
                raise ModelError(
                    f"{self._name} gave the class id {low if low < 0 else high}, and masks hold "
                    "0 to 255. If the output is a score, say so with --scores."
                )

    def _check_kind(self, grid: Grid) -> None:
        """Until the values show what they are: an empty scene's may fit anything."""
        every = max(1, min(grid.values.shape[:2]) // _SAMPLES_A_SIDE)
        sample = replace(grid, values=grid.values[::every, ::every])
        if self._kind == "ids":  # which are real numbers already
            shown = kind_shown_by(sample.values, "ids", 0)
        else:
            shown = kind_shown_by(sample.real(), self._kind, grid.scale)
        self._kind_is_open = shown is None
        if shown not in (None, self._kind):
            log.warning(
                "%s's output is read as %s, but its values look like %s. Try --scores %s.",
                self._name,
                self._kind,
                "a matte from 0 to 255" if shown == "matte" else shown,
                shown,
            )
