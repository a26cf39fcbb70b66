"""Reads the small text files that users write, in whatever encoding their editor chose."""

from __future__ import annotations

import logging
import re
from functools import lru_cache
from pathlib import Path

from ..errors import ModelError

log = logging.getLogger("coralseg")

_MOST_BYTES = 2_000_000
# The first that fits is taken. With Shift-JIS before Windows-1252, four times as many are misread.
_GUESSES = {"cp1252": "Windows-1252", "cp932": "Shift-JIS"}
_CERTAIN = ("utf-8", "utf-16le", "utf-16be")  # UTF-16 by its byte-order mark
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f]")


def read_text(path: Path, role: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ModelError(f"The {role} {path} is over the limit of 2 MB. Check the path.")
        return decode_text(content, f"The {role} {path}")
    except OSError as error:
        raise ModelError(
            f"Cannot read the {role} {path}: {error.strerror}. Check the path."
        ) from None
    except ValueError:
        raise ModelError(
            f"The {role} {path} is not a text file in a known encoding. Save it as UTF-8 text."
        ) from None


@lru_cache(maxsize=4)  # a compiled model and its twin read the same files, and one note is enough
def decode_text(content: bytes, origin: str = "The text") -> str:
    """Raises ValueError if it is not text."""
    text, encoding = as_written(content)
    if encoding in _GUESSES:
        guess = _GUESSES[encoding]
        log.warning("%s is read as %s. If its letters look wrong, save it as UTF-8.", origin, guess)
    text = text.rstrip("\x1a").replace("\ufeff", "").replace("\xa0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def as_written(content: bytes) -> tuple[str, str]:
    """Its text, less a byte-order mark, and its encoding. Raises ValueError if it is not text."""
    from bs4 import UnicodeDammit  # slow to import, and most runs read no such file

    if not content:  # which the library would complain of
        return "", "utf-8"
    decoded = UnicodeDammit(content, user_encodings=["utf-8", *_GUESSES])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    is_damaged = text and decoded.contains_replacement_characters
    if encoding not in (*_CERTAIN, *_GUESSES) or is_damaged or _CONTROL.search(text.rstrip("\x1a")):
        raise ValueError("it is not text")
    return text, encoding
