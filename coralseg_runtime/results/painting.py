"""Draws a result's overlay, layer by layer."""

from __future__ import annotations

import numpy as np

from ..drawing.ground_marks import draw_ground
from ..drawing.legend import draw_legend
from ..drawing.marks import InstanceMark, blur_within, draw_instances, draw_zones, outline_class
from ..drawing.style import DEFAULT_OPACITY, Style  # noqa: F401
from ..imaging.areas import outline_of
from ..imaging.overlay import Tinting, select
from ..labels.classes import Classes
from ..zones import CLEAR, OCCUPIED, UNKNOWN
from .prediction import Instance
from .result import Result
from .scene import Scene

ZONE_COLORS = {OCCUPIED: (255, 70, 60), CLEAR: (60, 220, 110), UNKNOWN: (255, 200, 40)}
_LEAST_SHARE_IN_LEGEND = 0.001


def paint(result: Result, style: Style) -> np.ndarray:
    scene, size_hw = result.scene, result.frame.size_hw
    classes = scene.classes
    shown, hidden = style.resolve(classes)
    order = 1 if result.frame.color == "rgb" else -1
    palette = classes.palette[:, ::order]
    overlay = scene.tinted(Tinting(blurred(scene, hidden), palette, shown, style.opacity))

    instances = scene.instances
    if instances is not None:
        marks = [
            InstanceMark(i.patch, i.box[:2], _tag_of(i, classes), palette[i.class_id].tolist())
            for i in instances
            if i.class_id in shown
        ]
        draw_instances(overlay, marks)
    elif style.outline:
        for class_id in (i for i, _ in scene.shares() if i in shown):
            outline_class(overlay, scene.mask == class_id, palette[class_id].tolist())
    if style.zones and result.findings.scan:
        draw_ground(overlay, result.findings.scan, order)
    if style.zones:
        zones = [
            (
                outline_of(s.zone.region, size_hw),
                f"{name}: {s.state}",
                ZONE_COLORS[s.state][::order],
            )
            for name, s in result.findings.zones.items()
        ]
        draw_zones(overlay, zones)
    if style.legend:
        entries = [
            (f"{classes.name_of(class_id)} {max(share, 0.01):.0%}", palette[class_id].tolist())
            for class_id, share in scene.shares()
            if share >= _LEAST_SHARE_IN_LEGEND and class_id in shown
        ]
        draw_legend(overlay, entries)
    return overlay


def blurred(scene: Scene, hidden: list[int]) -> np.ndarray:
    """The frame's picture, or a copy of it with these classes blurred."""
    if not hidden:
        return scene.frame.image
    image, selected = scene.frame.image.copy(), select(scene.mask, hidden)
    for instance in scene.instances or []:
        if instance.class_id in hidden:  # also where the mask gave it to an overlapping one
            left, top, right, bottom = instance.box
            selected[top:bottom, left:right] |= instance.patch
    blur_within(image, selected, widen=not set(hidden) <= set(scene.classes.background))
    return image


def _tag_of(instance: Instance, classes: Classes) -> str:
    return f"{classes.name_of(instance.class_id)} {instance.score:.2f}"
