"""Chooses a model's class names and colours from the labels and palettes on offer."""

from __future__ import annotations

from ..errors import ModelError
from .labels.classes import Classes, fit_classes, read_entries
from .settings import Offers, offered


def choose_classes(
    offers: Offers, count: int | None, binary: bool
) -> tuple[Classes, bool, list[str]]:
    """The classes, whether they have names of their own, and what to warn about."""
    lines = None if binary else count  # one channel may have one name or two
    labels, palette = (
        {} if offered(offers, role) is None else read_entries(offered(offers, role), role, lines)
        for role in ("labels", "palette")
    )
    if palette and not any(entry.color for entry in palette.values()):
        raise ModelError(
            f"The palette {offered(offers, 'palette')} has no colours. Give 'r g b' for each class."
        )
    classes, warnings = fit_classes(labels, palette, count, binary, _own_classes(offers, count))
    return classes, any(entry.name for entry in [*labels.values(), *palette.values()]), warnings


def _own_classes(offers: Offers, count: int | None) -> Classes | None:
    """A catalogue model's, whose colours and background outlast a translation of their names."""
    labels = dict(offers).get("catalogue", {}).get("labels")
    return fit_classes(read_entries(labels, "labels"), {}, count, False)[0] if labels else None
