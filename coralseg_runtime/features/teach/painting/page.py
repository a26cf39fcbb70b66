"""Puts the painting page together, and serves it."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Sequence

from aiohttp import web

from ....sinks.preview.access import listen
from ....sinks.preview.guard import guarded_application
from ....sinks.preview.server_thread import ServerThread
from ....sources.base import FileSource, LiveSource
from ..base_model import BaseModel
from ..saving import check_output, files_of
from .folder import PaintedFolder
from .footage import open_footage
from .learner import Learner
from .routes import MOST_REQUEST_BYTES, PaintingRoutes

_PAGE = Path(__file__).parent / "static"


class PaintingPage:
    """Serves in the background until it is closed. `address` is [HOST:]PORT, and `run_flags`
    give `coralseg-run` the same frames."""

    def __init__(
        self,
        base: BaseModel,
        source: FileSource | LiveSource,
        output: Path,
        address: str | None = None,
        token: str | None = None,
        rotate: int = 0,
        run_flags: Sequence[str] = (),
    ) -> None:
        check_output(output)
        self.folder = files_of(output).plain.with_suffix(".painted")
        with ExitStack() as stack:
            folder = stack.enter_context(closing(PaintedFolder(self.folder)))
            footage = stack.enter_context(closing(open_footage(source, rotate)))
            routes = PaintingRoutes(folder, footage, Learner(base), output, run_flags)
            stack.callback(routes.close)
            access = listen(address, token)
            server = stack.enter_context(closing(ServerThread(access, "coralseg-teach")))
            application = guarded_application(access, _PAGE, client_max_size=MOST_REQUEST_BYTES)
            application.add_routes(routes.table())
            application.on_response_prepare.append(_forbid_framing)
            server.serve(application)
            self.url, self.is_loopback = access.url, access.is_loopback
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()


async def _forbid_framing(_: web.Request, response: web.StreamResponse) -> None:
    """Another site could lay the page under its own, and steal clicks."""
    response.headers["X-Frame-Options"] = "DENY"
