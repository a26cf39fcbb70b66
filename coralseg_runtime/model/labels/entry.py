"""Classes as entries of id, name and colour, from lists and mappings. Bad ones raise ValueError."""

from __future__ import annotations

import re
import unicodedata
from typing import Any, NamedTuple, Sequence, Sized

from .datasets import Color

HEX_COLOR = re.compile(r"#([0-9a-fA-F]{2}){3,4}\b")
_MOST_ENTRIES = 5000
_NAME_KEYS = ("id2label", "names", "labels", "classes", "class_names", "categories", "label2id")
_COLOR_KEYS = ("palette", "colors", "colours", "segmentation_colors")


class Entry(NamedTuple):
    """What a file says of one class. Without an id, its place in the file is its id."""

    id: int | None = None
    name: str | None = None
    color: Color | None = None


def check_length(entries: Sized) -> None:
    if len(entries) > _MOST_ENTRIES:
        raise ValueError(f"it has {len(entries):,} entries, over the limit of {_MOST_ENTRIES:,}")


def plain(name: str) -> str:
    """What stays the same however a name is typed: no case, width, spacing or punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = (c for c in folded if unicodedata.category(c).startswith(("L", "M", "N", "So")))
    return "".join(kept) or name


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, str)) and bool(re.fullmatch(r"-?\d{1,9}", str(value).strip()))


def parse_color(value: Any) -> Color | None:
    """'#rrggbb', 'r,g,b', '(r, g, b)' or three numbers, with or without an alpha; else None."""
    if isinstance(value, str):
        text = value.strip("()[] \t")
        value = (
            [*bytes.fromhex(text[1:])] if HEX_COLOR.fullmatch(text) else re.split(r"[,;\s]+", text)
        )
    if not (
        isinstance(value, (list, tuple)) and len(value) in (3, 4) and all(map(is_integer, value))
    ):
        return None
    red, green, blue = map(int, value[:3])
    if not all(0 <= channel <= 255 for channel in (red, green, blue)):
        raise ValueError(f"the colour {red},{green},{blue} is outside 0 to 255")
    return red, green, blue


def by_id(entries: Sequence[Entry]) -> dict[int, Entry]:
    classes: dict[int, Entry] = {}
    entries = [entry for entry in entries if entry.name != "__ignore__"]  # labelme's id -1
    for place, entry in enumerate(entries):
        class_id = place if entry.id is None else entry.id
        if class_id in classes:
            raise ValueError(f"id {class_id} is given twice")
        if entry.id != 255 and class_id >= 0:  # tools list ignored classes under 255 or -1
            classes[class_id] = entry
    if not classes:
        raise ValueError("it lists no class")
    return classes


def from_data(data: Any, depth: int = 0) -> list[Entry]:
    """Entries from JSON or YAML: a list, id to name, name to id, or one of these under a key."""
    check_length(data if isinstance(data, (list, dict)) else ())
    if isinstance(data, list):
        return [_from_item(item) for item in data]
    if isinstance(data, dict):
        nested = {k: v for k, v in data.items() if isinstance(v, (list, dict)) and depth < 3}
        known = [nested[key] for key in (*_NAME_KEYS, "label_map", *_COLOR_KEYS) if key in nested]
        if known:
            return _with_colors(from_data(known[0], depth + 1), known[-1])
        if all(is_integer(key) for key in data):
            return [_from_item(item)._replace(id=int(key)) for key, item in data.items()]
        if all(is_integer(value) for value in data.values()):
            return [Entry(int(value), key.strip()) for key, value in data.items()]
        if all(parse_color(value) for value in data.values()):
            return [Entry(None, key.strip(), parse_color(value)) for key, value in data.items()]
        if len(nested) == 1:
            return from_data(nested.popitem()[1], depth + 1)
    raise ValueError(f"it has no list of classes, at the top or under {', '.join(_NAME_KEYS)}")


def _with_colors(entries: list[Entry], beside: Any) -> list[Entry]:
    """Datumaro and MMSegmentation keep the colours in a list of their own, in the ids' order."""
    if not (len(beside) == len(entries) and all(map(parse_color, beside))):
        return entries
    ordered = sorted(entries, key=lambda entry: entry.id or 0)
    return [entry._replace(color=parse_color(color)) for entry, color in zip(ordered, beside)]


def _from_item(item: Any) -> Entry:
    color = parse_color(item)
    if color:
        return Entry(color=color)
    if isinstance(item, (str, int)):
        return Entry(name=str(item).strip())
    if isinstance(item, dict):
        name = item.get("name", item.get("label", item.get("title")))
        if isinstance(name, str):
            is_supervisely = "title" in item and "shape" in item  # whose id is a database key
            class_id = "" if is_supervisely else item.get("id", "")
            color = parse_color(item.get("color"))
            return Entry(int(class_id) if is_integer(class_id) else None, name.strip(), color)
    raise ValueError(f"an entry is a {type(item).__name__}, not a name or a colour")
