"""Zones, lines, events and health on an MQTT broker, and in Home Assistant."""

from __future__ import annotations

from ...core.outputs import Outputs
from ...core.seams import Feature
from ...core.settings import Option, Run
from ...system.values import plain_name

_GROUP = "MQTT"


class Reports(Feature):
    settings = (
        Option(
            "mqtt", _GROUP, "a broker: mqtt[s]://[USER:PASSWORD@]HOST[:PORT]", "URL", is_output=True
        ),
        Option(
            "mqtt_ca",
            _GROUP,
            "the certificate to trust for mqtts (default: the system's)",
            "FILE",
            is_path=True,
        ),
        Option(
            "mqtt_snapshots",
            _GROUP,
            "send the broker a picture of each arrival",
            default=False,
            skips_trial=True,
        ),
        Option("node", _GROUP, "in topics (default: the host's name)", "NAME", plain_name),
    )

    def outputs(self, run: Run) -> Outputs | None:
        if not run.settings.mqtt:
            return None
        from .publisher import Mqtt

        return Mqtt(run)


feature = Reports()
