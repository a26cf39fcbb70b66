"""Pairs pictures with their masks or other labels."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Callable, TypeVar
from unicodedata import normalize

from ...errors import InputError
from ...frames.folders import list_pictures

_Labels = TypeVar("_Labels")

# Words that say what a file is, before or after the name that a picture and its mask share.
_PICTURE_WORDS = "leftImg8bit|images?|img|rgb|sat|photo|input|raw"
# In order of preference. Cityscapes' _instanceIds files match none of them.
_MASK_WORDS = (
    "gtFine_labelTrainIds", "gtFine_labelIds", "gtCoarse_labelIds", "labelTrainIds", "labelIds",
    "L", "P", "masks?", "labels?", "gt|ground_?truth|seg|segmentation|ann|annotation|lab|target",
    "(gtFine_|gtCoarse_)?colou?r",
)  # fmt: skip

LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif")
UPLOAD_PREFIX = re.compile(r"(?:^|(?<=[/\\]))[0-9a-f]{8}(?:-|__)")  # which Label Studio adds


def find_pictures(folder: Path) -> list[Path]:
    pictures = list_pictures(folder, recursive=True)
    if not pictures:
        raise InputError(f"There are no pictures in {folder}. Check the path.")
    return pictures


def find_pairs(images: Path, masks: Path, lossy: bool = False) -> list[tuple[Path, Path]]:
    """With the JPEGs in `masks` if `lossy`, and else with the other files."""
    pictures = find_pictures(images)
    by_name: dict[tuple[str | None, int], list[Path]] = {}
    for path in list_pictures(masks, recursive=True):
        if (path.suffix.lower() in LOSSY) == lossy:
            names = [path.stem, *(_without(words, path.stem) for words in _MASK_WORDS)]
            for rank, name in enumerate(names):
                by_name.setdefault((name, rank), []).append(path)
    namesakes, pairs = Counter(p.stem for p in pictures), []
    for picture in pictures:
        folder = picture.parent.relative_to(images)
        # Where stems clash, `run --masks` names a mask after the whole file: a.jpg.png.
        own_names = (picture.name, picture.stem, _without(_PICTURE_WORDS, picture.stem))
        found = (
            [mask for mask in by_name.get((name, rank), []) if not mask.samefile(picture)]
            for name in filter(None, own_names)
            for rank in range(len(_MASK_WORDS) + 1)
        )
        matches = next(filter(None, found), [])
        if len(matches) > 1 or namesakes[picture.stem] > 1:
            places = {mask.parent.relative_to(masks).parts for mask in matches}
            ends = (folder.parts[start:] for start in range(len(folder.parts) or 1))
            place = next((end for end in ends if end in places), None)
            matches = [mask for mask in matches if mask.parent.relative_to(masks).parts == place]
        if len(matches) > 1:
            raise InputError(
                f"Several masks in {masks} match {picture}. Keep one for each picture."
            )
        pairs += [(picture, mask) for mask in matches]
    return _unshared(pairs)


def has_name_of(pictures: list[Path]) -> Callable[[Path], bool]:
    """Tells whether a file is named after one of the pictures."""
    stems = {_as_uploaded(picture.stem) for picture in pictures}
    return lambda path: any(
        _as_uploaded(stem) in stems for stem in (path.stem, UPLOAD_PREFIX.sub("", path.stem))
    )


def match_names(
    pictures: list[Path], entries: list[tuple[str, _Labels]], where: Path
) -> dict[Path, _Labels]:
    """Each picture's labels, of `entries` under a file's name. Folders tell namesakes apart."""
    by_stem: dict[str, list[tuple[set[str], int]]] = {}
    uploads: dict[str, list[tuple[set[str], int]]] = {}
    stems = {normalize("NFC", picture.stem) for picture in pictures}
    for place, (name, _) in enumerate(entries):
        path = PureWindowsPath(normalize("NFC", name))  # takes either kind of slash
        by_stem.setdefault(path.stem, []).append((set(path.parts), place))
        if path.stem not in stems:
            for stem in {path.stem, UPLOAD_PREFIX.sub("", path.stem)}:
                uploads.setdefault(_as_uploaded(stem), []).append((set(path.parts), place))
    claims: dict[int, list[tuple[int, Path]]] = {}
    for picture in pictures:
        parts = set(picture.absolute().parts)
        rivals = by_stem.get(normalize("NFC", picture.stem))
        rivals = rivals or uploads.get(_as_uploaded(picture.stem), [])
        fits = [(len(parts & theirs), place) for theirs, place in rivals]
        if fits:
            place = _best(fits, f"Several labels in {where} match {picture}")
            claims.setdefault(place, []).append((max(fits)[0], picture))
    if not claims:
        raise InputError(
            f"{where} labels {entries[0][0] if entries else 'no picture'}, and the pictures have "
            f"names such as {pictures[0].name}. Check --images."
        )
    return {
        _best(fits, f"Several pictures match {entries[place][0]} in {where}"): entries[place][1]
        for place, fits in claims.items()
    }


def _as_uploaded(stem: str) -> str:
    """Label Studio stores "hall (2)" as "hall_2"."""
    return re.sub(r"[^-\w.]", "", normalize("NFC", stem).strip().replace(" ", "_"))


def _best(fits: list[tuple[int, _Labels]], tie: str) -> _Labels:
    most = max(fit for fit, _ in fits)
    best = [each for fit, each in fits if fit == most]
    if len(best) > 1:
        raise InputError(f"{tie}. Give --images and --masks one set at a time, such as train.")
    return best[0]


def _unshared(pairs: list[tuple[Path, Path]]) -> list[tuple[Path, Path]]:
    """A mask that 1.jpg and img_1.jpg both match is for the one whose whole name it holds."""
    rivals: dict[Path, set[str]] = {}
    for picture, mask in pairs:
        rivals.setdefault(mask, set()).add(picture.stem)
    for mask, stems in rivals.items():
        if len(stems) > 1:
            named = [stem for stem in stems if stem in mask.stem]
            if not named:
                raise InputError(
                    f"Several pictures match {mask}: {', '.join(sorted(stems))}. "
                    "Give each mask its picture's name."
                )
            rivals[mask] = {max(named, key=len)}
    return [(picture, mask) for picture, mask in pairs if picture.stem in rivals[mask]]


def _without(words: str, stem: str) -> str | None:
    """The "7" of "7_mask", "mask-7" or "mask7"; None if the stem has none of the words."""
    match = re.fullmatch(rf"(?i)(?P<a>.+?)[-_. ]({words})|({words})([-_. ]|(?=\d))(?P<b>.+)", stem)
    return match and (match["a"] or match["b"])
