"""How a stream stands with the config file that it follows."""

from __future__ import annotations

from typing import NamedTuple


class Revision(NamedTuple):
    file_name: str | None = None
    reloads: int = 0  # that were applied
    problem: str | None = None  # why the last one was refused, or what in it needs a restart
    has_cameras: bool = False  # the streams are those under the file's `cameras`
    is_trial: bool = False  # a flag has put another source in their place
