"""Events, saved with their snapshots."""

from __future__ import annotations

from typing import Any, Sequence

from ...core.outputs import Outputs
from ...core.seams import Feature, PagePart
from ...core.settings import OUTPUTS, Option, Run


class Events(Feature):
    settings = (
        Option(
            "events",
            OUTPUTS,
            "a snapshot and a record of each arrival in a zone, and crossing of a line",
            "FOLDER",
            is_path=True,
            is_output=True,
            keeps_pictures=True,
        ),
    )

    def outputs(self, run: Run) -> Outputs | None:
        if not run.settings.events:
            return None
        from .saving import SavedEvents

        return SavedEvents(run)

    def page_part(self, streams: Sequence[Any], own: Any) -> PagePart | None:
        if not own:
            return None
        from .routes import EventsPart

        return EventsPart(own.folder)


feature = Events()
