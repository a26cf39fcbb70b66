"""A YAML file of settings and named cameras, which a run follows as it is saved."""

from __future__ import annotations

import logging
from typing import Any, Sequence

from ...core.outputs import Outputs
from ...core.seams import Feature, PagePart
from ...core.settings import SOURCE, Option, Run


class _NoFile(Outputs):
    """By this, the page also knows a command from a program's own stream."""

    def reload(self) -> None:
        logging.getLogger("coralseg").info("There is no config file to reload. The run goes on.")


class Config(Feature):
    settings = (Option("config", SOURCE, "a YAML file of flags, cameras and their zones", "FILE"),)

    def settle(self, run: Run) -> Outputs | None:
        if run.flags.get("config") in (None, ""):
            return None
        from .following import Follower

        return Follower(run)

    def outputs(self, run: Run) -> Outputs | None:
        return _NoFile()

    def page_part(self, streams: Sequence[Any], own: Any) -> PagePart | None:
        from .page import ConfigPart

        return ConfigPart(own)


feature = Config()
