"""Turns a setting's text into its value. Each refusal is an ArgumentTypeError, as flags need."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError
from typing import Any, Callable, Iterable

TRUTH = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_FEWEST_BYTES = 10_000  # a smaller number without a unit is hardly meant as bytes
_LONGEST_NAME_BYTES = 100


def truth(text: str) -> bool:
    if text.lower() not in TRUTH:
        raise ArgumentTypeError("expected 1 or 0, or true or false")
    return TRUTH[text.lower()]


def nearest(name: str, names: Iterable[str]) -> str:
    import difflib

    return difflib.get_close_matches(name, list(names), 1, cutoff=0)[0]


def number(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if low <= kind(text) <= high:
                return kind(text)
        except ValueError:
            pass
        raise ArgumentTypeError(
            f"expected a {'whole ' * (kind is int)}number from {low:g} to {high:g}, not {text!r}"
        )

    return parse


def size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d{1,3})[xX×]([1-9]\d{1,3})", text)  # noqa: RUF001
    if not match:
        raise ArgumentTypeError(f"expected WIDTHxHEIGHT, such as 1280x720, not {text!r}")
    return int(match[1]), int(match[2])


def class_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise ArgumentTypeError("expected class names with commas between them")
    return names


def byte_count(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.lower())
    count = match and float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2] or ""]
    if not (match and count and count >= (1 if match[2] else _FEWEST_BYTES)):
        raise ArgumentTypeError(f"expected a size such as 500M or 2G, not {text!r}")
    return int(count)


def plain_name(text: str) -> str:
    """Of a node, camera or zone. It becomes one level of a topic, and part of a file's name."""
    is_plain = text.isprintable() and re.fullmatch(r"[^. /\\+#][^/\\+#]*(?<! )", text)
    if not is_plain or len(text.encode()) > _LONGEST_NAME_BYTES:
        raise ArgumentTypeError(
            f"expected a name of up to {_LONGEST_NAME_BYTES} bytes, without / \\ + # or a "
            f"leading dot, not {text[:_LONGEST_NAME_BYTES]!r}"
        )
    return text


def as_cell(text: str) -> str:
    """For a CSV file. A spreadsheet takes a cell that starts like a formula for one."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text
