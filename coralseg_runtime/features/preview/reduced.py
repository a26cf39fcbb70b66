"""A result as if its frame had been smaller, so that an overlay costs only the pixels shown."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from ...core.result import Result
from ...frames.frame import LazyImage, Size
from ...imaging.axis import Axis
from ...imaging.grid import Grid
from ...imaging.prediction import Instance
from ...imaging.resize import resize


def size_within(size_hw: Size, width: int | None) -> Size:
    """In proportion, and never larger."""
    if width is None or width >= size_hw[1]:
        return size_hw
    return max(1, round(size_hw[0] * width / size_hw[1])), width


def reduced(result: Result, width: int | None) -> Result:
    """Only for painting. It does not read the full picture, which may never have been decoded."""
    full_hw = result.frame.size_hw
    size_hw = size_within(full_hw, width)
    if size_hw == full_hw:
        return result
    return _Reduced(result, size_hw)


class _Reduced(Result):
    def __init__(self, result: Result, size_hw: Size) -> None:
        full = result.frame
        image = LazyImage(size_hw, lambda _: resize(full.at_least(size_hw), size_hw))
        frame, grid = full.changed(image=image), result.prediction
        if not isinstance(grid, Grid):
            grid = Grid(result.mask[..., None], "ids", Axis(), Axis())
        rows, columns = map(Axis.between, size_hw, full.size_hw)
        grid = replace(grid, rows=rows.then(grid.rows), columns=columns.then(grid.columns))
        super().__init__(frame, grid, result.classes, result.device, result.timings)
        self.findings, self.tracks, self.trail = result.findings, result.tracks, result.trail
        self._instances = result.instances and [
            _shrunk(each, full.size_hw, size_hw) for each in result.instances
        ]

    @property
    def instances(self) -> list[Instance] | None:
        return self._instances


def _shrunk(instance: Instance, full_hw: Size, size_hw: Size) -> Instance:
    """None vanishes, however small, so each keeps its tag and its place in the list."""
    (full_h, full_w), (height, width) = full_hw, size_hw
    left, top, right, bottom = instance.box
    left, top = left * width // full_w, top * height // full_h
    right, bottom = -(-right * width // full_w), -(-bottom * height // full_h)  # rounded up
    patch = cv2.resize(
        instance.patch.view(np.uint8), (right - left, bottom - top), interpolation=cv2.INTER_NEAREST
    ).view(bool)
    return instance._replace(box=(left, top, right, bottom), patch=patch if patch.any() else ~patch)
