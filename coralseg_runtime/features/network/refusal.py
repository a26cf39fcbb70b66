"""Asks a camera that gave nothing once more, with no login, for what FFmpeg does not tell."""

from __future__ import annotations

import re
import socket
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from email.message import Message

WEB_PAGE, NOT_MD5 = "gave text/html", "a digest that is not MD5"

_RTSP_PORT, _PATIENCE_S = 554, 2


def cause_of_refusal(url: str) -> str:
    import http.client

    parts = urlsplit(url)
    has_login = parts.username is not None
    if not (parts.scheme == "http" or (parts.scheme == "rtsp" and has_login)):
        return ""
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    try:
        status, headers = _rtsp_answer(url) if parts.scheme == "rtsp" else _web_answer(url)
    except (OSError, ValueError, http.client.HTTPException):
        return ""  # FFmpeg has met the same, and said so
    digests = [each for each in headers.get_all("WWW-Authenticate", []) if "digest" in each.lower()]
    if has_login:  # of several digests, FFmpeg takes the last
        return NOT_MD5 if digests and re.search(r'(?i)algorithm="?SHA', digests[-1]) else ""
    return f"HTTP Error {status}" if status >= 400 else f"gave {headers.get_content_type()}"


def _web_answer(url: str) -> tuple[int, Message]:
    import urllib.error
    import urllib.request

    try:
        answer = urllib.request.urlopen(url, timeout=_PATIENCE_S)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.getcode(), answer.headers


def _rtsp_answer(url: str) -> tuple[int, Message]:
    import http.client

    parts = urlsplit(url)
    with socket.create_connection((parts.hostname, parts.port or _RTSP_PORT), _PATIENCE_S) as link:
        link.sendall(f"DESCRIBE {url} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
        with link.makefile("rb") as answer:
            return int(answer.readline(999)[9:12]), http.client.parse_headers(answer)
