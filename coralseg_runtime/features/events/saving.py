"""Keeps a snapshot and a record of each arrival, and of what a zone holds at the start."""

from __future__ import annotations

import logging
import os
import threading
from pathlib import Path
from typing import Any

from ...drawing.style import Style
from ...event import Event
from ...results.result import Result
from ...stream.core import StreamCore
from ..base import Output
from ..files.paths import prepare_folder
from .folder import EventFolder, is_full
from .snapshots import News, snapshot_of

log = logging.getLogger("coralseg")


def prepare_events(folder: Path) -> None:
    """Refuses a wrong folder. A disk that has gone bad is only reported, or a service that was
    restarted on it would stay down."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        has_gone_bad = bool(os.statvfs(folder).f_flag & os.ST_RDONLY)
    except OSError as error:
        has_gone_bad = is_full(error)
    if not has_gone_bad:
        prepare_folder(folder)


class SavedEvents:
    """For all of a run's cameras. Trouble with the disk shows in their health, and ends nothing."""

    def __init__(self, path: Path, most_bytes: int, streams: list[StreamCore]) -> None:
        self.folder, self._streams = EventFolder(path, most_bytes), streams
        self._problem: str | None = None
        self._adding = threading.Lock()
        try:
            self.folder.tidy()
        except OSError as error:
            self.report(_explain(error))

    def add(self, record: dict[str, Any], jpeg: bytes) -> None:
        with self._adding:
            self.folder.add(record, jpeg)

    def report(self, explanation: str | None) -> None:
        problem = explanation and f"Cannot save events in {self.folder.path}: {explanation}."
        if problem != self._problem:
            log.warning("%s", problem or "Events are being saved again.")
            self._problem = problem
            for stream in self._streams:
                stream.report(self, problem)


class EventSaver(Output):
    """One camera's. It takes results only so that a file waits for it, and no picture is lost."""

    def __init__(self, saved: SavedEvents, style: Style) -> None:
        self.name = f"The events folder {saved.folder.path}"
        self._saved, self._style = saved, style
        self._news = News()

    def tell(self, event: Event, result: Result | None) -> None:
        if not self._news.is_news(event, result):
            return
        if result is None:
            self._saved.report("the disk is too slow. Use a faster one, or raise the zones' hold_s")
            return
        self.unfinished = f"the last events in {self._saved.folder.path}"
        try:
            self._save(event, result)
        except Exception as error:  # or later events would be lost too
            log.debug("An event was lost.", exc_info=True)
            self._saved.report(_explain(error))
        else:
            self._saved.report(None)
        self.unfinished = None

    def _save(self, event: Event, result: Result) -> None:
        frame, jpeg = result.to_dict(), snapshot_of(result, self._style)
        record = {"camera": event.camera, "zone": event.name, "time": frame["time"]}
        record.update(kind=event.kind, label=event.label, track_id=event.track_id)
        self._saved.add({**record, **frame["zones"][event.name], "frame": frame}, jpeg)


def _explain(error: Exception) -> str:
    if not isinstance(error, OSError):
        cause = f"{type(error).__name__}: {error}".strip(" .\n")
        return f"{cause}. This is a bug in coralseg; --verbose shows where"
    if is_full(error):
        return f"{error.strerror}. Free some space, lower --keep, or choose another folder"
    return f"{error.strerror}. Check the disk and the folder's permissions, or choose another"
