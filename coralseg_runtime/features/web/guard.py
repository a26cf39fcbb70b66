"""What every request goes through: the check of its access, and the logging of a route's error."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import logging
import re
from pathlib import Path
from typing import Any, Iterable

from aiohttp import web

from ...errors import CoralSegError
from ...system.log_once import LogOnce
from .access import Access

log = logging.getLogger("coralseg")

_COMMON = Path(__file__).parent / "common"
_PAGE_FILE_TYPES = {".css": "text/css", ".js": "text/javascript"}
_PART_LINKS = {
    "part.css": '<link rel="stylesheet" href="{}/part.css">\n',
    "part.js": '<script type="module" src="{}/part.js"></script>\n',
}
_SAME_ERROR_S = 60.0  # a page retries every second, which must not fill the log
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-site",
}


def guarded_application(
    access: Access, page: Path, parts: Iterable[Path] = (), **options: Any
) -> web.Application:
    """`page` is a folder with main.html, page.css and page.js, and `parts` are features' folders
    for it. Their files hold nothing of the user's, and so need no token. `options` are those of
    `web.Application`."""
    files = _page_files(page, parts)
    page_headers = {"Content-Security-Policy": _content_policy(files["/"][0])}
    failures = LogOnce(_SAME_ERROR_S)

    async def page_file(request: web.Request, status: int = 200) -> web.Response:
        body, kind = files[request.path]
        return web.Response(
            body=body, status=status, content_type=kind, charset="utf-8", headers=page_headers
        )

    @web.middleware
    async def check_access(request: web.Request, handler: Any) -> web.StreamResponse:
        if not access.allows_host(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="Open this page as localhost or 127.0.0.1.\n")
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
            raise web.HTTPForbidden(text="Only coralseg's own page may change anything.\n")
        is_open = request.path == "/healthz" or (request.path in files and request.path != "/")
        if is_open or has_token(access, request):
            return await handler(request)
        if request.path == "/":
            refusal = await page_file(request, 401)  # which asks for the token
        else:
            text = "Add ?token=... to the address, or send it as a Bearer token.\n"
            refusal = web.Response(text=text, status=401)
        refusal.headers.update({**_HEADERS, "WWW-Authenticate": "Bearer"})
        return refusal

    @web.middleware
    async def log_errors(request: web.Request, handler: Any) -> web.StreamResponse:
        try:
            return await handler(request)
        except (web.HTTPException, asyncio.CancelledError):  # an Exception in Python 3.7
            raise
        except Exception as error:
            is_ours = isinstance(error, CoralSegError)
            cause = str(error) if is_ours else f"{type(error).__name__}: {error}"
            if failures.is_news((request.path, type(error).__name__)):
                log.error("The page's %s failed: %s", request.path, cause, exc_info=not is_ours)
            raise web.HTTPInternalServerError(text="That failed. See coralseg's log.\n") from None

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    application = web.Application(middlewares=[check_access, log_errors], **options)
    application.on_response_prepare.append(add_headers)
    application.add_routes([web.get(path, page_file) for path in files])
    return application


def has_token(access: Access, request: web.Request) -> bool:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    bearer = credentials.strip() if scheme.lower() == "bearer" else ""
    return access.allows_token(request.query.get("token", "")) or access.allows_token(bearer)


def _page_files(page: Path, parts: Iterable[Path]) -> dict[str, tuple[bytes, str]]:
    """The content and type at each path. The common frame, with the token's form, goes around."""
    html, folders = (page / "main.html").read_bytes(), [("", _COMMON), ("", page)]
    for folder in parts:
        name = folder.parent.name
        folders.append((f"/{name}", folder))
        links = [
            link.format(name) for file, link in _PART_LINKS.items() if (folder / file).exists()
        ]
        part = (folder / "part.html").read_bytes() + "".join(links).encode()
        html = html.replace(b"<!-- parts -->", part + b"<!-- parts -->")
    files = {
        f"{prefix}/{path.name}": (path.read_bytes(), _PAGE_FILE_TYPES[path.suffix])
        for prefix, folder in folders
        for path in folder.iterdir()
        if path.suffix in _PAGE_FILE_TYPES
    }
    frame = (_COMMON / "frame.html").read_bytes()
    return {**files, "/": (frame.replace(b"<!-- main.html -->", html), "text/html")}


def _is_from_another_site(request: web.Request) -> bool:
    """Any site may have a browser post to this machine. Programs send no Origin."""
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def _content_policy(html: bytes) -> str:
    """Nothing from elsewhere, and no script in the page but those that it was written with."""
    hashes = "".join(
        f" 'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"
        for script in re.findall(rb"(?s)<script>(.*?)</script>", html)
    )
    return f"default-src 'self'; img-src 'self' data: blob:; script-src 'self'{hashes}"
