"""A whole run: cameras, through one model, into outputs."""

from __future__ import annotations

import atexit
import logging
import os
import queue
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Mapping

from ..errors import InputError, SourceError, Stopped, UsageError
from ..results.result import Result
from ..segmenter import description_of
from ..sinks.attachment import Attachment, is_inside_callback
from ..sinks.base import InStep, Output
from ..sinks.callback import Callback, OnEvent, check_callback
from ..sources.base import FileSource
from ..stream.core import StreamCore
from ..stream_handle import Stream
from .cameras import check_classes, source_of, stream_of
from .configuration import Configuration
from .following import Follower
from .outputs import SiteOutputs
from .places import citing
from .settings import SiteSettings
from .waiting import open_segmenter

__all__ = ["Site"]

log = logging.getLogger("coralseg")

_LOOK_S = 0.3
_LAST_WRITE_S = 0.7  # a stop must be quick, also when nobody reads a pipe


class Launch:
    """How a site is run. The command has its own kind, with a terminal and default outputs."""

    has_default_outputs = False

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration

    def settings(self) -> SiteSettings:
        return self.configuration.read()

    def companions(
        self, streams: list[StreamCore], outputs: SiteOutputs, stack: ExitStack
    ) -> list[list[Output]]:
        """For each camera, outputs that go in step with its files. `stack` closes with the site."""
        return [[] for _ in streams]


class Site:
    """All that `coralseg-run --config` does, in the background.

        with Site("wall.yaml", on_event=print) as site:
            print(site.streams["drive"].latest().coverages())
            site.wait()

    `config` is a path, or the same content as a dict. `on_event` is called with each Event, one
    at a time, on another thread. Raises what `Segmenter` and its `stream` do, and OutputError.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Mapping[str, Any] | Launch,
        *,
        on_event: OnEvent | None = None,
    ) -> None:
        check_callback(on_event)
        launch = config if isinstance(config, Launch) else Launch(_configuration_of(config))
        self._follower = Follower(launch.configuration)
        self._cores: list[StreamCore] = []
        self._leads: list[Attachment] = []
        self._others: list[Attachment] = []
        self._running: set[StreamCore] = set()  # those whose files are not finished
        self._news: queue.SimpleQueue[None] = queue.SimpleQueue()  # wakes the supervisor
        self._errors: list[BaseException] = []
        self._is_closing = self._has_raised = False
        self._closing = threading.RLock()
        self._stack = ExitStack()
        self._thread = threading.Thread(target=self._supervise, name="coralseg-site", daemon=True)
        self._is_over = threading.Event()
        try:
            self._open(launch, on_event)
        except BaseException:
            self._shut_down()
            raise
        self.streams = {core.name: Stream(core) for core in self._cores}
        atexit.register(self.close)
        self._thread.start()

    def reload(self) -> None:
        """Apply the config's zones now, as happens by itself soon after its file is saved.

        Raises UsageError or ModelError for a wrong one, and then the old settings stay.
        """
        self._follower.reload()

    def wait(self) -> None:
        """Until its sources have ended and their outputs are written, or it is closed.

        Raises what ended it early, and SourceError if a camera failed.
        """
        self._is_over.wait()
        self._raise_error()

    def close(self) -> None:
        """Finish its outputs, and free its cameras and device. Leaving a `with` block does this.

        Raises an output's error that `wait` has not.
        """
        atexit.unregister(self.close)
        if is_inside_callback():
            threading.Thread(target=self._shut_down).start()  # on_event cannot wait for itself
        elif self._cores[0].pid == os.getpid():
            self._shut_down()
            self._raise_error()

    def __enter__(self) -> Site:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, launch: Launch, on_event: OnEvent | None) -> None:
        settings = launch.settings()
        cameras, run = settings.cameras, settings.run
        self._frames = run.frames
        sources = [source_of(camera, settings.path) for camera in cameras]
        files = [source if isinstance(source, FileSource) else None for source in sources]
        shared = ExitStack()
        self._stack.push(shared)
        outputs = SiteOutputs(settings, files, launch.has_default_outputs, shared)
        keys = ("labels", "palette", "cpu_model", "model", "device", "output_tensor")
        with citing(settings.from_file, *keys):
            segmenter = open_segmenter(settings.model.keywords(), run.wait)
        self._stack.callback(segmenter.close)
        self._stack.push(shared)  # so that viewers and brokers are told before the device is freed
        for camera in cameras:
            check_classes(camera, description_of(segmenter).classes)
        for camera, source, its_files in zip(cameras, sources, files):
            wait = run.wait or (len(cameras) > 1 and not its_files)  # it must not stop the others
            self._cores.append(stream_of(segmenter, camera, source, wait))
        self._running.update(self._cores)
        self._follower.begin(settings, self._cores)
        others = outputs.open(self._cores)
        companions = launch.companions(self._cores, outputs, shared)
        one_at_a_time = threading.Lock()
        for core, own, extra in zip(self._cores, others, companions):
            in_files = outputs.files_of(core, self._cores)
            own += [Callback(core, on_event, one_at_a_time)] if on_event else []
            self._others += [Attachment(core, each, on_end=self._note_end) for each in own]
            name = in_files[0].name if len(in_files) == 1 else "A file output"
            lead = _Lead(name, [*in_files, *extra], core, run.frames)
            on_end = partial(self._note_camera_end, core)
            self._leads.append(Attachment(core, lead, leads=True, on_end=on_end))
            core.start()

    def _note_end(self, error: BaseException | None) -> None:
        """An output that fails ends the whole run."""
        self._errors += [error] if error else []
        self._news.put(None)

    def _note_camera_end(self, core: StreamCore, error: BaseException | None) -> None:
        """Its files are finished. One camera's failure leaves the others running."""
        has_several = len(self._cores) > 1
        if has_several and isinstance(core.error, SourceError):
            log.error("%s: %s", core.name, core.error)
        else:
            error = error or core.error
        if error or has_several:
            _end_with(core, error)
        self._errors += [error] if error else []
        self._running.discard(core)
        self._news.put(None)

    def _supervise(self) -> None:
        try:
            while self._running and not (self._errors or self._only_lost_remain()):
                try:
                    self._news.get(timeout=_LOOK_S)
                except queue.Empty:
                    self._follower.look()
        except Exception as error:
            self._errors.append(error)
        try:
            self._end_streams()
        finally:
            self._is_over.set()

    def _only_lost_remain(self) -> bool:
        running = self._running.copy()
        one_is_done = any(not (core in running or core.error) for core in self._cores)
        are_lost = (core.health.state == "reconnecting" for core in running)
        return bool(self._frames) and one_is_done and all(are_lost)

    def _end_streams(self) -> None:
        for core in self._running.copy():
            _end_with(core, self._failure)
        self._finish_outputs()
        if not (self._errors or self._is_closing):
            self._errors += filter(None, [_failure_of(self._cores)])

    def _finish_outputs(self) -> None:
        for lead in self._leads:
            lead.finish(_LAST_WRITE_S)
        for other in self._others:
            other.finish()

    def _shut_down(self) -> None:
        self._is_closing = True
        for core in self._cores:
            core.stop()
        self._finish_outputs()
        with self._closing:
            self._stack.close()

    def _raise_error(self) -> None:
        """Only the first, which the others follow from, and only once."""
        failure = self._failure
        if failure and not self._has_raised:
            self._has_raised = True
            raise failure

    @property
    def _failure(self) -> BaseException | None:
        return next((error for error in self._errors if not isinstance(error, Stopped)), None)


