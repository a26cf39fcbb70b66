"""A whole run: cameras, through one model, into outputs."""

from __future__ import annotations

import atexit
import logging
import os
import queue
import threading
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Mapping

from ..errors import InputError, SourceError, Stopped, UsageError
from ..frames.base import FileSource
from .outputs import Output
from .overlay import Painter, Style
from .result import Event, Result
from .seams import features
from .segmenter import description_of, open_stream
from .settings import Run
from .sources import source_of
from .stream.attachment import Attachment, is_inside_callback
from .stream.base import StreamCore
from .stream.callback import Callback, OnEvent, check_callback
from .stream.handle import Stream
from .stream.health import Health
from .stream.stages import Stages
from .waiting import open_segmenter

log = logging.getLogger("coralseg")

_LOOK_S = 0.3
_LAST_WRITE_S = 0.7  # a stop must be quick, also when nobody reads a pipe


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
        config: str | os.PathLike[str] | Mapping[str, Any] | Run,
        *,
        on_event: OnEvent | None = None,
    ) -> None:
        check_callback(on_event)
        self._run = config if isinstance(config, Run) else _run_of(config)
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
            self._open(self._run, on_event)
            self.streams = {core.name: Stream(core) for core in self._cores}
            self._thread.start()
        except BaseException:
            self._shut_down()
            raise
        atexit.register(self.close)

    def reload(self) -> None:
        """Apply the config's zones now, as happens by itself soon after its file is saved.

        Raises UsageError or ModelError for a wrong one, and then the old settings stay.
        """
        for outputs in self._run.outputs.values():
            outputs.reload()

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

    def _open(self, run: Run, on_event: OnEvent | None) -> None:
        sources = [source_of(camera) for camera in run.cameras]
        run.files = [source if isinstance(source, FileSource) else None for source in sources]
        run.painters = [Painter(Style.of(camera)) for camera in run.cameras]
        shared = self._stack.enter_context(ExitStack())
        settled, run.outputs = run.outputs, {}
        for name in {**features(), **settled}:
            outputs = settled.get(name) or features()[name].outputs(run)
            if outputs:
                run.outputs[name] = outputs
                shared.callback(outputs.close)
        segmenter = self._stack.enter_context(open_segmenter(run.settings))
        self._stack.push(shared)  # so that viewers and brokers are told before the device is freed
        all_stages = []
        for camera, files in zip(run.cameras, run.files):
            wait = camera.wait or (len(sources) > 1 and not files)  # it must not stop the others
            all_stages.append(Stages(camera.changed(wait=wait), description_of(segmenter)))
        for source, stages in zip(sources, all_stages):
            self._cores.append(open_stream(segmenter, source, stages))
        self._running.update(self._cores)
        opened = [outputs.open(self._cores) for outputs in run.outputs.values()]
        one_at_a_time = threading.Lock()
        for core, *of_features in zip(self._cores, *opened):
            own = [output for each in of_features for output in each]
            own += [Callback(core, on_event, one_at_a_time)] if on_event else []
            others = [output for output in own if not output.is_in_step]
            self._others += [Attachment(core, each, on_end=self._note_end) for each in others]
            lead = _Lead([output for output in own if output.is_in_step], core)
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
                with suppress(queue.Empty):
                    self._news.get(timeout=_LOOK_S)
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
        return bool(self._run.settings.frames) and one_is_done and all(are_lost)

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


class _Lead(Output):
    """The outputs that go in step. They move a video on, and end it after so many results."""

    def __init__(self, outputs: list[Output], stream: StreamCore) -> None:
        names = [output.name for output in outputs if output.name != Output.name]
        self.name = names[0] if len(names) == 1 else "A file output"
        self._outputs, self._stream, self._written = outputs, stream, 0

    def write(self, result: Result) -> None:
        if self._written != self._stream.settings.frames:
            for output in self._outputs:
                output.write(result)
            self._written += 1
        if self._written == self._stream.settings.frames:
            self._stream.finish()

    def tell(self, event: Event, result: Result | None) -> None:
        for output in self._outputs:
            output.tell(event, result)

    def idle(self, health: Health) -> None:
        for output in self._outputs:
            output.idle(health)

    def close(self) -> None:
        with ExitStack() as stack:
            for output in reversed(self._outputs):
                stack.callback(output.close)


def _end_with(core: StreamCore, error: BaseException | None) -> None:
    """A failure is raised by the program's next read of the stream."""
    if error and not isinstance(error, Stopped):
        core.fail(error)
    core.stop()


def _run_of(config: object) -> Run:
    if isinstance(config, (str, os.PathLike)):
        config = Path(config).expanduser().absolute()  # the program may chdir
    if isinstance(config, (Path, Mapping)):
        return Run({"config": config}, {}, is_command=False)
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
