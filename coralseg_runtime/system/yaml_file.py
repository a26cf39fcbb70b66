"""A YAML file, or a dict, as entries that know their place in it.

Every value stays the text that was typed, and its key decides what it means. YAML's own guesses
would make a camera called `no` false, and the range `0:1` the number 1.
"""

from __future__ import annotations

import json
import os
import re
from argparse import ArgumentTypeError
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection, Iterator, Mapping

import yaml

from ..errors import UsageError
from .redaction import redact
from .text_files import read_text
from .values import class_names, nearest, plain_name

_MOST_CHARACTERS = 100_000
_MOST_EXPANDED = 1_000_000  # characters, once aliases are followed
_ENTRY_CHARACTERS = 20  # what an entry counts for, besides its text
_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map", "int", "float", "bool")
}
_CURLY_QUOTES = tuple("\u201c\u201d\u201e\u2018\u2019")


@dataclass
class _Document:
    path: Path | None  # None for a dict, which has no lines
    expanded: int = 0


class YamlEntry:
    def __init__(
        self, document: _Document, keys: tuple[str, ...], node: yaml.Node, line: int
    ) -> None:
        self._document, self._keys, self._node, self.line = document, keys, node, line
        document.expanded += _ENTRY_CHARACTERS + len(node.value)
        if document.expanded > _MOST_EXPANDED:
            raise self.refusal("there are too many values, with aliases counted in full. Use fewer")
        if node.tag not in _PLAIN_TAGS:
            raise self.refusal("tags are not supported. Put a value that starts with ! in quotes")

    @property
    def place(self) -> str:
        keys = f", {'.'.join(self._keys)}" if self._keys else ""
        path = self._document.path
        return f"{path}, line {self.line}{keys}" if path else f"The config{keys}"

    @property
    def is_list(self) -> bool:
        return isinstance(self._node, yaml.SequenceNode)

    @property
    def has_keys(self) -> bool:
        return isinstance(self._node, yaml.MappingNode)

    @property
    def is_unquoted(self) -> bool:
        return isinstance(self._node, yaml.ScalarNode) and not self._node.style

    @property
    def is_empty(self) -> bool:
        is_null = self.is_unquoted and self._node.value in ("~", "null", "Null", "NULL")
        return is_null or not self._node.value

    def refusal(self, reason: object) -> UsageError:
        text = redact(str(reason))
        return UsageError(f"{self.place}: {text}{'' if text.endswith(('.', '?')) else '.'}")

    def text(self) -> str:
        if not isinstance(self._node, yaml.ScalarNode):
            raise self.refusal(f"expected one value, not {'a list' if self.is_list else 'keys'}")
        if self.is_unquoted and self._node.value.startswith(_CURLY_QUOTES):
            raise self.refusal('these are curly quotes. Use straight ones: "')
        return self._node.value.strip()

    @property
    def folder(self) -> Path:
        """From which its paths count."""
        return self._document.path.parent if self._document.path else Path()

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Adds its place to what is raised."""
        try:
            yield
        except (ArgumentTypeError, UsageError) as error:
            is_placed = str(error).startswith(str(self._document.path or "The config"))
            raise error if is_placed else self.refusal(error) from None

    def with_commas(self) -> str:
        return ",".join(item.text() for item in self.items()) if self.is_list else self.text()

    def numbers(self) -> Any:
        """One, or lists of them."""
        return [item.numbers() for item in self.items()] if self.is_list else self.number()

    def number(self) -> float:
        text = self.text()
        try:
            return float(text)
        except ValueError:
            advice = ". Put a corner in [ ]" if text.startswith("(") else ""
            raise self.refusal(
                f"expected a number such as 0.5, not {text[:60]!r}{advice}"
            ) from None

    def classes(self) -> list[str | int]:
        """An unquoted number is a class's id."""
        with self.refusing():
            if self.is_list:
                names = [(item.text(), item.is_unquoted) for item in self.items()]
            else:
                names = [(name, self.is_unquoted) for name in class_names(self.text())]
        return [int(n) if is_bare and n.isdecimal() and len(n) < 9 else n for n, is_bare in names]

    def fields(self, valid: Collection[str]) -> dict[str, YamlEntry]:
        """A mapping that may have only these keys."""
        entries = self.mapping()
        for key in (key for key in entries if key not in valid):
            meant = nearest(key[:60].lower(), valid)
            raise entries[key].refusal(
                f"there is no such key here. Did you mean `{meant}`? If not, check how far the "
                "line is indented"
            )
        return entries

    def named(self, kind: str, most: int) -> dict[str, YamlEntry]:
        """A mapping whose keys are the user's own names."""
        entries = self.mapping()
        if len(entries) > most:
            raise self.refusal(f"there are {len(entries)} {kind}, and the limit is {most}")
        for name, entry in entries.items():
            with entry.refusing():
                plain_name(name)
        return entries

    def items(self) -> list[YamlEntry]:
        if not self.is_list:
            raise self.refusal("expected a list in [ ]")
        return [self._child(self._keys, node, node) for node in self._node.value]

    def mapping(self) -> dict[str, YamlEntry]:
        try:
            return self._mapping()
        except RecursionError:
            raise self.refusal("<< takes in its own keys, without end. Remove it") from None

    def _mapping(self) -> dict[str, YamlEntry]:
        if self.is_empty:
            return {}
        if not self.has_keys:
            advice = "without a - before them" if self.is_list else "with a space after the colon"
            raise self.refusal(f"expected lines of `name: value`, {advice}")
        own: dict[str, YamlEntry] = {}
        for key, node in self._node.value:
            name = self._child(self._keys, key, key).text()
            if re.search(r"[:=]", name):  # what follows may be a password
                start = re.split(r"[:=]", name)[0]
                raise self._child(self._keys, key, key).refusal(
                    f"write `{start}: value`, with a colon and a space. No name has : or = in it"
                )
            keys = self._keys if name == "<<" else (*self._keys, repr(name[:60])[1:-1])
            entry = self._child(keys, node, key)
            if name in own:
                raise entry.refusal(
                    f"this name is also on line {own[name].line}. Rename or remove one"
                )
            own[name] = entry
        merge = own.pop("<<", None)
        for other in [] if merge is None else merge.items() if merge.is_list else [merge]:
            for name, entry in other._mapping().items():
                own.setdefault(name, entry)
        return own

    def _child(self, keys: tuple[str, ...], node: yaml.Node, at: yaml.Node) -> YamlEntry:
        return YamlEntry(self._document, keys, node, at.start_mark.line + 1)


