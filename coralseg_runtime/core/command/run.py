"""`coralseg run`: a Site, with flags, signals, and a last line that sums it up."""

from __future__ import annotations

import logging
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from ...errors import CoralSegError, Stopped
from ...system.console import become_verbose
from ...system.signals import begin_finishing, call_on_hangup
from ...system.values import nearest
from ..outputs import Output, Outputs
from ..settings import SOURCE_KEYS, Run, options
from .parser import PREFIX, Parser

if TYPE_CHECKING:
    from ..result import Result
    from ..site import Site
    from ..stream.base import StreamCore

log = logging.getLogger("coralseg")

_READ_ELSEWHERE = ("model_dir", "model_url", "kernel", "libedgetpu_url", "libedgetpu_sha256")


def main(argv: list[str], probe: Output | None = None) -> int:
    """`probe` gets each result after the files, and ends the run by raising Stopped."""
    run = run_from(argv)
    import cv2  # only now, so that --help and a wrong flag are quick

    from ...system.memory import keep_no_freed_pictures, share_freed_memory
    from ..site import Site

    share_freed_memory()
    if len(run.cameras) > 1:  # then memory runs out first; one camera is faster without
        keep_no_freed_pictures()
    if run.settings.threads:
        cv2.setNumThreads(run.settings.threads)
    run.outputs["command"] = summary = _Summary(probe)
    with Site(run) as site:
        call_on_hangup(lambda: _reload(site))
        try:
            with suppress(Stopped):
                site.wait()
                if sys.stderr.isatty() and all(files and not files.fps for files in run.files):
                    for outputs in run.outputs.values():
                        outputs.linger()
        finally:
            begin_finishing()
            site.close()
            summary.tell()
    return 0


def run_from(argv: list[str]) -> Run:
    parser = Parser(
        "run",
        "Segment a camera, a video or pictures. Each flag can also be set as CORALSEG_<FLAG>.",
    )
    # A source on the command line replaces one in the environment.
    has_source = any(word.partition("=")[0] in [f"--{k}" for k in SOURCE_KEYS] for word in argv)
    rows = options().values()
    parser.add_options(rows, defaults=False)
    parser.read_environment(row for row in rows if not (has_source and row.key in SOURCE_KEYS))
    flags = vars(parser.parse(argv))
    _warn_of_unknown_variables()
    run = Run(flags, parser.from_environment, is_command=True)
    if run.settings.verbose and "verbose" not in flags:
        become_verbose()
    return run


def _warn_of_unknown_variables() -> None:
    """A mistyped name in a service's .env file would otherwise do nothing, in silence."""
    keys = [*(key for key, row in options().items() if row.help), *_READ_ELSEWHERE]
    known = [PREFIX + key.upper() for key in keys]
    for variable in sorted(os.environ):
        is_ours = variable.upper().startswith(PREFIX) and "_INTERNAL_" not in variable
        if is_ours and variable not in known:
            meant = nearest(variable.upper(), known)
            log.warning("%s is not a setting, and is ignored. Did you mean %s?", variable, meant)


def _reload(site: Site) -> None:
    try:
        site.reload()
    except CoralSegError as error:
        log.warning("%s The old settings stay.", error)


class _Tally(Output):
    is_in_step = True

    def __init__(self, stream: StreamCore) -> None:
        self.stream = stream
        self.devices: Counter[str] = Counter()
        self.why_cpu = ""  # what last kept a TPU that is there from taking a frame

    def write(self, result: Result) -> None:
        self.devices[result.device] += 1
        if result.device == "cpu":
            causes = [tpu.problem for tpu in self.stream.health.tpus if tpu.is_present]
            self.why_cpu = " ".join(dict.fromkeys(filter(None, causes))) or self.why_cpu


class _Summary(Outputs):
    def __init__(self, probe: Output | None) -> None:
        self._probes = [probe] if probe else []

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        self._tallies, self._started = [_Tally(stream) for stream in streams], time.monotonic()
        return [[tally, *self._probes] for tally in self._tallies]

    def tell(self) -> None:
        has_several, seconds = len(self._tallies) > 1, time.monotonic() - self._started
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
                why = tally.why_cpu and f" The CPU stood in for the Edge TPU. {tally.why_cpu}"
                log.info("%s%s in %.1f s, %s%s.%s", name, frames, seconds, where, dropped, why)
            elif has_several:
                log.info("%sno frames.", name)
