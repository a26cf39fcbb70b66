"""Draws a result's overlay, layer by layer."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..drawing.legend import draw_legend
from ..drawing.marks import blur_within, draw_instances, draw_zones, outline_class
from ..errors import UsageError
from ..imaging.areas import outline_of
from ..imaging.overlay import Tinting, select
from ..labels.classes import Classes, Names, as_names
from ..zones import CLEAR, OCCUPIED, UNKNOWN

if TYPE_CHECKING:
    from .segmentation import Segmentation

DEFAULT_OPACITY = 0.55
ZONE_COLORS = {OCCUPIED: (255, 70, 60), CLEAR: (60, 220, 110), UNKNOWN: (255, 200, 40)}
_LEAST_SHARE_IN_LEGEND = 0.001


class Style(NamedTuple):
    """The keywords of `Segmentation.overlay`."""

    opacity: float = DEFAULT_OPACITY
    legend: bool = False
    outline: bool = False
    classes: Names | None = None
    blur: Names | None = None
    zones: bool = True

    def resolve(self, classes: Classes) -> tuple[list[int], list[int]]:
        """The ids to tint and the ids to blur. UsageError if the style does not suit the model."""
        if not 0 <= self.opacity <= 1:
            raise UsageError(f"opacity cannot be {self.opacity!r}. Use a number from 0 to 1.")
        tinted = classes.foreground if self.classes is None else _ids(self.classes, classes)
        return tinted, [] if self.blur is None else _ids(self.blur, classes)


def _ids(names: Names, classes: Classes) -> list[int]:
    listed = as_names(names)
    return classes.ids_of(listed) if listed else []


def paint(result: Segmentation, style: Style) -> np.ndarray:
    classes, size_hw = result._classes, result.frame.size_hw
    shown, hidden = style.resolve(classes)
    order = 1 if result.frame.color == "rgb" else -1
    palette = classes.palette[:, ::order]
    overlay = result._tinted(Tinting(blurred(result, hidden), palette, shown, style.opacity))

    instances = result._prediction.instances(size_hw)
    if instances is not None:
        named = [(i, classes.name_of(i.class_id), palette[i.class_id].tolist()) for i in instances]
        draw_instances(overlay, [item for item in named if item[0].class_id in shown])
    elif style.outline:
        for class_id in (i for i, _ in result._shares() if i in shown):
            outline_class(overlay, result._own_mask() == class_id, palette[class_id].tolist())
    if style.zones:
        zones = [
            (
                outline_of(s.zone.region, size_hw),
                f"{name}: {s.state}",
                ZONE_COLORS[s.state][::order],
            )
            for name, s in result.zones.items()
        ]
        draw_zones(overlay, zones)
    if style.legend:
        entries = [
            (f"{classes.name_of(class_id)} {max(share, 0.01):.0%}", palette[class_id].tolist())
            for class_id, share in result._shares()
            if share >= _LEAST_SHARE_IN_LEGEND and class_id in shown
        ]
        draw_legend(overlay, entries)
    return overlay


def blurred(result: Segmentation, hidden: list[int]) -> np.ndarray:
    """The frame's picture, or a copy of it with these classes blurred."""
    if not hidden:
        return result.frame.image
    image, selected = result.frame.image.copy(), select(result._own_mask(), hidden)
    for instance in result._prediction.instances(result.frame.size_hw) or []:
        if instance.class_id in hidden:  # also where the mask gave it to an overlapping one
            left, top, right, bottom = instance.box
            selected[top:bottom, left:right] |= instance.patch
    blur_within(image, selected, widen=not set(hidden) <= set(result._classes.background))
    return image