def read_dict(content: Mapping[str, Any]) -> YamlEntry:
    """As if it had been typed in a file: JSON is YAML."""
    try:
        node = yaml.compose(
            json.dumps(content, ensure_ascii=False, default=_plain), yaml.BaseLoader
        )
    except (TypeError, ValueError, yaml.YAMLError) as error:
        cause = error if isinstance(error, TypeError) else "it cannot be written as YAML"
        raise UsageError(f"The config is wrong: {cause}. Use texts, numbers and lists.") from None
    assert node
    return YamlEntry(_Document(None), (), node, 1)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


def read_yaml(path: Path, role: str) -> YamlEntry:
    text = read_text(path, role)
    if len(text) > _MOST_CHARACTERS:
        raise UsageError(
            f"The {role} {path} has over {_MOST_CHARACTERS} characters. Check the path."
        )
    text = "\n".join(map(_without_harmless_tabs, text.split("\n")))
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise UsageError(f"{path}, {_explain(error, text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(
            f"{path}, line {line}: an unprintable character. Type the line again."
        ) from None
    except (RecursionError, ValueError, OverflowError):
        raise UsageError(
            f"{path} is nested too deeply, or has a wrong \\ escape. Correct it."
        ) from None
    if node is None:
        raise UsageError(f"The {role} {path} is empty. Give it keys such as `camera: 0`.")
    return YamlEntry(_Document(path), (), node, node.start_mark.line + 1)


def _without_harmless_tabs(line: str) -> str:
    """PyYAML refuses every tab, though only one that indents a key has no certain meaning."""
    content = line.lstrip(" \t")
    if not content or content.startswith("#"):
        return line.replace("\t", " ")
    return line[: -len(content)] + content.replace("\t", " ")


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    """PyYAML's own message quotes the line, which may hold a password."""
    mark, start = error.problem_mark, error.context_mark
    assert mark
    if text[mark.index : mark.index + 1] == "\t":
        return f"line {mark.line + 1}: it is indented with a tab. Use spaces."
    problem = re.sub(r"(alias|handle) '.*", r"\1", f"{error.context or ''}, {error.problem}")
    problem = re.sub(r"anchor '.*", "anchor", problem).strip(", ")
    since = f", from line {start.line + 1}" if start and start.line != mark.line else ""
    return (
        f"line {mark.line + 1}: this is not valid YAML ({problem}{since}). "
        "Check the indentation, and put a value with special characters in 'single quotes'."
    )
