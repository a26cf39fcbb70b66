"""Settles a run's cameras from the command line, the environment and the config file."""

from __future__ import annotations

import argparse
import logging
import os
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

from ..errors import DownloadError, InputError, ModelError, UsageError
from ..labels.classes import Classes
from ..results.painting import Style
from ..sinks.video.encoder import CONTAINERS
from ..sources import open_camera, open_input, open_source
from ..sources.base import FileSource, LiveSource
from ..sources.demo import Demo
from ..zones import Zone
from .options import Parser
from .run_flags import SOURCE_KEYS, run_parser, warn_of_unknown_variables

if TYPE_CHECKING:
    from .config import Config, Section, Setting

log = logging.getLogger("coralseg")


@dataclass
class Camera:
    """One source, with every flag as it holds for it. Those of the whole run are alike in all."""

    name: str
    flags: argparse.Namespace
    from_file: Section = field(default_factory=dict)  # the file's settings that are in force
    own_keys: frozenset[str] = frozenset()  # of those, the ones under the camera's name
    is_trial: bool = False  # its source stands in for the file's cameras

    @property
    def zones(self) -> list[Zone]:
        return [setting.value for setting in _zones_in(self.from_file)]

    @property
    def style(self) -> Style:
        flags = self.flags
        return Style(flags.opacity, not flags.no_legend, flags.outline, flags.classes, flags.blur)

    def open_source(self) -> FileSource | LiveSource:
        flags, source = self.flags, self.from_file.get("source")
        if sum(map(bool, (flags.camera, flags.input, flags.demo, source))) != 1:
            in_file = f", or `cameras` in {flags.config}" if flags.config else ""
            raise UsageError(f"Give one source: --camera 0, --input FILE, or --demo{in_file}.")
        if flags.demo or (source and source.value == "demo"):
            return Demo(flags.size, flags.fps)
        makes_video = Path(flags.output or "").suffix.lower() in CONTAINERS
        with self.blaming("source" if source else "input" if flags.input else "camera"):
            if source:
                return open_source(source.value, flags.size, flags.fps, makes_video)
            if flags.input:
                return open_input(flags.input, flags.size, flags.fps, makes_video)
            return open_camera(flags.camera, flags.size, flags.fps)

    def check_classes(self, classes: Classes) -> None:
        with self.blaming("classes"):
            Style(classes=self.flags.classes).resolve(classes)
        with self.blaming("blur"):
            Style(blur=self.flags.blur).resolve(classes)
        for zone in _zones_in(self.from_file):
            try:
                classes.ids_of(zone.value.classes)
            except UsageError as error:
                raise UsageError(f"{zone.place}: {error}") from None

    @contextmanager
    def blaming(self, *keys: str) -> Iterator[None]:
        """Adds a key's place in the file to an error. Of several, it is the one that is quoted."""
        try:
            yield
        except (UsageError, InputError, ModelError) as error:
            for setting in filter(None, map(self.from_file.get, keys)):
                is_cause = len(keys) == 1 or str(setting.value) in str(error)
                if is_cause and not isinstance(error, DownloadError):
                    raise type(error)(f"{setting.place}: {error}") from None
            raise


def settle_cameras(argv: list[str]) -> list[Camera]:
    parser = run_parser(argv)
    flags = parser.parse(argv)
    warn_of_unknown_variables(parser)
    if not flags.config:
        return [Camera("default", flags)]
    from .config import read_config  # yaml is slow to import

    config = read_config(Path(os.path.expanduser(flags.config)), parser.flags)
    _tell_of_overrides(parser, flags, config)
    if any(getattr(flags, key) for key in SOURCE_KEYS):
        camera = _camera(parser, argv, "default", _without_cameras(config), {})
        return [replace(camera, is_trial=bool(config.cameras))]
    sections = config.cameras or {"default": {}}
    cameras = [_camera(parser, argv, name, config.top, own) for name, own in sections.items()]
    _refuse_shared_devices(cameras)
    return cameras


def settle_node(parser: Parser, argv: list[str]) -> Camera:
    """For `coralseg ros`, which has one source and its own outputs."""
    flags = parser.parse(argv)
    if not flags.config:
        return Camera("default", flags)
    from .config import read_config

    config = read_config(Path(os.path.expanduser(flags.config)), run_parser([]).flags)
    if len(config.cameras) > 1:
        raise UsageError(
            f"{flags.config} has several cameras, and a node has one input. Give each node a file."
        )
    own = next(iter(config.cameras.values()), {})
    unused = [key for key in {**config.top, **own} if key not in (*vars(flags), "zones")]
    if unused:
        log.warning("The node ignores these keys of %s: %s.", flags.config, ", ".join(unused))
    return _camera(parser, argv, "default", config.top, own)


def _camera(parser: Parser, argv: list[str], name: str, top: Section, own: Section) -> Camera:
    section = {key: s for key, s in {**top, **own}.items() if s.value is not None}
    flags = parser.parse(argv, {key: setting.value for key, setting in section.items()})
    in_force = {key: s for key, s in section.items() if getattr(flags, key) is s.value}
    return Camera(name, flags, in_force, frozenset(own).intersection(in_force))


def _zones_in(section: Section) -> list[Setting]:
    return (section["zones"].value or []) if "zones" in section else []


def _without_cameras(config: Config) -> Section:
    """The top of the file. If it has no zones, the cameras' are tried on the new source."""
    top = {key: s for key, s in config.top.items() if key not in (*SOURCE_KEYS, "source")}
    found = [(name, zone) for name, own in config.cameras.items() for zone in _zones_in(own)]
    if found and not _zones_in(top):
        names = [zone.value.name for _, zone in found]
        zones = [
            zone._replace(value=replace(zone.value, name=f"{camera}.{zone.value.name}"))
            if names.count(zone.value.name) > 1
            else zone
            for camera, zone in found
        ]
        top["zones"] = zones[0]._replace(value=zones)
    # The new source may show what any of them did, and its snapshots go to the same folder.
    blurs = [section["blur"] for section in (top, *config.cameras.values()) if "blur" in section]
    if any(blur.value for blur in blurs):
        top["blur"] = blurs[0]._replace(value=[name for b in blurs for name in b.value or []])
    return top


def _tell_of_overrides(parser: Parser, flags: argparse.Namespace, config: Config) -> None:
    """A service's .env file still holds a camera and a model when a config file joins it."""
    sections = [config.top, *config.cameras.values()]
    has_source = config.cameras or {*SOURCE_KEYS, "source"}.intersection(config.top)
    for key, variable in parser.from_environment.items():
        value = getattr(flags, key)
        if key in SOURCE_KEYS and value and has_source:
            log.warning(
                "%s replaces the cameras in %s. Unset it to use them.", variable, flags.config
            )
        elif value == parser.get_default(key) and any(
            key in section and section[key].value != value for section in sections
        ):
            log.info("%s overrides `%s` in %s.", variable, key, flags.config)


def _refuse_shared_devices(cameras: list[Camera]) -> None:
    """The second would wait for the first for ever."""
    owners: dict[str, str] = {}
    for camera in cameras:
        source = camera.from_file.get("source")
        if source and (source.value.isdecimal() or source.value.startswith("/dev/v")):
            path = f"/dev/video{source.value}" if source.value.isdecimal() else source.value
            owner = owners.setdefault(os.path.realpath(path), camera.name)
            if owner != camera.name:
                raise UsageError(
                    f"{source.place}: {path} is also the source of {owner!r}. "
                    "Give one camera both sets of zones."
                )
