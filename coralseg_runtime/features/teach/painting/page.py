"""Puts the painting page together, and serves it."""

from __future__ import annotations

import fcntl
import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Sequence

from aiohttp import web

from ....frames.base import FileSource, LiveSource
from ....frames.options import Crop
from ...web.access import Access, listen
from ...web.guard import guarded_application
from ...web.server_thread import ServerThread
from ..base_model import BaseModel
from ..saving import check_output, files_of
from .folder import PaintedFolder
from .footage import open_footage
from .learner import Learner
from .requests import MOST_REQUEST_BYTES
from .routes import PaintingRoutes

_PAGE = Path(__file__).parent / "static"
_NOT_FOR_PHONES = ("lo", "docker", "br-", "virbr")  # how such network interfaces' names begin
_SIOCGIFADDR = 0x8915


class PaintingPage:
    """Serves in the background until it is closed. `address` is [HOST:]PORT, and `run_flags`
    give `coralseg-run` the same source. Without `rotate` and `crop`, those of the painting hold."""

    def __init__(
        self,
        base: BaseModel,
        source: FileSource | LiveSource,
        output: Path,
        address: str | None = None,
        token: str | None = None,
        rotate: int | None = None,
        run_flags: Sequence[str] = (),
        crop: Crop | None = None,
        wait: bool = False,
    ) -> None:
        check_output(output)
        self.folder = files_of(output).painted
        with ExitStack() as stack:
            folder = stack.enter_context(closing(PaintedFolder(self.folder, rotate, crop)))
            footage = stack.enter_context(closing(open_footage(source, folder.view, wait)))
            run_flags = [*run_flags, *folder.view.flags]
            routes = PaintingRoutes(folder, footage, Learner(base), output, run_flags)
            stack.callback(routes.close)
            access = listen(address, token)
            server = stack.enter_context(closing(ServerThread(access, "coralseg-teach")))
            application = guarded_application(access, _PAGE, client_max_size=MOST_REQUEST_BYTES)
            application.add_routes(routes.table())
            application.on_response_prepare.append(_forbid_framing)
            server.serve(application)
            self.url, *self.other_urls = _urls(access)
            self.is_loopback = access.is_loopback
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()


def _urls(access: Access) -> list[str]:
    """By number first, since a phone can seldom look up a bare host name."""
    urls = []
    if access.listener.getsockname()[0] in ("0.0.0.0", "::"):
        for _, name in sorted(socket.if_nameindex(), key=lambda each: each[1].startswith("usb")):
            with suppress(OSError), socket.socket() as probe:  # it has no address, or is not Linux
                answer = fcntl.ioctl(probe, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))
                if not name.startswith(_NOT_FOR_PHONES):
                    rest = access.url.rpartition(":")[2]
                    urls.append(f"http://{socket.inet_ntoa(answer[20:24])}:{rest}")
    return urls or [access.url]


async def _forbid_framing(_: web.Request, response: web.StreamResponse) -> None:
    """Another site could lay the page under its own, and steal clicks."""
    response.headers["X-Frame-Options"] = "DENY"
