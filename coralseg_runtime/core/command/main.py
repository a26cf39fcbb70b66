"""`coralseg` and `coralseg-run`: picks the command, and turns errors into one line and a status."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import sys
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..errors import CoralSegError, DownloadError, InputError, ModelError, Stopped, UsageError
from .console import set_up_console
from .signals import stop_on_signals

log = logging.getLogger("coralseg")

_COMMANDS = {
    "run": "segment a camera, video or pictures (also: coralseg-run)",
    "ros": "be a ROS 2 node",
    "inspect": "show what a model takes and gives, and how it would be run",
    "eval": "score a model against ground-truth masks",
    "teach": "learn your own classes from a few labelled or painted pictures",
    "bench": "measure speed and memory on this machine",
    "doctor": "check the runtime, TPUs and cameras",
    "models": "list or download the catalogue's models",
}
_NO_MEMORY = re.compile("Insufficient memory|bad_alloc|can't start new thread")
_USAGE = "usage: coralseg COMMAND [--help]\n\n" + "\n".join(
    f"  {name:9}{text}" for name, text in _COMMANDS.items()
)


def main() -> NoReturn:
    _exit(_dispatch(sys.argv[1:]))


def main_run() -> NoReturn:
    _exit(_dispatch(["run", *sys.argv[1:]]))


def _dispatch(argv: list[str]) -> int:
    try:
        stop_on_signals()
        set_up_console(
            verbose="--verbose" in argv or os.environ.get("CORALSEG_VERBOSE", "0") not in ("", "0")
        )
        if "--version" in argv[:2]:
            print(f"coralseg {__version__}")
            return 0
        if not argv or argv[0] in ("-h", "--help"):
            print(_USAGE)
            return 0 if argv else 2
        if argv[0] not in _COMMANDS:
            raise UsageError(f"There is no command {argv[0]!r}. Use one of {', '.join(_COMMANDS)}.")
        return import_module(f"{__package__}.{argv[0]}").main(argv[1:])
    except Stopped:
        return 0
    except CoralSegError as error:
        log.error("%s%s", error, _home_hint(str(error)))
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


def _home_hint(message: str) -> str:
    is_service = "NOTIFY_SOCKET" in os.environ or (
        "INVOCATION_ID" in os.environ and not sys.stderr.isatty()
    )
    paths = re.findall(r"(?<![\w/.])/(?:home|root)/[^\s:,]*[^\s:,.]", message)
    if is_service and not all(map(os.path.exists, paths)):
        return " The service's unit hides /home and /root: copy the file to /var/lib/coralseg."
    return ""


def _exit(status: int) -> NoReturn:
    """Every output is closed by now. A normal exit would abort on a thread still in a driver."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
