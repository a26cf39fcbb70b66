"""A model's classes: their names and colours, fitted to the number of classes it has."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Iterable, Sequence, Union

import numpy as np

from ...errors import ModelError, UsageError
from ...system.text_files import read_text
from .datasets import DATASETS, Color, distinct_color
from .entry import Entry, by_id, from_data, plain

MOST_CLASSES = 255  # masks are uint8, and 255 means "ignore" in ground truth
_BACKGROUND = ("background", "bg")
_IGNORED = ("ignore", "ignored", "void", "unlabeled", "unlabelled")
_EDGES = ("border", "boundary")  # ignored in some data sets, and a class in others
# Control characters, line breaks, and the half characters that JSON can spell.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")

Names = Union[str, int, Iterable[Union[str, int]]]  # one class or several, by name or id


class Classes:
    def __init__(
        self, names: Sequence[str], colors: dict[int, Color], background: Sequence[int] = ()
    ) -> None:
        """`background` holds the ids that are the background if no name says so."""
        self.names = tuple(names)
        self._plain_names = [plain(name) for name in names]
        self.background = [i for i, name in enumerate(self._plain_names) if name in _BACKGROUND]
        self.background = self.background or list(background)
        self.foreground = [i for i in range(256) if i not in self.background]
        self.dataset = next((key for key in DATASETS if self._has_names_of(key)), None)
        usual = dict(enumerate(DATASETS[self.dataset].values())) if self.dataset else {}
        known = {**dict.fromkeys(self.background, (0, 0, 0)), **usual, **colors}
        self.palette = np.array([known.get(i) or distinct_color(i) for i in range(256)], np.uint8)

    def name_of(self, class_id: int) -> str:
        return self.names[class_id] if class_id < len(self.names) else f"class {class_id}"

    def ids_of(self, names: Names) -> list[int]:
        """The ids that names stand for. A wrong name is an error, never an empty mask."""
        ids = sorted({class_id for name in as_names(names) for class_id in self._ids_of(name)})
        if not ids:
            raise UsageError("The list of classes is empty. Name at least one.")
        return ids

    def _ids_of(self, name: str | int) -> list[int]:
        if not isinstance(name, str):
            if np.issubdtype(type(name), np.integer) and 0 <= name < len(self.names):
                return [int(name)]
            raise UsageError(f"No class has the id {name!r}: ids are 0 to {len(self.names) - 1}.")
        ids = [i for i, known in enumerate(self.names) if known == name]
        if ids:
            return ids
        typed = plain(name)
        ids = [i for i, known in enumerate(self._plain_names) if known == typed]
        ids = ids or (self.background if typed == "background" else [])  # whatever it is called
        if ids:
            return ids
        # A command line splits "building, edifice" at its comma, so a part may stand for the whole.
        ids = [
            i for i, n in enumerate(self.names) if "," in n and typed in map(plain, n.split(","))
        ]
        if len(ids) == 1 or (name.isdecimal() and len(name) <= 3):
            return ids if len(ids) == 1 else self._ids_of(int(name))
        import difflib

        close = difflib.get_close_matches(name.lower(), self.names, 1)
        close = [repr(n.replace(",", "")) for n in [self.names[i] for i in ids] or close]
        listed = ", ".join(self.names[:30]) + (", ..." if len(self.names) > 30 else "")
        hint = f"Did you mean {' or '.join(close)}?" if close else f"The classes are: {listed}."
        raise UsageError(f"The model has no class {name!r}. {hint}")

    def _has_names_of(self, dataset: str) -> bool:
        same = sum(a == plain(b) for a, b in zip(self._plain_names, DATASETS[dataset]))
        return same >= 0.8 * len(DATASETS[dataset])


def as_names(names: Any) -> tuple[str | int, ...]:
    is_many = isinstance(names, Iterable) and not isinstance(names, (str, bytes))
    return tuple(names) if is_many else (names,)


def read_entries(value: Any, role: str, count: int | None = None) -> dict[int, Entry]:
    """`value` is a built-in set's name, a file, or a list or dict as JSON would hold it."""
    is_file = isinstance(value, (str, os.PathLike))
    try:
        if not is_file:
            data = value.tolist() if isinstance(value, np.ndarray) else value
            return by_id(from_data(list(data) if isinstance(data, tuple) else data))
        path = Path(value).expanduser()
        if value in DATASETS and not os.path.isfile(path):
            return by_id([Entry(None, name, color) for name, color in DATASETS[value].items()])
        if not os.path.exists(path):
            raise ModelError(
                f"There is no {role} file {path}. Give a file, or one of {', '.join(DATASETS)}."
            )
        from .formats import parse_labels  # most models need no file

        return parse_labels(read_text(path, f"{role} file"), path.suffix.lower(), count)
    except ValueError as error:
        where = f"file {value}" if is_file else "list"
        raise ModelError(
            f"Cannot use the {role} {where}: {error}. "
            "The simplest form is a line for each class, as 'name' or 'r g b name'."
        ) from None


