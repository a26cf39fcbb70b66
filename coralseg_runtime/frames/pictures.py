"""Still pictures as people save them, and the arrays and PIL images that programs pass in."""

from __future__ import annotations

import logging
import os
import re
from contextlib import contextmanager
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any, Iterator

import cv2
import numpy as np

from ..errors import InputError
from ..system.memory import check_fits, reporting_memory
from .formats import refuse_raw, unopenable_picture
from .jpeg import JpegFrame

log = logging.getLogger("coralseg")

PICTURE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm",
    ".pgm", ".avif", ".heic",
)  # fmt: skip
MOST_PIXELS = 50_000_000
_ORIENTATION_TAG, _DATE_TAG, _EXIF_TAG, _TAKEN_TAG = 0x0112, 0x0132, 0x8769, 0x9003
# EXIF orientation -> whether it is stored transposed, and then the step of rows and of columns
_ORIENTATIONS = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, -1, 1), 7: (True, -1, -1), 8: (True, 1, -1),
}  # fmt: skip
_STRIP_PIXELS = 250_000


def as_image(image: Any, color: str) -> tuple[np.ndarray, dict[str, Any]]:
    """A new uint8 (height, width, 3) array, so that the caller may reuse its own.

    With it come its `path` and when it was `taken`, as keywords of `Frame`.
    """
    if isinstance(image, np.ndarray):
        return _from_array(image), {}
    path = str(image) if isinstance(image, (str, os.PathLike)) else None
    if path is not None:
        rgb, taken = _read(Path(image))
    elif isinstance(image, (bytes, bytearray, memoryview)) or hasattr(image, "readinto"):
        with _reported("the picture"):
            content = image.read() if hasattr(image, "readinto") else image
        rgb, taken = _read(bytes(content))
    elif hasattr(image, "getbands"):
        with _reported("the PIL image"):
            rgb, taken = _from_pil(image, "the PIL image"), _taken(image)
    else:
        hint = (
            " cv2.imread and VideoCapture.read give None when they fail." if image is None else ""
        )
        raise InputError(
            "A picture is an array, a PIL image, a path, or a file's bytes or binary stream, "
            f"not {type(image).__name__}.{hint}"
        )
    pixels = rgb if color == "rgb" else cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return pixels, {"path": path, "taken": taken}


def read_picture(path: Path) -> np.ndarray:
    return _read(path)[0]


def _read(source: Path | bytes) -> tuple[np.ndarray, str | None]:
    name = _name_of(source)
    with open_picture(source) as image:
        # A phone's JPEG may hold a depth map as a second frame, which nobody would miss.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            log.warning(
                "%s has several frames or pages, and only the first is used. "
                "To do them all, save each as a picture of its own.",
                name,
            )
        is_jpeg = image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L")
        rgb = _from_pil(image, name)
        if is_jpeg and _has_lost_data(source, image):
            raise InputError(
                f"Cannot read {name}: part of its data is missing. Copy or save it again."
            )
        return rgb, _taken(image)


