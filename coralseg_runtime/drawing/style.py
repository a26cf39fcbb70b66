"""How an overlay is to look."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import UsageError
from ..labels.classes import Classes, Names, as_names

DEFAULT_OPACITY = 0.55


@dataclass(frozen=True)
class Style:
    """The keywords of `Segmentation.overlay`."""

    opacity: float = DEFAULT_OPACITY
    legend: bool = False
    outline: bool = False
    classes: Names | None = None
    blur: Names | None = None
    zones: bool = True

    def __post_init__(self) -> None:
        for name in ("classes", "blur"):  # a generator would be used up, and a list may change
            if getattr(self, name) is not None:
                object.__setattr__(self, name, as_names(getattr(self, name)))

    def resolve(self, classes: Classes) -> tuple[list[int], list[int]]:
        """The ids to tint and the ids to blur. UsageError if the style does not suit the model."""
        if not 0 <= self.opacity <= 1:
            raise UsageError(f"opacity cannot be {self.opacity!r}. Use a number from 0 to 1.")
        tinted = classes.foreground if self.classes is None else _ids(self.classes, classes)
        return tinted, _ids(self.blur, classes)


def _ids(names: Names | None, classes: Classes) -> list[int]:
    return classes.ids_of(names) if names else []
