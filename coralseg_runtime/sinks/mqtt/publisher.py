"""Keeps the zones' states and the cameras' health on an MQTT broker, from a thread of its own."""

from __future__ import annotations

import json
import logging
import secrets
import ssl
import threading
import time
from collections import deque
from typing import Any, Sequence

from paho.mqtt.client import MQTTMessage

from ...event import Event
from ...results.result import Result
from ...stream.core import StreamCore
from ...system.backoff import Backoff
from ...zones import STATES, UNKNOWN, ZoneStatus
from ..base import Output
from .broker import Broker, BrokerError, Connection
from .home_assistant import BIRTH_TOPIC, Topics

log = logging.getLogger("coralseg")

_LOOK_S = 0.05
_FIGURES_S = 5.0  # between messages that differ only in coverage or fps
_REPEAT_S = 60.0  # between messages that do not differ
_MOST_CHANGES = 16  # that wait for one topic
_STEADY_S = 5.0  # a connection that ends sooner does not reset the pause between attempts
_GOODBYE_S = 0.7


class _Outbox:
    """What is still to be sent. Its size is bounded by the number of topics."""

    def __init__(self) -> None:
        self._waiting: dict[str, deque[str]] = {}
        self._last: dict[str, tuple[float, object, object]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def put(self, topic: str, payload: str) -> None:
        self._waiting.setdefault(topic, deque(maxlen=_MOST_CHANGES)).append(payload)

    def report(
        self, topic: str, state: dict[str, Any], figures: dict[str, Any], **more: Any
    ) -> None:
        """A new state goes at once, and new figures at a modest rate."""
        now = time.monotonic()
        sent_at, last_state, last_figures = self._last.get(topic, (now, None, None))
        if state != last_state or now - sent_at >= (
            _REPEAT_S if figures == last_figures else _FIGURES_S
        ):
            self._last[topic] = now, state, figures
            self.put(topic, json.dumps({**state, **figures, **more}))

    def report_all_again(self) -> None:
        self._last.clear()

    def keep_only_newest(self) -> None:
        for payloads in self._waiting.values():
            while len(payloads) > 1:
                payloads.popleft()

    def clear(self) -> None:
        self._waiting.clear()

    def take(self) -> tuple[str, deque[str]]:
        topic = next(iter(self._waiting))
        return topic, self._waiting.pop(topic)


class Mqtt:
    """One for all of a run's cameras. With `tidies`, it removes what the node no longer has."""

    def __init__(
        self,
        broker: Broker,
        tls: ssl.SSLContext | None,
        node: str,
        streams: Sequence[StreamCore],
        tidies: bool = True,
    ) -> None:
        self._broker, self._tls, self._tidies = broker, tls, tidies
        self._topics = Topics(node)
        self._streams = {stream.name: stream for stream in streams}
        self._states: dict[tuple[str, str], str] = {}  # by camera and zone, as their events said
        self._zone_names = self._present_zones()
        self._known: set[str] = set()
        self._client_id = f"coralseg-{secrets.token_hex(6)}"
        self._outbox, self._lock = _Outbox(), threading.Lock()
        self._must_introduce = True
        self._was_vacant = True  # or else topics that we do not know may be another run's
        self._echoes_due = 0  # of our own "online"
        self._problem: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="coralseg-mqtt", daemon=True)
        self._thread.start()

    def output_for(self, stream: StreamCore) -> Output:
        return _CameraStates(self, stream)

    def report_change(self, camera: str, status: ZoneStatus) -> None:
        with self._lock:
            self._states[camera, status.zone.name] = status.state
            self._report_zone(camera, status)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_GOODBYE_S)  # after that, the last will speaks for us

    def _work(self) -> None:
        backoff, will = Backoff(), (self._topics.status, "offline")
        while True:
            started, connection = time.monotonic(), None
            try:
                connection = Connection(self._broker, self._tls, self._client_id, will, self._hear)
                self._serve(connection)
                return
            except Exception as error:  # paho passes on whatever a malformed answer causes
                is_ours = isinstance(error, BrokerError)
                self._set_problem(str(error) if is_ours else f"gave a wrong answer: {error!r}.")
                if connection:
                    connection.close()
            if time.monotonic() - started > _STEADY_S:
                backoff.reset()
            if self._closing.wait(backoff.next_s()):
                return

    def _serve(self, connection: Connection) -> None:
        while not connection.is_up:
            connection.exchange(_LOOK_S)
        if self._problem:  # what happened meanwhile is no longer news
            with self._lock:
                self._outbox.clear()
            self._set_problem(None)
        self._must_introduce, self._echoes_due = True, 0
        while self._must_introduce or not self._closing.is_set():
            self._follow_zones()
            if self._must_introduce:
                self._introduce(connection)
            self._report_all()
            self._send(connection)
        self._say_goodbye()
        while self._outbox or connection.unconfirmed:
            self._send(connection)
        connection.close(politely=True)

    def _present_zones(self) -> dict[str, list[str]]:
        return {name: list(stream.zones) for name, stream in self._streams.items()}

    def _discovery(self) -> dict[str, str]:
        cameras = (self._topics.discovery(*each) for each in self._zone_names.items())
        return {topic: payload for sensors in cameras for topic, payload in sensors.items()}

    def _ours(self) -> list[str]:
        """The cameras' topics, in the order to remove them."""
        topics, cameras = self._topics, self._zone_names.items()
        zones = [topics.zone(camera, zone) for camera, zones in cameras for zone in zones]
        return [*self._discovery(), *zones, *map(topics.health, self._zone_names)]

    def _follow_zones(self) -> None:
        """They change when the config file is saved."""
        present = self._present_zones()
        if present != self._zone_names:
            before, self._zone_names = self._ours(), present
            kept = set(self._ours())
            with self._lock:
                self._states = {(c, z): s for (c, z), s in self._states.items() if z in present[c]}
                for topic in (topic for topic in before if topic not in kept):
                    self._outbox.put(topic, "")
            self._must_introduce = True

    def _introduce(self, connection: Connection) -> None:
        """The states go first, so that "online" never vouches for those of an earlier run."""
        self._must_introduce, self._was_vacant = False, True
        self._known = set(self._ours())
        topics = self._topics
        connection.subscribe([BIRTH_TOPIC, topics.status, *topics.filters() * self._tidies])
        with self._lock:
            self._outbox.report_all_again()
        self._report_all()
        with self._lock:
            for topic, payload in self._discovery().items():
                self._outbox.put(topic, payload)
            self._outbox.put(topics.status, "online")
        self._echoes_due += 1

    def _hear(self, message: MQTTMessage) -> None:
        topic, payload = message.topic, message.payload
        if message.retain:  # from before we subscribed
            if topic == self._topics.status:
                self._was_vacant = payload != b"online"
            elif self._was_vacant and topic != BIRTH_TOPIC and topic not in self._known:
                with self._lock:
                    self._outbox.put(topic, "")
        elif (topic, payload) in ((BIRTH_TOPIC, b"online"), (self._topics.status, b"offline")):
            # Home Assistant has restarted, or a run before this one has had its last will read.
            self._must_introduce = True
        elif (topic, payload) == (self._topics.status, b"online"):
            if not self._echoes_due:
                log.warning(
                    "Another run also publishes as the node %s. Give each its own --node.",
                    self._topics.node,
                )
            self._echoes_due = max(0, self._echoes_due - 1)

    def _send(self, connection: Connection) -> None:
        while self._outbox and connection.has_room:
            with self._lock:
                topic, payloads = self._outbox.take()
            for payload in payloads:
                connection.publish(topic, payload)
        if not connection.has_room:
            with self._lock:
                self._outbox.keep_only_newest()
        connection.exchange(_LOOK_S)

    def _report_all(self) -> None:
        for stream in self._streams.values():
            self._report_zones(stream)
            self._report_health(stream)

    def _report_zones(self, stream: StreamCore) -> None:
        """States come from events, in their order. This adds the figures between them."""
        with self._lock:
            for name, status in stream.zones.items():
                told = self._states.get((stream.name, name), UNKNOWN)
                if status.state == told or told == UNKNOWN:
                    shown = status if status.state == told else ZoneStatus(status.zone)
                    self._report_zone(stream.name, shown)

    def _report_zone(self, camera: str, status: ZoneStatus) -> None:
        figures = status.to_dict()
        state = {"state": figures.pop("state")}
        topic = self._topics.zone(camera, status.zone.name)
        self._outbox.report(topic, state, figures, time=round(time.time(), 3))

    def _report_health(self, stream: StreamCore, is_closing: bool = False) -> None:
        health = stream.health
        has_ended = health.state in ("finished", "failed")
        state = "closed" if is_closing and not has_ended else health.state
        with self._lock:
            self._outbox.report(
                self._topics.health(stream.name),
                {"state": state, "problem": health.problem, "device": health.device},
                {"fps": 0.0 if is_closing else round(health.fps, 1)},
            )

    def _say_goodbye(self) -> None:
        for stream in self._streams.values():
            with self._lock:
                for status in stream.zones.values():
                    self._report_zone(stream.name, ZoneStatus(status.zone))
            self._report_health(stream, is_closing=True)
        with self._lock:
            self._outbox.put(self._topics.status, "offline")

    def _set_problem(self, what: str | None) -> None:
        name = f"The MQTT broker {self._broker.host}:{self._broker.port}"
        problem = what and f"{name} {what}"
        if problem != self._problem:
            log.warning("%s", problem or f"{name} is connected.")
        self._problem = problem
        for stream in self._streams.values():
            stream.report(self, problem)


class _CameraStates(Output):
    name = "MQTT"
    takes_results = False

    def __init__(self, mqtt: Mqtt, stream: StreamCore) -> None:
        self._mqtt, self._stream = mqtt, stream

    def tell(self, event: Event, result: Result | None) -> None:
        now = self._stream.zones.get(event.name)
        if now and event.kind in STATES:
            status = result.findings.zones[event.name] if result and event.kind != UNKNOWN else None
            self._mqtt.report_change(event.camera, status or ZoneStatus(now.zone, event.kind))

    def close(self) -> None:
        for status in self._stream.zones.values():
            self._mqtt.report_change(self._stream.name, ZoneStatus(status.zone))
