"""Turns a run's settings into outputs. All are checked before a model or a camera is opened."""

from __future__ import annotations

import logging
import os
import re
import socket
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

from ..errors import OutputError, UsageError
from ..sinks.base import Output, Painter
from ..sinks.events.saving import EventSaver, SavedEvents, prepare_events
from ..sinks.files.dated import Splitting
from ..sinks.files.enduring import Enduring
from ..sinks.files.overlays import names_folder
from ..sinks.files.plan import FilePlan
from ..sinks.video.encoder import CONTAINERS
from ..sinks.window import Display, why_no_window
from ..sources.base import FileSource
from ..stream.core import StreamCore
from .places import citing
from .settings import CameraSettings, SiteSettings

if TYPE_CHECKING:
    from ..sinks.preview.access import Access

log = logging.getLogger("coralseg")


class SiteOutputs:
    def __init__(
        self,
        settings: SiteSettings,
        files: Sequence[FileSource | None],
        has_defaults: bool,
        stack: ExitStack,
    ) -> None:
        """With `has_defaults`, a run that names no output shows cameras, and prints JSON of files.

        `files` has each camera's, if it is not live. `stack` closes what the cameras share.
        """
        self._settings, self._stack, run = settings, stack, settings.run
        self._painters = [Painter(camera.style) for camera in settings.cameras]
        self._frame_folders: dict[tuple[str, str], str] = {}  # (key, path) -> its camera
        self.plan = FilePlan(Splitting(run.split, run.keep) if run.split else None)
        is_named = any([run.serve, run.mqtt, run.events]) or any(
            any([camera.output, camera.masks, camera.jsonl, camera.display])
            for camera in settings.cameras
        )
        prints = has_defaults and not is_named and all(files)
        shows = has_defaults and not is_named and not all(files)
        self._check_reports()
        if run.split and not any(map(_can_be_split, settings.cameras, files)):
            log.warning("--split is for a camera's video or file of JSON lines, and there is none.")
        self.files: list[list[Output]] = []  # for each camera
        self.windows: list[Display | None] = []
        for camera, its_files, paint in zip(settings.cameras, files, self._painters):
            self.files.append(self._file_outputs(camera, its_files, paint, prints))
            self.windows.append(_window(paint, camera.display, shows))
        self.plan.prepare()
        self.access: Access | None = None
        if run.serve or shows:
            from ..sinks.preview.access import listen

            with citing(settings.from_file, "serve"):
                self.access = listen(run.serve, run.token)
            stack.callback(self.access.listener.close)
            # Slow, so it is done before frames are coming.
            import_module("..sinks.preview.server", __package__)
        self.savers: list[Output] = []

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        """Each camera's outputs, but for its files."""
        settings, stack, run = self._settings, self._stack, self._settings.run
        kinds: list[Sequence[Output | None]] = [self.windows]
        for json_lines in self.plan.json_lines.values():
            stack.callback(json_lines.close)
        for window in filter(None, self.windows):
            stack.callback(window.remove)
        saved = None
        if run.events:
            saved = SavedEvents(Path(run.events).expanduser(), run.keep, streams)
            self.savers = [EventSaver(saved, camera.style) for camera in settings.cameras]
            kinds.append(self.savers)
        if run.mqtt:
            from ..sinks.mqtt.publisher import Mqtt

            node = run.node or re.sub(r"[^\w.-]", "_", socket.gethostname())
            styled = [(stream, each.style) for stream, each in zip(streams, settings.cameras)]
            # A trial on a recording must not take the real cameras out of Home Assistant.
            mqtt = Mqtt(self._broker, self._tls, node, styled, tidies=not settings.is_trial)
            stack.callback(mqtt.close)
            kinds.append(mqtt.cameras)
        if self.access:
            from ..sinks.preview.server import Preview

            cameras = list(zip(streams, self._painters))
            preview = Preview(self.access, cameras, saved.folder if saved else None)
            stack.callback(preview.close)
            kinds.append(preview.outputs())
            log.info("Preview: %s", self.access.url)
        return [list(filter(None, of_camera)) for of_camera in zip(*kinds)]

    def files_of(self, stream: StreamCore, streams: list[StreamCore]) -> list[Output]:
        """While any camera has zones or lines, a live one's full disk does not end the run."""
        outputs = self.files[streams.index(stream)]
        if stream.files:
            return outputs
        return [
            Enduring(each, stream, lambda: any(s.zones or s.lines for s in streams))
            for each in outputs
        ]

    def _check_reports(self) -> None:
        settings, run = self._settings, self._settings.run
        if run.mqtt:
            from ..sinks.mqtt.broker import Broker

            with citing(settings.from_file, "mqtt"):
                self._broker = Broker.at(run.mqtt)
            with citing(settings.from_file, "mqtt_ca"):
                self._tls = self._broker.tls(run.mqtt_ca)
        if run.events:
            with citing(settings.from_file, "events"):
                prepare_events(Path(run.events).expanduser())
            if not any(camera.zones for camera in settings.cameras):
                log.warning(
                    "There are no zones, so --events has nothing to save. Add one in --config."
                )

    def _file_outputs(
        self, camera: CameraSettings, files: FileSource | None, paint: Painter, prints: bool
    ) -> list[Output]:
        """The JSON line comes last, so that whoever reads it finds its frame's files."""
        settings, plan, model = self._settings, self.plan, self._settings.model
        read = [model.model, model.cpu_model, model.labels, model.palette]
        read += [settings.run.mqtt_ca, str(settings.path or "")]
        plan.add_inputs(files, [Path(text) for text in read if text and os.path.isfile(text)])
        outputs = []
        if camera.output:
            at = partial(citing, camera.from_file, "output")
            with at():
                text = self._own_path(camera, "output", names_folder(camera.output))
                rates = {"fps": camera.fps, "max_fps": camera.max_fps}
                frames = settings.run.frames
                outputs += [
                    plan.add_overlays(text, files, paint, frames=frames, citing=at, **rates)
                ]
        if camera.masks:
            at = partial(citing, camera.from_file, "masks")
            with at():
                outputs += [plan.add_masks(self._own_path(camera, "masks", True), files, at)]
        if camera.jsonl or prints:
            at = partial(citing, camera.from_file, "jsonl")
            with at():
                outputs += [plan.add_json_lines(camera.jsonl or "-", files, at)]
        return outputs

    def _own_path(self, camera: CameraSettings, key: str, is_folder: bool) -> str:
        """A path given for several cameras becomes out-NAME.mp4, or out/NAME/."""
        text = getattr(camera, key)
        if len(self._settings.cameras) > 1 and key not in camera.own_keys:
            stem, suffix = os.path.splitext(text)
            in_folder = os.path.join(text, camera.name, "")
            text = in_folder if is_folder else f"{stem}-{camera.name}{suffix}"
        path = Path(text).expanduser()
        owner = self._frame_folders.setdefault((key, os.path.realpath(path)), camera.name)
        if is_folder and owner != camera.name:
            raise UsageError(f"{owner!r} also writes to {path}. Give each camera its own.")
        return text


def _can_be_split(camera: CameraSettings, files: FileSource | None) -> bool:
    is_video = Path(camera.output or "").suffix.lower() in CONTAINERS
    return not files and (is_video or camera.jsonl not in (None, "", "-"))


def _window(paint: Painter, is_required: bool, by_default: bool) -> Display | None:
    obstacle = why_no_window()
    if is_required and obstacle:
        raise OutputError(obstacle)
    return Display(paint, is_required) if is_required or (by_default and not obstacle) else None
