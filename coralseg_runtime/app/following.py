"""Keeps a running site in step with its config file."""

from __future__ import annotations

import logging
import threading
from dataclasses import fields
from typing import Any, Iterator, Sequence

from ..errors import CoralSegError, UsageError
from ..ground import Ground
from ..stream.core import StreamCore
from ..stream.revision import Revision
from .cameras import check_classes, ground_of
from .configuration import Configuration
from .settings import FOLLOWED_KEYS, CameraSettings, SiteSettings

log = logging.getLogger("coralseg")


class Follower:
    def __init__(self, configuration: Configuration) -> None:
        """Make it before the file is first read, so that no save goes unnoticed."""
        self._configuration = configuration
        self._read_stamp = self._last_stamp = self._stamp()
        self._reloading = threading.Lock()
        self._streams: dict[str, StreamCore] = {}

    def begin(self, running: SiteSettings, streams: Sequence[StreamCore]) -> None:
        self._running, self._streams = running, {stream.name: stream for stream in streams}
        self._revise(None, reloads=0)

    def look(self) -> None:
        """Reload a changed file, but not until it has stood still: it may be half written."""
        last_stamp, self._last_stamp = self._last_stamp, self._stamp()
        if self._last_stamp == last_stamp != self._read_stamp:
            try:
                self.reload()
            except CoralSegError:
                log.warning("%s", self._revision.problem)

    def reload(self) -> None:
        with self._reloading:
            self._read_stamp = self._stamp()
            try:
                settings = self._configuration.read()
                cameras = [c for c in settings.cameras if c.name in self._streams]
                if not any(c.source or c.camera or c.input or c.demo for c in cameras):
                    raise UsageError(f"{self._name} has none of the running cameras. Restart.")
                for camera in cameras:
                    check_classes(camera, self._streams[camera.name].classes)
                grounds = {camera.name: ground_of(camera) for camera in cameras}
            except CoralSegError as error:
                self._revise(f"{error} The old settings stay.", self._revision.reloads)
                raise
            for camera in cameras:
                _apply(self._streams[camera.name], camera, grounds[camera.name])
            log.info("The zones and lines of %s are in force.", self._name)
            waiting = ", ".join(dict.fromkeys(_differences(self._running, settings)))
            problem = waiting and f"{self._name} needs a restart to change {waiting}."
            if problem:
                log.warning("%s", problem)
            self._revise(problem or None, self._revision.reloads + 1)

    @property
    def _name(self) -> str:
        return str(self._configuration.path or "The config")

    def _revise(self, problem: str | None, reloads: int) -> None:
        path, running = self._configuration.path, self._running
        has_cameras = any(c.own_keys or c.name != "default" for c in running.cameras)
        name = path.name if path else None
        self._revision = Revision(name, reloads, problem, has_cameras, running.is_trial)
        for stream in self._streams.values():
            stream.revision = self._revision

    def _stamp(self) -> object:
        """None without a file to follow, as for a pipe or while an editor replaces it."""
        path = self._configuration.path
        try:
            status = path.stat() if path and path.is_file() else None
        except OSError:
            return None
        return status and (status.st_ino, status.st_size, status.st_ctime_ns)


def _apply(stream: StreamCore, camera: CameraSettings, ground: Ground | None) -> None:
    before = {*stream.zones, *stream.lines}
    stream.watcher.watch(camera.zones, camera.lines)
    stream.watcher.set_ground(ground)
    gone = sorted(before - {*stream.zones, *stream.lines})
    if gone:  # also by a file that was cut short and is still valid
        log.warning("The camera %s no longer watches %s.", camera.name, ", ".join(gone))


def _differences(running: SiteSettings, wanted: SiteSettings) -> Iterator[str]:
    """The keys alone, since a value may hold a password."""
    yield from _changed_keys(running.model, wanted.model)
    yield from _changed_keys(running.run, wanted.run)
    before, after = ({camera.name: camera for camera in s.cameras} for s in (running, wanted))
    for name in {**before, **after}:
        if name not in before or name not in after:
            yield f"cameras.{name}"
            continue
        for key in _changed_keys(before[name], after[name]):
            is_own = key in before[name].own_keys | after[name].own_keys
            yield f"cameras.{name}.{key}" if is_own else key


def _changed_keys(before: Any, after: Any) -> list[str]:
    keys = [each.name for each in fields(before) if each.compare and each.name not in FOLLOWED_KEYS]
    return [key for key in keys if getattr(before, key) != getattr(after, key)]
