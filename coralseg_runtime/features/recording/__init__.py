"""Overlays, masks, JSON lines and CSV, as files."""

from __future__ import annotations

from typing import Any

from ...core.outputs import Outputs
from ...core.seams import Feature
from ...core.settings import OUTPUTS, Option, Run
from ...system.values import byte_count, number


def _path(key: str, text: str, metavar: str, keeps_pictures: bool) -> Option:
    row = Option(key, OUTPUTS, text, metavar, per_camera=True, is_path=True, is_output=True)
    return row._replace(keeps_pictures=keeps_pictures)


class Files(Feature):
    settings = (
        _path(
            "output", "the overlay: a picture, a video or a folder of pictures", "FILE|FOLDER", True
        ),
        _path("masks", "a palette PNG of class ids for each frame", "FOLDER", True),
        _path("jsonl", "a line of JSON for each frame", "FILE|-", False),
        _path("csv", "a row for each frame, with each class's and zone's share", "FILE|-", False),
        Option(
            "split",
            OUTPUTS,
            "write a camera's video, JSON lines and CSV as dated files of this length",
            "SECONDS",
            number(float, 1, 1e7),
            skips_trial=True,
        ),
        Option(
            "keep",
            OUTPUTS,
            "of split files, and as much of events; the oldest go first (default: remove nothing)",
            "SIZE",
            byte_count,
            skips_trial=True,
        ),
    )

    def outputs(self, run: Run) -> Outputs | None:
        prints = run.wants_default_output and all(run.files)
        keys = ("output", "masks", "jsonl", "csv", "split")
        if not (prints or any(getattr(camera, key) for camera in run.cameras for key in keys)):
            return None
        from .outputs import RunFiles

        return RunFiles(run, prints)

    def record(self, *arguments: Any) -> Any:
        """For `Stream.record`."""
        from .outputs import record

        return record(*arguments)


feature = Files()