class _Lead(InStep):
    """A camera's files. They move a video on, and end the stream after so many results."""

    def __init__(
        self, name: str, outputs: list[Output], stream: StreamCore, frames: int | None
    ) -> None:
        super().__init__(name, outputs)
        self._stream, self._frames, self._written = stream, frames, 0

    def write(self, result: Result) -> None:
        if self._written != self._frames:
            super().write(result)
            self._written += 1
        if self._written == self._frames:
            self._stream.finish()


def _end_with(core: StreamCore, error: BaseException | None) -> None:
    """A failure is raised by the program's next read of the stream."""
    if error and not isinstance(error, Stopped):
        core.fail(error)
    core.stop()


def _configuration_of(config: object) -> Configuration:
    if isinstance(config, (str, os.PathLike)):
        return Configuration(Path(config).expanduser().absolute())  # the program may chdir
    if isinstance(config, Mapping):
        return Configuration(config)
    raise UsageError(f"A Site takes a config file's path or a dict, not {type(config).__name__}.")


def _failure_of(cores: list[StreamCore]) -> SourceError | None:
    """Of the failures that did not end the run."""
    unread = sum(core.health.drops for core in cores if core.files)
    failed = [core for core in cores if core.error]
    if unread:
        return InputError(f"{unread} of the pictures could not be read.")
    if not failed:
        return None
    kind = InputError if all(isinstance(core.error, InputError) for core in failed) else SourceError
    return kind(f"These cameras failed, as said above: {', '.join(core.name for core in failed)}.")
