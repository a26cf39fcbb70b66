"""Keeps passwords out of messages."""

import re

_USER_INFO = re.compile(r"(://[^/:@\s]*:)\S*@")  # greedy: people leave @ and / in passwords
_USER_ONLY = re.compile(r"(://)[^/:@\s]+@")
_PARAMETER = re.compile(
    r"(?i)((?:pass(?:word|wd|phrase)?|pwd?|token|secret|key|auth)=)(\"[^\"]*\"|'[^']*'|[^&\s]+)"
)


def redact(text: str) -> str:
    text = _USER_ONLY.sub(r"\1***@", _USER_INFO.sub(r"\1***@", text))
    return _PARAMETER.sub(r"\1***", text)
