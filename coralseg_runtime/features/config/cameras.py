"""Settles each camera's settings: flags win over its own keys, and those over the file's top."""

from __future__ import annotations

import logging
import os
from typing import Any, Mapping

from ...core.settings import FRAMES, OVERLAY, SOURCE_KEYS, Run, Settings, options
from ...errors import UsageError
from .file import ConfigFile, Given, Section

log = logging.getLogger("coralseg")

_TRIED = {"input", "demo"}


def cameras_of(file: ConfigFile, run: Run) -> list[Settings]:
    (top, cameras), flags = file, run.flags
    if flags.get("input") or flags.get("camera"):
        _ask_which_view(file, flags)
    if _is_trial(file, run):
        skipped = {key for key, row in options().items() if row.is_output or row.skips_trial}
        top = {key: given for key, given in top.items() if key not in skipped}
        if not _TRIED & set(run.variables):  # or the environment is its command line
            flags = {k: v for k, v in flags.items() if not (k in skipped and k in run.variables)}
    if any(flags.get(key) for key in SOURCE_KEYS):
        top, cameras = _for_another_source(top, cameras), {}
    settled = [_camera(n, top, own, flags) for n, own in (cameras or {"default": {}}).items()]
    _refuse_shared_devices(settled)
    return settled


def tell_of_overrides(run: Run, file: ConfigFile, name: str) -> None:
    """A service's .env file still holds a camera and a model when a config file joins it."""
    sections = [file.top, *file.cameras.values()]
    if _is_trial(file, run):
        log.info("This is a trial, so it writes to none of the outputs in %s.", name)
    for key, variable in run.variables.items():
        value = run.flags[key]
        is_same = not file.cameras and "source" in file.top and file.top["source"].value == value
        if key in SOURCE_KEYS and value and file.has_source and not is_same:
            log.warning("%s replaces the cameras in %s. Unset it to use them.", variable, name)
        elif any(key in section and section[key].value != value for section in sections):
            log.info("%s overrides `%s` in %s.", variable, key, name)


def _is_trial(file: ConfigFile, run: Run) -> bool:
    """Whether a recording or the demo stands in for the file's own sources."""
    return any(map(run.flags.get, _TRIED)) and file.has_source


def _camera(name: str, top: Section, own: Section, flags: Mapping[str, Any]) -> Settings:
    section = {**top, **own}
    in_force = {k: v for k, v in section.items() if v.value is not None and k not in flags}
    return Settings(
        **{key: given.value for key, given in in_force.items()},
        **flags,
        name=name,
        places={at: place for given in in_force.values() for at, place in given.places.items()},
        own_keys=frozenset(own).intersection(in_force),
    )


def _for_another_source(top: Section, cameras: Mapping[str, Section]) -> Section:
    """The top of the file, with the picture settings that its cameras share, or that merge."""
    top = {key: given for key, given in top.items() if key not in (*SOURCE_KEYS, "source")}
    for key, row in options().items():
        own = {name: section[key] for name, section in cameras.items() if key in section}
        if not own or row.group not in (FRAMES, OVERLAY):
            continue
        first, at_top = next(iter(own.values())), top[key].value if key in top else None
        if row.merge:
            value = row.merge(at_top, {name: given.value for name, given in own.items()})
            places = {at: place for given in own.values() for at, place in given.places.items()}
            top[key] = Given(value or None, {**places, **(top[key].places if at_top else {})})
        elif all((own[n].value if n in own else at_top) == first.value for n in cameras):
            top[key] = first
    return top


def _ask_which_view(file: ConfigFile, flags: Mapping[str, Any]) -> None:
    """With another camera's rotate or crop, the zones would lie on the wrong place."""
    views = {}
    for name, own in file.cameras.items():
        camera = _camera(name, file.top, own, flags)
        crop = ",".join(f"{side:g}" for side in camera.crop or (0, 0, 1, 1))
        views[name] = [f"--rotate {camera.rotate}", f"--crop {crop}"]
    shared = [each[0] for each in zip(*views.values()) if len(set(each)) == 1]
    answers = {name: [each for each in view if each not in shared] for name, view in views.items()}
    if any(answers.values()):
        raise UsageError(
            "The cameras turn or crop their pictures differently. Which one is this? "
            + " ".join(f"For {name}, add {' '.join(each)}." for name, each in answers.items())
        )


def _refuse_shared_devices(cameras: list[Settings]) -> None:
    """The second would wait for the first for ever."""
    owners: dict[str, str] = {}
    for camera in cameras:
        source = camera.source or ""
        if source.isdecimal() or source.startswith("/dev/v"):
            path = f"/dev/video{source}" if source.isdecimal() else source
            owner = owners.setdefault(os.path.realpath(path), camera.name)
            if owner != camera.name:
                raise UsageError(
                    f"{camera.places['source']}: {path} is also the source of {owner!r}. "
                    "Give one camera both sets of zones."
                )