def fit_classes(
    labels: dict[int, Entry],
    palette: dict[int, Entry],
    count: int | None,
    binary: bool,
    own: Classes | None = None,
) -> tuple[Classes, list[str]]:
    """Also returns what to warn about. `count` is the model's number of classes, if it shows.

    `own` are the classes that the model came with: new names keep their colours and background.
    """
    warnings: list[str] = []
    labels = _fit_entries(labels, count, binary, "labels", warnings)
    palette = _fit_entries(palette, count, binary, "colours", warnings)
    if count is None:
        count = min(MOST_CLASSES, max(labels or palette or [MOST_CLASSES]) + 1)
    names = ["background", "foreground"] if binary else [f"class {i}" for i in range(count)]
    for class_id, entry in [*palette.items(), *labels.items()]:
        if entry.name and class_id < count:
            names[class_id] = _UNPRINTABLE.sub(" ", entry.name).strip() or names[class_id]

    by_name = {plain(entry.name): entry for entry in palette.values() if entry.name and entry.color}
    if all(plain(name) in by_name for name in names):  # it may be in another order
        palette = {i: by_name[plain(name)] for i, name in enumerate(names)}
    colors = {i: e.color for i, e in [*labels.items(), *palette.items()] if e.color and i < count}
    first_with = {color: names[i] for i, color in sorted(colors.items(), reverse=True)}
    shared = [
        f"{first_with[c]!r} and {names[i]!r}"
        for i, c in colors.items()
        if first_with[c] != names[i]
    ]
    warnings += [f"{pair} have the same colour. Give each class its own." for pair in shared[:1]]
    usual = dict(enumerate(map(tuple, own.palette.tolist()))) if own else {}
    return Classes(names, {**usual, **colors}, own.background if own else ()), warnings


def _fit_entries(
    entries: dict[int, Entry], count: int | None, binary: bool, role: str, warnings: list[str]
) -> dict[int, Entry]:
    """Ids that fit the model are kept. If they do not but their number does, their order counts."""
    listed = [entries[i] for i in sorted(entries)]
    names = [plain(entry.name or "") for entry in listed]
    if binary and len(listed) == 1:
        return {1: listed[0]}
    if len(listed) - 1 == count and names[-1] in _IGNORED:
        entries, listed = {i: entries[i] for i in sorted(entries)[:-1]}, listed[:-1]
    lacks_background = any(names) and not set(names) & set(_BACKGROUND)
    if lacks_background and min(entries) == 1 and len(listed) != count:  # as in COCO's ids
        entries, listed = {0: Entry(0, "background"), **entries}, [Entry(0, "background"), *listed]
        if count is None:
            warnings.append(
                f"The {role} start at id 1, so 0 is taken for the background. "
                f"If the model's id 0 is {listed[1].name!r}, number them from 0."
            )
    if not entries or count is None or max(entries) + 1 == count:
        return entries

    span = f"{min(entries)} to {max(entries)}"
    if len(listed) == count:
        warnings.append(
            f"The {role} have ids from {span}, and the model's are 0 to {count - 1}, "
            "so they are taken in order."
        )
        return dict(enumerate(listed))
    if len(listed) - 1 == count and names[0] in _BACKGROUND + _IGNORED and names[-1] not in _EDGES:
        warnings.append(
            f"There are {count + 1} {role} for the model's {count} classes: the extra "
            f"{listed[0].name!r} in front is dropped, and the others move down by one."
        )
        return dict(enumerate(listed[1:]))
    remedy = "Check that the file belongs to this model"
    if lacks_background and len(listed) + 1 == count:
        remedy = (
            "If the model's id 0 is the background (not in YOLO), put a class 'background' first"
        )
    warnings.append(
        f"There are {len(names)} {role}, but the model has {count} classes. "
        f"Each keeps its id ({span}). {remedy}."
    )
    return entries
