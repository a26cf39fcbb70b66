"""Keeps passwords out of messages. It would rather hide too much."""

import os
import re
import sys

_SECRETS = (
    # A password that follows the host may have an @, which the next rule would take for a login's.
    (r"://(?:([\w.-]+)|.*@[^/:@]+)(?::\d+)?/[^@=]*=.*@.*", r"://\1/***"),
    (r"(://).*@", r"\1***@"),  # greedy: people leave @, / and spaces in passwords
    (r"(?<!\S)(?!\S*://)\S+:\S*@", "***@"),  # an address with a mistyped scheme
    (r"\?[^\s=]*=\S*", "?***"),  # cameras have many names for a password in the query
    (r"(?i)((?:pas\w*|pwd?|token|secret|key|auth)=)(\"[^\"]*\"|'[^']*'|[^&\s]+)", r"\1***"),
)


def redact(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = re.sub(pattern, replacement, text)
    return text


def redact_command_line() -> None:
    """As `ps` shows it to every user. `sys.argv` is a copy, and stays whole."""
    if sys.platform != "linux" or all(redact(word) == word for word in sys.argv):
        return
    import ctypes

    with open("/proc/self/cmdline", "rb") as file:
        line = file.read()
    shown = os.fsencode("\0".join(map(redact, os.fsdecode(line).split("\0"))))
    start = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "program_invocation_name")
    ctypes.memmove(start, shown.ljust(len(line), b"\0"), len(line) - 1)  # the last zero stays
