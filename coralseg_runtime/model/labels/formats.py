"""Parses label and palette files as their tools write them. A bad file raises ValueError."""

from __future__ import annotations

import csv
import json
import re
from collections import Counter
from typing import Any

from .entry import HEX_COLOR, Entry, by_id, check_length, from_data, is_integer, parse_color, plain

# Column titles, the preferred first.
_ID_TITLES = ("trainid", "id", "classid", "labelid", "index", "classindex", "idx", "pixelvalue",
              "value")  # fmt: skip
_NAME_TITLES = ("name", "classname", "labelname", "classnames", "label", "class", "category",
                "names", "labels", "classes")  # fmt: skip
_RGB_TITLES = (("r", "red"), ("g", "green"), ("b", "blue"))
_COLOR_TITLES = ("color", "colour", "rgb", "hex", "colorrgb")
_CVAT_LINE = re.compile(r"([^:]+): *(\d+ *, *\d+ *, *\d+)? *:[^:]*:.*")
_BRACKETED_COLOR = re.compile(r"[(\[] *\d{1,3}( *, *\d{1,3}){2,3} *[)\]]")
_QUOTED_CELL = re.compile(r'(?m)(^|[,;\t]) ?"[^"]*"(?=[,;\t]|$)')
_BULLET = re.compile(r"(?m)^[ \t]*[-*+•][ \t]+")
_FORMULA_GUARD = re.compile(r"^'(?= *[-=+@])")  # which `as_cell` puts before such a name
_LONGEST_LINE = 1000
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
            entries = _from_lines(text, count)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return by_id(entries)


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


def _from_lines(text: str, count: int | None) -> list[Entry]:
    """A line that looks like a header or a remark is a class if the model's `count` needs it."""
    lines = _content_lines(text)
    if not (len(lines) == count and _may_all_be_names(lines, text)):
        lines = _without_remarks(lines)
    cvat = [_CVAT_LINE.fullmatch(line.strip()) for line in lines]
    if any(match and match[2] for match in cvat):
        _require_all(lines, [bool(match) for match in cvat], "name:r,g,b::")
        return [Entry(None, m[1].strip(), parse_color(m[2])) for m in cvat if m]
    lines = [_BRACKETED_COLOR.sub(_as_hex, line) for line in lines]
    for delimiter in "\t;,":
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(str(error)) from None
        rows = [[_plain_number(cell.strip()) for cell in row] for row in rows]
        if 2 * sum(sum(map(bool, row)) > 1 for row in rows) > len(rows):
            entries = _from_columns(rows, count)
            if entries is not None:
                return entries
    return _from_words([line.strip(" \t,;") for line in lines], count)


def _content_lines(text: str) -> list[str]:
    text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), _BULLET.sub("", text))
    lines = [
        line for line in text.split("\n") if not re.fullmatch(r'[\s,;"]*|(?i:sep=|```).*', line)
    ]
    check_length(lines)
    if len(lines) > 1 and max(map(len, lines)) > _LONGEST_LINE:
        raise ValueError(f"a line is over {_LONGEST_LINE} characters long")
    return [x for x in lines if not x.lstrip().startswith("#") or HEX_COLOR.match(x.lstrip())]


def _may_all_be_names(lines: list[str], text: str) -> bool:
    """Not "Classes:", a title above the background or numbered rows, or a paragraph apart."""
    kept = _without_remarks(lines)
    if kept[0] != lines[0]:
        is_heading = lines[0].rstrip().endswith(":")
        return not (is_heading or plain(kept[0]) == "background" or re.search(r"\b\d+\b", kept[0]))
    return kept == lines or f"\n\n{lines[len(kept)]}" not in text


def _without_remarks(lines: list[str]) -> list[str]:
    """Without a lone title such as "name", or prose at the end as in Coral's Pascal file."""
    prose = [sum(map(str.isalpha, w)) > 5 and not is_integer(w[0]) for w in map(str.split, lines)]
    if any(prose) and not prose[0] and all(prose[prose.index(True) :]):
        lines = lines[: prose.index(True)]
    return lines[1:] if len(lines) > 1 and plain(lines[0]) in _ID_TITLES + _NAME_TITLES else lines


def _from_columns(rows: list[list[str]], count: int | None) -> list[Entry] | None:
    """Entries from rows of cells; None if they turn out to be names with commas in them."""
    for place, row in enumerate(rows[:5]):  # a title may stand above the header
        titles = [plain(cell) for cell in row]
        known = _ID_TITLES + _NAME_TITLES + _COLOR_TITLES + sum(_RGB_TITLES, ())
        if sum(title in known for title in titles) > 1 and not any(map(is_integer, row)):
            return [_from_titled_row(titles, row) for row in rows[place + 1 :]]
    first, body = [plain(cell) for cell in rows[0]], rows[1:]
    rows = [[cell for cell in row if cell] for row in rows]
    has_numbers = [any(is_integer(cell) or parse_color(cell) for cell in row) for row in rows]
    if len(rows) == 1 and not has_numbers[0]:
        return [Entry(name=cell) for cell in rows[0]]
    if not all(has_numbers[1:]):
        if 2 * sum(has_numbers) > len(rows):
            _require_all([" ".join(row) for row in rows[1:]], has_numbers[1:], "an id or a colour")
        is_header = any(title in _NAME_TITLES for title in first)
        return [_from_titled_row(first, row) for row in body] if is_header else None
    return _from_rows(rows[0 if has_numbers[0] else 1 :], count)


