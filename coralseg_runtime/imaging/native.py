"""Calls kernel.c, which trusts what it is given: so every argument is checked or made here."""

from __future__ import annotations

import ctypes
import math
from functools import lru_cache
from typing import Any

import numpy as np

from . import kernel
from .axis import Axis
from .decode import best_classes
from .overlay import Layers, Tinting

# These mirror the declarations in kernel.c.
_MOST_CLASSES = 256
_IDS = 0
_SCORE_TYPES: dict[Any, int] = {
    np.dtype(np.uint8): 1,
    np.dtype(np.int8): 2,
    np.dtype(np.float32): 3,
}
_PLACE = np.dtype([("from", "i4"), ("to", "i4"), ("cell_end", "i4"), ("weight", "f4")])
_LONGEST_SIDE = 1 << 28  # positions are int32, and a row's bytes must fit a 32-bit size


class _KernelGrid(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("winners", "scores", "rows", "columns")),
        *((name, ctypes.c_int32) for name in ("width", "classes", "type", "rounded")),
        ("step", ctypes.c_float),
    )


def decode(
    values: np.ndarray,
    rows: Axis,
    columns: Axis,
    size_hw: tuple[int, int],
    rounded: bool,
    count: bool,
    tinting: Tinting | None,
) -> Layers:
    """See `layers.decode_layers`. Raises ValueError for what the kernel must not be given."""
    height, width = size_hw
    _check_sides(height, width, *values.shape)
    are_ids = values.ndim == 2
    if are_ids:
        scores = winners = _bytes(values, values.shape, "ids")
        classes, score_type = 1, _IDS
    elif values.ndim == 3 and values.shape[2] <= _MOST_CLASSES:
        dtype = values.dtype if values.dtype in _SCORE_TYPES else np.dtype(np.float32)
        scores = np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED"])
        winners = np.ascontiguousarray(best_classes(scores))
        classes, score_type = scores.shape[2], _SCORE_TYPES[dtype]
    else:
        raise ValueError(f"Scores cannot have the shape {values.shape}.")
    down = _places(rows, height, values.shape[0], are_ids)
    across = _places(columns, width, values.shape[1], are_ids)
    pointers = map(_address, (winners, scores, down, across))
    grid = _KernelGrid(*pointers, values.shape[1], classes, score_type, bool(rounded), columns.step)
    return _render(ctypes.byref(grid), np.empty(size_hw, np.uint8), count, tinting)


def follow(mask: np.ndarray, count: bool, tinting: Tinting | None) -> Layers:
    """See `layers.layers_of`. Raises ValueError for what the kernel must not be given."""
    height, width = mask.shape
    _check_sides(height, width)
    return _render(None, _bytes(mask, (height, width), "mask"), count, tinting)


def _render(grid: Any, mask: np.ndarray, count: bool, tinting: Tinting | None) -> Layers:
    counts = np.zeros(_MOST_CLASSES, np.int64) if count or tinting else None
    image = tints = overlay = None
    if tinting:
        image = _bytes(tinting.image, (*mask.shape, 3), "image")
        palette = _bytes(tinting.palette, (_MOST_CLASSES, 3), "palette")
        tints = _tints(palette.tobytes(), tuple(tinting.shown), float(tinting.opacity))
        overlay = np.empty(image.shape, np.uint8)
    assert kernel.library
    pointers = map(_address, (counts, image, tints, overlay))
    if kernel.library.render(grid, _address(mask), *mask.shape, *pointers):
        raise MemoryError
    return Layers(mask, counts, overlay)


@lru_cache(maxsize=16)
def _places(axis: Axis, pixels: int, points: int, nearest: bool) -> np.ndarray:
    if not (0 <= axis.step < math.inf and math.isfinite(axis.offset)):
        raise ValueError(f"A grid cannot lie along {axis}.")
    positions = np.clip(axis.positions(pixels), -1, points)
    below = axis.nearest(pixels, points) if nearest else np.floor(positions)
    places = np.empty(pixels, _PLACE)
    places["from"], places["to"] = np.clip([below, below + 1], 0, points - 1)
    places["cell_end"] = np.searchsorted(below, below, side="right")
    places["weight"] = positions - below
    return places


@lru_cache(maxsize=16)
def _tints(palette: bytes, shown: tuple[int, ...], opacity: float) -> np.ndarray:
    """For each class, `keep` and the three `add` of: (byte * keep + add) // 256."""
    if not (0 <= opacity <= 1 and all(0 <= i < _MOST_CLASSES for i in shown)):
        raise ValueError(f"Classes {shown} cannot be tinted with the opacity {opacity}.")
    ids, exact = list(shown), 256 * (1 - opacity)
    keep = min(round(exact), 255)
    colors = np.frombuffer(palette, np.uint8).reshape(-1, 3)[ids]
    tints = np.full((_MOST_CLASSES, 4), 255, np.uint16)  # which leaves every byte as it is
    tints[ids, 0] = keep
    # 128 rounds to the nearest. What rounding took from `keep` is given back as for mid-grey.
    tints[ids, 1:] = colors * (256 * opacity) + 128 + (exact - keep) * 127.5
    return tints


def _check_sides(*sides: int) -> None:
    if not all(0 < side <= _LONGEST_SIDE for side in sides):
        raise ValueError(f"A frame or grid cannot have the sides {sides}.")


def _bytes(array: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    if array.dtype != np.uint8 or array.shape != shape:
        raise ValueError(f"The {name} must be uint8 {shape}, not {array.dtype} {array.shape}.")
    return np.ascontiguousarray(array)


def _address(array: np.ndarray | None) -> int | None:
    return None if array is None else array.ctypes.data
