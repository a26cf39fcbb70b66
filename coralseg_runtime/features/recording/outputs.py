"""Turns a run's settings into its files."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...core.outputs import Output, Outputs
from ...core.overlay import Painter
from ...core.settings import Run, Settings, options
from ...core.stream.attachment import Attachment
from ...core.stream.base import StreamCore
from ...errors import UsageError
from ...frames.base import FileSource
from .enduring import Enduring
from .overlays import names_folder
from .paths import FileOutput
from .plan import FilePlan
from .rows import CsvRows, JsonLines
from .splitting import Splitting
from .video.encoder import CONTAINERS

log = logging.getLogger("coralseg")


class RunFiles(Outputs):
    def __init__(self, run: Run, prints: bool) -> None:
        """With `prints`, JSON lines go to standard output."""
        split, keep = run.settings.split, run.settings.keep
        self._run, self._plan = run, FilePlan(Splitting(split, keep) if split else None)
        self._frame_folders: dict[tuple[str, str], str] = {}  # (key, path) -> its camera
        if split and not any(map(_can_be_split, run.cameras, run.files)):
            log.warning("--split is for a camera's video, JSON lines or CSV, and there is none.")
        cameras = zip(run.cameras, run.files, run.painters)
        self._outputs = [self._of_camera(*camera, prints) for camera in cameras]
        self._plan.prepare()

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        """While any camera has zones or lines, a live one's full disk does not end the run."""

        def is_watching() -> bool:
            return any(stream.zones or stream.lines for stream in streams)

        tables = [
            (each, stream)
            for stream, outputs in zip(streams, self._outputs)
            for each in outputs
            if isinstance(each, CsvRows)
        ]
        for table, _ in tables:
            table.streams = [stream for other, stream in tables if other.file is table.file]
        return [
            [each if stream.files else Enduring(each, stream, is_watching) for each in outputs]
            for stream, outputs in zip(streams, self._outputs)
        ]

    def close(self) -> None:
        for file in self._plan.line_files.values():
            file.close()

    def _of_camera(
        self, camera: Settings, files: FileSource | None, paint: Painter, prints: bool
    ) -> list[FileOutput]:
        """The JSON line comes last, so that whoever reads it finds its frame's files."""
        keys = [key for key, row in options().items() if row.is_path and not row.is_output]
        read = [str(getattr(camera, key, None)) for key in (*keys, "config")]
        plan, outputs = self._plan, []
        plan.add_inputs(files, [Path(text) for text in read if os.path.isfile(text)])
        if camera.output:
            at = partial(camera.citing, "output")
            with at():
                text = self._own_path(camera, "output", names_folder(camera.output))
                outputs.append(plan.add_overlays(text, files, paint, camera, at))
        if camera.masks:
            at = partial(camera.citing, "masks")
            with at():
                outputs.append(plan.add_masks(self._own_path(camera, "masks", True), files, at))
        if camera.csv:
            at = partial(camera.citing, "csv")
            with at():
                outputs.append(CsvRows(plan.add_lines("--csv", camera.csv, files, at)))
        if camera.jsonl or prints:
            text, at = camera.jsonl or "-", partial(camera.citing, "jsonl")
            with at():
                if text.lower().endswith(".csv"):
                    raise UsageError(f"--jsonl writes JSON. For a spreadsheet, use --csv {text}.")
                outputs.append(JsonLines(plan.add_lines("--jsonl", text, files, at)))
        return outputs

    def _own_path(self, camera: Settings, key: str, is_folder: bool) -> str:
        """A path given for several cameras becomes out-NAME.mp4, or out/NAME/."""
        text = getattr(camera, key)
        if len(self._run.cameras) > 1 and key not in camera.own_keys:
            stem, suffix = os.path.splitext(text)
            in_folder = os.path.join(text, camera.name, "")
            text = in_folder if is_folder else f"{stem}-{camera.name}{suffix}"
        path = Path(text).expanduser()
        owner = self._frame_folders.setdefault((key, os.path.realpath(path)), camera.name)
        if is_folder and owner != camera.name:
            raise UsageError(f"{owner!r} also writes to {path}. Give each camera its own.")
        return text


def record(stream: StreamCore, paint: Painter, text: str) -> Attachment:
    plan = FilePlan()
    output = plan.add_overlays(text, stream.files, paint, stream.settings)
    plan.add_inputs(stream.files)
    plan.prepare()
    if not stream.live:
        return Attachment(stream, output)
    stream.live.options = replace(stream.live.options, needs_full_picture=True)
    return Attachment(stream, Enduring(output, stream, matters_less=lambda: False))


def _can_be_split(camera: Settings, files: FileSource | None) -> bool:
    is_video = Path(camera.output or "").suffix.lower() in CONTAINERS
    return not files and (is_video or bool({camera.jsonl, camera.csv} - {None, "", "-"}))
