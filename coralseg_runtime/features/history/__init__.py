"""Counts, occupied time and coverage, kept in one SQLite file, and `coralseg report`."""

from __future__ import annotations

from typing import Any, Sequence

from ...core.outputs import Outputs
from ...core.seams import Feature, PagePart
from ...core.settings import OUTPUTS, Option, Run


class History(Feature):
    settings = (
        Option(
            "history",
            OUTPUTS,
            "keep each event, and each minute's counts and coverage, for `coralseg report`",
            "FILE",
            is_path=True,
            skips_trial=True,
        ),
    )

    def outputs(self, run: Run) -> Outputs | None:
        if not run.settings.history:
            return None
        from .keeping import Keeper

        return Keeper(run)

    def page_part(self, streams: Sequence[Any], own: Any) -> PagePart | None:
        if not (own and own.tallies):
            return None
        from .page import HistoryPart

        return HistoryPart(own)


feature = History(command=("report", "print a history file by hour or day"))
