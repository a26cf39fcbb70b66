"""What one camera has to say over MQTT."""

from __future__ import annotations

import json
import threading
import time
from typing import Any, Mapping, Sequence, cast

from ...core.outputs import Output
from ...core.overlay import Style
from ...core.result import Event, Result
from ...core.stream.base import StreamCore
from ..zones.finding import Watched
from ..zones.snapshots import News, has_blur_of, snapshot_of
from ..zones.zone import STATES, UNKNOWN, ZoneStatus
from .broker import Message
from .home_assistant import discovery
from .outboxes import EventOutbox, StateOutbox
from .topics import Topics


class CameraReports(Output):
    """It only fills the outboxes, so a slow broker holds up neither it nor a file."""

    name = "MQTT"

    def __init__(
        self, stream: StreamCore, topics: Topics, states: StateOutbox, events: EventOutbox
    ) -> None:
        self.stream, self._style, self._topics = stream, Style.of(stream.settings), topics
        self._states, self._events, self._snapshots = states, events, stream.settings.mqtt_snapshots
        self._news = News()
        self._lock = threading.Lock()  # the broker's thread reports too
        self._zones: dict[str, str] = {}  # their states, as their events said
        self._lines: dict[str, float] = {}  # when each began to count
        self._is_closed = False

    @property
    def names(self) -> tuple[list[str], list[str]]:
        """Of the zones and the lines that are reported. They follow the config file."""
        return list(self._zones), list(self._lines)

    def retained(self) -> dict[str, str | None]:
        """Its topics, in the order to remove them, and the payloads of its entities."""
        topics, camera, (zones, lines) = self._topics, self.stream.name, self.names
        states = [topics.zone(camera, zone) for zone in zones]
        states += [topics.line(camera, line) for line in lines]
        states += [topics.snapshot(camera)] if zones and self._snapshots else []
        has_counts = self.stream.gives_instances
        entities = discovery(topics, camera, zones, lines, has_counts, self._snapshots)
        return {**entities, **dict.fromkeys([*states, topics.health(camera)])}

    def unwanted(self, held: Mapping[str, bytes]) -> list[str]:
        """The topic of its picture, if the broker holds one that this run would not have sent."""
        topic = self._topics.snapshot(self.stream.name)
        if topic not in held:
            return []
        is_wanted = self._snapshots and has_blur_of(held[topic], self._style, self.stream.classes)
        return [] if is_wanted else [topic]

    def write(self, result: Result) -> None:
        self.report()

    def tell(self, event: Event, result: Result | None) -> None:
        if event.kind in STATES:
            self._report_change(event, result)
        if not result:
            self._publish([event], None)
        elif event is result.events[-1]:
            self._publish(result.events, result)

    def close(self) -> None:
        self._is_closed = True
        self.report()

    def report(self) -> None:
        """A zone's states come from its events, in their order. This adds the figures between."""
        with self._lock:
            zones, lines, now = self.stream.zones, self.stream.lines, round(time.time(), 3)
            self._zones = {name: self._zones.get(name, UNKNOWN) for name in zones}
            self._lines = {name: self._lines.get(name, now) for name in lines}
            for name, status in zones.items():
                if self._is_closed or self._zones[name] == UNKNOWN:
                    self._report_zone(ZoneStatus(status.zone))
                elif status.state == self._zones[name]:
                    self._report_zone(status)
            for name, counts in lines.items():
                topic = self._topics.line(self.stream.name, name)
                self._states.report(topic, {**counts, "since": self._lines[name]}, {})

    def report_health(self, is_closing: bool = False) -> None:
        health = self.stream.health
        has_ended = health.state in ("finished", "failed")
        state = "closed" if is_closing and not has_ended else health.state
        self._states.report(
            self._topics.health(self.stream.name),
            {"state": state, "problem": health.problem, "device": health.device},
            {"fps": 0.0 if is_closing else round(health.fps, 1)},
        )

    def _report_change(self, event: Event, result: Result | None) -> None:
        with self._lock:
            now = self.stream.zones.get(event.name)
            if now:
                self._zones = {**self._zones, event.name: event.kind}
                seen = result and event.kind != UNKNOWN and _zones_of(result)[event.name]
                self._report_zone(seen or ZoneStatus(now.zone, cast(Any, event.kind)))

    def _report_zone(self, status: ZoneStatus) -> None:
        state = status.to_dict()
        figures = {"coverage": state.pop("coverage")}
        topic = self._topics.zone(self.stream.name, status.zone.name)
        self._states.report(topic, state, figures, time=round(time.time(), 3))

    def _publish(self, events: Sequence[Event], result: Result | None) -> None:
        """A frame's picture goes before any of its events, whichever one an automation heeds."""
        topics, camera, picture = self._topics, self.stream.name, None
        news = [event for event in events if self._news.is_news(event, result)]
        if news and self._snapshots:
            jpeg = snapshot_of(result, self._style) if result else b""
            picture = Message(topics.snapshot(camera), jpeg)
        records = ({**event.to_dict(), "camera": camera, "time": event.time} for event in events)
        messages = [Message(topics.events(camera), json.dumps(r), retain=False) for r in records]
        self._events.put(picture, messages)


def _zones_of(result: Result) -> Mapping[str, ZoneStatus]:
    return cast(Watched, result.findings["zones"]).zones
