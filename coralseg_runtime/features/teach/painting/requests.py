"""Reads and checks what the page sends."""

from __future__ import annotations

from typing import Any, Callable

from aiohttp import web

MOST_REQUEST_BYTES = 64_000
_MOST_POINTS = 2000
_WIDEST_BRUSH = 0.2


def query_number(request: web.Request, key: str) -> int | None:
    text = request.query.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None


async def fields(request: web.Request, project: int, **checks: Callable[[Any], bool]) -> list[Any]:
    """Only as JSON, which no form on another site can send."""
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send JSON.")
    try:
        body = await request.json()
    except (ValueError, LookupError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise web.HTTPBadRequest(text="Send a JSON object.")
    if body.get("project", project) != project:
        raise web.HTTPPreconditionFailed(text="Another project is being taught here now.")
    for key, is_right in checks.items():
        if not is_right(body.get(key)):
            raise web.HTTPBadRequest(text=f"The request's {key} is missing or out of range.")
    return [body.get(key) for key in checks]


def is_id(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**32


def is_text(value: Any) -> bool:
    return isinstance(value, str)


def optional(is_right: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: value is None or is_right(value)


def is_width(value: Any) -> bool:
    return isinstance(value, float) and 0 < value <= _WIDEST_BRUSH


def is_line(points: Any) -> bool:
    return (
        isinstance(points, list) and 0 < len(points) <= _MOST_POINTS and all(map(_is_point, points))
    )


def _is_point(point: Any) -> bool:
    """A stroke may run off the picture."""
    is_pair = isinstance(point, list) and len(point) == 2
    return is_pair and all(isinstance(share, (int, float)) and -1 <= share <= 2 for share in point)
