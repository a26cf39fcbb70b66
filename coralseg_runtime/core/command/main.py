"""`coralseg` and `coralseg-run`: picks the command, and turns errors into one line and a status."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import sys
from importlib import import_module
from typing import NoReturn

from ... import __version__
from ...errors import CoralSegError, DownloadError, InputError, ModelError, Stopped, UsageError
from ...system.console import set_up_console
from ...system.redaction import redact_command_line
from ...system.service import home_hint
from ...system.signals import stop_on_signals
from ...system.values import TRUTH
from ..seams import features

log = logging.getLogger("coralseg")

_NO_MEMORY = re.compile("Insufficient memory|bad_alloc|can't start new thread")


def main() -> NoReturn:
    _exit(_dispatch(sys.argv[1:]))


def main_run() -> NoReturn:
    _exit(_dispatch(["run", *sys.argv[1:]]))


def _dispatch(argv: list[str]) -> int:
    try:
        redact_command_line()
        stop_on_signals(reloads=argv[:1] == ["run"])
        # Read by hand, since even a wrong flag needs the console.
        verbose = os.environ.get("CORALSEG_VERBOSE", "").strip().lower()
        set_up_console(verbose="--verbose" in argv or TRUTH.get(verbose, False))
        return _run_command(argv)
    except Stopped:
        return 0
    except CoralSegError as error:
        log.error("%s%s", error, home_hint(str(error)))
        waiting_cannot_fix = isinstance(error, (UsageError, InputError, ModelError))
        return 2 if waiting_cannot_fix and not isinstance(error, DownloadError) else 1
    except OSError as error:
        log.error("%s: %s.", error.filename or "Cannot go on", error.strerror or error)
        return 1
    except Exception as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        log.error("Out of memory. Use smaller frames, or stop other programs.")
        return 1


def _run_command(argv: list[str]) -> int:
    commands = {"run": ("segment a camera, video or pictures (also: coralseg-run)", ".run")}
    for folder, feature in features().items():
        if feature.command:
            commands[feature.command[0]] = feature.command[1], f"...features.{folder}.command"
    if "--version" in argv[:2]:
        print(f"coralseg {__version__}")
        return 0
    if not argv or argv[0] in ("-h", "--help"):
        rows = (f"  {name:9}{summary}" for name, (summary, _) in commands.items())
        print("usage: coralseg COMMAND [--help]\n", *rows, sep="\n")
        return 0 if argv else 2
    if argv[0] not in commands:
        raise UsageError(f"There is no command {argv[0]!r}. Use one of {', '.join(commands)}.")
    return import_module(commands[argv[0]][1], __package__).main(argv[1:])


def _exit(status: int) -> NoReturn:
    """Every output is closed by now. A normal exit would abort on a thread still in a driver."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
