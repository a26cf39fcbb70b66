"""The words and keywords that the API takes. Only type checkers import this: 3.7 has no Literal."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from ..engine.runner import Device
from ..frames.frame import ColorOrder
from ..model.labels.classes import Names

__all__ = ["ColorOrder", "Device"]

ZoneState = Literal["occupied", "clear", "unknown"]
EventKind = Literal[ZoneState, "arrived", "departed", "lingering", "in", "out"]
StreamState = Literal[
    "starting", "running", "stale", "reconnecting", "finished", "closed", "failed"
]
Units = Literal["shares", "pixels"]


class ModelKeywords(TypedDict, total=False):
    labels: Any  # a file, a data set's name, or a list
    palette: Any
    normalize: str | None
    channel_order: ColorOrder | None
    fit: Literal["stretch", "pad", "tile"] | None
    output_tensor: str | int | None
    scores: Literal["logits", "probabilities", "ids", "matte"] | None
    align: Literal["centers", "corners"] | None
    threshold: float | None
    iou: float | None


class StyleKeywords(TypedDict, total=False):
    opacity: float
    legend: bool
    outline: bool
    classes: Names | None
    blur: Names | None
    zones: bool
