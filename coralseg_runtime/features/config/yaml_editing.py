"""Edits YAML until it holds a wanted value, and leaves every other character as it is.

To load and dump it would also respace and indent what did not change. And a change to a node with
an anchor would reach its aliases: here they then differ from what is wanted, and are put right.
"""

from __future__ import annotations

import re
from typing import Any, Mapping

from .yaml_nodes import MERGE, Node, in_one_line, parse, value_of

_MOST_STEPS = 500


def rewritten(text: str, wanted: Any, defaults: Mapping[tuple[str, ...], Any]) -> str:
    """`defaults` has, by their keys, values that may stand in for keys which `wanted` lacks.

    They spare a `<<` that would otherwise have to go. Raises ValueError if it finds no way.
    """
    for _ in range(_MOST_STEPS):
        root = parse(text)
        if root.value() == wanted:
            return text
        text = _Step(text, root, defaults).mend(root, wanted, ())
    raise ValueError("it does not settle")


class _Step:
    """Each method gives the text after one edit."""

    def __init__(self, text: str, root: Node, defaults: Mapping[tuple[str, ...], Any]) -> None:
        self._text, self._root, self._defaults = text, root, defaults
        self._newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        indented = re.search(r"[\r\n]( +)[^\s#]", text)
        self._indent = indented[1] if indented else "  "

    def mend(self, node: Node, wanted: Any, keys: tuple[str, ...]) -> str:
        """Its first difference from `wanted`."""
        found, written = node.value(), self._text[node.start : node.end]
        if isinstance(wanted, dict) and node.is_map:
            return self._mend_map(node, wanted, keys)
        if isinstance(wanted, dict) and isinstance(found, dict) and found and node.target:
            kept = [name for name in found if name in wanted or (*keys, name) in self._defaults]
            if len(kept) == len(found):
                return self._splice(node.start, node.end, f"{{{MERGE}: {written}}}")
        is_list = isinstance(wanted, list) and isinstance(found, list) and not node.target
        if is_list and (not node.is_flow or "#" in written):
            return self._mend_list(node, wanted)
        return self._freed(node) or self._replace(node, wanted)

    def _mend_map(self, node: Node, wanted: dict[str, Any], keys: tuple[str, ...]) -> str:
        found, own = node.value(), node.pairs
        missing = [name for name in wanted if name not in found]
        for name in (name for name in found if name not in wanted):
            if name not in own and (*keys, name) in self._defaults:
                wanted[name] = self._defaults[(*keys, name)]
                return self._text
            key, value = own.get(name) or own[MERGE]
            if name in own and missing:
                return self._splice(key.start, key.end, in_one_line(value_of(missing[0])))
            return self._freed(value) or self._remove(node, key.start, value.end)
        name = next(name for name in wanted if found.get(name) != wanted[name])
        if name in own:
            return self.mend(own[name][1], wanted[name], (*keys, name))
        if node.is_flow:
            return self._append(node, in_one_line({name: wanted[name]})[1:-1])
        return self._append(node, self._block(name, wanted[name], self._margin(node)))

    def _mend_list(self, node: Node, wanted: list[Any]) -> str:
        for child, value in zip(node.children, wanted):
            if child.value() != value:
                return self.mend(child, value, ())
        if len(wanted) > len(node.children):
            dash = "" if node.is_flow else "- "
            return self._append(node, dash + in_one_line(wanted[len(node.children)]))
        last = node.children[-1]
        return self._freed(last) or self._remove(node, last.start, last.end)

    def _freed(self, node: Node) -> str | None:
        """Before a node goes, an anchor in it that is used elsewhere moves to its first alias."""
        inside = set(node.walk())
        for alias in self._root.walk():
            if alias.target and alias.target in inside and alias not in inside:
                moved = f"&{alias.target.anchor} {in_one_line(alias.value())}"
                return self._splice(alias.start, alias.end, moved)
        return None

    def _replace(self, node: Node, wanted: Any) -> str:
        parent = next(each for each in self._root.walk() if node in each.children)
        if parent.is_map and not parent.is_flow and _has_entries(wanted):
            margin, end = self._margin(parent), self._line_end(node.end)
            start = len(self._text[: node.start].rstrip(" "))
            comment = self._text[node.end : end]
            return self._splice(start, end, comment + self._lines(wanted, margin))
        gap = " " if self._text[node.start - 1] == ":" else ""
        return self._splice(node.start, node.end, gap + in_one_line(wanted))

    def _append(self, node: Node, entry: str) -> str:
        if not node.children:
            return self._splice(node.end - 1, node.end - 1, entry)
        end = node.children[-1].end
        if node.is_flow:
            return self._splice(end, end, f", {entry}")
        end = self._line_end(end)
        return self._splice(end, end, self._newline + self._margin(node) + entry)

    def _remove(self, parent: Node, start: int, end: int) -> str:
        before, after = self._text[:start], self._text[end:]
        if not parent.is_flow:  # its lines, with the break before them
            start = self._line_start(start)
            start -= 2 if before[:start].endswith("\r\n") else 1
            return self._splice(start, self._line_end(end), "")
        comma = re.match(r"\s*, *", after)
        if comma:
            return before + after[comma.end() :]
        return re.sub(r", *\Z", "", before) + after

    def _block(self, name: str, value: Any, margin: str) -> str:
        """A line for each entry, where those have keys of their own."""
        rest = self._lines(value, margin) if _has_entries(value) else f" {in_one_line(value)}"
        return f"{in_one_line(value_of(name))}:{rest}"

    def _lines(self, entries: dict[str, Any], outer: str) -> str:
        margin = outer + self._indent
        return "".join(self._newline + margin + self._block(*e, margin) for e in entries.items())

    def _margin(self, block: Node) -> str:
        line = self._text[self._line_start(block.children[0].start) :]
        return " " * (len(line) - len(line.lstrip(" \xa0")))

    def _line_start(self, at: int) -> int:
        return max(self._text.rfind(each, 0, at) for each in "\r\n") + 1

    def _line_end(self, at: int) -> int:
        return at + len(re.split("[\r\n\x1a]", self._text[at:], maxsplit=1)[0])

    def _splice(self, start: int, end: int, new: str) -> str:
        return self._text[:start] + new + self._text[end:]


def _has_entries(value: Any) -> bool:
    return isinstance(value, dict) and {type(each) for each in value.values()} == {dict}
