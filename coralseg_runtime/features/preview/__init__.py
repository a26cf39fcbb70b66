"""The browser preview and its metrics."""

from __future__ import annotations

from typing import Any

from ...core.outputs import Outputs
from ...core.seams import Feature
from ...core.settings import OUTPUTS, Option, Run


class Page(Feature):
    settings = (
        Option("serve", OUTPUTS, "a browser preview, with metrics", "[HOST:]PORT", is_output=True),
        Option(
            "token", OUTPUTS, "the preview's token (default: made at start, unless on loopback)"
        ),
    )

    def outputs(self, run: Run) -> Outputs | None:
        by_default = run.wants_default_output and not all(run.files)
        if not (run.settings.serve or (by_default and run.settings.serve is None)):  # "" is off
            return None
        from .server import RunPreview

        return RunPreview(run)

    def serve(self, *arguments: Any) -> Any:
        """For `Stream.serve`."""
        from .server import serve

        return serve(*arguments)


feature = Page()
