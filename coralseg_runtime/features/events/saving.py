"""Keeps a snapshot and a record of each arrival and crossing, and what a zone holds at first."""

from __future__ import annotations

import logging
import os
import threading
from pathlib import Path
from typing import Any

from ...core.outputs import Output, Outputs
from ...core.overlay import Style
from ...core.result import Event, Result
from ...core.settings import Run
from ...core.stream.base import StreamCore
from ...core.stream.health import Health
from ...imaging.legend import readable_at
from ...system.signals import unfinished
from ..recording.paths import prepare_folder
from ..recording.space import DiskGuard
from ..zones.line import IN, OUT
from ..zones.snapshots import News, snapshot_of
from .folder import EventFolder, is_full

log = logging.getLogger("coralseg")

_PHONE_WIDTH = 400  # in points


def _prepare(folder: Path) -> None:
    """Refuses a wrong folder. A disk that has gone bad is only reported, or a service that was
    restarted on it would stay down."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        has_gone_bad = bool(os.statvfs(folder).f_flag & os.ST_RDONLY)
    except OSError as error:
        has_gone_bad = is_full(error)
    if not has_gone_bad:
        prepare_folder(folder)


class SavedEvents(Outputs):
    """For all of a run's cameras. Trouble with the disk shows in their health, and ends nothing."""

    def __init__(self, run: Run) -> None:
        self.folder = EventFolder(Path(run.settings.events).expanduser(), run.settings.keep)
        self._problem: str | None = None
        self._adding = threading.Lock()
        with run.settings.citing("events"):
            _prepare(self.folder.path)
        if not any(camera.zones or camera.lines for camera in run.cameras):
            log.warning(
                "There are no zones or lines, so --events has nothing to save. Add one in --config."
            )

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        self._streams, path = streams, self.folder.path
        cameras = [stream for stream in streams if not stream.files]
        self._guard = DiskGuard(path, f"The events folder {path}", cameras) if cameras else None
        try:
            self.folder.tidy()
        except OSError as error:
            self.report(_explain(error))
        return [[EventSaver(self, Style.of(stream.settings))] for stream in streams]

    def has_room(self) -> bool:
        return not self._guard or self._guard.has_room()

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

    def write(self, result: Result) -> None:
        self._saved.has_room()  # so that the lack of it shows before an event is lost

    def idle(self, health: Health) -> None:
        self._saved.has_room()

    def tell(self, event: Event, result: Result | None) -> None:
        is_news = event.kind in (IN, OUT) or self._news.is_news(event, result)
        if not (is_news and self._saved.has_room()):
            return
        if result is None:
            self._saved.report("the disk is too slow. Use a faster one, or raise the zones' hold_s")
            return
        unfinished[self] = f"the last events in {self._saved.folder.path}"
        try:
            self._save(event, result)
        except Exception as error:  # or later events would be lost too
            log.debug("An event was lost.", exc_info=True)
            self._saved.report(_explain(error))
        else:
            self._saved.report(None)
        del unfinished[self]

    def _save(self, event: Event, result: Result) -> None:
        with readable_at(_PHONE_WIDTH):
            frame, jpeg = result.to_dict(), snapshot_of(result, self._style)
        is_crossing = event.kind in (IN, OUT)
        zone = {"state": None, "coverage": None} if is_crossing else frame["zones"][event.name]
        record = {"camera": event.camera, "zone": event.name, "time": frame["time"]}
        record.update(kind=event.kind, label=event.label, track_id=event.track_id)
        self._saved.add({**record, **zone, "frame": frame}, jpeg)


def _explain(error: Exception) -> str:
    if not isinstance(error, OSError):
        cause = f"{type(error).__name__}: {error}".strip(" .\n")
        return f"{cause}. This is a bug in coralseg; --verbose shows where"
    if is_full(error):
        return f"{error.strerror}. Free some space, set a lower --keep, or choose another folder"
    return f"{error.strerror}. Check the disk and the folder's permissions, or choose another"
