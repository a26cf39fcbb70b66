"""Reads a config: flags, named cameras and their zones. Every refusal gives the key's place."""

from __future__ import annotations

import argparse
import glob
import os
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, Collection, Iterator, Mapping, NamedTuple

from ..engine.options import tpu_name
from ..errors import UsageError
from ..ground import Ground, has_lens
from ..imaging.areas import check_shares
from ..labels.datasets import DATASETS
from ..lines import Line
from ..model.loading import is_built_in_name
from ..model.settings import NAMES, checked
from ..sources.live_choice import is_live
from ..zones import Zone
from .options import Option, options_of
from .places import Given, Section
from .settings import OPTIONS, SOURCE_KEYS, CameraSettings
from .values import TRUTH, class_names, nearest, plain_name, truth
from .yaml_file import YamlEntry, read_dict, read_yaml

FORMAT_VERSION = 1
_MOST_CAMERAS, _MOST_ZONES = 32, 64
_FILE_ONLY_KEYS = ("source", "zones", "lines", "ground")  # of a camera, which have no flag
_CAMERA_KEYS = (
    *_FILE_ONLY_KEYS,
    *(key for key, option in options_of(CameraSettings).items() if not option.top_only),
)
_TOP_KEYS = (*OPTIONS, "version", "cameras", *_FILE_ONLY_KEYS)
_ZONE_KEYS = ("classes", "region", "above", "hold_s", "confirm_s", "max_age_s", "linger_s")
_LINE_KEYS = ("classes", "points")
_GROUND_KEYS = tuple(each.name for each in fields(Ground))
_BROKER_PARTS = ("mqtt_host", "mqtt_port", "mqtt_user", "mqtt_username", "mqtt_password")


class ConfigFile(NamedTuple):
    top: Section
    cameras: dict[str, Section]


def read_config(content: Path | Mapping[str, Any]) -> ConfigFile:
    if isinstance(content, Path):
        entries, folder = read_yaml(content, "config file").mapping(), content.parent
    else:
        entries, folder = read_dict(content).mapping(), Path()
    version = entries.pop("version", None)
    if version and version.text() not in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        raise version.refusal(f"this coralseg reads version {FORMAT_VERSION}. Use that, or upgrade")
    _check_keys(entries, _TOP_KEYS)
    listed = entries.pop("cameras", None)
    top = _section(entries, folder)
    sources = [key for key in (*SOURCE_KEYS, "source") if key in top and top[key].value]
    if len(sources) > 1 or (listed and sources and sources != ["source"]):
        other = "cameras" if len(sources) == 1 else sources[1]
        raise entries[sources[0]].refusal(f"the file also has `{other}`. Keep one of the two")

    cameras = {}
    for name, entry in (_named(listed, "cameras", _MOST_CAMERAS) if listed else {}).items():
        _check_file_name(name, entry)
        own = entry.mapping()
        _check_keys(own, _CAMERA_KEYS, _TOP_KEYS)
        cameras[name] = _section(own, folder)
        source = cameras[name].get("source", top.get("source"))
        if not (source and source.value):
            raise entry.refusal("a camera needs a source, such as `source: 0`")
    return ConfigFile(top, cameras)


def _check_keys(
    entries: dict[str, YamlEntry], valid: Collection[str], at_the_top: Collection[str] = ()
) -> None:
    for key, entry in entries.items():
        if key in _BROKER_PARTS or (key == "mqtt" and entry.has_keys):
            raise entry.refusal("the broker is one address: `mqtt: 'mqtt://USER:PASSWORD@HOST'`")
        if key in valid:
            continue
        if key in ("points", "region") and "classes" in valid and "source" not in valid:
            raise entry.refusal("a zone has a `region`, and a line, under `lines:`, has `points`")
        if key == "points" or (_is_zone(entry) and "points" in entry.mapping()):
            raise entry.refusal(
                "this looks like part of a line. Indent the line under `lines:`, and that as far "
                "as its camera's `source:`"
            )
        if key in _ZONE_KEYS[1:] or _is_zone(entry):  # its line was pasted at the wrong depth
            raise entry.refusal(
                "this looks like part of a zone. Indent the zone under `zones:`, and that as far "
                "as its camera's `source:`"
            )
        if key in _GROUND_KEYS and "ground" in valid:
            raise entry.refusal("this is part of the ground. Indent it under `ground:`")
        if key in at_the_top and key not in SOURCE_KEYS:
            raise entry.refusal("this key is for the whole run. Move it to the top, unindented")
        is_source = key in (*SOURCE_KEYS, "url") and "source" in valid
        meant = "source" if is_source else nearest(key[:60].lower(), valid)
        raise entry.refusal(f"there is no such key here. Did you mean `{meant}`?")


def _is_zone(entry: YamlEntry) -> bool:
    return entry.has_keys and "classes" in entry.mapping() and "source" not in entry.mapping()


def _named(listed: YamlEntry, kind: str, most: int) -> dict[str, YamlEntry]:
    entries = listed.mapping()
    if len(entries) > most:
        raise listed.refusal(f"there are {len(entries)} {kind}, and the limit is {most}")
    for name, entry in entries.items():
        with _refusing(entry):
            plain_name(name)
    return entries


