"""YAML as nodes that know their place in its text, and values as YAML.

A value is a dict, a list or a `Text`: as in reading a config, nothing guesses what a text means.
"""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple

from ruamel.yaml import YAML, events

MERGE = "<<"
_NULLS = ("", "~", "null", "Null", "NULL")
_WORD = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][\w -]*(?<! )", re.I | re.A)
_COLON = re.compile(r" *:?")


class Text(NamedTuple):
    text: str
    is_bare: bool  # a class `1` is an id, and "1" is a name


@dataclass(eq=False)
class Node:
    start: int  # its anchor is part of it
    end: int
    anchor: str | None = None
    scalar: Text | None = None
    target: Node | None = None  # of an alias
    is_map: bool = False
    is_flow: bool = False
    children: list[Node] = field(default_factory=list)  # a map's keys and values, in turn

    @property
    def pairs(self) -> dict[str, tuple[Node, Node]]:
        """Its own, without those that it merges in."""
        pairs = zip(self.children[::2], self.children[1::2])
        return {key.value().text.strip(): (key, value) for key, value in pairs}

    def value(self) -> Any:
        """With aliases and merges followed. Whatever is empty is {}."""
        if self.target:
            return self.target.value()
        if self.scalar:
            return {} if self.scalar.is_bare and self.scalar.text in _NULLS else self.scalar
        if not self.is_map:
            return [child.value() for child in self.children] or {}
        own = {name: value.value() for name, (_, value) in self.pairs.items()}
        merged = own.pop(MERGE, [])
        for other in merged if isinstance(merged, list) else [merged]:
            own.update((name, value) for name, value in other.items() if name not in own)
        return own

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


def parse(text: str) -> Node:
    anchors: dict[str, Node] = {}
    open_nodes = [Node(0, 0)]
    # As when the file is read, these are spaces. Each stays one character, so places hold.
    for event in YAML(pure=True).parse(re.sub("[\t\xa0\x1a\ufeff]", " ", text)):
        start, end, parent = event.start_mark.index, event.end_mark.index, open_nodes[-1]
        if isinstance(event, events.CollectionEndEvent):
            open_nodes.pop().end = end if parent.is_flow else parent.children[-1].end
        elif isinstance(event, events.NodeEvent):
            node = Node(start, end)
            if isinstance(event, events.AliasEvent):
                node.target = anchors[event.anchor]
            elif event.anchor:
                node.anchor, anchors[event.anchor] = event.anchor, node
            if isinstance(event, events.ScalarEvent):
                node.scalar = Text(event.value.replace("\a", ""), not event.style)
                node.end = start + len(text[start:end].rstrip())  # a block's runs on
                if start == end and parent.is_map and len(parent.children) % 2:
                    colon: Any = _COLON.match(text, parent.children[-1].end)
                    node.start = node.end = colon.end()  # the parser puts it at the next key
            elif isinstance(event, events.CollectionStartEvent):
                node.is_map = isinstance(event, events.MappingStartEvent)
                node.is_flow = bool(event.flow_style)
                open_nodes.append(node)
            parent.children.append(node)
    return open_nodes[0].children[0]


def value_of(plain: Any) -> Any:
    """Of what JSON holds."""
    if isinstance(plain, dict):
        return {name: value_of(each) for name, each in plain.items()}
    if isinstance(plain, list):
        return [value_of(each) for each in plain] or {}
    if isinstance(plain, str):
        return Text(plain, bool(_WORD.fullmatch(plain)))
    return {} if plain is None else Text(str(plain), True)


def in_one_line(value: Any) -> str:
    start = [events.StreamStartEvent(), events.DocumentStartEvent(explicit=False)]
    end = [events.DocumentEndEvent(explicit=False), events.StreamEndEvent()]
    yaml, written = YAML(pure=True), io.StringIO()
    yaml.width = 10**6
    yaml.emit([*start, *_events_of([value]), *end], written)  # in a list, to suit one as well
    return written.getvalue().strip()[1:-1]


def _events_of(value: Any) -> Iterator[Any]:
    if isinstance(value, Text):
        style = None if value.is_bare else '"'
        yield events.ScalarEvent(None, None, (True, True, True), value.text, style=style)
    elif isinstance(value, list):
        yield events.SequenceStartEvent(None, None, True, flow_style=True)
        for each in value:
            yield from _events_of(each)
        yield events.SequenceEndEvent()
    else:
        yield events.MappingStartEvent(None, None, True, flow_style=True)
        for name, each in value.items():
            yield from _events_of(value_of(name))
            yield from _events_of(each)
        yield events.MappingEndEvent()
