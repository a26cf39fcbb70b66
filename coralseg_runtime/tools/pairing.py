"""Pairs pictures with their ground-truth masks."""

from __future__ import annotations

import logging
import re
from collections import Counter
from pathlib import Path

from ..errors import InputError
from ..sources.pictures import list_pictures

log = logging.getLogger("coralseg")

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
    pictures = find_pictures(images)
    by_stem: dict[str, list[Path]] = {}
    for path in find_pictures(masks):
        if path.suffix.lower() not in (".jpg", ".jpeg"):  # lossy, so a photograph and no mask
            by_stem.setdefault(path.stem, []).append(path)
    namesakes, pairs = Counter(p.stem for p in pictures), []
    for picture in pictures:
        stem, folder = _PICTURE_ENDING.sub("", picture.stem), picture.parent.relative_to(images)
        found = (
            [m for m in by_stem.get(stem + end, []) if not m.samefile(picture)]
            for end in _MASK_ENDINGS
        )
        matches = next(filter(None, found), [])
        if len(matches) > 1 or namesakes[picture.stem] > 1:
            matches = [mask for mask in matches if mask.parent.relative_to(masks) == folder]
        if len(matches) > 1:
            raise InputError(
                f"Several masks in {masks} match {picture}. Keep one for each picture."
            )
        pairs += [(picture, mask) for mask in matches]
    if not pairs:
        raise InputError(
            f"No PNG mask in {masks} has the name of a picture in {images}, "
            f"such as {pictures[0].stem}.png."
        )
    unpaired = set(pictures) - {path for pair in pairs for path in pair}
    if unpaired:
        log.warning(
            "%d pictures have no mask and are left out, such as %s.", len(unpaired), min(unpaired)
        )
    return pairs
