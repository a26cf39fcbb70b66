"""Pictures and masks as the bytes of a file."""

from __future__ import annotations

import io
import math

import cv2
import numpy as np

from ..errors import OutputError

_LONGEST_SIDES = {".jpg": 65500, ".jpeg": 65500, ".webp": 16383}


def encode_picture(bgr: np.ndarray, suffix: str, quality: int = 92) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix in (".jpg", ".jpeg") else []
    try:
        ok, content = cv2.imencode(suffix, bgr, options)
    except cv2.error:
        ok = False
    if not ok:  # OpenCV does not say why
        is_too_long = max(bgr.shape[:2]) > _LONGEST_SIDES.get(suffix, math.inf)
        raise OutputError(
            f"A {bgr.shape[1]}x{bgr.shape[0]} picture cannot be saved as {suffix}"
            + (". Use .png." if is_too_long else ", for lack of memory. Shrink it, or free some.")
        )
    return content.tobytes()


def encode_mask(mask: np.ndarray, palette: np.ndarray) -> bytes:
    """A palette PNG: its values are the class ids, and it shows in the classes' colours."""
    from PIL import Image

    image, content = Image.fromarray(mask), io.BytesIO()
    image.putpalette(palette.tobytes())
    image.save(content, "PNG", compress_level=1)
    return content.getvalue()
