"""Writes the cameras' tallies to the file, on a thread that no frame waits for."""

from __future__ import annotations

import contextlib
import logging
import re
import sqlite3
import subprocess
import threading
from datetime import datetime
from pathlib import Path

from ...core.outputs import Output, Outputs
from ...core.settings import Run
from ...core.stream.base import StreamCore
from ...errors import CoralSegError, OutputError, UsageError
from ...frames.base import FileSource
from ...system.ffmpeg import find_ffmpeg
from ...system.signals import unfinished
from . import store
from .tally import Tally

log = logging.getLogger("coralseg")

_WRITE_EVERY_S = 4.0  # with the write itself, a power cut then loses under five seconds


class Keeper(Outputs):
    """Trouble with the disk shows in the cameras' health, and what is unwritten waits."""

    def __init__(self, run: Run) -> None:
        self.path = Path(run.settings.history).expanduser().absolute()
        self.tallies: list[Tally] = []
        self._is_on_command_line = "history" in run.flags and "history" not in run.variables
        self._unwritten: list[store.Batch] = []
        self._problem: str | None = None
        self._writing, self._closed = threading.Lock(), threading.Event()
        if self._is_on_command_line and any(each and not each.fps for each in run.files):
            raise UsageError("--history needs a camera or a video. For pictures, use --csv FILE.")
        if not all(map(self._is_kept, run.files)):
            log.info("A file's results go into a history only with --history on the command line.")
        if any(map(self._is_kept, run.files)):
            with run.settings.citing("history"):
                self._check_file()
            if not any(camera.zones or camera.lines for camera in run.cameras):
                log.warning("There are no zones or lines, so the history has nothing to keep yet.")

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        self.tallies = [
            Tally(stream, _name_and_start(stream.files) if stream.files else None, self._flush)
            for stream in streams
            if self._is_kept(stream.files)
        ]
        threading.Thread(target=self._keep, name="coralseg-history", daemon=True).start()
        return [[each for each in self.tallies if each.stream is stream] for stream in streams]

    def close(self) -> None:
        self._closed.set()

    def _is_kept(self, files: FileSource | None) -> bool:
        return not files or self._is_on_command_line

    def _check_file(self) -> None:
        """A full disk is only reported, or a service that was restarted on it would stay down."""
        with contextlib.suppress(OSError):  # opening it says so
            self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            store.add(self.path, [])
        except sqlite3.Error as error:
            if not re.search("full|I/O|locked", str(error)):
                raise UsageError(self._complaint(error)) from None

    def _keep(self) -> None:
        while not self._closed.wait(_WRITE_EVERY_S):
            self._write()

    def _flush(self) -> None:
        unfinished[self] = f"the last seconds of {self.path}"
        self._write()
        unfinished.pop(self, None)
        if self._problem:
            raise OutputError(f"{self._problem} The last counts are lost.")

    def _write(self) -> None:
        with self._writing:
            try:
                self._add_unwritten()  # first, so that the rest goes on adding up in its tally
                self._unwritten = [batch for tally in self.tallies for batch in tally.take()]
                self._add_unwritten()
            except (sqlite3.Error, CoralSegError) as error:
                self._report(self._complaint(error))
            else:
                self._report(None)

    def _add_unwritten(self) -> None:
        if self._unwritten:
            store.add(self.path, self._unwritten)
        self._unwritten = []

    def _complaint(self, error: Exception) -> str:
        cause = store.explain(error) if isinstance(error, sqlite3.Error) else error
        return f"Cannot write the history {self.path}: {cause}"

    def _report(self, problem: str | None) -> None:
        if problem != self._problem:
            log.warning("%s", problem or "The history is written again, and nothing was lost.")
            self._problem = problem
            for tally in self.tallies:
                tally.stream.report(self, problem)


def _name_and_start(video: FileSource) -> tuple[str, float]:
    """It began at the time that it states, or else its length before it was last written."""
    (path,) = video.paths
    command = [find_ffmpeg().command[0], "-nostdin", "-i", f"file:{path}"]
    facts = subprocess.run(command, capture_output=True, check=False).stderr
    stated = re.search(rb"creation_time *: (2\d{3}-\d\d-\d\d.\d\d:\d\d:\d\d)", facts)
    if stated:
        start = datetime.fromisoformat(f"{stated[1].decode()}+00:00").timestamp()
    else:
        start = round(path.stat().st_mtime - (video.count or 0) / (video.fps or 1), 3)
    began = datetime.fromtimestamp(start).strftime("%Y-%m-%d %H:%M:%S")
    log.info("%s is filed from %s, by its %s.", path, began, "tag" if stated else "file's time")
    return f"{path.stat().st_size} {start}", start  # so that a copy is the same video
