"""The argument parser, and the CORALSEG_* variables."""

from __future__ import annotations

import argparse
import os
import re
from typing import Any, Iterable, NoReturn

from ...errors import UsageError
from ...system.redaction import redact
from ..settings import MODEL_OPTIONS, Option, Settings, options

PREFIX = "CORALSEG_"


def variable(key: str) -> str | None:
    """The setting's text in the environment. An empty one is unset."""
    return os.environ.get(PREFIX + key.upper(), "").strip() or None


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"coralseg {command}", description=description, allow_abbrev=False)
        self.from_environment: dict[str, str] = {}  # a key -> the variable that set it
        self._groups: dict[str, Any] = {}
        self._variables: dict[str, Any] = {}
        self._defaults_by_key: dict[str, Any] = {}
        # The console has read it by now, and nothing else needs it.
        verbose = options()["verbose"].help
        self.add_argument("--verbose", action="store_true", default=argparse.SUPPRESS, help=verbose)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{redact(message).rstrip('.')}. See `{self.prog} --help`.")

    def add_options(self, rows: Iterable[Option], defaults: bool = True) -> None:
        """Without `defaults`, a flag that is not given is absent from the result."""
        for option in (row for row in rows if row.help and row.key != "verbose"):
            kind: dict[str, Any] = {"dest": option.sets, "default": argparse.SUPPRESS}
            if option.is_switch:
                kind.update(action="store_const", const=option.parse("1"))
            else:
                kind.update(type=option.convert, choices=option.choices, metavar=option.metavar)
            if option.group not in self._groups:
                self._groups[option.group] = self.add_argument_group(option.group)
            self._groups[option.group].add_argument(option.flag, help=option.help, **kind)
            if defaults and not option.stands_for:
                self._defaults_by_key[option.key] = option.default

    def read_environment(self, rows: Iterable[Option]) -> None:
        for option in (row for row in rows if row.help):
            name, text = PREFIX + option.key.upper(), variable(option.key)
            try:
                value = option.parse(text) if text else None
            except argparse.ArgumentTypeError as error:
                raise UsageError(f"{name}: {error}.") from None
            if value is not None:
                self._variables[option.sets], self.from_environment[option.sets] = value, name

    def parse(self, argv: list[str]) -> argparse.Namespace:
        """The command line wins over the environment."""
        words: list[str] = []
        for word in argv:  # argparse would take the value in "--normalize -1:1" for a flag
            if words and words[-1] == "--normalize" and re.match(r"-[\d.]", word):
                word = f"{words.pop()}={word}"
            words.append(word)
        given = vars(self.parse_args(words))
        self.from_environment = {k: v for k, v in self.from_environment.items() if k not in given}
        return argparse.Namespace(**{**self._defaults_by_key, **self._variables, **given})


def add_model_flags(parser: Parser) -> None:
    """For the commands other than `run`. There, only these come from the environment too."""
    parser.add_options(MODEL_OPTIONS)
    parser.read_environment(MODEL_OPTIONS)


def segmenter_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return Settings(**vars(arguments)).segmenter_keywords
