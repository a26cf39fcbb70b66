"""A mask's pixels, which may have soft edges or a JPEG's noise: which are sure, and which not."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import cv2
import numpy as np

from ...frames.pictures import open_picture
from ...model.labels.datasets import Color

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
MUCH = 0.01  # of a mask
_NOISE = 8  # how far JPEG or a colour profile moves a flat colour
_NEAR = 40  # how far a pixel at an edge may be from its class's colour
_MOST_SAMPLED = 30  # masks


class MaskPixels(NamedTuple):
    values: np.ndarray  # as stored: ids, or RGB
    rgb: np.ndarray
    has_palette: bool
    is_lossy: bool


def load_mask(path: Path) -> MaskPixels:
    with open_picture(path) as image:
        rgb = np.array(image.convert("RGB"))
        values = np.array(image) if image.mode in ("P", "L") or "I" in image.mode else rgb
        return MaskPixels(values, rgb, image.mode == "P", image.format == "JPEG")


def looks_like_mask(path: Path) -> bool:
    """Not like a photograph or an overlay: most of it is a few flat colours."""
    return sum(share for _, share in flat_colors(load_mask(path).rgb).most_common(20)) > 0.5


def flat_colors(rgb: np.ndarray) -> Counter[Color]:
    """The share of the mask that each colour fills. Edges and noise fill nothing."""
    step = 1 + max(rgb.shape) // 1000
    rgb = np.ascontiguousarray(rgb[::step, ::step])
    low, high = _range_around(rgb, 3)
    values, counts = np.unique(_packed(rgb)[_packed(low) == _packed(high)], return_counts=True)
    return Counter(dict(zip(map(_unpacked, values.tolist()), (counts * 3 / rgb.size).tolist())))


def sampled_colors(paths: Sequence[Path]) -> Counter[Color]:
    """`flat_colors` of a whole set, from masks all through it."""
    sample = paths[:: 1 + len(paths) // _MOST_SAMPLED]
    total: Counter[Color] = Counter()
    for path in sample:
        total.update({c: s / len(sample) for c, s in flat_colors(load_mask(path).rgb).items()})
    return total


def like(color: Color, known: Sequence[Color]) -> Color | None:
    """The known colour that a flat one stands for."""
    distances = np.abs(np.subtract(known, color)).max(axis=1)
    return known[int(distances.argmin())] if distances.min() <= _NOISE else None


def nearest(rgb: np.ndarray, ids: dict[Color, int], doubtful: int) -> np.ndarray:
    """Each pixel's id, by the nearest colour."""
    packed = _packed(rgb)
    used = np.unique(packed)
    colors = np.column_stack(_unpacked(used))
    least, table = np.full(len(used), _NEAR + 1), np.full(len(used), doubtful, np.uint8)
    for color, class_id in ids.items():
        distances = np.abs(colors - color).max(axis=1)
        table[distances < least] = class_id
        least = np.minimum(least, distances)
    mask = table[np.searchsorted(used, packed)]
    if least.any():  # a blend of two classes may well have a third one's colour
        low, high = _range_around(rgb, 5)
        mask[(np.minimum(rgb - low, high - rgb) > _NEAR // 2).any(axis=2)] = doubtful
    return mask


def blurred_ids(ids: np.ndarray, is_lossy: bool, is_wrong: np.ndarray) -> np.ndarray | None:
    """Where a mask of ids is blurred, if it is. `is_wrong` tells it of each id, 0 to 255."""
    low, high = _range_around(ids, 5)
    if is_lossy:
        is_noise = is_wrong & (np.bincount(ids.ravel(), minlength=256) < MUCH * ids.size)
        return (low != high) | is_noise[ids]
    is_between = (low < ids) & (ids < high)
    # A thin class may lie between two others, but hardly three that are nowhere else.
    blends = np.setdiff1d(ids[is_between], np.flatnonzero(np.bincount(ids[~is_between])))
    return is_between if len(blends) > 2 or is_wrong[blends].any() else None


def is_black_and_white(path: Path) -> bool:
    _, rgb, _, is_lossy = load_mask(path)
    if not cv2.inRange(rgb, (1, 0, 0), (254, 255, 255)).any() and (rgb == rgb[..., :1]).all():
        return True
    flat = flat_colors(rgb)
    if is_lossy:
        return rgb.max() > 127 and all(like(c, [BLACK, WHITE]) or flat[c] < 1e-3 for c in flat)
    # Without greys between, 0, 1 and 255 are ids.
    is_soft = (rgb == rgb[..., :1]).all() and ((rgb > _NEAR) & (rgb < 255 - _NEAR)).any()
    strays = [share for color, share in flat.items() if color not in (BLACK, WHITE)]
    return bool(is_soft and rgb.max() > 255 - _NEAR and max(strays, default=0) < 1e-3)


def sole_color(paths: Sequence[Path]) -> Color | None:
    """The colour of RGB masks that have one on black, and so need no palette."""
    found: Counter[Color] = Counter()
    for values, rgb, _, _ in map(load_mask, paths[:: 1 + len(paths) // _MOST_SAMPLED]):
        if values.ndim == 2:
            return None
        flat = {c: share for c, share in flat_colors(rgb).items() if not like(c, [BLACK])}
        brightest = tuple(rgb.reshape(-1, 3)[rgb.sum(axis=2, dtype=np.uint16).argmax()].tolist())
        crack: Any = {brightest: 1e-3} if max(brightest) > _NEAR else {}
        found.update(flat or crack)
    main = max(found, key=found.__getitem__, default=BLACK)
    is_alone = all(like(color, [main]) or share < 1e-3 for color, share in found.items())
    return main if is_alone and max(main) - min(main) > _NOISE else None  # greys are ids


def _range_around(pixels: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    square = np.ones((side, side), np.uint8)
    return cv2.erode(pixels, square), cv2.dilate(pixels, square)


def _packed(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA).view("<i4")[..., 0] & 0xFFFFFF


def _unpacked(value: Any) -> Any:
    return value >> 16, value >> 8 & 255, value & 255
