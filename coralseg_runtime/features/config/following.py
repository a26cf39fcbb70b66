"""Gives a run its cameras from the config file, and keeps it in step with that."""

from __future__ import annotations

import logging
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator

from ...core.outputs import Output, Outputs
from ...core.settings import SOURCE_KEYS, Run, Settings, options
from ...errors import CoralSegError, UsageError
from .cameras import cameras_of, tell_of_overrides
from .file import ConfigFile, read_config
from .writing import version_of

if TYPE_CHECKING:
    from ...core.stream.base import StreamCore

log = logging.getLogger("coralseg")

_LOOK_S = 0.3


class Follower(Outputs):
    def __init__(self, run: Run) -> None:
        self.run, self._content = run, run.flags["config"]  # a path, or the same as a dict
        is_file = isinstance(self._content, (str, os.PathLike))
        self.path = Path(self._content).expanduser() if is_file else None
        self.reloads = 0  # that were applied
        self.problem: str | None = None  # why the last was refused, or what in it needs a restart
        self.mistake: str | None = None  # in the file as it was last read
        self._name = str(self.path or "The config")
        self._streams: dict[str, StreamCore] = {}
        self._reloading, self._closed = threading.Lock(), threading.Event()
        self._read_version = version_of(self.path)  # before reading, so that no save goes unnoticed
        file = read_config(self.path or self._content)
        self.file, self.version = file, self._read_version  # that are in force
        tell_of_overrides(run, file, self._name)
        run.cameras = cameras_of(file, run)
        run.is_trial = bool(file.cameras) and any(map(run.flags.get, SOURCE_KEYS))

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        self._streams = {stream.name: stream for stream in streams}
        threading.Thread(target=self._follow, name="coralseg-config", daemon=True).start()
        return super().open(streams)

    def close(self) -> None:
        self._closed.set()

    def reload(self) -> None:
        if self.path and self.path.exists() and not self.path.is_file():
            log.info("%s cannot be read twice. The run goes on as it is.", self._name)
            return
        with self._reloading:
            self._read_version = version_of(self.path)
            try:
                file = read_config(self.path or self._content)
                wanted = cameras_of(file, self.run)
                commits = self._prepare(wanted)
            except CoralSegError as error:
                self.mistake = str(error)
                self._report(f"{error} The old settings stay.")
                raise
            for commit in commits:
                commit()
            self.file, self.version, self.mistake = file, self._read_version, None
            log.info("The zones and lines of %s are in force.", self._name)
            waiting = ", ".join(dict.fromkeys(_differences(self.run.cameras, wanted)))
            self._report(f"{self._name} needs a restart to change {waiting}." if waiting else None)
            self.reloads += 1
            if self.problem:
                log.warning("%s", self.problem)

    def check(self, file: ConfigFile) -> None:
        """Raises what a reload of this would."""
        with self._reloading:
            self._prepare(cameras_of(file, self.run))

    def _follow(self) -> None:
        """Reloads a changed file, but not until it has stood still: it may be half written."""
        version = self._read_version
        while not self._closed.wait(_LOOK_S):
            last_version, version = version, version_of(self.path)
            if version == last_version != self._read_version:
                try:
                    self.reload()
                except CoralSegError:
                    log.warning("%s", self.problem)

    def _prepare(self, wanted: list[Settings]) -> list[Callable[[], None]]:
        """Checks every camera, and changes none. Gives each running one's commit."""
        from ...core.stream.stages import Stages

        running = [camera for camera in wanted if camera.name in self._streams]
        if not any(c.source or c.camera or c.input or c.demo for c in running):
            raise UsageError(f"{self._name} has none of the running cameras. Restart.")
        for camera in wanted:  # as the next start would
            Stages(camera, self._streams[running[0].name].stages.model)
        commits, keys = [], [key for key, row in options().items() if row.is_followed]
        for camera in running:
            stages = self._streams[camera.name].stages
            values = {key: getattr(camera, key) for key in (*keys, "places")}
            settings = stages.settings.changed(**values, reloads=self.reloads + 1)
            commits.append(stages.prepare(settings))
        return commits

    def _report(self, problem: str | None) -> None:
        self.problem = problem
        for stream in self._streams.values():
            stream.report(self, problem)


def _differences(running: list[Settings], wanted: list[Settings]) -> Iterator[str]:
    """The keys alone, since a value may hold a password."""
    before, after = ({camera.name: camera for camera in each} for each in (running, wanted))
    for name in {**before, **after}:
        if name not in before or name not in after:
            yield f"cameras.{name}"
            continue
        for key, row in options().items():
            if not row.is_followed and getattr(before[name], key) != getattr(after[name], key):
                is_own = key in before[name].own_keys | after[name].own_keys
                yield f"cameras.{name}.{key}" if is_own else key
