"""Turns labelled pictures into examples of the classes that are to be taught."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...errors import InputError, UsageError
from ...frames.frame import Frame
from ...frames.options import Crop
from ...frames.view import as_upright
from ...model.labels.classes import Classes, Names, as_names
from ..labelled.class_names import listed
from ..labelled.labelled import UNLABELLED, Labelled, LabelledPictures
from .base_model import BaseModel, Features
from .examples import Example
from .fitting import MOST_CELLS, check_count

log = logging.getLogger("coralseg")

_MOST_TRIED = 40  # pictures that get decoys, and on which the result is tried
_TRIED_A_CLASS = (3, 8)  # the fewest and the most for which more pictures are tried
_FEWEST_CELLS = 20  # of a picture, however many there are


@dataclass(frozen=True)
class Lesson:
    pictures: LabelledPictures
    taught_ids: list[int]  # as the labels number them
    examples: dict[Path, Example]
    features: dict[Path, Features]  # whole, of the pictures to try the result on
    crop: Crop | None

    @property
    def names(self) -> list[str]:
        return ["background", *(self.pictures.classes.names[i] for i in self.taught_ids)]

    def mask(self, path: Path) -> np.ndarray:
        """With the ids of `names`."""
        return _renumbering(self.taught_ids)[self.picture(path).mask]

    def picture(self, path: Path) -> Labelled:
        labelled = self.pictures.read(path)
        if labelled is None:
            raise InputError(f"{path} changed while it was read. Run the command again.")
        return _cropped(labelled, self.crop)


def chosen_ids(classes: Classes, chosen: Names) -> list[int]:
    """The labels' ids for the value of --classes."""
    ids: list[int] = []
    for name in as_names(chosen):
        try:
            ids += classes.ids_of(name)
        except UsageError:
            raise UsageError(
                f"The labels have no class {name!r}. Give --classes some of "
                f"{listed(classes.names)}, or name the masks' ids with --labels."
            ) from None
    ids = [i for i in dict.fromkeys(ids) if i not in classes.background]
    if as_names(chosen) and not ids:
        raise UsageError("The background is whatever is not taught. Give --classes another class.")
    check_count(len(ids))
    return ids


def read_lesson(
    base: BaseModel, pictures: LabelledPictures, chosen: list[int], crop: Crop | None = None
) -> Lesson:
    """With none `chosen`, every class that has pixels is taught."""
    classes = pictures.classes
    ids = chosen or [i for i in classes.foreground if i < len(classes.names)]
    renumbering, is_seen = _renumbering(ids), np.zeros(len(ids), bool)
    tried_every = math.ceil(len(pictures) / _MOST_TRIED)
    shown, tried = np.zeros((2, UNLABELLED), int)  # how many pictures of each class
    cells_each = max(_FEWEST_CELLS, MOST_CELLS // len(pictures))
    examples: dict[Path, Example] = {}
    kept: dict[Path, Features] = {}
    random = np.random.RandomState(0)
    for labelled in tqdm(pictures, unit=" pictures", leave=False, disable=None):
        path, image, mask = _cropped(labelled, crop)
        if (mask == UNLABELLED).all():  # its guesses would widen the gates, with nothing to check
            log.warning("Nothing is labelled in %s, so it is left out.", path.name)
            continue
        # A class may miss every sampled picture, as it does in every second one.
        shows = np.bincount(renumbering[mask[::4, ::4]].ravel(), minlength=256)[:UNLABELLED] > 0
        is_owed = shows & (tried < np.clip(shown // tried_every, *_TRIED_A_CLASS))
        is_tried = len(examples) % tried_every == 0 or bool(is_owed.any())
        shown, tried = shown + shows, tried + (shows & is_tried)
        features = base.features(image, with_decoys=is_tried)
        example = Example.of(features, renumbering[mask], 1 + len(ids))
        examples[path] = example.thinned(cells_each, random)
        if is_tried:
            kept[path] = features
        is_seen |= examples[path].shares[:, 1:].any(axis=0)
        check_count(int(is_seen.sum()))
    if not examples:
        raise InputError(
            "Nothing is labelled in any picture. In a mask, 255 is unlabelled, 0 is background, "
            "and the classes count from 1."
        )
    if chosen or is_seen.all():
        return Lesson(pictures, ids, examples, kept, crop)

    unseen = (i for i, seen in zip(ids, is_seen) if not seen)
    absent = [classes.names[i] for i in unseen if classes.names[i] != f"class {i}"]
    if absent and is_seen.any():
        log.warning("No pixel is labelled as these, so they are not taught: %s.", listed(absent))
    columns = np.append(True, is_seen)
    examples = {path: e._replace(shares=e.shares[:, columns]) for path, e in examples.items()}
    return Lesson(pictures, [i for i, seen in zip(ids, is_seen) if seen], examples, kept, crop)


def _cropped(labelled: Labelled, crop: Crop | None) -> Labelled:
    """To the very pixels that a run keeps."""
    image, mask = (
        as_upright(Frame(each, "rgb", 0, 0.0), "rgb", crop=crop).image
        for each in (labelled.image, labelled.mask)
    )
    return labelled._replace(image=image, mask=mask)


def _renumbering(taught_ids: list[int]) -> np.ndarray:
    """A table from the labels' ids. Classes that are not taught become background."""
    table = np.zeros(256, np.uint8)
    table[taught_ids], table[UNLABELLED] = range(1, len(taught_ids) + 1), UNLABELLED
    return table
