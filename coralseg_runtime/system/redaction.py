"""Keeps passwords out of messages. It would rather hide too much."""

import re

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
