"""Pairs pictures with their ground-truth masks, and reads those as class ids."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..model.datasets import CAMVID_COLORS, CITYSCAPES_LABEL_IDS, DATASETS
from ..sources.pictures import list_pictures, open_picture

log = logging.getLogger("coralseg")

IGNORE = 255
_VOID_COLORS = ((224, 224, 192), (255, 255, 255), (0, 0, 0))  # unless a class has the colour
_PICTURE_ENDING = re.compile(r"_leftImg8bit$")
# In order of preference. Cityscapes' _color and _instanceIds files match none of them.
_MASK_ENDINGS = (
    "", "_gtFine_labelTrainIds", "_gtFine_labelIds", "_gtCoarse_labelIds", "_labelTrainIds",
    "_labelIds", "_L", "_P", "_mask", "_label",
)  # fmt: skip


def find_pictures(folder: Path) -> list[Path]:
    pictures = list_pictures(folder, recursive=True)
    if not pictures:
        raise InputError(f"There are no pictures in {folder}. Check the path.")
    return pictures


def find_pairs(images: Path, masks: Path) -> list[tuple[Path, Path]]:
    by_stem: dict[str, list[Path]] = {}
    for path in find_pictures(masks):
        by_stem.setdefault(path.stem, []).append(path)
    pictures, pairs = find_pictures(images), []
    for picture in pictures:
        stem = _PICTURE_ENDING.sub("", picture.stem)
        found = (
            [m for m in by_stem.get(stem + end, []) if not os.path.samefile(m, picture)]
            for end in _MASK_ENDINGS
        )
        matches = next(filter(None, found), [])
        if len(matches) > 1:
            matches = [
                m
                for m in matches
                if m.parent.relative_to(masks) == picture.parent.relative_to(images)
            ]
            if len(matches) != 1:
                raise InputError(
                    f"Several masks in {masks} match {picture}. "
                    "Give a folder with one for each picture."
                )
        pairs += [(picture, mask) for mask in matches]
    if not pairs:
        raise InputError(
            f"No mask in {masks} has the name of a picture in {images}, "
            f"such as {pictures[0].stem}.png."
        )
    unpaired = set(pictures) - {path for pair in pairs for path in pair}
    if unpaired:
        log.warning(
            "%d pictures have no mask and are left out, such as %s.", len(unpaired), min(unpaired)
        )
    return pairs


def read_truth(
    path: Path, labels: list[str], palette: np.ndarray, size_hw: tuple[int, ...]
) -> np.ndarray:
    with open_picture(path) as image:
        values = np.array(image.convert("RGB") if len(image.getbands()) > 1 else image)
    if values.shape[:2] != size_hw:
        raise InputError(
            f"{path} is {values.shape[1]}x{values.shape[0]}, "
            f"and its picture is {size_hw[1]}x{size_hw[0]}. "
            "Resize the mask with nearest-neighbour sampling."
        )
    if values.ndim == 3:
        grey = values[..., 0]
        is_ids = (values == grey[..., None]).all() and (
            (grey < len(labels)) | (grey == IGNORE)
        ).all()
        black_and_white = len(labels) == 2 and not (grey == 1).any()
        if not is_ids or black_and_white:
            return _from_colors(path, values, labels, palette)
        values = grey
    if path.stem.endswith("_labelIds"):
        values = _to_train_ids(values)
    wrong = values[((values >= len(labels)) & (values != IGNORE)) | (values < 0)]
    if wrong.size:
        raise InputError(
            f"{path} holds the id {wrong.max()}, and the model's ids are 0 to {len(labels) - 1}. "
            f"Map the masks to the model's classes, with {IGNORE} for pixels to ignore."
        )
    return values.astype(np.uint8)


def _to_train_ids(label_ids: np.ndarray) -> np.ndarray:
    """Ids past Cityscapes' last, 33, are kept so that they are reported."""
    ids = np.where(label_ids <= max(CITYSCAPES_LABEL_IDS), IGNORE, label_ids)
    for train_id, label_id in enumerate(CITYSCAPES_LABEL_IDS):
        ids[label_ids == label_id] = train_id
    return ids


def _from_colors(path: Path, rgb: np.ndarray, labels: list[str], palette: np.ndarray) -> np.ndarray:
    known: dict[tuple[int, ...], int] = dict.fromkeys(_VOID_COLORS, IGNORE)
    if len(labels) == 2:
        known.update({(0, 0, 0): 0, (255, 255, 255): 1})
    if labels[:11] == list(DATASETS["camvid"])[:11]:
        known.update(
            {
                color: labels.index(name)
                for name, colors in CAMVID_COLORS.items()
                for color in colors
            }
        )
    known.update({tuple(palette[i].tolist()): i for i in reversed(range(len(labels)))})
    packed = rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]
    ids = np.empty(packed.shape, np.uint8)
    for value in np.unique(packed).tolist():
        color = (value >> 16, value >> 8 & 255, value & 255)
        if color not in known:
            raise InputError(
                f"{path} holds the colour {color}, which no class has. "
                "Give the masks' colours with --palette, and save masks as PNG, not JPEG."
            )
        ids[packed == value] = known[color]
    return ids
