"""Turns the output flags of `coralseg run` into sinks, checking them before any work is done."""

from __future__ import annotations

import logging
import os
import sys
import time
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import OutputError
from ..sinks.base import Painter, Sink
from ..sinks.status.board import StatusBoard
from ..sinks.status.systemd import Notifier
from ..sinks.status.terminal import ProgressBar, StatusLine
from ..sinks.window import Window, why_no_window
from ..sources.base import FileSource, LiveSource
from ..sources.pictures import Pictures
from .cameras import Camera
from .file_outputs import FileOutputs
from .signals import watch_outputs
from .watching import Watch
from .zone_outputs import ZoneOutputs

if TYPE_CHECKING:
    from ..sinks.events.saving import Events
    from ..sinks.preview.access import Access

log = logging.getLogger("coralseg")

_OUTPUT_KEYS = ("output", "masks", "jsonl", "serve", "display", "mqtt", "events")


class Outputs:
    def __init__(self, cameras: list[Camera], sources: list[FileSource | LiveSource]) -> None:
        self._flags = flags = cameras[0].flags
        self._files = [source if isinstance(source, FileSource) else None for source in sources]
        self._painters = [Painter(camera.style) for camera in cameras]
        named = any(getattr(camera.flags, key) for camera in cameras for key in _OUTPUT_KEYS)
        shows_by_default = not named and not all(self._files)
        default_jsonl = "-" if not named and all(self._files) else None
        self._zone_outputs = ZoneOutputs(cameras)
        self._file_outputs = FileOutputs(has_several=len(cameras) > 1)
        self._own_sinks: list[list[Sink]] = []
        self._json_lines: list[Sink | None] = []
        self._windows: list[Window | None] = []
        for camera, files, paint in zip(cameras, self._files, self._painters):
            jsonl = camera.flags.jsonl or default_jsonl
            self._own_sinks.append(self._file_outputs.add_camera(camera, files, paint))
            self._json_lines.append(
                self._file_outputs.add_json_lines(camera, jsonl) if jsonl else None
            )
            self._windows.append(_open_window(paint, camera.flags.display, shows_by_default))
        self._file_outputs.prepare()
        self._access: Access | None = None
        if flags.serve or shows_by_default:
            from ..sinks.preview.access import listen

            with cameras[0].blaming("serve"):
                self._access = listen(flags.serve, flags.token)
            # Slow, so it is done before frames are coming.
            import_module("..sinks.preview.server", __package__)

    def open(self, watches: list[Watch], stack: ExitStack) -> None:
        """Give each watch its sinks, closed by `stack`; the files first, as they matter most."""
        shared = stack.enter_context(ExitStack())  # closed after what is each camera's own
        for json_lines in self._file_outputs.json_lines.values():
            shared.callback(json_lines.close)
        for watch, own, lines, window in zip(
            watches, self._own_sinks, self._json_lines, self._windows
        ):
            stack.enter_context(watch.ending)
            watch.sinks += filter(None, [*own, lines, window])
            watch_outputs(own)
            for sink in reversed(own):
                watch.ending.callback(_close, sink)
            if window:
                shared.callback(window.close)
        events = self._zone_outputs.open(watches, shared)
        if self._access:
            self._open_preview(self._access, watches, events, shared)
        self._open_status(watches, shared)

    def linger(self) -> None:
        """A picture's window or page would otherwise be gone before anyone saw it."""
        if not (all(isinstance(files, Pictures) for files in self._files) and sys.stderr.isatty()):
            return
        window = next(filter(None, self._windows), None)
        if window:
            log.info("Close the window or press Ctrl-C to finish.")
            window.wait_until_closed()
        elif self._access:
            log.info("The preview stays open. Press Ctrl-C to finish.")
            while True:
                time.sleep(1)

    def _open_preview(
        self, access: Access, watches: list[Watch], events: Events | None, stack: ExitStack
    ) -> None:
        from ..sinks.preview.server import Preview

        preview = Preview(access, watches[0].stream, self._painters[0], events)
        stack.callback(preview.close)
        watches[0].sinks.append(preview)
        for watch, paint in zip(watches[1:], self._painters[1:]):
            watch.sinks.append(preview.add_camera(watch.stream, paint))
        _announce(access)

    def _open_status(self, watches: list[Watch], stack: ExitStack) -> None:
        streams, files = [watch.stream for watch in watches], self._files[0]
        boards: list[StatusBoard] = []
        if sys.stderr.isatty() and not (
            "-" in self._file_outputs.json_lines and sys.stdout.isatty()
        ):
            if files and len(watches) == 1:
                bar = ProgressBar(
                    min(filter(None, (files.count, self._flags.frames)), default=None)
                )
                stack.callback(bar.close)
                watches[0].sinks.append(bar)
            else:
                boards.append(StatusLine(streams))
        if os.environ.get("NOTIFY_SOCKET"):
            boards.append(Notifier(streams))
        for board in boards:
            stack.callback(board.close)
            for watch in watches:
                watch.sinks.append(board.sink_for(watch.stream))
                watch.ending.callback(watch.sinks[-1].close)


def _open_window(paint: Painter, is_required: bool, by_default: bool) -> Window | None:
    obstacle = why_no_window()
    if is_required and obstacle:
        raise OutputError(obstacle)
    return Window(paint, is_required) if is_required or (by_default and not obstacle) else None


def _close(sink: Sink) -> None:
    sink.close()
    sink.unfinished = None


def _announce(access: Access) -> None:
    log.info("Preview: %s", access.url)
    connection = os.environ.get("SSH_CONNECTION", "").split()  # client, its port, server, its port
    if access.is_loopback and len(connection) == 4:
        port = "" if connection[3] == "22" else f" -p {connection[3]}"
        user = os.environ.get("USER") or os.environ.get("LOGNAME")
        host = f"{user}@{connection[2]}" if user else connection[2]
        log.info(
            "To reach it, run on your own computer: ssh -L %d:localhost:%d%s %s",
            access.port,
            access.port,
            port,
            host,
        )
