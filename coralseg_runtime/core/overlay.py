"""Draws a result's overlay, layer by layer."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from ..errors import UsageError
from ..imaging.legend import draw_legend, draw_tag, notice_card
from ..imaging.marks import InstanceMark, blur_within, draw_instances, outline_class
from ..imaging.overlay import Tinting, select
from ..imaging.prediction import Instance
from ..imaging.trail import area_along
from ..model.labels.classes import Classes, Names, as_names
from .result import Result
from .settings import DEFAULT_OPACITY, Settings

if TYPE_CHECKING:
    from .stream.health import Health

BLIND_TEXTS = {
    "starting": "STARTING",
    "reconnecting": "NO CAMERA",
    "stale": "NO RESULTS",
    "failed": "NO RESULTS",
}
_LEAST_SHARE_IN_LEGEND = 0.001


@dataclass(frozen=True)
class Style:
    """The keywords of `Segmentation.overlay`."""

    opacity: float = DEFAULT_OPACITY
    legend: bool = False
    outline: bool = False
    classes: Names | None = None
    blur: Names | None = None
    zones: bool = True  # and all else that stages draw

    def __post_init__(self) -> None:
        for name in ("classes", "blur"):  # a generator would be used up, and a list may change
            if getattr(self, name) is not None:
                object.__setattr__(self, name, as_names(getattr(self, name)))

    @classmethod
    def of(cls, camera: Settings) -> Style:
        return cls(
            camera.opacity, not camera.no_legend, camera.outline, camera.classes, camera.blur
        )

    def resolve(self, classes: Classes) -> tuple[list[int], list[int]]:
        """The ids to tint and the ids to blur. UsageError if the style does not suit the model."""
        if not 0 <= self.opacity <= 1:
            raise UsageError(f"opacity cannot be {self.opacity!r}. Use a number from 0 to 1.")
        tinted, hidden = (classes.ids_of(n) if n else [] for n in (self.classes, self.blur))
        return classes.foreground if self.classes is None else tinted, hidden


def paint(result: Result, style: Style) -> np.ndarray:
    classes, (height, width) = result.classes, result.frame.size_hw
    shown, hidden = style.resolve(classes)
    order = 1 if result.frame.color == "rgb" else -1
    palette = classes.palette[:, ::order]
    overlay = result.tinted(Tinting(_blurred(result, hidden), palette, shown, style.opacity))

    instances, tracks = result.instances, result.tracks or ()
    if instances is not None:
        ids = [track.id for track in tracks] or [None] * len(instances)
        marks = [
            InstanceMark(i.patch, i.box[:2], _tag_of(i, n, classes), palette[i.class_id].tolist())
            for i, n in zip(instances, ids)
            if i.class_id in shown
        ]
        draw_instances(overlay, marks)
    else:
        for class_id in (i for i, _ in (result.shares() if style.outline else ()) if i in shown):
            outline_class(overlay, result.mask == class_id, palette[class_id].tolist())
        for number, class_id, box in (t for t in tracks if t.id and t.class_id in shown):
            head = round((box[0] + box[2]) / 2 * width), round(box[1] * height)
            text = f"{classes.name_of(class_id)} #{number}"
            draw_tag(overlay, text, head, palette[class_id].tolist())
    for finding in result.findings.values() if style.zones else ():
        finding.draw(overlay, order)
    if style.legend:
        entries = [
            (f"{classes.name_of(class_id)} {max(share, 0.01):.0%}", palette[class_id].tolist())
            for class_id, share in result.shares()
            if share >= _LEAST_SHARE_IN_LEGEND and class_id in shown
        ]
        draw_legend(overlay, entries)
    return overlay


class Painter:
    """Draws the overlay once for all the outputs that show it, always as BGR."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self._overlays: WeakKeyDictionary[Result, np.ndarray] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def __call__(self, result: Result) -> np.ndarray:
        with self._lock:
            overlay = self._overlays.get(result)
            if overlay is None:
                self._overlays.clear()
                overlay = self._overlays[result] = as_bgr(paint(result, self.style), result)
            return overlay

    def camera_view(self, result: Result) -> np.ndarray:
        """No tint, but what is to be blurred is blurred here too."""
        return as_bgr(_blurred(result, self.style.resolve(result.classes)[1]), result)


def as_bgr(picture: np.ndarray, result: Result) -> np.ndarray:
    return picture if result.frame.color == "bgr" else cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)


def blind_card(health: Health, size_hw: tuple[int, int]) -> np.ndarray | None:
    """What to show in place of the last picture, if that is no longer true."""
    text = BLIND_TEXTS.get(health.state)
    return notice_card(text, size_hw) if text else None


def _blurred(result: Result, hidden: list[int]) -> np.ndarray:
    """The frame's picture, or a copy of it with these classes blurred, and where they just were."""
    if not hidden:
        return result.frame.image
    image, selected = result.frame.image.copy(), select(result.mask, hidden)
    for instance in result.instances or []:
        if instance.class_id in hidden:  # also where the mask gave it to an overlapping one
            left, top, right, bottom = instance.box
            selected[top:bottom, left:right] |= instance.patch
    # What the model misses counts as background, so that needs no trail.
    objects = [class_id for class_id in hidden if class_id not in result.classes.background]
    recent = area_along(result.trail, objects, result.frame.size_hw)
    blur_within(image, selected if recent is None else selected | recent, widen=bool(objects))
    return image


def _tag_of(instance: Instance, track_id: int | None, classes: Classes) -> str:
    number = f" #{track_id}" if track_id else ""
    return f"{classes.name_of(instance.class_id)}{number} {instance.score:.2f}"
