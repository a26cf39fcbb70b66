"""Matches the labels' classes with a model's, by name."""

from __future__ import annotations

import logging
import re
from typing import Sequence

from ...errors import InputError
from ...model.labels.classes import Classes
from ...model.labels.entry import plain
from .ground_truth import IGNORE

log = logging.getLogger("coralseg")

_UNLABELLED = ("ignore", "void", "unlabeled", "unlabelled")
# COCO's words for PASCAL's classes.
_SYNONYMS = {"airplane": "aeroplane", "motorcycle": "motorbike", "couch": "sofa", "tv": "tvmonitor"}


def object_names(names: Sequence[str]) -> list[str]:
    """Each class once, however it was typed, without the background and what is unlabelled."""
    first = {plain(name): name for name in reversed(names)}
    keys = dict.fromkeys(map(plain, names))
    return [first[key] for key in keys if key not in ("background", "bg", *_UNLABELLED)]


def is_unlabelled(name: str) -> bool:
    return plain(name) in _UNLABELLED


def uncovered_id(classes: Classes) -> int:
    """The id of what is none of these classes."""
    return classes.background[0] if classes.background else IGNORE


def shared_ids(names: Sequence[str], classes: Classes) -> dict[str, int]:
    """The id of each name that is one of the classes, other than the background."""
    known = {_key(name): i for i, name in reversed(list(enumerate(classes.names)))}
    exact = {plain(name): i for i, name in reversed(list(enumerate(classes.names)))}
    ids = {n: exact.get(plain(n), known[_key(n)]) for n in names if _key(n) in known}
    return {name: i for name, i in ids.items() if i not in classes.background}


def differ(names: Sequence[str], model: Classes) -> bool:
    """Not if the model has the same classes, some or all of them under other names."""
    shared = shared_ids(names, model)
    if not shared:
        log.warning(
            "The model has none of the masks' classes (%s), so they are matched in order. "
            "If they are its classes under other names, give it those names with --labels.",
            listed(names),
        )
    is_moved = any(names.index(name) != class_id for name, class_id in shared.items())
    return bool(shared) and (is_moved or len(names) != len(model.names))


def ids_by_name(names: Sequence[str], classes: Classes) -> dict[str, int]:
    """An id for every name. Says which names the classes lack."""
    objects = object_names(names)
    ids = shared_ids(objects, classes) or _in_order(objects, classes)
    rest = uncovered_id(classes)
    others = [name for name in objects if name not in ids]
    if others:
        fate = "are not scored" if rest == IGNORE else "count as background"
        log.warning("The model lacks these classes, which %s: %s.", fate, listed(others))
    known = {**dict.fromkeys(_UNLABELLED, IGNORE), **{plain(n): i for n, i in ids.items()}}
    return {name: known.get(plain(name), rest) for name in names}


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")


def _key(name: str) -> str:
    return _SYNONYMS.get(plain(name), plain(name))


def _in_order(objects: list[str], classes: Classes) -> dict[str, int]:
    """For a model whose classes have no names."""
    ids = [i for i in range(len(classes.names)) if i not in classes.background]
    if [classes.names[i] for i in ids] == ["foreground"] and "person" in objects:
        objects = ["person"]  # what nearly every published model of one channel finds
    if len(ids) != len(objects) or not all(
        re.fullmatch(r"foreground|class \d+", classes.names[i]) for i in ids
    ):
        raise InputError(
            f"None of the labels' classes ({listed(objects)}) is one of the model's "
            f"({listed(classes.names)}). Give --labels the model's classes, in the labels' words."
        )
    log.warning("The model's classes have no names, so they are taken for %s.", listed(objects))
    return dict(zip(objects, ids))
