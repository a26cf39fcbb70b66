"""`coralseg run`: sources, through a model, into outputs."""

from __future__ import annotations

import logging
import time
from contextlib import ExitStack

import cv2

from ..errors import InputError, SourceError, Stopped
from ..segmenter import Segmenter
from ..sinks.base import Sink
from ..sinks.status.terminal import Tally
from ..sources.base import FileSource, LiveSource
from .cameras import Camera, settle_cameras
from .console import become_verbose
from .model_flags import segmenter_options
from .outputs import Outputs
from .signals import begin_finishing
from .waiting import open_segmenter
from .watching import Watch, watch_all

log = logging.getLogger("coralseg")


def main(argv: list[str], probe: Sink | None = None) -> int:
    """`probe` gets each result after the other outputs, and ends the run by raising Stopped."""
    cameras = settle_cameras(argv)
    flags, has_several = cameras[0].flags, len(cameras) > 1
    if flags.verbose and "verbose" in cameras[0].from_file:
        become_verbose()
    sources = [camera.open_source() for camera in cameras]
    outputs = Outputs(cameras, sources)
    if flags.threads:
        cv2.setNumThreads(flags.threads)
    with cameras[0].blaming("labels", "palette", "cpu_model", "model", "device", "output_tensor"):
        segmenter = open_segmenter(segmenter_options(flags), flags.wait)
    with segmenter:
        for camera in cameras:
            camera.check_classes(segmenter._pipeline.description.classes)
        watches = [_start(segmenter, *pair, has_several) for pair in zip(cameras, sources)]
        tallies = [Tally() for _ in watches]
        started = time.monotonic()
        with ExitStack() as open_sinks:
            try:
                outputs.open(watches, open_sinks)
                for watch, tally in zip(watches, tallies):
                    watch.sinks += [tally, probe] if probe else [tally]
                watch_all(watches, flags.frames)
                outputs.linger()
            except Stopped:
                pass
            finally:
                begin_finishing()
        for watch, tally in zip(watches, tallies):
            _summarize(watch, tally.devices, time.monotonic() - started, has_several)
        _raise_failures(watches)
    return 0


def _start(
    segmenter: Segmenter, camera: Camera, source: FileSource | LiveSource, has_several: bool
) -> Watch:
    flags, is_live = camera.flags, isinstance(source, LiveSource)
    stream = segmenter.stream(
        source,
        name=camera.name,
        color="bgr",
        wait=flags.wait or (has_several and is_live),  # an absent one must not stop the others
        rotate=flags.rotate,
        max_fps=flags.max_fps,
        smooth=flags.smooth,
        zones=camera.zones,
    )
    return Watch(stream, is_live)


def _summarize(watch: Watch, devices: dict[str, int], seconds: float, has_several: bool) -> None:
    total = sum(devices.values())
    where = " and ".join(
        f"{count} on the {name}" if len(devices) > 1 else f"on the {name}"
        for name, count in devices.items()
    )
    name = f"{watch.stream.name}: " * has_several
    frames = f"{total} frame{'s' * (total != 1)}"
    dropped = f", {watch.stream.health.drops} dropped" if watch.is_live else ""
    if total:
        log.info("%s%s in %.1f s, %s%s.", name, frames, seconds, where, dropped)
    elif has_several:
        log.info("%sno frames.", name)


def _raise_failures(watches: list[Watch]) -> None:
    """Those that did not end the run."""
    unread = sum(watch.stream.health.drops for watch in watches if not watch.is_live)
    if unread:
        raise InputError(f"{unread} of the pictures could not be read.")
    failed = [watch.stream for watch in watches if watch.has_failed]
    if failed:
        is_wrong = all(isinstance(stream._error, InputError) for stream in failed)
        names = ", ".join(stream.name for stream in failed)
        raise (InputError if is_wrong else SourceError)(
            f"These cameras failed, as said above: {names}."
        )
