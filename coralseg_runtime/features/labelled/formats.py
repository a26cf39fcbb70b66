"""Tells which kind of labels a folder or file holds."""

from __future__ import annotations

import logging
import re
from functools import partial
from pathlib import Path
from typing import Callable, Iterable, Sequence

from ...errors import InputError
from ...frames.folders import natural_order
from .coco_json import read_coco
from .cvat_xml import read_cvat
from .export_files import json_events, xml_elements
from .label_studio_json import read_label_studio
from .labelme_json import read_labelme
from .mask_pixels import looks_like_mask
from .pairing import find_pairs, find_pictures, has_name_of
from .shapes import Outlines
from .via_json import read_via
from .yolo_text import read_yolo

log = logging.getLogger("coralseg")

FORMATS = "PNG masks, YOLO text, CVAT XML, or the JSON of COCO, LabelMe, Label Studio or VIA"

# A file is known by the first of these places that it has: JSON's keys, or XML's tags.
_LABELME = "shapes"
_READERS: dict[str, Callable[[Path, list[Path]], Outlines]] = {
    r"images\.item\.file_name|annotations\.item\.image_id": read_coco,
    r"item\.(annotations\.item\.result|completions|file_upload)": read_label_studio,
    r"_via_img_metadata": partial(read_via, place="_via_img_metadata"),
    r".+\.regions": read_via,
    r"<(image|track)>": read_cvat,
}
_OTHER_TOOLS = {  # what the file is, and the export to choose
    r"item\.annotation_id": ("Label Studio's JSON-MIN", "JSON"),
    r"project\.pid": ("a project of VIA 3", "COCO"),
    r"objects\.item\.(classTitle|geometryType)|classes\.item\.shape": ("Supervisely's", "COCO"),
    r"(item\.)?(data_row|Labeled Data|DataRow ID)": ("Labelbox's", "COCO, with its converter"),
    r"item\.annotations\.item\.coordinates": ("Create ML's", "COCO Segmentation"),
    r"item\.slots|annotations\.item\.(polygon|slot_names)": ("V7 Darwin's", "COCO"),
    r"instances\.item\.(classId|className)": ("SuperAnnotate's", "COCO"),
    r"categories\.label": ("Datumaro's", "'COCO 1.0' or 'CVAT for images 1.1'"),
    r"(assets\..+\.)?asset\.format": ("VoTT's", "COCO, with a converter"),
    r"imgHeight": ("Cityscapes' outlines", "the _labelIds.png files"),
    r"<(imagesize|pt)>": ("the XML of LabelMe 3", "COCO"),
    r"<(bndbox|segmented)>": ("PASCAL VOC's XML, which has boxes", "segmentation masks or COCO"),
}
_BRUSH_PNG = re.compile(r"task-\d+-annotation-\d+-")


def find_labels(
    images: Path, masks: Path, spare_names: Sequence[str]
) -> dict[Path, Path] | Outlines:
    """Each picture's mask, or else its shapes. `spare_names` are for YOLO's files, if unnamed."""
    if (masks / "SegmentationClass").is_dir():  # as VOC and CVAT have it, beside masks of objects
        masks = masks / "SegmentationClass"
        images = images / "JPEGImages" if (images / "JPEGImages").is_dir() else images
    pictures = find_pictures(images)
    if not masks.exists():
        raise InputError(f"There is no {masks}. Check the path.")
    pairs = dict(find_pairs(images, masks)) if masks.is_dir() else {}
    if pairs:
        pairs = _with_jpegs(pairs, images, masks)
    outlines = None if pairs else _outlines(masks, pictures, spare_names)
    pairs = pairs or ({} if outlines else _with_jpegs({}, images, masks))
    labelled = outlines.readers if outlines else pairs
    if not labelled:
        raise InputError(
            f"No mask in {masks} has the name of a picture in {images}, such as "
            f"{pictures[0].stem}.png or {pictures[0].stem}_mask.png. Rename the masks, "
            f"or give another of these: {FORMATS}."
        )
    bare = set(pictures) - set(labelled) - set(pairs.values())
    if bare:
        log.warning("%d pictures have no mask and are left out, such as %s.", len(bare), min(bare))
    if outlines:
        return outlines._replace(
            readers={p: outlines.readers[p] for p in pictures if p in labelled}
        )
    return {picture: pairs[picture] for picture in pictures if picture in pairs}


def _with_jpegs(pairs: dict[Path, Path], images: Path, masks: Path) -> dict[Path, Path]:
    """Most JPEGs are photographs. One is a mask if it looks it, and there is no other."""
    taken = {*pairs, *pairs.values()}
    if taken >= set(find_pictures(images)):
        return pairs
    jpegs = {p: mask for p, mask in find_pairs(images, masks, True) if not taken & {p, mask}}
    return {**pairs, **{picture: mask for picture, mask in jpegs.items() if looks_like_mask(mask)}}


def _outlines(masks: Path, pictures: list[Path], spare_names: Sequence[str]) -> Outlines | None:
    folder = masks.parent if masks.suffix in (".yaml", ".yml") else masks
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*"), key=natural_order) if folder.is_dir() else [masks]:
        if not path.name.startswith(".") and path.is_file():
            files.setdefault(path.suffix.lower(), []).append(path)
    is_paired = has_name_of(pictures)
    texts, jsons = files.get(".txt", []), files.get(".json", [])
    if any(map(is_paired, texts)):
        return read_yolo(masks, texts, pictures, spare_names)
    exports = jsons or files.get(".xml", [])
    if exports:
        path = next(filter(is_paired, exports), exports[0])
        sign = _sign(path)
        if sign == _LABELME:
            return read_labelme(masks, jsons, pictures)
        if sign in _OTHER_TOOLS:
            raise InputError(
                "{} is {}. That is not read: export {}.".format(path, *_OTHER_TOOLS[sign])
            )
        if not sign:
            raise InputError(f"{path} is in no format that is read. Export {FORMATS}.")
        if len(exports) > 1:
            raise InputError(f"{masks} holds several exports. Give --masks one, such as {path}.")
        return _READERS[sign](path, pictures)
    if any(_BRUSH_PNG.match(path.name) for path in files.get(".png", [])):
        raise InputError(f"{masks} holds Label Studio's PNGs, which name no picture. Export JSON.")
    if masks.suffix.lower() == ".zip":
        raise InputError(f"{masks} is an archive. Unzip it, and give --masks what is inside.")
    if not masks.is_dir():
        raise InputError(f"{masks} holds no labels for these pictures. Give {FORMATS}.")
    return None


def _sign(path: Path) -> str | None:
    """The first of the known places that the file has."""
    places: Iterable[str]
    if path.suffix.lower() == ".xml":
        # VOC's has a bare <image> too, in its note of the source.
        places = (f"<{e.tag}>" for e in xml_elements(path) if e.attrib or e.tag != "image")
    else:
        places = (place for place, _, _ in json_events(path))
    signs, last = [_LABELME, *_READERS, *_OTHER_TOOLS], None
    known = re.compile("|".join(f"(?P<s{i}>{sign})" for i, sign in enumerate(signs)))
    for place in places:
        match, last = place != last and known.fullmatch(place), place
        if match:
            return signs[int(str(match.lastgroup)[1:])]
    return None
