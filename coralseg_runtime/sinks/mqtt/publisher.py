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

from ...results.segmentation import Segmentation
from ...stream import Stream
from ...system.backoff import Backoff
from ...zones import ZoneStatus
from ..base import Sink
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


class Mqtt(Sink):
    """One for all of a run's cameras. With `tidies`, it removes what the node no longer has."""

    def __init__(
        self,
        broker: Broker,
        tls: ssl.SSLContext | None,
        node: str,
        streams: Sequence[Stream],
        tidies: bool = True,
    ) -> None:
        self._broker, self._tls, self._tidies = broker, tls, tidies
        self._topics = topics = Topics(node)
        self._streams = {stream.name: stream for stream in streams}
        self._discovery: dict[str, str] = {}
        self._ours = {topics.status}
        for name, stream in self._streams.items():
            self._discovery.update(topics.discovery(name, stream.zones))
            self._ours.update([topics.health(name), *(topics.zone(name, z) for z in stream.zones)])
        self._ours.update(self._discovery)
        self._client_id = f"coralseg-{secrets.token_hex(6)}"
        self._outbox, self._lock = _Outbox(), threading.Lock()
        self._must_introduce = True
        self._was_vacant = True  # or else topics that we do not know may be another run's
        self._echoes_due = 0  # of our own "online"
        self._problem: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="coralseg-mqtt", daemon=True)
        self._thread.start()

    def write(self, result: Segmentation) -> None:
        """So that a state that lasts for one frame is not missed."""
        self._report_zones(self._streams[result.camera])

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
            if self._must_introduce:
                self._introduce(connection)
            self._report_all()
            self._send(connection)
        self._say_goodbye()
        while self._outbox or connection.unconfirmed:
            self._send(connection)
        connection.close(politely=True)

    def _introduce(self, connection: Connection) -> None:
        """The states go first, so that "online" never vouches for those of an earlier run."""
        self._must_introduce, self._was_vacant = False, True
        topics = self._topics
        connection.subscribe([BIRTH_TOPIC, topics.status, *topics.filters() * self._tidies])
        with self._lock:
            self._outbox.report_all_again()
        self._report_all()
        with self._lock:
            for topic, payload in self._discovery.items():
                self._outbox.put(topic, payload)
            self._outbox.put(topics.status, "online")
        self._echoes_due += 1

    def _hear(self, message: MQTTMessage) -> None:
        topic, payload = message.topic, message.payload
        if message.retain:  # from before we subscribed
            if topic == self._topics.status:
                self._was_vacant = payload != b"online"
            elif self._was_vacant and topic != BIRTH_TOPIC and topic not in self._ours:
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
        """By the clock, since a blind camera gives no result to say so."""
        for stream in self._streams.values():
            self._report_zones(stream)
            self._report_health(stream)

    def _report_zones(self, stream: Stream) -> None:
        with self._lock:  # held while reading, so that an older state cannot overtake a newer
            for status in stream.zones.values():
                self._report_zone(stream.name, status)

    def _report_zone(self, camera: str, status: ZoneStatus) -> None:
        figures = status.to_dict()
        state = {"state": figures.pop("state")}
        topic = self._topics.zone(camera, status.zone.name)
        self._outbox.report(topic, state, figures, time=round(time.time(), 3))

    def _report_health(self, stream: Stream, is_closing: bool = False) -> None:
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
            stream._output_problems[self] = problem or ""
