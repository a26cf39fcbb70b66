"""Draws a result's overlay, layer by layer."""

from __future__ import annotations

import numpy as np

from ..drawing.ground_marks import draw_ground
from ..drawing.legend import draw_legend, draw_tag
from ..drawing.marks import (
    InstanceMark,
    blur_within,
    draw_instances,
    draw_lines,
    draw_zones,
    outline_class,
)
from ..drawing.style import Style
from ..imaging.areas import outline_of
from ..imaging.overlay import Tinting, select
from ..labels.classes import Classes
from ..lines import IN, OUT
from ..zones import CLEAR, OCCUPIED, UNKNOWN
from .prediction import Instance
from .result import Findings, Result
from .scene import Scene

# Where zones lie on each other, the earlier state shows.
ZONE_COLORS = {OCCUPIED: (255, 70, 60), UNKNOWN: (255, 200, 40), CLEAR: (60, 220, 110)}
LINE_COLOR = (70, 200, 255)
_LEAST_SHARE_IN_LEGEND = 0.001


def paint(result: Result, style: Style) -> np.ndarray:
    scene, size_hw = result.scene, result.frame.size_hw
    classes = scene.classes
    shown, hidden = style.resolve(classes)
    order = 1 if result.frame.color == "rgb" else -1
    palette = classes.palette[:, ::order]
    overlay = scene.tinted(Tinting(blurred(scene, hidden), palette, shown, style.opacity))

    instances, tracks = scene.instances, result.findings.tracks
    if instances is not None:
        ids = [track.id for track in tracks] or [None] * len(instances)
        marks = [
            InstanceMark(i.patch, i.box[:2], _tag_of(i, n, classes), palette[i.class_id].tolist())
            for i, n in zip(instances, ids)
            if i.class_id in shown
        ]
        draw_instances(overlay, marks)
    else:
        for class_id in (i for i, _ in (scene.shares() if style.outline else ()) if i in shown):
            outline_class(overlay, scene.mask == class_id, palette[class_id].tolist())
        for number, class_id, box in (t for t in tracks if t.id and t.class_id in shown):
            head = round((box[0] + box[2]) / 2 * size_hw[1]), round(box[1] * size_hw[0])
            text = f"{classes.name_of(class_id)} #{number}"
            draw_tag(overlay, text, head, palette[class_id].tolist())
    if style.zones and result.findings.scan:
        draw_ground(overlay, result.findings.scan, order)
    if style.zones:
        _draw_zones_and_lines(overlay, result.findings, order)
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


def _draw_zones_and_lines(overlay: np.ndarray, found: Findings, order: int) -> None:
    size_hw = overlay.shape[:2]
    zones = [
        (outline_of(status.zone.region, size_hw), f"{name}: {state}", color[::order])
        for state, color in ZONE_COLORS.items()
        for name, status in found.zones.items()
        if status.state == state
    ]
    draw_zones(overlay, zones)
    lines = [
        (outline_of(line.points, size_hw), f"{name}: {counts[IN]} in, {counts[OUT]} out")
        for name, (line, counts) in found.lines.items()
    ]
    draw_lines(overlay, lines, LINE_COLOR[::order])


def _tag_of(instance: Instance, track_id: int | None, classes: Classes) -> str:
    number = f" #{track_id}" if track_id else ""
    return f"{classes.name_of(instance.class_id)}{number} {instance.score:.2f}"
