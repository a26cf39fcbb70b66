"""Settles a run's settings: flags win over a camera's keys, and those over the top of the file."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping

from ..errors import UsageError
from .places import Given, Section
from .settings import SOURCE_KEYS, CameraSettings, ModelSettings, RunSettings, SiteSettings

if TYPE_CHECKING:
    from .config_file import ConfigFile

_LISTED = ("zones", "lines")


@dataclass(frozen=True)
class Configuration:
    """Where the settings come from. They can be read again."""

    content: Path | Mapping[str, Any] | None  # a config file, or the same as a dict
    flags: Mapping[str, Any] = field(default_factory=dict)  # by key, with the environment's

    @property
    def path(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    def read_file(self) -> ConfigFile | None:
        if self.content is None:
            return None
        from .config_file import read_config  # yaml is slow to import

        return read_config(self.content)

    def read(self) -> SiteSettings:
        return self.settle(self.read_file())

    def settle(self, file: ConfigFile | None) -> SiteSettings:
        top, cameras = (file.top, file.cameras) if file else ({}, {})
        is_replaced = any(self.flags.get(key) for key in SOURCE_KEYS)
        if is_replaced:
            top = _for_another_source(top, cameras)
        sections = {"default": {}} if is_replaced or not cameras else cameras
        settled = tuple(self._camera(name, top, own) for name, own in sections.items())
        _refuse_shared_devices(settled)
        values = {**_values(settled[0].from_file), **self.flags}
        model, run = _made(ModelSettings, values), _made(RunSettings, values)
        return SiteSettings(model, run, settled, self.path, is_replaced and bool(cameras))

    def _camera(self, name: str, top: Section, own: Section) -> CameraSettings:
        section = {**top, **own}
        in_force = {k: v for k, v in section.items() if v.value is not None and k not in self.flags}
        values = {
            **_values(in_force),
            **self.flags,
            "name": name,
            **{key: tuple(each.value for each in listed_in(in_force, key)) for key in _LISTED},
            "from_file": in_force,
            "own_keys": frozenset(own).intersection(in_force),
        }
        return _made(CameraSettings, values)


def listed_in(section: Section, key: str) -> list[Given]:
    """Its zones or its lines."""
    return (section[key].value or []) if key in section else []


def _values(section: Section) -> dict[str, Any]:
    return {key: given.value for key, given in section.items()}


def _made(kind: Any, values: Mapping[str, Any]) -> Any:
    return kind(**{each.name: values[each.name] for each in fields(kind) if each.name in values})


def _for_another_source(top: Section, cameras: Mapping[str, Section]) -> Section:
    """The top of the file. If it has no zones or lines, the new source gets the cameras'."""
    top = {key: given for key, given in top.items() if key not in (*SOURCE_KEYS, "source")}
    for key in _LISTED:
        found = [(name, each) for name, own in cameras.items() for each in listed_in(own, key)]
        if found and not listed_in(top, key):
            names = [each.value.name for _, each in found]
            listed = [
                Given(replace(each.value, name=f"{camera}.{each.value.name}"), each.place)
                if names.count(each.value.name) > 1
                else each
                for camera, each in found
            ]
            top[key] = Given(listed, listed[0].place)
    for own in cameras.values():  # or a trial would show other arrivals than the camera will
        if "track" in own and own["track"].value:
            top["track"] = own["track"]
    # The new source may show what any of them did, and its snapshots go to the same folder.
    blurs = [section["blur"] for section in (top, *cameras.values()) if "blur" in section]
    if any(blur.value for blur in blurs):
        top["blur"] = Given([name for blur in blurs for name in blur.value or []], blurs[0].place)
    return top


def _refuse_shared_devices(cameras: tuple[CameraSettings, ...]) -> None:
    """The second would wait for the first for ever."""
    owners: dict[str, str] = {}
    for camera in cameras:
        source = camera.source or ""
        if source.isdecimal() or source.startswith("/dev/v"):
            path = f"/dev/video{source}" if source.isdecimal() else source
            owner = owners.setdefault(os.path.realpath(path), camera.name)
            if owner != camera.name:
                raise UsageError(
                    f"{camera.from_file['source'].place}: {path} is also the source of {owner!r}. "
                    "Give one camera both sets of zones."
                )
