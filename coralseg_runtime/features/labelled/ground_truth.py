"""Reads ground-truth masks as class ids."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from ...errors import InputError
from ...model.labels.classes import Classes
from ...model.labels.datasets import CAMVID_COLORS, CITYSCAPES_LABEL_IDS, DATASETS, Color
from .mask_pixels import (
    BLACK,
    MUCH,
    WHITE,
    blurred_ids,
    flat_colors,
    is_black_and_white,
    like,
    load_mask,
    nearest,
)
from .shapes import WrongSizeError

log = logging.getLogger("coralseg")

IGNORE = 255
HARD_EDGES = "If the masks hold shades of one class, name it with --labels."
_VOC_BORDER = (224, 224, 192)
# Unless a class has the colour. After the first three come Cityscapes' unscored classes.
_VOID_COLORS = (
    _VOC_BORDER, WHITE, BLACK, (111, 74, 0), (81, 0, 81), (250, 170, 160),
    (230, 150, 140), (180, 165, 180), (150, 100, 100), (150, 120, 90), (0, 0, 90), (0, 0, 110),
)  # fmt: skip
_CAMVID_VOID = 11
_MAP = "otherwise the masks have another data set's classes, so name them with --mask-labels"
_GIVE_PALETTE = "Give --palette a file with a line for each class, as 'r g b name'."
_GIVE_LABELS = "List each class of the masks on a line of the labels file, as 'r g b name'."


class Numbering(NamedTuple):
    """How the masks' ids differ from the model's."""

    ignore: tuple[int, ...] = ()
    first_id: int = 0  # the masks' id of the model's class 0; lower ids are ignored


class TruthReader:
    def __init__(
        self,
        classes: Classes,
        paths: Sequence[Path] | None,
        numbering: Numbering,
        are_own: bool = False,
        are_colors: bool = False,
    ) -> None:
        """Without `paths`, white is never a class. `are_own` if the classes are no model's.

        With `are_colors`, even a grey mask is read by its colours.
        """
        self._are_own, self._are_colors = are_own, are_colors
        self._noted: set[Color] = set()
        self._count, self._first_id = len(classes.names), numbering.first_id
        self._ignored = [IGNORE, *numbering.ignore]
        # Only the whole set tells 255 as foreground from 255 as "ignore": does a 1 ever occur?
        self.is_black_and_white = (
            self._count == 2
            and not (numbering.first_id or IGNORE in numbering.ignore)
            and paths is not None
            and not are_colors
            and all(map(is_black_and_white, paths))
        )
        self.white_id = 0 if classes.background == [1] else 1
        self._ids: dict[Color, int] = dict.fromkeys(
            _VOID_COLORS if classes.dataset else (_VOC_BORDER, BLACK), IGNORE
        )
        if classes.background:
            self._ids[BLACK] = classes.background[0]
        if classes.dataset == "camvid":
            self._ignored += [_CAMVID_VOID] if self._count == _CAMVID_VOID else []
            for class_id, name in enumerate(DATASETS["camvid"]):
                self._ids.update(dict.fromkeys(CAMVID_COLORS.get(name, ()), class_id))
        colors = classes.palette.tolist()
        self._ids.update({tuple(colors[i]): i for i in reversed(range(self._count))})

    def read(self, path: Path, size_hw: tuple[int, ...]) -> np.ndarray:
        values, rgb, has_palette, is_lossy = load_mask(path)
        if values.shape[:2] != size_hw:
            raise WrongSizeError(path, values.shape, size_hw)
        if self.is_black_and_white:
            if self._are_own and rgb.all():  # perhaps blank, and too dangerous to learn from
                return np.full(size_hw, IGNORE, np.uint8)
            return nearest(rgb, {WHITE: self.white_id, BLACK: 1 - self.white_id}, IGNORE)
        if has_palette:
            if not self._first_id and self._palette_is_reordered(values, rgb):
                values = self._from_colors(path, rgb)
        elif self._are_colors or (rgb != rgb[..., :1]).any() or self._are_grey_colors(rgb):
            values = self._from_colors(path, rgb)
        else:
            values = self._without_blur(rgb[..., 0] if values.ndim == 3 else values, is_lossy)
        ids = self._to_model_ids(values)
        if self._holds_label_ids(path):
            ids = _to_train_ids(ids)
        wrong = np.unique(ids[self._is_wrong(ids)]) + self._first_id
        if wrong.size and self._are_own:
            raise InputError(
                f"{path} holds the id {wrong.max()}, and only 0 to {self._count - 1} have names. "
                f"List every class, from id 0 on, and mark unlabelled pixels with {IGNORE}."
            )
        if wrong.size:
            raise InputError(
                f"{path} holds the id {wrong.max()}, and the model's ids are 0 to "
                f"{self._count - 1}. {self._remedy(wrong.tolist())}."
            )
        return ids.astype(np.uint8)

    def unscored_classes(self, path: Path) -> list[int]:
        """The model's ids for the ids that are ignored in masks such as this one."""
        ids = np.array(self._ignored) - self._first_id
        return (_to_train_ids(ids) if self._holds_label_ids(path) else ids).tolist()

    def _holds_label_ids(self, path: Path) -> bool:
        """A model with all 34 of Cityscapes' classes needs no mapping to the 19."""
        return path.stem.endswith("_labelIds") and self._count <= max(CITYSCAPES_LABEL_IDS)

    def _to_model_ids(self, values: np.ndarray) -> np.ndarray:
        ids = values.astype(np.int32) - self._first_id
        ids[np.isin(values, self._ignored) | ((ids < 0) & (values >= 0))] = IGNORE
        return ids

    def _is_wrong(self, ids: np.ndarray) -> np.ndarray:
        return ((ids >= self._count) & (ids != IGNORE)) | (ids < 0)

    def _remedy(self, wrong: list[int]) -> str:
        if self._count == len(CITYSCAPES_LABEL_IDS) and set(wrong) <= set(range(20, 34)):
            return "If these are Cityscapes' labelIds, end the files' names in _labelIds; " + _MAP
        if len(wrong) > 1:
            return f"Give --ignore for each id that marks unlabelled pixels; {_MAP}"
        shift = f", or --first-id {self._first_id + 1} if the classes start there"
        is_one_past = wrong == [self._count + self._first_id]
        return (
            f"Give --ignore {wrong[0]} if it marks unlabelled pixels{shift * is_one_past}; {_MAP}"
        )

    def _without_blur(self, values: np.ndarray, is_lossy: bool) -> np.ndarray:
        if values.dtype != np.uint8:
            return values
        is_wrong = self._is_wrong(self._to_model_ids(np.arange(256)))
        blurred = blurred_ids(np.ascontiguousarray(values), is_lossy, is_wrong)
        return values if blurred is None else np.where(blurred, np.uint8(IGNORE), values)

    def _are_grey_colors(self, rgb: np.ndarray) -> bool:
        """Greys are ids, unless they are no ids but are the classes' colours."""
        used = np.flatnonzero(np.bincount(rgb[..., 0].ravel()))
        if not self._is_wrong(self._to_model_ids(used)).any():
            return False
        greys = list(flat_colors(rgb)) or [(grey,) * 3 for grey in used.tolist()]
        found = [like(grey, [*self._ids, WHITE]) for grey in greys]
        return all(found) and bool(set(found) - {BLACK, WHITE})

    def _palette_is_reordered(self, indices: np.ndarray, rgb: np.ndarray) -> bool:
        """An editor or optimiser keeps a mask's colours, but numbers them as it likes."""
        used, places = np.unique(indices, return_index=True)
        colors = [tuple(color) for color in rgb.reshape(-1, 3)[places].tolist()]
        ids = [self._ids.get(c, IGNORE if c in _VOID_COLORS else None) for c in colors]
        if None in ids:
            return self._are_colors
        if self._are_colors and len(ids) == 1:
            return True
        if not len(set(ids)) == len(ids) > 1:
            return False
        # Black or white at a class's index proves nothing: it may be that class's colour here.
        return any(
            class_id != index
            and (class_id != IGNORE or color == _VOC_BORDER or index >= self._count)
            for index, color, class_id in zip(used.tolist(), colors, ids)
        )

    def _from_colors(self, path: Path, rgb: np.ndarray) -> np.ndarray:
        ids = dict(self._ids)
        for color, share in flat_colors(rgb).most_common(256):
            if like(color, list(self._ids)):
                continue
            if share >= MUCH:
                sets = [name for name, colors in DATASETS.items() if color in colors.values()]
                raise InputError(
                    f"{path} holds the colour {color}, which no class has. "
                    + (f"It is one of {sets[0]}'s, whose classes may differ. " if sets else "")
                    + (_GIVE_LABELS if self._are_own else _GIVE_PALETTE)
                    + " The name 'unlabelled' leaves a colour out."
                )
            ids[color] = IGNORE
            if share >= MUCH / 20 and color not in (*_VOID_COLORS, *self._noted):
                log.warning("No class has the colour %s in %s, so it is unlabelled.", color, path)
                self._noted.add(color)
        return nearest(rgb, ids, IGNORE)


def count_classes(paths: list[Path]) -> int:
    """How many ids masks with no names span."""
    if all(map(is_black_and_white, paths)):
        return 2
    reader = TruthReader(Classes([""] * IGNORE, {}), None, Numbering(), are_own=True)
    masks = (reader.read(path, load_mask(path).rgb.shape[:2]) for path in paths)
    return 1 + max(int(mask[mask != IGNORE].max(initial=0)) for mask in masks)


def are_nearly_white(paths: list[Path]) -> bool:
    return all((load_mask(path).rgb == 255).mean() > 0.9 for path in paths)


def _to_train_ids(label_ids: np.ndarray) -> np.ndarray:
    """Ids past Cityscapes' last, 33, are kept so that they are reported."""
    ids = np.where(label_ids <= max(CITYSCAPES_LABEL_IDS), IGNORE, label_ids)
    for train_id, label_id in enumerate(CITYSCAPES_LABEL_IDS):
        ids[label_ids == label_id] = train_id
    return ids
