"""The flags that choose a model and its device, for the commands other than `run`."""

from __future__ import annotations

import argparse
from typing import Any

from ..app.options import options_of
from ..app.settings import TRAINED, ModelSettings
from ..model.settings import NAMES, checked
from .options import Parser

_OPTIONS = options_of(ModelSettings)


def add_settings_flags(parser: Parser) -> None:
    options = [option for option in _OPTIONS.values() if option.group == TRAINED]
    parser.add_options(options)
    parser.read_environment(options)


def add_model_flags(parser: Parser) -> None:
    """In these commands, only they come from the environment too."""
    parser.add_options(_OPTIONS.values())
    parser.read_environment(_OPTIONS.values())


def settings_from(arguments: argparse.Namespace) -> dict[str, Any]:
    return checked({name: getattr(arguments, name) for name in NAMES})


def segmenter_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return ModelSettings(
        **{o.sets: getattr(arguments, o.sets) for o in _OPTIONS.values()}
    ).keywords()
