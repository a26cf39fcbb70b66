"""The outputs of `coralseg run` that are files, checked against each other and the inputs."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import UsageError
from ..sinks.base import Painter, Sink
from ..sinks.files.jsonl import JsonLines
from ..sinks.files.overlays import names_folder, overlay_sink
from ..sinks.files.paths import FrameNames, prepare_folder, protect_inputs, protect_neighbours
from ..sinks.files.pictures import MaskFolder, OverlayFolder
from ..sources.base import FileSource
from ..sources.pictures import Pictures
from .cameras import Camera


class FileOutputs:
    """Add every camera, and then call `prepare`. Nothing is made before that."""

    def __init__(self, has_several: bool) -> None:
        self._has_several = has_several
        self._inputs: list[Path] = []
        self._pictures: list[Path] = []
        self._files: list[Path] = []
        self._named_for_us: list[Path] = []
        self._folders: list[tuple[Camera, str, Path]] = []
        self._frame_folders: dict[tuple[str, str], str] = {}  # (flag, path) -> its camera
        self.json_lines: dict[str, JsonLines] = {}  # by real path, or "-"

    def add_camera(self, camera: Camera, files: FileSource | None, paint: Painter) -> list[Sink]:
        flags = camera.flags
        pictures = files.paths if isinstance(files, Pictures) else []
        names, sinks = FrameNames(pictures), []
        read = [
            flags.model,
            flags.cpu_model,
            flags.labels,
            flags.palette,
            flags.config,
            flags.mqtt_ca,
        ]
        self._inputs += [Path(text) for text in read if text and os.path.isfile(text)]
        self._inputs += files.paths if files else []
        self._pictures += pictures
        if flags.output:
            is_folder = names_folder(flags.output)
            text = self._own(camera, "output", is_folder)
            path = Path(text).expanduser()
            with camera.blaming("output"):
                sinks.append(
                    overlay_sink(text, files, names, paint, flags.fps, flags.frames, flags.max_fps)
                )
            if is_folder:
                self._add_folder(
                    camera, "output", path, names.in_folder(path, OverlayFolder.SUFFIX)
                )
            else:
                self._files.append(path)
                self._folders.append((camera, "output", path.parent))
        if flags.masks:
            path = Path(self._own(camera, "masks", is_folder=True)).expanduser()
            sinks.append(MaskFolder(path, names))
            self._add_folder(camera, "masks", path, names.in_folder(path, MaskFolder.SUFFIX))
        return sinks

    def add_json_lines(self, camera: Camera, text: str) -> Sink:
        """Cameras that name the same file share it, since each line says whose it is."""
        path = None if text == "-" else Path(text).expanduser()
        key = os.path.realpath(path) if path else text
        if key not in self.json_lines:
            self.json_lines[key] = JsonLines(path)
            if path and os.path.isdir(path):
                with camera.blaming("jsonl"):
                    raise UsageError(f"--jsonl takes a file or -, and {path} is a folder.")
            if path:
                self._files.append(path)
                self._folders += [] if os.path.exists(path) else [(camera, "jsonl", path.parent)]
        return self.json_lines[key]

    def prepare(self) -> None:
        protect_inputs(self._inputs, self._files + self._named_for_us)
        protect_neighbours(self._pictures, self._named_for_us)
        for camera, key, folder in self._folders:
            with camera.blaming(key):
                prepare_folder(folder)

    def _own(self, camera: Camera, key: str, is_folder: bool) -> str:
        """A path given for several cameras becomes out-NAME.mp4, or out/NAME/."""
        text = getattr(camera.flags, key)
        if not self._has_several or key in camera.own_keys:
            return text
        if is_folder:
            return os.path.join(text, camera.name, "")
        stem, suffix = os.path.splitext(text)
        return f"{stem}-{camera.name}{suffix}"

    def _add_folder(self, camera: Camera, key: str, path: Path, pictures: list[Path]) -> None:
        owner = self._frame_folders.setdefault((key, os.path.realpath(path)), camera.name)
        if owner != camera.name:
            with camera.blaming(key):
                raise UsageError(f"{owner!r} also writes to {path}. Give each camera its own.")
        self._named_for_us += pictures
        self._folders.append((camera, key, path))