@contextmanager
def _refusing(entry: YamlEntry) -> Iterator[None]:
    try:
        yield
    except (argparse.ArgumentTypeError, UsageError) as error:
        raise entry.refusal(error) from None


def _section(entries: dict[str, YamlEntry], folder: Path) -> Section:
    section = {}
    for key, entry in entries.items():
        value: Any
        if entry.is_empty:
            value = None
        elif key in ("zones", "lines"):
            read, named = _zone if key == "zones" else _line, _named(entry, key, _MOST_ZONES)
            value = [Given(read(name, each), each.place) for name, each in named.items()]
        elif key == "ground":
            value = _ground(entry)
        elif key in ("classes", "blur"):
            value = _classes(entry)
        elif key == "source" or OPTIONS[key].is_path:
            value = _path(key, entry, folder)
        else:
            value = _flag(OPTIONS[key], entry)
        dest = OPTIONS[key].sets if key in OPTIONS else key
        if value is not None or dest not in section:  # fit and keep_aspect_ratio share one
            section[dest] = Given(value, entry.place)
    return section


def _flag(option: Option, entry: YamlEntry) -> Any:
    is_list = option.key == "crop" and entry.is_list
    text = ",".join(item.text() for item in entry.items()) if is_list else entry.text()
    with _refusing(entry):
        value = option.parse(text)
        if option.sets in NAMES:
            checked({option.sets: value})
        if option.sets == "device":
            tpu_name(value)
    return value


def _path(key: str, entry: YamlEntry, folder: Path) -> str:
    """Relative to the file, unless the text is one of its key's own words."""
    text = entry.text()
    if entry.is_unquoted and text.isalpha() and text.lower() in TRUTH:
        raise entry.refusal(f"expected a path, not {text}. To go without, leave the key out")
    if not text.isprintable():
        raise entry.refusal("a \\ in double quotes made a control character. Use 'single quotes'")
    _check_file_name(text, entry)
    path = os.path.join(os.path.abspath(folder), os.path.expanduser(text))
    if key in ("source", "input") and is_live(text):
        return text
    if text == {"jsonl": "-", "source": "demo"}.get(key):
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


def _classes(entry: YamlEntry) -> list[str | int]:
    """An unquoted number is a class's id."""
    if entry.is_list:
        names = [(item.text(), item.is_unquoted) for item in entry.items()]
    else:
        text = entry.text()
        with _refusing(entry):
            names = [(name, entry.is_unquoted) for name in class_names(text)]
    return [int(n) if is_bare and n.isdecimal() and len(n) < 9 else n for n, is_bare in names]


def _zone(name: str, entry: YamlEntry) -> Zone:
    entries = entry.mapping()
    _check_keys(entries, _ZONE_KEYS)
    given = {key: value for key, value in entries.items() if not value.is_empty}
    if "classes" not in given:
        raise entry.refusal("a zone needs classes, such as `classes: [person]`")
    if "region" in entries and "region" not in given:
        raise entries["region"].refusal("it is empty. For the whole picture, leave the key out")
    classes = _classes(given.pop("classes"))
    values: dict[str, Any] = {}
    for key, value in given.items():
        values[key] = _region(value) if key == "region" else _number(value)
        with _refusing(value):
            Zone(name, classes, **{key: values[key]})
    return Zone(name, classes, **values)


def _line(name: str, entry: YamlEntry) -> Line:
    entries = entry.mapping()
    _check_keys(entries, _LINE_KEYS)
    for key, example in {"classes": "[person]", "points": "[[0.5, 0], [0.5, 1]]"}.items():
        if key not in entries or entries[key].is_empty:
            raise entry.refusal(f"a line needs {key}, such as `{key}: {example}`")
    classes, points = _classes(entries["classes"]), _numbers(entries["points"])
    with _refusing(entries["points"]):
        return Line(name, classes, points)


def _ground(entry: YamlEntry) -> dict[str, Any]:
    entries = entry.mapping()
    _check_keys(entries, _GROUND_KEYS)
    readers = {"free": _classes, "fisheye": _truth}
    given = {key: value for key, value in entries.items() if not value.is_empty}
    values: dict[str, Any] = {key: readers.get(key, _numbers)(given[key]) for key in given}
    for key, example in {"height_m": 0.5, "pitch_deg": 12, "free": "[floor]"}.items():
        if key not in values:
            raise entry.refusal(f"the ground needs {key}, such as `{key}: {example}`")
    any_lens: dict[str, Any] = {} if has_lens(values) else {"fov_deg": 70}
    with _refusing(entry):
        Ground(**values, **any_lens)
    return values


def _truth(entry: YamlEntry) -> bool:
    text = entry.text()
    with _refusing(entry):
        return truth(text)


def _numbers(entry: YamlEntry) -> Any:
    return [_numbers(item) for item in entry.items()] if entry.is_list else _number(entry)


def _region(entry: YamlEntry) -> list[Any]:
    points = [
        [_number(part) for part in item.items()] if item.is_list else _number(item)
        for item in entry.items()
    ]
    with _refusing(entry):
        check_shares(points)
    return points


def _number(entry: YamlEntry) -> float:
    text = entry.text()
    try:
        return float(text)
    except ValueError:
        advice = ". Put a corner in [ ]" if text.startswith("(") else ""
        raise entry.refusal(f"expected a number such as 0.5, not {text[:60]!r}{advice}") from None
