"""Draws text in whichever installed font has its letters, as fontconfig tells."""

from __future__ import annotations

import re
import subprocess
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..system.log_once import LogOnce

_NO_FONT = (
    "No installed font has all the letters of some names, so the overlay shows plain letters "
    "or '?'. Run `sudo apt install fontconfig fonts-noto-core fonts-droid-fallback`."
)
_once = LogOnce()


class _Font(NamedTuple):
    path: str
    face: int  # a file may hold several
    ranges: list[range]

    def has(self, codes: set[int]) -> bool:
        return all(any(code in span for span in self.ranges) for code in codes)


_found: list[_Font] = []  # asking starts a process, and one font usually serves every name


def draw_line(text: str, height: int, baseline: int) -> np.ndarray | None:
    """uint8 (height, width), white on black; None if the installed fonts cannot draw it."""
    from PIL import Image, ImageDraw, ImageFont

    text = " ".join(unicodedata.normalize("NFC", text).split())
    pictures = []
    # A font for one script may have no Latin letters or digits.
    for run in [text] if _font_for(text) else re.findall("[ -~]+|[^ -~]+", text):
        font = _font_for(run)
        try:
            face = font and ImageFont.truetype(font.path, round(0.64 * height), font.face)
        except (OSError, ImportError):  # a damaged font, or a Pillow without FreeType
            face = None
        if not face:
            _once.warning(_NO_FONT)
            return None
        picture = Image.new("L", (int(face.getlength(run)) + 1, height))
        ImageDraw.Draw(picture).text((0, baseline), run, 255, face, anchor="ls")
        pictures.append(np.array(picture))
    return np.hstack(pictures) if pictures else None


@lru_cache(maxsize=1024)
def _font_for(text: str) -> _Font | None:
    codes = {ord(c) for c in text if unicodedata.category(c) != "Cf"}  # joiners need no glyph
    for font in _found:
        if font.has(codes):
            return font
    pattern = "sans-serif:scalable=true:color=false:charset=" + " ".join(f"{c:x}" for c in codes)
    command = ["fc-match", "--format", "%{file}\n%{index}\n%{charset}", pattern]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True)
        path, index, charset = answer.stdout.split("\n")
        spans = [[int(end, 16) for end in span.split("-")] for span in charset.split()]
        font = _Font(path, int(index), [range(span[0], span[-1] + 1) for span in spans])
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    if not font.has(codes):  # fontconfig answers with its nearest font, however far
        return None
    _found.append(font)
    return font
