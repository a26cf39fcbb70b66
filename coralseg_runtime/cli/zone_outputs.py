"""The outputs of `coralseg run` that report zones: MQTT and events."""

from __future__ import annotations

import logging
import os
import re
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ..sinks.events.folder import is_full
from ..sinks.files.paths import prepare_folder
from .cameras import Camera
from .signals import watch_outputs
from .watching import Watch

if TYPE_CHECKING:
    from ..sinks.events.saving import Events

log = logging.getLogger("coralseg")


class ZoneOutputs:
    def __init__(self, cameras: list[Camera]) -> None:
        self._cameras, self._flags = cameras, cameras[0].flags
        flags, blaming = self._flags, cameras[0].blaming
        if flags.mqtt:
            from ..sinks.mqtt.broker import Broker

            with blaming("mqtt"):
                self._broker = Broker.at(flags.mqtt)
            with blaming("mqtt_ca"):
                self._tls = self._broker.tls(flags.mqtt_ca)
        if flags.events:
            with blaming("events"):
                _prepare_events(Path(flags.events).expanduser())
            if not any(camera.zones for camera in cameras):
                log.warning("There are no zones, so there will be no events. Add some in --config.")

    def open(self, watches: list[Watch], stack: ExitStack) -> Events | None:
        flags, events = self._flags, None
        if flags.events:
            from ..sinks.events.saving import Events

            events = Events(Path(flags.events).expanduser(), flags.keep)
            stack.callback(events.close)
            watch_outputs([events])
            for watch, camera in zip(watches, self._cameras):
                watch.sinks.append(events.add_camera(watch.stream, camera.style, watch.is_live))
        if flags.mqtt:
            from ..sinks.mqtt.publisher import Mqtt

            node = flags.node or re.sub(r"[^\w.-]", "_", socket.gethostname())
            streams = [watch.stream for watch in watches]
            # A trial on a recording must not take the real cameras out of Home Assistant.
            tidies = not self._cameras[0].is_trial
            mqtt = Mqtt(self._broker, self._tls, node, streams, tidies)
            stack.callback(mqtt.close)
            for watch in watches:
                watch.sinks.append(mqtt)
        return events


def _prepare_events(folder: Path) -> None:
    """Refuses a wrong folder. A disk that has gone bad is only reported, or a service that was
    restarted on it would stay down."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        has_gone_bad = bool(os.statvfs(folder).f_flag & os.ST_RDONLY)
    except OSError as error:
        has_gone_bad = is_full(error)
    if not has_gone_bad:
        prepare_folder(folder)
