"""The ground as a config file gives it."""

from __future__ import annotations

import os
from dataclasses import fields
from typing import Any

from ...system.values import truth
from ...system.yaml_file import YamlEntry
from .calibration import Calibration, read_calibration
from .ground import GivenGround, Ground, has_lens

_KEYS = [each.name for each in fields(Ground)]
_ANY_LENS = Calibration("", (1, 0, 0, 0, 1, 0, 0, 0, 1))  # to check the rest, until ROS gives one


def read_ground(entry: YamlEntry) -> GivenGround:
    given = {key: value for key, value in entry.fields(_KEYS).items() if not value.is_empty}
    values = {key: _value(key, value) for key, value in given.items()}
    for key, example in {"height_m": 0.5, "pitch_deg": 12, "free": "[floor]"}.items():
        if key not in values:
            raise entry.refusal(f"the ground needs {key}, such as `{key}: {example}`")
    any_lens: dict[str, Any] = {} if has_lens(values) else {"calibration": _ANY_LENS}
    with entry.refusing():
        Ground(**values, **any_lens)
    return GivenGround(values)


def _value(key: str, entry: YamlEntry) -> Any:
    with entry.refusing():
        if key == "calibration":
            return read_calibration(entry.folder / os.path.expanduser(entry.text()))
        if key == "fisheye":
            return truth(entry.text())
    return entry.classes() if key == "free" else entry.numbers()
