"""The MQTT topics of a node, and the messages by which Home Assistant discovers its sensors."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Any, Iterable

from ... import __version__

BIRTH_TOPIC = "homeassistant/status"

# "None" is Home Assistant's word for no value. The sensors are unavailable then in any case.
_OCCUPANCY = "{{ {'occupied': 'ON', 'clear': 'OFF'}.get(value_json.state, 'None') }}"
_PERCENT = "{{ 'None' if value_json.coverage is none else (100 * value_json.coverage) | round(1) }}"
_IS_KNOWN = "{{ 'offline' if value_json.state == 'unknown' else 'online' }}"
# Without fps, whose every change would be a row in Home Assistant's database.
_HEALTH_DETAILS = "{{ {'problem': value_json.problem, 'device': value_json.device} | tojson }}"


class Topics:
    """Names must be single levels: without /, + or #."""

    def __init__(self, node: str) -> None:
        self.node = node
        self.status = f"coralseg/{node}/status"
        self._node_id = f"coralseg_{_identifier(node)}"

    def zone(self, camera: str, zone: str) -> str:
        return f"coralseg/{self.node}/{camera}/zones/{zone}"

    def health(self, camera: str) -> str:
        return f"coralseg/{self.node}/{camera}/health"

    def filters(self) -> list[str]:
        """Match all that this node has ever published for a camera or zone, and nothing else.

        In the order to remove them: a sensor that outlives its state logs template errors.
        """
        return [self._config("+", "+"), self.zone("+", "+"), self.health("+")]

    def discovery(self, camera: str, zones: Iterable[str]) -> dict[str, str]:
        """Topic -> payload. Each camera is a device."""
        sensors = [
            self._sensor(
                "sensor",
                (camera, "health"),
                state_topic=self.health(camera),
                value_template="{{ value_json.state }}",
                json_attributes_topic=self.health(camera),
                json_attributes_template=_HEALTH_DETAILS,
                entity_category="diagnostic",
                availability=[{"topic": self.status}],
            )
        ]
        for zone in zones:
            topic = self.zone(camera, zone)
            shared = {
                "state_topic": topic,
                "availability": [
                    {"topic": self.status},
                    {"topic": topic, "value_template": _IS_KNOWN},
                ],
                "availability_mode": "all",
            }
            sensors += [
                self._sensor(
                    "binary_sensor",
                    (camera, zone, "occupancy"),
                    value_template=_OCCUPANCY,
                    device_class="occupancy",
                    **shared,
                ),
                self._sensor(
                    "sensor",
                    (camera, zone, "coverage"),
                    value_template=_PERCENT,
                    unit_of_measurement="%",
                    state_class="measurement",
                    **shared,
                ),
            ]
        return dict(sensors)

    def _sensor(self, component: str, names: tuple[str, ...], **details: Any) -> tuple[str, str]:
        camera, object_id = names[0], _identifier(*names)
        payload = {
            "name": " ".join(names[1:]),
            "unique_id": f"{self._node_id}_{object_id}",
            "device": {
                "identifiers": [f"coralseg/{self.node}/{camera}"],
                "name": self.node if camera == "default" else f"{self.node} {camera}",
                "model": "coralseg",
                "sw_version": __version__,
            },
            **details,
        }
        return self._config(component, object_id), json.dumps(payload)

    def _config(self, component: str, object_id: str) -> str:
        return f"homeassistant/{component}/{self._node_id}/{object_id}/config"


def _identifier(*names: str) -> str:
    """In the characters that Home Assistant allows. A digest keeps "a b" apart from "a_b"."""
    joined = "_".join(names)
    if all(re.fullmatch(r"[A-Za-z0-9-]+", name) for name in names):
        return joined
    digest = hashlib.sha256("/".join(names).encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9-]', '_', joined)}_{digest}"
