"""Runs a taught model that has surfaces: as any semantic model, and then refined."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.semantic import SemanticTask
from ...frames.frame import Frame
from ...imaging.grid import Grid
from ...model.description import Description, Family, describe_semantic
from ...model.graph.structure import Graph, Layout, Tensor
from ...model.plan import Plan
from ...model.settings import Offers
from .refining import glance, refined


class Taught(Family):
    title, gives_instances = "taught, with surfaces that the picture refines", False
    likeness = title

    def __init__(self, limits: Tensor) -> None:
        self._limits = np.array(limits.data, np.uint8).reshape(-1, 2, 4)

    def describe(
        self, name: str, twins: list[Graph], picture: Layout, offers: Offers
    ) -> Description:
        return replace(describe_semantic(name, twins, picture, offers), family=self)

    def task(self, plan: Plan) -> SemanticTask:
        return _RefiningTask(plan, self._limits)


class _RefiningTask(SemanticTask):
    def __init__(self, plan: Plan, limits: np.ndarray) -> None:
        super().__init__(plan)
        self._limits = limits

    def prepare(self, frame: Frame) -> tuple[np.ndarray, Any]:
        """A glance at the picture goes along with its placement."""
        inputs, placement = super().prepare(frame)
        return inputs, (placement, glance(inputs))

    def decode(self, outputs: tuple[np.ndarray, ...], placement: Any) -> Grid:
        return refined(super().decode(outputs, placement[0]), placement[1], self._limits)
