"""What the readers of labelling tools' files share: shapes as pixels, and a mask made of them."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, List, NamedTuple, Tuple

import numpy as np

from ...errors import InputError

IGNORED_NAME = "__ignore__"  # LabelMe's name for what is unlabelled

Size = Tuple[int, int]  # height, width


class WrongSizeError(InputError):
    def __init__(self, what: object, size_hw: tuple[int, ...], picture_hw: tuple[int, ...]) -> None:
        super().__init__(
            f"{what} is {size_hw[1]}x{size_hw[0]}, and its picture is "
            f"{picture_hw[1]}x{picture_hw[0]}"
        )


class Shape(NamedTuple):
    name: str
    left: int
    top: int
    pixels: np.ndarray  # bool


ShapeReader = Callable[[Size], List[Shape]]  # one picture's shapes, the lowest first


class Outlines(NamedTuple):
    names: list[str]
    readers: dict[Path, ShapeReader]  # by picture
    blank: frozenset[Path]  # those with no label, and no sign that anyone has looked at them


def class_name(value: Any) -> str:
    name = "".join(filter(str.isprintable, " ".join(str(value).split())))
    if value is None or not name:
        raise ValueError("a class has no name")
    return name


def polygon(name: str, points: Any, size_hw: Size) -> Shape:
    """The pixels whose centres are inside. OpenCV would add a rim, which doubles a thin shape."""
    starts = np.array(points, float).reshape(-1, 2) - 0.5
    if not (np.abs(starts) < 1e9).all():
        raise ValueError("a coordinate is out of range")
    corners = np.ceil(starts).clip(0, size_hw[::-1]).astype(int)
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    crossings = np.zeros((bottom - top, right - left + 1), bool)
    for i in np.flatnonzero(corners[:, 1] != np.roll(corners[:, 1], 1)):
        (x0, y0), (x1, y1) = starts[i - 1], starts[i]
        rows = np.arange(*sorted((corners[i - 1, 1], corners[i, 1])))
        columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(left, right)
        crossings[rows - top, columns.astype(int) - left] ^= True
    return Shape(name, left, top, np.logical_xor.accumulate(crossings, axis=1)[:, :-1])


def box(name: str, x0: float, y0: float, x1: float, y1: float, size_hw: Size) -> Shape:
    return polygon(name, [x0, y0, x1, y0, x1, y1, x0, y1], size_hw)


def from_runs(runs: Any, size_hw: Size) -> np.ndarray:
    """Runs go along the rows, and are off and on in turn."""
    if np.sum(runs) != size_hw[0] * size_hw[1] or np.min(runs) < 0:
        raise ValueError("a mask's runs do not add up to its size")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size_hw)


def cropped(name: str, pixels: np.ndarray) -> Shape:
    """So that a picture's many masks do not each take its whole size."""
    rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
    if not len(rows):
        return Shape(name, 0, 0, np.zeros((0, 0), bool))
    inside = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return Shape(name, int(columns[0]), int(rows[0]), inside.copy())


def smallest_on_top(shapes: list[Shape]) -> list[Shape]:
    """For formats with no order: a box on the floor must show, whichever was labelled first."""
    return sorted(shapes, key=lambda shape: -np.count_nonzero(shape.pixels))


def draw(shapes: list[Shape], ids: dict[str, int], uncovered: int, size_hw: Size) -> np.ndarray:
    mask = np.full(size_hw, uncovered, np.uint8)
    for name, left, top, pixels in shapes:
        pixels = pixels[max(0, -top) :, max(0, -left) :]
        under = mask[max(0, top) :, max(0, left) :][: pixels.shape[0], : pixels.shape[1]]
        under[pixels[: under.shape[0], : under.shape[1]]] = ids[name]
    return mask


def only_boxes(where: Path) -> InputError:
    return InputError(
        f"{where} holds boxes alone, which do not say where an object's pixels are. "
        "Label with polygons or a brush, and export for segmentation."
    )


@contextmanager
def expecting(form: str, path: Path) -> Iterator[None]:
    """Whatever is missing or of the wrong type in the file becomes an InputError."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, OSError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not valid {form}: {cause}. Export it again.") from None
