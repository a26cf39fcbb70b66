"""The zones' part of the page."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ...core.seams import PagePart
from ...core.stream.base import StreamCore
from .finding import Watched
from .line import Line
from .zone import Zone


class ZonesPart(PagePart):
    folder = Path(__file__).parent / "static"

    def layout(self, stream: StreamCore) -> dict[str, Any]:
        """Those in force, with the config file's keys, for the page to edit."""
        found: Any = stream.findings.get("zones") or Watched()
        return {
            "zones": [_settings_of(status.zone) for status in found.zones.values()],
            "lines": [_settings_of(line) for line in found.lines],
        }


def _settings_of(item: Zone | Line) -> dict[str, Any]:
    """All that is not a default, as plain values: a program may have given numpy's."""
    settings = {each.name: _plain(getattr(item, each.name)) for each in fields(item)}
    defaults = {each.name: each.default for each in fields(item)}
    return {key: value for key, value in settings.items() if value != defaults[key]}


def _plain(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return [_plain(each) for each in value]
    return np.asarray(value).tolist()