def _from_titled_row(titles: list[str], row: list[str]) -> Entry:
    cells = dict(zip(titles, row))

    def cell(*wanted: str) -> str:
        return next((cells[title] for title in wanted if cells.get(title)), "")

    class_id = cell(*_ID_TITLES)
    if not class_id and is_integer(cell("class", "label", "")):
        class_id = cell("class", "label", "")  # "" is the title of a pandas index
    if not is_integer(class_id) and (class_id or set(titles) & set(_ID_TITLES)):
        raise ValueError(f"the row {' '.join(row)!r} has no whole number for its id")
    channels = [cell(*channel) for channel in _RGB_TITLES]
    color = parse_color(channels) or parse_color(cell(*_COLOR_TITLES))
    if any(channels) and not color:
        raise ValueError(f"the row {' '.join(row)!r} has no three whole numbers for its colour")
    name = _FORMULA_GUARD.sub("", cell(*_NAME_TITLES))
    return Entry(int(class_id) if class_id else None, name, color)


def _from_rows(rows: list[list[str]], count: int | None) -> list[Entry]:
    numbers = [[int(cell) for cell in row if is_integer(cell)] for row in rows]
    are_ids = _start_with_ids(numbers, count)
    names = [
        next((c for c in row if not is_integer(c) and not parse_color(c)), None) for row in rows
    ]
    uses, entries = Counter(filter(None, names)), []
    for row, values, name in zip(rows, numbers, names):
        # Five are an id and RGBA, but not in "7 0 road 128 64 128" or "0 zone 1 255 0 0".
        is_unclear = len(values) == 5 and name and (row.index(name) == 2 or uses[name] > 1)
        if is_unclear or len(values) not in (0, 1, 3, 4, 5):
            raise ValueError(f"the row {' '.join(row)!r} has {len(values)} numbers; add a header")
        has_id = len(values) in (1, 5)
        if len(values) == 4:  # a name may also set the id apart, as in "7 road 128 64 128"
            has_id = are_ids or is_integer(row[0]) > is_integer(row[1])
        color = next(filter(None, map(parse_color, [*row, values[has_id:]])), None)
        entries.append(Entry(values[0] if has_id else None, name, color))
    return entries


def _start_with_ids(rows: list[list[int]], count: int | None) -> bool:
    """Whether four numbers are an id and a colour, and not RGBA."""
    firsts = {row[0] for row in rows if len(row) in (1, 4, 5)}
    are_distinct, highest = len(firsts) == len(rows), max(firsts, default=0)
    lasts = {row[-1] for row in rows[1:] if row}  # the first may be a transparent background
    if are_distinct and 0 in lasts:  # no other class is invisible
        return True
    share_last = len(lasts) == 1 and (not any(rows[0]) or rows[0][-1] in lasts)
    if share_last and len(rows) > 2:  # one alpha for all, or one blue
        return are_distinct and highest <= len(rows)
    small = sum(first <= max(count or 0, 2 * len(rows)) for first in firsts)
    return 2 * small > len(rows) or (are_distinct and highest < 100)


def _from_words(lines: list[str], count: int | None) -> list[Entry]:
    titles = {plain(word) for word in lines[0].split()} if len(lines) > 1 else set()
    if len(titles) > 1 and titles <= {*_ID_TITLES, *_NAME_TITLES, *"rgba"}:
        lines = lines[1:]
    rows = [_split_words(line) for line in lines]
    has_numbers = [len(row) > 1 or bool(HEX_COLOR.match(row[0])) for row in rows]
    names = [cell for row in rows for cell in row if not is_integer(cell)]
    ends_in_id = all(len(row) == 2 and is_integer(row[1]) for row in rows)
    numbered_names = ends_in_id and (len(set(names)) < len(names) or len(rows) == 1)  # "zone 1"
    if all(has_numbers) and not numbered_names:
        return _from_rows(rows, count)
    starts_with_id = [len(row) > 1 and is_integer(row[0]) for row in rows]
    if 2 * sum(starts_with_id) > len(rows):
        _require_all(lines, starts_with_id, "an id or a colour")
    return [Entry(name=_unquote(line)) for line in lines]


def _split_words(line: str) -> list[str]:
    """The numbers at a line's start and end, with what lies between them as one name."""
    line = re.sub(r"^(\d+)( *[:=.)](?!\d)| - )", r"\1 ", line)  # "0: road", "0 - road"
    line = re.sub(r"[:=] *(#\w{6,8})$", r" \1", line)
    line = re.sub(r"^(?!\d+ )(.*)[:=] *(\d+)$", r"\1 \2", line)  # "road=0", but not "1 limit: 30"
    words = [_plain_number(word) for word in line.split()]
    is_value = [is_integer(word) or bool(HEX_COLOR.fullmatch(word)) for word in words]
    if all(is_value):
        return words or [line]
    start, end = is_value.index(False), len(words) - is_value[::-1].index(False)
    if start and len(words) - end in (1, 2) and is_integer(words[-1]):  # "3 zone 1"
        end = len(words)
    name = line.split(None, start)[-1].rsplit(None, len(words) - end)[0]  # with its own spacing
    return [*words[:start], _unquote(name), *words[end:]]


def _require_all(lines: list[str], matches: list[bool], form: str) -> None:
    if not all(matches):
        raise ValueError(
            f"the line {lines[matches.index(False)]!r} lacks {form}, unlike the others"
        )


def _as_hex(match: re.Match[str]) -> str:
    """So that the commas in "(128, 64, 128)" are not taken for columns."""
    return "#" + bytes(parse_color(match[0]) or ()).hex()


def _plain_number(cell: str) -> str:
    """Spreadsheets write 128 as 128.0, and numpy's savetxt as 1.28e+02."""
    is_float = re.fullmatch(r"[0-9]{1,9}(\.[0-9]+|(\.[0-9]+)?[eE][+-]0?[0-9])", cell)
    return str(int(float(cell))) if is_float and float(cell).is_integer() else cell


def _unquote(name: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", name).strip()
