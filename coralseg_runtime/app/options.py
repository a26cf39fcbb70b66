"""Describes a setting once, for its flag, its CORALSEG_* variable and its config key."""

from __future__ import annotations

from argparse import ArgumentTypeError
from dataclasses import dataclass, field, fields, replace
from typing import Any, Callable

from .values import truth


@dataclass(frozen=True)
class Option:
    group: str  # its heading in --help
    help: str
    metavar: str | None = None
    convert: Callable[[str], Any] = str  # raises ArgumentTypeError
    choices: tuple[str, ...] | None = None
    is_path: bool = False  # then a config file gives it relative to itself
    top_only: bool = False  # a camera's setting that no named camera may have
    stands_for: tuple[str, str] | None = None  # a switch that gives another key this value
    key: str = ""  # these two are its field's
    default: Any = None

    @property
    def is_switch(self) -> bool:
        return self.default is False

    @property
    def flag(self) -> str:
        return f"--{self.key}" if self.stands_for else f"--{self.key.replace('_', '-')}"

    @property
    def sets(self) -> str:
        return self.stands_for[0] if self.stands_for else self.key

    def parse(self, text: str) -> Any:
        if self.choices and text not in self.choices:
            raise ArgumentTypeError(f"expected {' or '.join(self.choices)}")
        if self.stands_for:
            return self.stands_for[1] if truth(text) else None
        return truth(text) if self.is_switch else self.convert(text)


def option(default: Any, *arguments: Any, **keywords: Any) -> Any:
    """A field of settings that users can give. After the default come the arguments of Option."""
    return field(default=default, metadata={"option": Option(*arguments, **keywords)})


def options_of(*kinds: type) -> dict[str, Option]:
    """By key, in the order of the fields."""
    return {
        each.name: replace(each.metadata["option"], key=each.name, default=each.default)
        for kind in kinds
        for each in fields(kind)
        if each.metadata
    }
