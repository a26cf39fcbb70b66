"""The classes of a set of masks: from a list that is given or lies beside them, or their pixels."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from ...model.labels.classes import Classes, fit_classes, read_entries
from ...model.labels.datasets import Color
from .class_names import is_unlabelled, object_names
from .ground_truth import count_classes
from .mask_pixels import BLACK, MUCH, like, sampled_colors, sole_color

log = logging.getLogger("coralseg")

CLASSES_FILE = "_classes.csv"  # Roboflow's, beside its masks
_CVAT_FILES = ("labelmap.txt", "label_colors.txt")  # above the masks' folder
_LOW_ID = 32  # nobody draws a class in so dark a grey


def named(labels: Any) -> Classes:
    entries = read_entries(labels, "labels")
    is_binary = len(entries) == 1
    classes, warnings = fit_classes(entries, {}, 2 if is_binary else None, is_binary)
    for warning in warnings:
        log.warning("%s", warning)
    return classes


def classes_beside(mask: Path) -> tuple[str | None, Classes | None]:
    """The name of the list that was exported with the mask, and its classes."""
    if mask.with_name(CLASSES_FILE).exists():
        return CLASSES_FILE, named(mask.with_name(CLASSES_FILE))
    folders = list(mask.absolute().parents)[:3]
    for path in (folder / name for folder in folders for name in _CVAT_FILES):
        # A detector's labelmap.txt has no colours.
        if path.is_file() and any(entry.color for entry in read_entries(path, "labels").values()):
            return path.name, named(path)
    return None, None


def with_black(listed: Classes | None, masks: list[Path]) -> tuple[Classes | None, bool]:
    """The classes, with a background if the masks are on black; and whether they are in colour."""
    if not listed:
        return None, False
    names, colors = list(listed.names), _colors(listed)
    wide = {color: share for color, share in sampled_colors(masks).items() if share > MUCH / 20}
    has_ids = all(len(set(c)) == 1 for c in wide) and any(0 < c[0] < _LOW_ID for c in wide)
    if has_ids or not any(like(color, colors) for color in wide if not like(color, [BLACK])):
        return listed, False
    is_on_black = sum(share for color, share in wide.items() if like(color, [BLACK])) >= MUCH
    if is_on_black and not (listed.background or listed.dataset or like(BLACK, colors)):
        log.warning("The masks are on black, which no class has, so black is the background.")
        names, colors = ["background", *names], [BLACK, *colors]
    if is_unlabelled(names[0]) and colors[0] == BLACK and not listed.background:
        names[0] = "background"  # as some tools call it
    return Classes(names, dict(enumerate(colors))), True


def classes_of(masks: list[Path], listed: Classes | None) -> Classes:
    """For masks of ids, or of one colour."""
    if not listed:
        count = 2 if sole_color(masks) else max(2, count_classes(masks))
        listed = Classes(["background", *fit_classes({}, {}, count, count == 2)[0].names[1:]], {})
    first, *others = listed.names
    names = [first if object_names([first]) else "background", *others]
    return in_sole_color(Classes(names, dict(enumerate(_colors(listed)))), masks)


def in_sole_color(classes: Classes, masks: list[Path]) -> Classes:
    """Two classes need no palette for masks of one colour on black."""
    color = sole_color(masks) if len(classes.names) == 2 else None
    if not color or like(color, _colors(classes)):
        return classes
    colors = [color, BLACK] if classes.background == [1] else [BLACK, color]
    return Classes(classes.names, dict(enumerate(colors)), classes.background)


def _colors(classes: Classes) -> list[Color]:
    return [(r, g, b) for r, g, b in classes.palette[: len(classes.names)].tolist()]
