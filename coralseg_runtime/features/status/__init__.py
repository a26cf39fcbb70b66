"""How a run is doing, for the terminal and for systemd."""

from __future__ import annotations

import os
import sys

from ...core.outputs import Outputs
from ...core.seams import Feature
from ...core.settings import Run


class Progress(Feature):
    def outputs(self, run: Run) -> Outputs | None:
        if not (run.is_command and (sys.stderr.isatty() or os.environ.get("NOTIFY_SOCKET"))):
            return None
        from .outputs import RunStatus

        return RunStatus(run)


feature = Progress()
