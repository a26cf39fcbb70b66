"""The flags and variables of `coralseg run`, as what overrides a config file."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..app.configuration import Configuration
from ..app.settings import OPTIONS, SOURCE_KEYS
from ..app.values import nearest
from .options import PREFIX, Parser

if TYPE_CHECKING:
    from ..app.config_file import ConfigFile

log = logging.getLogger("coralseg")

_READ_ELSEWHERE = ("config", "model_dir", "model_url", "kernel")
_OF_OTHER_COMMANDS = (
    *("json", "write", "try", "images", "ignore", "first_id"),
    *("against", "blocks", "compare", "sweep", "compressed"),
    *("libedgetpu_url", "libedgetpu_sha256"),
)


def configuration_from(argv: list[str]) -> tuple[Configuration, dict[str, str]]:
    """With the variable that set each key, if one did."""
    parser = Parser(
        "run",
        "Segment a camera, a video or pictures. Each flag can also be set as CORALSEG_<FLAG>.",
    )
    parser.add_argument(
        "--config",
        metavar="FILE",
        default=os.environ.get(f"{PREFIX}CONFIG", "").strip(),
        help="a YAML file of flags, named cameras and their zones",
    )
    # A source on the command line replaces one in the environment.
    has_source = any(word.partition("=")[0] in [f"--{k}" for k in SOURCE_KEYS] for word in argv)
    parser.add_options(OPTIONS.values(), defaults=False)
    parser.read_environment(
        o for o in OPTIONS.values() if not (has_source and o.key in SOURCE_KEYS)
    )
    flags = vars(parser.parse(argv))
    _warn_of_unknown_variables()
    config = flags.pop("config")
    path = Path(config).expanduser() if config else None
    return Configuration(path, flags), parser.from_environment


def tell_of_overrides(
    configuration: Configuration, variables: dict[str, str], file: ConfigFile
) -> None:
    """A service's .env file still holds a camera and a model when a config file joins it."""
    sections, path = [file.top, *file.cameras.values()], configuration.path
    has_source = file.cameras or {*SOURCE_KEYS, "source"}.intersection(file.top)
    for key, variable in variables.items():
        value = configuration.flags[key]
        if key in SOURCE_KEYS and value and has_source:
            log.warning("%s replaces the cameras in %s. Unset it to use them.", variable, path)
        elif any(key in section and section[key].value != value for section in sections):
            log.info("%s overrides `%s` in %s.", variable, key, path)


def _warn_of_unknown_variables() -> None:
    """A mistyped name in a service's .env file would otherwise do nothing, in silence."""
    read = [key.upper() for key in (*OPTIONS, *_READ_ELSEWHERE)]
    real = {*read, *(key.upper() for key in _OF_OTHER_COMMANDS)}
    for variable in sorted(os.environ):
        name = variable[len(PREFIX) :]
        is_ours = variable.upper().startswith(PREFIX) and not name.startswith("INTERNAL_")
        if is_ours and not (variable.startswith(PREFIX) and name in real):
            meant = PREFIX + nearest(name.upper(), read)
            log.warning("%s is not a setting, and is ignored. Did you mean %s?", variable, meant)
