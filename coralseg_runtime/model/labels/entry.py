"""Parses label and palette files as their tools write them. A bad file raises ValueError."""

from __future__ import annotations

import json
import re
from typing import Any, Sequence

from .entry import Entry, check_length, is_integer, parse_color
from .tables import parse_table

_NAME_KEYS = ("id2label", "names", "labels", "classes", "class_names", "categories", "label2id")
_COLOR_KEYS = ("palette", "colors", "colours", "segmentation_colors")
_MOST_CHARACTERS = 200_000


def parse_labels(text: str, suffix: str, count: int | None) -> dict[int, Entry]:
    try:
        if suffix == ".json" or text.lstrip().startswith(("{", "[")):
            entries = from_data(json.loads(text))
        elif len(text) > _MOST_CHARACTERS:  # only JSON is parsed fast enough for more
            raise ValueError(f"it is over the limit of {_MOST_CHARACTERS:,} characters")
        elif suffix in (".yaml", ".yml") or re.search(r"^names *:", text, re.MULTILINE):
            entries = from_data(_load_yaml(text))
        elif re.search(r"^[ \t]*item[ :]*\{", text, re.MULTILINE):
            entries = _from_pbtxt(text)
        else:
            entries = parse_table(text, count)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return by_id(entries)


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


def _load_yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)  # all strings: a class called "no" is not False
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _from_pbtxt(text: str) -> list[Entry]:
    entries: list[Entry] = []
    for item in re.split(r"\bitem[ :]*\{", re.sub(r"(?m)^[ \t]*#.*", "", text))[1:]:
        class_id = re.search(r"\bid\s*:\s*([0-9]{1,9})", item)
        name = re.search(r"\bdisplay_name\s*:\s*(['\"])(.*?)\1", item)
        name = name or re.search(r"\bname\s*:\s*(['\"])(.*?)\1", item)
        if not class_id or not name:
            raise ValueError(f"item {len(entries) + 1} lacks an id or a name")
        entries.append(Entry(int(class_id.group(1)), name.group(2)))
    return entries
