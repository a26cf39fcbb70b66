"""The messages by which Home Assistant discovers a camera's entities."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Any, Sequence

from ... import __version__
from ..zones.line import IN, OUT
from ..zones.zone import ARRIVED, DEPARTED, LINGERING
from .topics import Topics

BIRTH_TOPIC = "homeassistant/status"

# "None" is Home Assistant's word for no value. The sensors are unavailable then in any case.
_OCCUPANCY = "{{ {'occupied': 'ON', 'clear': 'OFF'}.get(value_json.state, 'None') }}"
_PERCENT = "{{ 'None' if value_json.coverage is none else (100 * value_json.coverage) | round(1) }}"
_COUNT = "{{ value_json.get('count') }}"
_IS_KNOWN = "{{ 'offline' if value_json.state == 'unknown' else 'online' }}"
# Without fps, whose every change would be a row in Home Assistant's database.
_HEALTH_DETAILS = "{{ {'problem': value_json.problem, 'device': value_json.device} | tojson }}"
# Not a zone's states: they have a sensor, and change with every restart.
_EVENT_TYPES = [ARRIVED, DEPARTED, LINGERING, IN, OUT]
_EVENT = (
    f"{{% if value_json.kind in {_EVENT_TYPES} %}}"
    "{{ dict(value_json, event_type=value_json.kind) | tojson }}{% endif %}"
)


def config_topic(node: str, component: str = "+", object_id: str = "+") -> str:
    return f"homeassistant/{component}/{_node_id(node)}/{object_id}/config"


def discovery(
    topics: Topics,
    camera: str,
    zones: Sequence[str],
    lines: Sequence[str],
    has_counts: bool,
    has_snapshots: bool,
) -> dict[str, str]:
    """Topic -> payload."""
    device = _Device(topics, camera)
    device.add_health()
    for zone in zones:
        device.add_zone(zone, has_counts)
    for line in lines:
        device.add_line(line)
    # These two are always available. Coming back would look like a new event to an automation.
    if zones and has_snapshots:
        device.add("image", "snapshot", image_topic=topics.snapshot(camera))
    if zones or lines:
        details = {"event_types": _EVENT_TYPES, "value_template": _EVENT}
        device.add("event", "events", state_topic=topics.events(camera), **details)
    return device.messages


class _Device:
    """Each camera is one."""

    def __init__(self, topics: Topics, camera: str) -> None:
        self._topics, self._camera = topics, camera
        self._online = {"topic": topics.status}
        self.messages: dict[str, str] = {}

    def add_health(self) -> None:
        topic = self._topics.health(self._camera)
        self.add(
            "sensor",
            "health",
            state_topic=topic,
            value_template="{{ value_json.state }}",
            json_attributes_topic=topic,
            json_attributes_template=_HEALTH_DETAILS,
            entity_category="diagnostic",
            availability=[self._online],
        )

    def add_zone(self, zone: str, has_count: bool) -> None:
        topic = self._topics.zone(self._camera, zone)
        shared = {
            "state_topic": topic,
            "availability": [self._online, {"topic": topic, "value_template": _IS_KNOWN}],
            "availability_mode": "all",
        }
        occupancy = {**shared, "device_class": "occupancy"}
        self.add("binary_sensor", zone, "occupancy", value_template=_OCCUPANCY, **occupancy)
        figure = {**shared, "state_class": "measurement"}
        self.add(
            "sensor", zone, "coverage", value_template=_PERCENT, unit_of_measurement="%", **figure
        )
        if has_count:
            self.add("sensor", zone, "count", value_template=_COUNT, **figure)

    def add_line(self, line: str) -> None:
        """By `since`, the statistics see a restart even if they missed the count of 0."""
        for way in (IN, OUT):
            self.add(
                "sensor",
                line,
                way,
                state_topic=self._topics.line(self._camera, line),
                value_template=f"{{{{ value_json['{way}'] }}}}",
                state_class="total",
                last_reset_value_template="{{ value_json.since | timestamp_utc }}",
                availability=[self._online],
            )

    def add(self, component: str, *names: str, **details: Any) -> None:
        node, camera = self._topics.node, self._camera
        object_id = _identifier(camera, *names)
        payload = {
            "name": " ".join(names),
            "unique_id": f"{_node_id(node)}_{object_id}",
            "device": {
                "identifiers": [f"coralseg/{node}/{camera}"],
                "name": node if camera == "default" else f"{node} {camera}",
                "model": "coralseg",
                "sw_version": __version__,
            },
            **details,
        }
        self.messages[config_topic(node, component, object_id)] = json.dumps(payload)


def _node_id(node: str) -> str:
    return f"coralseg_{_identifier(node)}"


def _identifier(*names: str) -> str:
    """In the characters that Home Assistant allows. A digest keeps "a b" apart from "a_b"."""
    joined = "_".join(names)
    if all(re.fullmatch(r"[A-Za-z0-9-]+", name) for name in names):
        return joined
    digest = hashlib.sha256("/".join(names).encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9-]', '_', joined)}_{digest}"
