"""Labelled pictures in any format that is read, one at a time, for `eval` and `teach`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import InputError, UsageError
from ...frames.pictures import read_picture
from ...model.labels.classes import MOST_CLASSES, Classes
from .class_names import (
    differ,
    ids_by_name,
    is_unlabelled,
    object_names,
    uncovered_id,
)
from .formats import find_labels
from .ground_truth import IGNORE, Numbering, TruthReader, are_nearly_white
from .mask_classes import CLASSES_FILE, classes_beside, classes_of, in_sole_color, named, with_black
from .mask_pixels import load_mask
from .shapes import IGNORED_NAME, Outlines, Size, WrongSizeError, draw

__all__ = ["CLASSES_FILE", "UNLABELLED", "LabelledPictures", "read_labelled", "read_labelled_for"]

log = logging.getLogger("coralseg")

UNLABELLED = IGNORE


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
        blank: frozenset[Path] = frozenset(),
    ) -> None:
        """`blank` are those with no label at all, which perhaps nobody has looked at yet."""
        self.blank = blank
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
    """To learn from, with the labels' own classes. `labels` names the ids of masks."""
    given = named(labels) if labels else None
    found = find_labels(images, masks, object_names(given.names) if given else ())
    if isinstance(found, Outlines):
        objects = object_names(found.names)
        if not 0 < len(objects) < MOST_CLASSES:
            raise InputError(
                f"{masks} has {len(objects)} classes. Export from 1 to {MOST_CLASSES - 1}."
            )
        if given and object_names(given.names) != objects:
            log.warning("%s names its own classes, so --labels is not used.", masks)
        return _without_blank(_from_outlines(found, Classes(["background", *objects], {})), masks)
    paths = list(found.values())
    beside, own = classes_beside(paths[0])
    classes, are_colors = with_black(given or own, paths)
    if not (classes and are_colors):
        classes = classes_of(paths, classes)
    reader = TruthReader(
        classes, None if own and not given else paths, Numbering(), True, are_colors
    )
    if reader.is_black_and_white and are_nearly_white(paths):  # or strokes of background alone
        raise InputError(
            f"The masks in {masks} are all or nearly all {UNLABELLED}, which marks unlabelled "
            "pixels, and hold no class. Label the class as 1, and the background as 0."
        )
    new_ids = np.arange(256, dtype=np.uint8)
    new_ids[[i for i, name in enumerate(classes.names) if is_unlabelled(name)]] = IGNORE
    pictures = _without_blank(_from_masks(found, classes, reader, new_ids, beside), masks)
    if not _is_cvats(beside):
        _note_black([found[path] for path in pictures.paths])
    return pictures


def read_labelled_for(
    classes: Classes,
    images: Path,
    masks: Path,
    numbering: Numbering,
    labels: Any = None,
    colors: Any = None,
) -> LabelledPictures:
    """With a model's classes. `labels` names the masks' ids, and `colors` only their colours."""
    given = named(labels) if labels else None
    found = find_labels(images, masks, object_names((given or classes).names))
    if isinstance(found, Outlines):
        if numbering != Numbering():
            raise UsageError(
                f"--ignore and --first-id are for PNG masks, and the classes of {masks} are "
                "matched by name. Leave them out."
            )
        return _from_outlines(found, classes)
    paths = list(found.values())
    beside, own = classes_beside(paths[0])
    own, are_colors = with_black(given or (None if numbering.first_id else own), paths)
    if colors and not given:
        palette, fits = with_black(named(colors), paths)
        if fits:
            given, own, are_colors = palette, palette, True
    if own and (given or differ(own.names, classes)):
        own = own if are_colors else in_sole_color(own, paths)
        ids = ids_by_name(own.names, classes)
        to_model = np.full(256, IGNORE, np.uint8)
        to_model[: len(own.names)] = [ids[name] for name in own.names]
        reader = TruthReader(own, paths if given else None, numbering, True, are_colors)
        return _from_masks(found, classes, reader, to_model, beside)
    if own and are_colors and len(own.names) == len(classes.names):
        reader = TruthReader(own, None, numbering, True, True)
    else:
        reader = TruthReader(in_sole_color(classes, paths), paths, numbering)
    return _from_masks(found, classes, reader, np.arange(256, dtype=np.uint8), beside)


def _without_blank(pictures: LabelledPictures, masks: Path) -> LabelledPictures:
    """Tools also export what awaits labelling, which would teach that all is background."""
    blank = pictures.blank
    pictures.paths = [path for path in pictures.paths if path not in blank]
    if not pictures.paths:
        raise InputError(f"{masks} has no label for any of these pictures. Label some first.")
    if blank:
        log.warning(
            "%d pictures have no label and are left out, such as %s.", len(blank), min(blank)
        )
    return pictures


def _from_outlines(outlines: Outlines, classes: Classes) -> LabelledPictures:
    ids = ids_by_name([*outlines.names, IGNORED_NAME], classes)

    def read_mask(picture: Path, size_hw: Size) -> np.ndarray:
        return draw(outlines.readers[picture](size_hw), ids, uncovered_id(classes), size_hw)

    return LabelledPictures(classes, list(outlines.readers), read_mask, (), outlines.blank)


def _from_masks(
    masks: dict[Path, Path],
    classes: Classes,
    reader: TruthReader,
    new_ids: np.ndarray,
    beside: str | None,
) -> LabelledPictures:
    """`new_ids` turns the reader's ids into the classes'. `beside` is the export's list of them."""
    if reader.is_black_and_white:
        white = classes.name_of(new_ids[reader.white_id])
        log.warning("The masks are black and white, so white is %r.", white)

    def read_mask(picture: Path, size_hw: Size) -> np.ndarray:
        return new_ids[reader.read(masks[picture], size_hw)]

    ignored = reader.unscored_classes(next(iter(masks.values())))
    unscored = [int(new_ids[i]) for i in ignored if 0 <= i < IGNORE]
    # Other classes of the masks may count as background too.
    unscored = [i for i in unscored if (new_ids == i).sum() == 1]
    blank = (p for p, mask in masks.items() if _is_cvats(beside) and _is_black(mask))
    return LabelledPictures(classes, list(masks), read_mask, unscored, frozenset(blank))


def _is_cvats(beside: str | None) -> bool:
    """CVAT gives a picture with no shape a black mask."""
    return beside not in (None, CLASSES_FILE)


def _is_black(mask: Path) -> bool:
    return not load_mask(mask).rgb.any()


def _note_black(masks: list[Path]) -> None:
    black = list(filter(_is_black, masks))
    if black:
        log.warning(
            "%d masks are all black, such as %s, and teach that their pictures show only "
            "background. If they await labelling, remove them.",
            *(len(black), black[0]),
        )
