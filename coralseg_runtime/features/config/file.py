"""Reads a config: settings and named cameras. Every refusal gives the key's place."""

from __future__ import annotations

import glob
import os
from pathlib import Path
from typing import Any, Dict, Mapping, NamedTuple

from ...core.settings import SOURCE_KEYS, Option, options
from ...core.sources import could_be_camera_number, is_live
from ...engine.options import tpu_name
from ...model.labels.datasets import DATASETS
from ...model.loading import is_built_in_name
from ...model.settings import NAMES, checked
from ...system.values import TRUTH
from ...system.yaml_file import YamlEntry, read_dict, read_yaml

FORMAT_VERSION = 1
_MOST_CAMERAS = 32


class Given(NamedTuple):
    value: Any  # None takes back a default from the top of the file
    places: dict[str, str]  # of "KEY", and of each "KEY.NAME" under it


Section = Dict[str, Given]  # by key


class ConfigFile(NamedTuple):
    top: Section
    cameras: dict[str, Section]

    @property
    def has_source(self) -> bool:
        given = (self.top.get(key) for key in (*SOURCE_KEYS, "source"))
        return bool(self.cameras) or any(each and each.value for each in given)


def read_config(content: Path | Mapping[str, Any]) -> ConfigFile:
    root = read_yaml(content, "config file") if isinstance(content, Path) else read_dict(content)
    version = root.mapping().get("version")
    if version and version.text() not in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        raise version.refusal(f"this coralseg reads version {FORMAT_VERSION}. Use that, or upgrade")
    entries = root.fields([*(key for key in options() if key != "config"), "version", "cameras"])
    top, listed = _section(entries), entries.get("cameras")
    sources = [key for key in (*SOURCE_KEYS, "source") if key in top and top[key].value]
    if len(sources) > 1 or (listed and sources and sources != ["source"]):
        other = "cameras" if len(sources) == 1 else sources[1]
        raise entries[sources[0]].refusal(f"the file also has `{other}`. Keep one of the two")

    cameras = {}
    for name, entry in (listed.named("cameras", _MOST_CAMERAS) if listed else {}).items():
        _check_file_name(name, entry)
        cameras[name] = _camera_section(entry)
        source = cameras[name].get("source", top.get("source"))
        if not (source and source.value):
            raise entry.refusal("a camera needs a source, such as `source: 0`")
    return ConfigFile(top, cameras)


def _camera_section(camera: YamlEntry) -> Section:
    for key, entry in camera.mapping().items():
        if key in (*SOURCE_KEYS, "url"):
            raise entry.refusal("there is no such key here. Did you mean `source`?")
        if key in options() and not options()[key].per_camera:
            raise entry.refusal("this key is for the whole run. Move it to the top, unindented")
    return _section(camera.fields([key for key, row in options().items() if row.per_camera]))


def _section(entries: dict[str, YamlEntry]) -> Section:
    section = {}
    for key, entry in entries.items():
        if key in options():
            row, value = options()[key], None if entry.is_empty else _value(options()[key], entry)
            parts = entry.mapping() if entry.has_keys else {}
            places = {row.sets: entry.place, **{f"{key}.{n}": e.place for n, e in parts.items()}}
            if value is not None or row.sets not in section:  # fit and keep_aspect_ratio share one
                section[row.sets] = Given(value, places)
    return section


def _value(row: Option, entry: YamlEntry) -> Any:
    if row.is_path:
        return _path(row.key, entry)
    with entry.refusing():
        value = row.read(entry) if row.read else row.parse(entry.text())
        if row.sets in NAMES:
            checked({row.sets: value})
        if row.sets == "device":
            tpu_name(value)
    return value


def _path(key: str, entry: YamlEntry) -> str:
    """Relative to the file, unless the text is one of its key's own words."""
    text, folder = entry.text(), entry.folder
    if entry.is_unquoted and text.isalpha() and text.lower() in TRUTH:
        raise entry.refusal(f"expected a path, not {text}. To go without, leave the key out")
    if not text.isprintable():
        raise entry.refusal("a \\ in double quotes made a control character. Use 'single quotes'")
    _check_file_name(text, entry)
    path = os.path.join(os.path.abspath(folder), os.path.expanduser(text))
    if text.isdecimal() and (key == "input" or os.path.exists(path)):
        if key == "source" and could_be_camera_number(text):
            raise entry.refusal(
                f"a file or folder has this camera's number. Write ./{text} or /dev/video{text}"
            )
        return path
    if key in ("source", "input") and is_live(text):
        return text
    if text == "-" or (key, text) == ("source", "demo"):
        return text
    is_name = {
        "model": is_built_in_name(text) or not (text.endswith(".tflite") or os.sep in text),
        "labels": text in DATASETS,
        "palette": text in DATASETS,
    }.get(key)
    if is_name and not os.path.isfile(path):
        return text
    if key in ("source", "input") and glob.escape(text) != text and not os.path.exists(path):
        return os.path.join(glob.escape(os.path.abspath(folder)), os.path.expanduser(text))
    return path


def _check_file_name(text: str, entry: YamlEntry) -> None:
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise entry.refusal("this locale allows no such file name. Set LC_ALL=C.UTF-8") from None
