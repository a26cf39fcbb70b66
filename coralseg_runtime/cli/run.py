"""`coralseg run`: a Site, with a terminal, signals, and a last line that sums it up."""

from __future__ import annotations

import logging
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress

import cv2

from ..app.outputs import SiteOutputs
from ..app.settings import SiteSettings
from ..app.site import Launch, Site
from ..errors import Stopped
from ..results.result import Result
from ..sinks.base import Output
from ..sinks.status.board import StatusBoard
from ..sinks.status.systemd import Notifier
from ..sinks.status.terminal import ProgressBar, StatusLine
from ..sources.pictures import Pictures
from ..stream.core import StreamCore
from ..system.memory import keep_no_freed_pictures, share_freed_memory
from .console import become_verbose
from .run_flags import configuration_from, tell_of_overrides
from .signals import begin_finishing, watch_outputs

log = logging.getLogger("coralseg")


def main(argv: list[str], probe: Output | None = None) -> int:
    """`probe` gets each result after the files, and ends the run by raising Stopped."""
    share_freed_memory()
    command = _Command(argv, probe)
    with Site(command) as site:
        started = time.monotonic()
        try:
            with suppress(Stopped):
                site.wait()
                command.linger()
        finally:
            begin_finishing()
            site.close()
            command.sum_up(time.monotonic() - started)
    return 0


class _Tally(Output):
    def __init__(self, stream: StreamCore) -> None:
        self.stream = stream
        self.devices: Counter[str] = Counter()

    def write(self, result: Result) -> None:
        self.devices[result.scene.device] += 1


class _Command(Launch):
    has_default_outputs = True

    def __init__(self, argv: list[str], probe: Output | None) -> None:
        configuration, self._variables = configuration_from(argv)
        super().__init__(configuration)
        self._probe = probe

    def settings(self) -> SiteSettings:
        file = self.configuration.read_file()
        if file:
            tell_of_overrides(self.configuration, self._variables, file)
        self._settings = settings = self.configuration.settle(file)
        if settings.run.verbose and "verbose" in settings.from_file:
            become_verbose()
        if settings.model.threads:
            cv2.setNumThreads(settings.model.threads)
        if len(settings.cameras) > 1:  # then memory runs out first; one camera is faster without
            keep_no_freed_pictures()
        return settings

    def companions(
        self, streams: list[StreamCore], outputs: SiteOutputs, stack: ExitStack
    ) -> list[list[Output]]:
        """Status goes in step with the files, so that a wedged one ends the watchdog's pings."""
        self._outputs, self._tallies = outputs, [_Tally(stream) for stream in streams]
        watch_outputs([*outputs.savers, *(each for own in outputs.files for each in own)])
        if outputs.access and outputs.access.is_loopback:
            _tell_of_tunnel(outputs.access.port)
        companions: list[list[Output]] = [[tally] for tally in self._tallies]
        boards: list[StatusBoard] = []
        if sys.stderr.isatty() and not ("-" in outputs.plan.json_lines and sys.stdout.isatty()):
            files = streams[0].files
            if files and len(streams) == 1:
                counts = filter(None, (files.count, self._settings.run.frames))
                companions[0].append(ProgressBar(min(counts, default=None)))
            else:
                boards.append(StatusLine(streams))
        if os.environ.get("NOTIFY_SOCKET"):
            boards.append(Notifier(streams))
        for board in boards:
            stack.callback(board.close)
        for own, stream in zip(companions, streams):
            own += [board.output_for(stream) for board in boards]
            own += [self._probe] if self._probe else []
        return companions

    def linger(self) -> None:
        """A picture's window or page would otherwise be gone before anyone saw it."""
        are_pictures = all(isinstance(tally.stream.files, Pictures) for tally in self._tallies)
        if not (are_pictures and sys.stderr.isatty()):
            return
        window = next(filter(None, self._outputs.windows), None)
        if window:
            log.info("Close the window or press Ctrl-C to finish.")
            window.wait_until_closed()
        elif self._outputs.access:
            log.info("The preview stays open. Press Ctrl-C to finish.")
            while True:
                time.sleep(1)

    def sum_up(self, seconds: float) -> None:
        has_several = len(self._tallies) > 1
        for tally in self._tallies:
            stream, devices, total = tally.stream, tally.devices, sum(tally.devices.values())
            where = " and ".join(
                f"{count} on the {name}" if len(devices) > 1 else f"on the {name}"
                for name, count in devices.items()
            )
            name = f"{stream.name}: " * has_several
            frames = f"{total} frame{'s' * (total != 1)}"
            dropped = "" if stream.files else f", {stream.health.drops} dropped"
            if total:
                log.info("%s%s in %.1f s, %s%s.", name, frames, seconds, where, dropped)
            elif has_several:
                log.info("%sno frames.", name)


def _tell_of_tunnel(port: int) -> None:
    connection = os.environ.get("SSH_CONNECTION", "").split()  # client, its port, server, its port
    if len(connection) == 4:
        ssh_port = "" if connection[3] == "22" else f" -p {connection[3]}"
        user = os.environ.get("USER") or os.environ.get("LOGNAME")
        host = f"{user}@{connection[2]}" if user else connection[2]
        tunnel = f"ssh -L {port}:localhost:{port}{ssh_port} {host}"
        log.info("To reach it, run on your own computer: %s", tunnel)
