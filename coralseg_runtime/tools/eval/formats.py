"""Tells which kind of labels a folder or file holds."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Sequence

from ...errors import InputError
from ...sources.pictures import natural_order
from .coco_json import read_coco
from .labelme_json import read_labelme
from .pairing import find_pairs, find_pictures
from .shapes import Outlines, read_json
from .yolo_text import read_yolo

log = logging.getLogger("coralseg")

_READ = "PNG masks, YOLO's text files, COCO JSON or LabelMe JSON"


def find_labels(
    images: Path, masks: Path, spare_names: Sequence[str]
) -> dict[Path, Path] | Outlines:
    """Each picture's mask, or else its shapes. `spare_names` are for YOLO's files, if unnamed."""
    pictures = find_pictures(images)
    if not masks.exists():
        raise InputError(f"There is no {masks}. Check the path.")
    pairs = dict(find_pairs(images, masks)) if masks.is_dir() else {}
    outlines = None if pairs else _outlines(masks, pictures, spare_names)
    labelled = outlines.readers if outlines else pairs
    if not labelled:
        raise InputError(
            f"No PNG mask in {masks} has the name of a picture in {images}, such as "
            f"{pictures[0].stem}.png or {pictures[0].stem}_mask.png. Rename the masks, "
            "or give YOLO's text files, COCO JSON or LabelMe JSON."
        )
    bare = set(pictures) - set(labelled) - set(pairs.values())
    if bare:
        log.warning("%d pictures have no mask and are left out, such as %s.", len(bare), min(bare))
    if outlines:
        return outlines._replace(
            readers={p: outlines.readers[p] for p in pictures if p in labelled}
        )
    return pairs


def _outlines(masks: Path, pictures: list[Path], spare_names: Sequence[str]) -> Outlines | None:
    folder = masks.parent if masks.suffix in (".yaml", ".yml") else masks
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*"), key=natural_order) if folder.is_dir() else [masks]:
        if not path.name.startswith(".") and path.is_file():
            files.setdefault(path.suffix.lower(), []).append(path)
    stems = {picture.stem for picture in pictures}
    texts, jsons = files.get(".txt", []), files.get(".json", [])
    if any(path.stem in stems for path in texts):
        return read_yolo(masks, texts, pictures, spare_names)
    if jsons:
        path = next((path for path in jsons if path.stem in stems), jsons[0])
        content = read_json(path)
        if isinstance(content, dict) and "shapes" in content:
            return read_labelme(masks, jsons, pictures)
        if len(jsons) > 1 and path.stem not in stems:
            raise InputError(f"{masks} holds several JSON files. Give --masks one, such as {path}.")
        if isinstance(content, dict) and {"images", "annotations"} <= set(content):
            return read_coco(path, content, pictures)
        raise InputError(f"{path} is neither COCO's JSON nor LabelMe's. Export {_READ}.")
    if ".xml" in files:
        raise InputError(f"{files['.xml'][0]} is XML, which is not read. Export {_READ}.")
    if not masks.is_dir():
        raise InputError(f"{masks} holds no labels for these pictures. Give {_READ}.")
    return None
