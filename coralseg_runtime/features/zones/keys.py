"""Zones and lines as a config file gives them."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

from ...imaging.areas import check_shares
from ...system.yaml_file import YamlEntry
from .line import Line
from .zone import Zone

_MOST = 64  # of each kind, for a camera
_ZONE_KEYS = [each.name for each in fields(Zone)[1:]]


def read_listed(key: str, entry: YamlEntry) -> tuple[Zone | Line, ...]:
    read = _zone if key == "zones" else _line
    return tuple(read(name, each) for name, each in entry.named(key, _MOST).items())


def of_all_cameras(cameras: dict[str, Any]) -> tuple[Zone | Line, ...]:
    """For a source that stands in for them. A name that several have gets its camera's too."""
    found = [(camera, each) for camera, listed in cameras.items() for each in listed or ()]
    names = [each.name for _, each in found]
    return tuple(
        replace(each, name=f"{camera}.{each.name}") if names.count(each.name) > 1 else each
        for camera, each in found
    )


def _zone(name: str, entry: YamlEntry) -> Zone:
    entries = entry.fields(_ZONE_KEYS)
    given = {key: value for key, value in entries.items() if not value.is_empty}
    if "classes" not in given:
        raise entry.refusal("a zone needs classes, such as `classes: [person]`")
    if "region" in entries and "region" not in given:
        raise entries["region"].refusal("it is empty. For the whole picture, leave the key out")
    classes = given.pop("classes").classes()
    values: dict[str, Any] = {}
    for key, value in given.items():
        values[key] = [i.numbers() for i in value.items()] if key == "region" else value.number()
        with value.refusing():
            Zone(name, classes, **{key: values[key]})
            if key == "region":
                check_shares(values[key])
    return Zone(name, classes, **values)


def _line(name: str, entry: YamlEntry) -> Line:
    entries = entry.fields(("classes", "points"))
    for key, example in {"classes": "[person]", "points": "[[0.5, 0], [0.5, 1]]"}.items():
        if key not in entries or entries[key].is_empty:
            raise entry.refusal(f"a line needs {key}, such as `{key}: {example}`")
    classes, points = entries["classes"].classes(), entries["points"].numbers()
    with entries["points"].refusing():
        return Line(name, classes, points)
