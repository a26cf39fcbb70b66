"""Labelled pictures in any format that is read, one at a time, for `eval` and `teach`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import InputError, UsageError
from ...labels.classes import MOST_CLASSES, Classes, fit_classes, read_entries
from ...sources.pictures import read_picture
from .class_names import ids_by_name, listed, object_names, shared_ids, uncovered_id
from .formats import find_labels
from .ground_truth import (
    IGNORE,
    Numbering,
    TruthReader,
    are_nearly_white,
    count_classes,
    sole_color,
)
from .shapes import IGNORED_NAME, Outlines, Size, WrongSizeError, draw

log = logging.getLogger("coralseg")

UNLABELLED = IGNORE
CLASSES_FILE = "_classes.csv"  # Roboflow's, beside its masks


class Labelled(NamedTuple):
    path: Path
    image: np.ndarray  # RGB
    mask: np.ndarray  # class ids, or UNLABELLED


class LabelledPictures:
    """Reads each picture when it is asked for. One whose labels have another size is left out."""

    def __init__(
        self,
        classes: Classes,
        paths: list[Path],
        read_mask: Callable[[Path, Size], np.ndarray],
        unscored: Sequence[int] = (),
    ) -> None:
        self.classes, self.paths, self.unscored = classes, paths, unscored
        self.left_out: set[Path] = set()
        self._read_mask = read_mask

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[Labelled]:
        return filter(None, map(self.read, self.paths))

    def read(self, path: Path) -> Labelled | None:
        if path in self.left_out:
            return None
        image = read_picture(path)
        try:
            return Labelled(path, image, self._read_mask(path, (image.shape[0], image.shape[1])))
        except WrongSizeError as error:
            if len(self.left_out) + 1 == len(self.paths):
                raise InputError(
                    f"{error}, and no other picture is left. Give the pictures that were "
                    "labelled, or resize the masks with nearest-neighbour sampling."
                ) from None
            log.warning("%s, so it is left out.", error)
            self.left_out.add(path)
            return None


def read_labelled(images: Path, masks: Path, labels: Any = None) -> LabelledPictures:
    """With the labels' own classes. `labels` names the ids of masks, as --labels does."""
    given = _named(labels) if labels else None
    found = find_labels(images, masks, object_names(given.names) if given else ())
    if isinstance(found, Outlines):
        objects = object_names(found.names)
        if not 0 < len(objects) < MOST_CLASSES:
            raise InputError(
                f"{masks} has {len(objects)} classes. Export from 1 to {MOST_CLASSES - 1}."
            )
        if given and object_names(given.names) != objects:
            log.warning("%s names its own classes, so --labels is not used.", masks)
        return _from_outlines(found, Classes(["background", *objects], {}))
    own = None if given else _classes_beside(found)
    paths = list(found.values())
    classes = _classes_of(paths, given or own)
    reader = TruthReader(classes, None if own else paths, Numbering(), are_own=True)
    if reader.is_black_and_white and are_nearly_white(paths):  # or strokes of background alone
        raise InputError(
            f"The masks in {masks} are all or nearly all {UNLABELLED}, which marks unlabelled "
            "pixels, and hold no class. Label the class as 1, and the background as 0."
        )
    return _from_masks(found, classes, reader)


def read_labelled_for(
    classes: Classes, images: Path, masks: Path, numbering: Numbering
) -> LabelledPictures:
    """With a model's classes."""
    found = find_labels(images, masks, object_names(classes.names))
    if isinstance(found, Outlines):
        if numbering != Numbering():
            raise UsageError(
                f"--ignore and --first-id are for PNG masks, and the classes of {masks} are "
                "matched by name. Leave them out."
            )
        return _from_outlines(found, classes)
    own = None if numbering.first_id else _classes_beside(found)
    if own and _differ(own, classes):
        ids = ids_by_name(own.names, classes)
        to_model = np.full(256, IGNORE, np.uint8)
        to_model[: len(own.names)] = [ids[name] for name in own.names]
        return _from_masks(found, classes, TruthReader(own, None, numbering, True), to_model)
    return _from_masks(found, classes, TruthReader(classes, found.values(), numbering))


def _classes_of(masks: list[Path], named: Classes | None) -> Classes:
    color = None if named and len(named.names) > 2 else sole_color(masks)
    if not named:
        count = 2 if color else max(2, count_classes(masks))
        named = Classes(["background", *fit_classes({}, {}, count, count == 2)[0].names[1:]], {})
    first, *others = named.names
    if not object_names([first]):  # some tools call the background "unlabeled"
        first = "background"
    colors = dict(enumerate(map(tuple, named.palette.tolist())))
    if color and color not in (colors[0], colors[1]):
        colors.update({0: (0, 0, 0), 1: color})
    return Classes([first, *others], colors)


def _named(labels: Any) -> Classes:
    entries = read_entries(labels, "labels")
    is_binary = len(entries) == 1
    classes, warnings = fit_classes(entries, {}, 2 if is_binary else None, is_binary)
    for warning in warnings:
        log.warning("%s", warning)
    return classes


def _classes_beside(masks: dict[Path, Path]) -> Classes | None:
    path = next(iter(masks.values())).with_name(CLASSES_FILE)
    return _named(path) if path.exists() else None


def _differ(own: Classes, model: Classes) -> bool:
    """Not if the model has the same classes, some or all of them under other names."""
    shared = shared_ids(own.names, model)
    if not shared:
        log.warning(
            "The model has none of the classes in %s (%s), so ids are taken as they are. "
            "If they are its classes under other names, give it those names with --labels.",
            CLASSES_FILE,
            listed(own.names),
        )
    is_moved = any(own.names.index(name) != class_id for name, class_id in shared.items())
    return bool(shared) and (is_moved or len(own.names) != len(model.names))


def _from_outlines(outlines: Outlines, classes: Classes) -> LabelledPictures:
    ids = ids_by_name([*outlines.names, IGNORED_NAME], classes)

    def read_mask(picture: Path, size_hw: Size) -> np.ndarray:
        return draw(outlines.readers[picture](size_hw), ids, uncovered_id(classes), size_hw)

    return LabelledPictures(classes, list(outlines.readers), read_mask)


def _from_masks(
    masks: dict[Path, Path],
    classes: Classes,
    reader: TruthReader,
    new_ids: np.ndarray | None = None,
) -> LabelledPictures:
    if reader.is_black_and_white:
        log.warning(
            "The masks are black and white, so white is %r.", classes.names[reader.white_id]
        )

    def read_mask(picture: Path, size_hw: Size) -> np.ndarray:
        ids = reader.read(masks[picture], size_hw)
        return ids if new_ids is None else new_ids[ids]

    unscored = reader.unscored_classes(next(iter(masks.values())))
    if new_ids is not None:
        unscored = [new_ids[i] for i in unscored if 0 <= i < IGNORE]
        unscored = [i for i in unscored if i not in classes.background]
    return LabelledPictures(classes, list(masks), read_mask, unscored)
