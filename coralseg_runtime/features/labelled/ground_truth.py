"""Reads ground-truth masks as class ids."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, NamedTuple

import numpy as np

from ...errors import InputError
from ...labels.classes import Classes
from ...labels.datasets import CAMVID_COLORS, CITYSCAPES_LABEL_IDS, DATASETS, Color
from ...sources.pictures import open_picture
from .shapes import WrongSizeError

IGNORE = 255
HARD_EDGES = "If the masks have soft edges, which read as many ids, save them with hard ones."
_VOC_BORDER = (224, 224, 192)
# Unless a class has the colour. After the first three come Cityscapes' unscored classes.
_VOID_COLORS = (
    _VOC_BORDER, (255, 255, 255), (0, 0, 0), (111, 74, 0), (81, 0, 81), (250, 170, 160),
    (230, 150, 140), (180, 165, 180), (150, 100, 100), (150, 120, 90), (0, 0, 90), (0, 0, 110),
)  # fmt: skip
_CAMVID_VOID = 11
_MAP = "otherwise the masks have another data set's classes, so map them to the model's"
_GIVE_PALETTE = "Give the masks' colours with --palette, in the model's order."
_GIVE_LABELS = "Give --labels a file with a line for each class, as 'r g b name'."


class Numbering(NamedTuple):
    """How the masks' ids differ from the model's."""

    ignore: tuple[int, ...] = ()
    first_id: int = 0  # the masks' id of the model's class 0; lower ids are ignored


class TruthReader:
    def __init__(
        self,
        classes: Classes,
        paths: Iterable[Path] | None,
        numbering: Numbering,
        are_own: bool = False,
    ) -> None:
        """Without `paths`, white is never a class. `are_own` if the classes are no model's."""
        self._are_own = are_own
        self._count, self._first_id = len(classes.names), numbering.first_id
        self._ignored = [IGNORE, *numbering.ignore]
        # Only the whole set tells 255 as foreground from 255 as "ignore": does a 1 ever occur?
        self.is_black_and_white = (
            self._count == 2
            and not (numbering.first_id or IGNORE in numbering.ignore)
            and paths is not None
            and all(map(_is_black_and_white, paths))
        )
        self.white_id = 0 if classes.background == [1] else 1
        self._ids: dict[tuple[int, ...], int] = dict.fromkeys(_VOID_COLORS, IGNORE)
        if classes.dataset == "camvid":
            self._ignored += [_CAMVID_VOID] if self._count == _CAMVID_VOID else []
            for class_id, name in enumerate(DATASETS["camvid"]):
                self._ids.update(dict.fromkeys(CAMVID_COLORS.get(name, ()), class_id))
        colors = classes.palette.tolist()
        self._ids.update({tuple(colors[i]): i for i in reversed(range(self._count))})

    def read(self, path: Path, size_hw: tuple[int, ...]) -> np.ndarray:
        values, rgb, has_palette = _load(path)
        if values.shape[:2] != size_hw:
            raise WrongSizeError(path, values.shape, size_hw)
        if self.is_black_and_white:
            if self._are_own and rgb.all():  # perhaps blank, and too dangerous to learn from
                return np.full(size_hw, IGNORE, np.uint8)
            values = np.where(rgb[..., 0], self.white_id, 1 - self.white_id)
        elif values.ndim == 3:
            values = rgb[..., 0]
            if (rgb != values[..., None]).any() or self._are_grey_colors(values):
                values = self._from_colors(path, rgb)
        elif has_palette and not self._first_id and self._palette_is_reordered(values, rgb):
            values = self._from_colors(path, rgb)
        ids = self._to_model_ids(values)
        if self._holds_label_ids(path):
            ids = _to_train_ids(ids)
        wrong = np.unique(ids[self._is_wrong(ids)]) + self._first_id
        if wrong.size and self._are_own:
            raise InputError(
                f"{path} holds the id {wrong.max()}, and only 0 to {self._count - 1} have names. "
                f"List every class, from id 0 on, and mark unlabelled pixels with {IGNORE}. "
                + HARD_EDGES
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

    def _are_grey_colors(self, greys: np.ndarray) -> bool:
        """Grey RGB pixels are ids, unless they are no ids but are the classes' colours."""
        used = np.unique(greys)
        are_colors = all((grey,) * 3 in self._ids for grey in used.tolist())
        return are_colors and bool(self._is_wrong(self._to_model_ids(used)).any())

    def _palette_is_reordered(self, indices: np.ndarray, rgb: np.ndarray) -> bool:
        """An editor or optimiser keeps a mask's colours, but numbers them as it likes."""
        used, places = np.unique(indices, return_index=True)
        colors = [tuple(color) for color in rgb.reshape(-1, 3)[places].tolist()]
        ids = [self._ids.get(color) for color in colors]
        if None in ids or not len(set(ids)) == len(ids) > 1:
            return False
        # Black or white at a class's index proves nothing: it may be that class's colour here.
        return any(
            class_id != index
            and (class_id != IGNORE or color == _VOC_BORDER or index >= self._count)
            for index, color, class_id in zip(used.tolist(), colors, ids)
        )

    def _from_colors(self, path: Path, rgb: np.ndarray) -> np.ndarray:
        packed = (rgb.astype(np.int32) << (16, 8, 0)).sum(axis=2)
        ids = np.empty(packed.shape, np.uint8)
        for value in np.unique(packed).tolist():
            color = (value >> 16, value >> 8 & 255, value & 255)
            if color not in self._ids:
                sets = [name for name, colors in DATASETS.items() if color in colors.values()]
                raise InputError(
                    f"{path} holds the colour {color}, which no class has. "
                    + (f"It is one of {sets[0]}'s, whose classes may differ. " if sets else "")
                    + (_GIVE_LABELS if self._are_own else _GIVE_PALETTE)
                )
            ids[packed == value] = self._ids[color]
        return ids


def count_classes(paths: list[Path]) -> int:
    """How many ids masks with no names span."""
    if all(map(_is_black_and_white, paths)):
        return 2
    reader = TruthReader(Classes([""] * IGNORE, {}), None, Numbering(), are_own=True)
    masks = (reader.read(path, _load(path)[0].shape[:2]) for path in paths)
    return 1 + max(int(mask[mask != IGNORE].max(initial=0)) for mask in masks)


def sole_color(paths: Iterable[Path]) -> Color | None:
    """The colour of RGB masks that have one on black, and so need no palette."""
    found: set[Color] = set()
    for values, _, _ in map(_load, paths):
        if values.ndim == 2:
            return None
        colored = values[values.any(axis=2)]
        if len(colored):
            found.add(tuple(colored[0].tolist()))
            if len(found) > 1 or (colored != colored[0]).any():
                return None
    return next((color for color in found if len(set(color)) > 1), None)  # greys are ids


def are_nearly_white(paths: Iterable[Path]) -> bool:
    return all((_load(path)[1] == 255).mean() > 0.9 for path in paths)


def _load(path: Path) -> tuple[np.ndarray, np.ndarray, bool]:
    """The stored values, the colours, and whether a palette joins the two."""
    with open_picture(path) as image:
        rgb = np.array(image.convert("RGB"))
        return (
            np.array(image) if image.mode in ("P", "L") or "I" in image.mode else rgb,
            rgb,
            image.mode == "P",
        )


def _is_black_and_white(path: Path) -> bool:
    rgb = _load(path)[1]
    return bool(((rgb == 0).all(axis=2) | (rgb == 255).all(axis=2)).all())


def _to_train_ids(label_ids: np.ndarray) -> np.ndarray:
    """Ids past Cityscapes' last, 33, are kept so that they are reported."""
    ids = np.where(label_ids <= max(CITYSCAPES_LABEL_IDS), IGNORE, label_ids)
    for train_id, label_id in enumerate(CITYSCAPES_LABEL_IDS):
        ids[label_ids == label_id] = train_id
    return ids
