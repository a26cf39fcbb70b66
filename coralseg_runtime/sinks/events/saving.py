"""Keeps a snapshot and a record each time a zone becomes occupied, off the path of a frame."""

from __future__ import annotations

import logging
import queue
import threading
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from ...results.painting import Style, paint
from ...results.segmentation import Segmentation
from ...stream import Health, Stream
from ...zones import OCCUPIED, UNKNOWN
from ..base import Sink, as_bgr
from .folder import EventFolder, is_full

log = logging.getLogger("coralseg")

_MOST_WAITING = 8  # frames, while the disk is slow


class _Job(NamedTuple):
    result: Segmentation
    zones: list[str]
    style: Style


class Events:
    """For all of a run's cameras. Trouble with the disk shows in their health, and ends nothing."""

    def __init__(self, path: Path, most_bytes: int) -> None:
        self._folder = EventFolder(path, most_bytes)
        self._streams: list[Stream] = []
        self._problem: str | None = None
        self._jobs: queue.Queue[_Job | None] = queue.Queue(_MOST_WAITING)
        try:
            self._folder.tidy()
        except OSError as error:
            self._report(_explain(error))
        self._thread = threading.Thread(target=self._work, name="coralseg-events", daemon=True)
        self._thread.start()

    def add_camera(self, stream: Stream, style: Style, is_live: bool) -> Sink:
        self._streams.append(stream)
        self._show_problem()
        return _CameraEvents(self, stream, style, is_live)

    def recent(self, limit: int) -> list[dict[str, Any]]:
        """The newest first, each with id, camera, zone, time and coverage. For any thread."""
        return self._folder.recent(limit)

    def snapshot(self, event_id: str) -> bytes | None:
        """A JPEG, or None if that is no event's id. For any thread."""
        return self._folder.snapshot(event_id)

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    @property
    def unfinished(self) -> str | None:
        return f"the last events in {self._folder.path}" if self._jobs.unfinished_tasks else None

    def _offer(self, job: _Job, may_wait: bool) -> None:
        try:
            self._jobs.put(job, block=may_wait)
        except queue.Full:
            self._report("the disk is too slow. Use a faster one, or raise the zones' hold_s")

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            try:
                self._keep(job)
            except Exception as error:  # the thread must outlive it, or later events would be lost
                log.debug("An event was lost.", exc_info=True)
                self._report(_explain(error))
            else:
                if self._problem and self._jobs.qsize() < _MOST_WAITING // 2:
                    log.warning("Events are being saved again.")
                    self._problem = None
                    self._show_problem()
            del job  # or its picture would be held until the next event
            self._jobs.task_done()
        self._jobs.task_done()

    def _keep(self, job: _Job) -> None:
        frame = job.result.to_dict()
        jpeg = cv2.imencode(".jpg", as_bgr(paint(job.result, job.style), job.result))[1].tobytes()
        for zone in job.zones:
            event = {"camera": frame["camera"], "zone": zone, "time": frame["time"]}
            self._folder.add({**event, **frame["zones"][zone], "frame": frame}, jpeg)

    def _report(self, explanation: str) -> None:
        problem = f"Cannot save events in {self._folder.path}: {explanation}."
        if problem != self._problem:
            log.warning("%s", problem)
            self._problem = problem
            self._show_problem()

    def _show_problem(self) -> None:
        for stream in self._streams:
            stream._output_problems[self] = self._problem or ""


def _explain(error: Exception) -> str:
    if not isinstance(error, OSError):
        cause = f"{type(error).__name__}: {error}".strip(" .\n")
        return f"{cause}. This is a bug in coralseg; --verbose shows where"
    if is_full(error):
        return f"{error.strerror}. Free some space, lower --keep, or choose another folder"
    return f"{error.strerror}. Check the disk and the folder's permissions, or choose another"


class _CameraEvents(Sink):
    def __init__(self, events: Events, stream: Stream, style: Style, is_live: bool) -> None:
        self._events, self._stream, self._style, self._is_live = events, stream, style, is_live
        self._occupied: set[str] = set()

    def write(self, result: Segmentation) -> None:
        occupied = [name for name, status in result.zones.items() if status.state == OCCUPIED]
        new = [name for name in occupied if name not in self._occupied]
        self._occupied = set(occupied)
        if new:
            self._events._offer(_Job(result, new, self._style), may_wait=not self._is_live)

    def idle(self, health: Health) -> None:
        """Whoever is there after an outage may be someone else."""
        if self._is_live and health.state != "running":
            self._occupied -= {n for n, zone in self._stream.zones.items() if zone.state == UNKNOWN}