def _has_lost_data(source: Path | bytes, image: Any) -> bool:
    small = image.resize((-(-image.width // 4), -(-image.height // 4)), 0)  # 0 is nearest
    jpeg = JpegFrame(source if isinstance(source, bytes) else source.read_bytes(), 0.0)
    return jpeg.size_hw == image.size[::-1] and jpeg.has_lost_data(np.asarray(small))


def _name_of(source: Path | bytes) -> str:
    return "the picture" if isinstance(source, bytes) else str(source)


@contextmanager
def open_picture(source: Path | bytes) -> Iterator[Any]:
    """A PIL image of an allowed size. Whatever goes wrong in reading it becomes an InputError."""
    name = _name_of(source)
    with _reported(name), BytesIO(source) if isinstance(source, bytes) else source.open(
        "rb"
    ) as file:
        from PIL import Image

        if isinstance(source, Path):
            refuse_raw(source)
        try:
            image = Image.open(file)
        except OSError as error:
            if isinstance(source, bytes):
                raise InputError(
                    f"These {len(source)} bytes are no picture file. Give a whole JPEG or PNG, "
                    "from its start, or raw pixels as an array."
                ) from None
            raise error if error.strerror else unopenable_picture(source) from None
        _check_size(image.width, image.height, name)
        size_hw = (image.height, image.width)
        check_fits(name, size_hw, _bytes_per_pixel(image))
        with reporting_memory(name, size_hw):
            yield image


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"Out of memory for {name}. Shrink it, or free some memory.") from None
    except ImportError as error:  # as it is when there is no memory to load a library into
        raise InputError(
            f"Cannot read {name}: {error}. Free some memory, or reinstall Pillow."
        ) from None
    except Exception as error:  # Pillow's decoders raise a dozen kinds
        if type(error).__name__.startswith("DecompressionBomb"):
            raise InputError(
                f"{name} is over the limit of {MOST_PIXELS // 10**6} megapixels. Shrink it first."
            ) from None
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
        raise InputError(
            f"Cannot read {name}: it is damaged or cut short. Copy or save it again."
        ) from None


def _check_size(width: int, height: int, name: str) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(
            f"{name} is {width}x{height}, over the limit of {MOST_PIXELS // 10**6} megapixels. "
            "Shrink it first."
        )


def _bytes_per_pixel(image: Any) -> int:
    """The most that is held at once. Decoders that run out of memory report a damaged file."""
    if image.format in ("WEBP", "AVIF"):
        return 16
    if image.format == "TIFF" or image.info.get("progressive"):  # a second, undecoded copy
        return 13 if image.mode == "CMYK" else 11
    return 8  # Pillow's 4 and the array's 3; later the array, its mask and its overlay


def _from_pil(image: Any, name: str) -> np.ndarray:
    """Strip by strip, since each conversion of a whole photograph would be one more copy of it."""
    _check_size(image.width, image.height, name)
    image.load()
    is_sideways, row_step, column_step = _ORIENTATIONS.get(_orientation(image), (False, 1, 1))
    width, height = image.size
    upright = np.empty((width, height, 3) if is_sideways else (height, width, 3), np.uint8)
    as_stored = (upright.swapaxes(0, 1) if is_sideways else upright)[::row_step, ::column_step]
    rows = max(1, _STRIP_PIXELS // max(1, width))
    boxes = [(0, top, width, min(top + rows, height)) for top in range(0, height, rows)]
    # Pillow would clip deep greys to white, not scale them.
    scale = _grey_scale(image, boxes) if image.mode.startswith(("I", "F")) else None
    for box in boxes:
        as_stored[box[1] : box[3]] = _as_rgb(image.crop(box), scale)
    return upright


def _as_rgb(strip: Any, grey_scale: float | None) -> np.ndarray:
    from PIL import Image

    if grey_scale is not None:
        levels = np.clip(np.asarray(strip) * np.float32(grey_scale) + 0.5, 0, 255)
        return np.nan_to_num(levels).astype(np.uint8)[..., None]
    if ("A" in strip.getbands()[1:] and strip.mode != "LAB") or "transparency" in strip.info:
        strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
    return np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))


def _grey_scale(image: Any, boxes: list[tuple[int, int, int, int]]) -> float:
    """Sensors put 10 to 14 bits in a 16-bit file, which at its full range would be black."""
    strips = (np.asarray(image.crop(box)) for box in boxes)
    peak = max(float(grey[np.isfinite(grey)].max(initial=0)) for grey in strips)
    white = next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits), peak)
    return 255 if image.mode == "F" and peak < 2 else 255 / white


def _orientation(image: Any) -> int:
    if image.format == "TIFF":  # Pillow turns these itself, and 9.5 still leaves the tag
        return 1
    try:
        return int(image.getexif()[_ORIENTATION_TAG])
    except Exception:  # none, or damaged: the picture itself is still good
        return 1


def _taken(image: Any) -> str | None:
    try:
        exif = image.getexif()
        text = exif.get_ifd(_EXIF_TAG).get(_TAKEN_TAG) or exif[_DATE_TAG]
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", text)[:6])
        return datetime(year, month, day, hour, minute, second).isoformat()
    except Exception:  # none, damaged, or the zeros of a clock that was never set
        return None


def _from_array(array: np.ndarray) -> np.ndarray:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or not array.size:
        raise InputError(
            "A picture's shape is (height, width) or (height, width, 1, 3 or 4), "
            f"not {array.shape}."
        )
    if array.dtype != np.uint8:
        raise InputError(
            f"A picture's pixels are uint8, 0 to 255, not {array.dtype}. "
            "coralseg does the model's scaling itself."
        )
    _check_size(array.shape[1], array.shape[0], "The array")
    if channels == 3:
        return np.array(array, order="C")
    return cv2.cvtColor(
        np.ascontiguousarray(array), cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB
    )
