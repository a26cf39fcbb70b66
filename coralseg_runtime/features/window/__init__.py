"""The overlay in a window."""

from __future__ import annotations

from ...core.outputs import Outputs
from ...core.seams import Feature
from ...core.settings import OUTPUTS, Option, Run


class Window(Feature):
    settings = (
        Option("display", OUTPUTS, "a window", default=False, per_camera=True, is_output=True),
    )

    def outputs(self, run: Run) -> Outputs | None:
        by_default = run.wants_default_output and not all(run.files)
        if not (by_default or any(camera.display for camera in run.cameras)):
            return None
        from .window import Windows

        return Windows(run, by_default)


feature = Window()
