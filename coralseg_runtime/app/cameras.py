"""From a camera's settings to its source and its stream."""

from __future__ import annotations

from pathlib import Path

from ..drawing.style import Style
from ..errors import UsageError
from ..ground import Ground
from ..labels.classes import Classes
from ..segmenter import Segmenter, open_stream
from ..sinks.video.encoder import CONTAINERS
from ..sources import open_camera, open_input, open_source
from ..sources.base import FileSource, LiveSource
from ..sources.demo import Demo
from ..stream.core import StreamCore
from ..stream.options import StreamOptions
from .configuration import listed_in
from .places import citing
from .settings import CameraSettings


def source_of(camera: CameraSettings, config: Path | None) -> FileSource | LiveSource:
    if sum(map(bool, (camera.camera, camera.input, camera.demo, camera.source))) != 1:
        in_file = f", or `cameras` in {config}" if config else ""
        raise UsageError(f"Give one source: --camera 0, --input FILE, or --demo{in_file}.")
    if camera.demo or camera.source == "demo":
        return Demo(camera.size, camera.fps)
    makes_video = Path(camera.output or "").suffix.lower() in CONTAINERS
    key = "source" if camera.source else "input" if camera.input else "camera"
    with citing(camera.from_file, key):
        if camera.camera:
            return open_camera(camera.camera, camera.source_options)
        if camera.input:
            return open_input(camera.input, camera.source_options, makes_video)
        return open_source(camera.source, camera.source_options, makes_video)


def check_classes(camera: CameraSettings, classes: Classes) -> None:
    with citing(camera.from_file, "classes"):
        Style(classes=camera.classes).resolve(classes)
    with citing(camera.from_file, "blur"):
        Style(blur=camera.blur).resolve(classes)
    if camera.ground:
        with citing(camera.from_file, "ground"):
            classes.ids_of(camera.ground["free"])
    for each in (*listed_in(camera.from_file, "zones"), *listed_in(camera.from_file, "lines")):
        with citing({"each": each}, "each"):
            classes.ids_of(each.value.classes)


def ground_of(camera: CameraSettings) -> Ground | None:
    with citing(camera.from_file, "ground"):
        return Ground(**camera.ground) if camera.ground else None


def stream_of(
    segmenter: Segmenter, camera: CameraSettings, source: FileSource | LiveSource, wait: bool
) -> StreamCore:
    """Not yet started."""
    options = StreamOptions(
        camera.name,
        "bgr",
        wait,
        camera.rotate,
        camera.max_fps,
        camera.smooth,
        camera.crop,
        camera.track,
    )
    return open_stream(segmenter, source, options, camera.zones, camera.lines, ground_of(camera))
