"""Keeps a node on an MQTT broker, from a thread of its own: it connects, introduces and sends."""

from __future__ import annotations

import logging
import math
import re
import secrets
import socket
import threading
import time

from paho.mqtt.client import MQTTMessage

from ...core.outputs import Output, Outputs
from ...core.settings import Run
from ...core.stream.base import StreamCore
from ...system.backoff import Backoff
from .broker import Broker, BrokerError, Connection, Message
from .camera import CameraReports
from .home_assistant import BIRTH_TOPIC, config_topic
from .outboxes import EventOutbox, StateOutbox
from .topics import Topics

log = logging.getLogger("coralseg")

_STEADY_S = 5.0  # a connection that ends sooner does not reset the pause between attempts
_RETURN_S = 12.0  # Home Assistant tries a lost broker every 10 s
_GOODBYE_S = 0.7


class Mqtt(Outputs):
    """One for all of a run's cameras."""

    def __init__(self, run: Run) -> None:
        settings = run.settings
        with settings.citing("mqtt"):
            self._broker = Broker.at(settings.mqtt)
        with settings.citing("mqtt_ca"):
            self._tls = self._broker.tls(settings.mqtt_ca)
        # It removes what the node no longer has, but a trial must leave the real cameras alone.
        self._tidies = not run.is_trial
        self._topics = Topics(settings.node or re.sub(r"[^\w.-]", "_", socket.gethostname()))
        self._states, self._events = StateOutbox(), EventOutbox()
        self._client_id = f"coralseg-{secrets.token_hex(6)}"
        self._introduced: object = None  # the zones' and lines' names; None to introduce again
        self._ours: list[str] = []  # the topics that this run has on the broker
        self._found: dict[str, bytes] = {}  # what the broker held of this node
        self._pictures: dict[str, Message] = {}  # the newest, for a broker that has forgotten them
        self._echoes_due = 0  # of our own "online"
        self._hold_events_until = -math.inf
        self._problem: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="coralseg-mqtt", daemon=True)

    def open(self, streams: list[StreamCore]) -> list[list[Output]]:
        self.cameras = [CameraReports(s, self._topics, self._states, self._events) for s in streams]
        self._thread.start()
        return [[camera] for camera in self.cameras]

    def close(self) -> None:
        """Waits for as long as events go out. After that, the last will speaks for us."""
        self._closing.set()
        unsent = math.inf
        while self._thread.is_alive() and len(self._events) < unsent:
            unsent = len(self._events)
            self._thread.join(_GOODBYE_S)
        if self._events:
            log.warning("%d events did not reach the MQTT broker.", len(self._events))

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
            connection.exchange()
        if self._problem:
            self._states.take()  # no longer true
            # A restarted broker would pass the waiting events on to nobody.
            self._hold_events_until = time.monotonic() + _RETURN_S
            self._set_problem(None)
        self._echoes_due = 0
        self._introduce(connection)
        while not self._closing.is_set():
            self._report()
            if self._introduced != self._names():
                self._introduce(connection)
            connection.send(self._states.take())
            if self._events and time.monotonic() >= self._hold_events_until:
                self._send_events(connection)
            else:
                connection.exchange()
        self._say_goodbye(connection)

    def _names(self) -> object:
        return [camera.names for camera in self.cameras]

    def _report(self) -> None:
        for camera in self.cameras:
            camera.report()
            camera.report_health()

    def _introduce(self, connection: Connection) -> None:
        """The word "online" goes last, so that it never vouches for what an earlier run left."""
        topics, self._found = self._topics, {}
        # Entities first: one that outlives its state logs template errors.
        filters = [config_topic(topics.node), *topics.filters()]
        connection.subscribe([BIRTH_TOPIC, topics.status, *filters])
        self._states.report_all_again()
        self._report()
        self._introduced = self._names()
        present = {topic: text for c in self.cameras for topic, text in c.retained().items()}
        self._ours += [topic for topic in present if topic not in self._ours]
        entities = [Message(topic, text) for topic, text in present.items() if text]
        # A broker answers in order, so once these are confirmed, it has sent all that it held.
        connection.send([*self._states.take(), *entities])
        connection.unsubscribe(filters)

        is_vacant = self._found.pop(topics.status, None) != b"online"  # or another run owns them
        known = {**dict.fromkeys(self._ours), **(self._found if self._tidies and is_vacant else {})}
        gone = [topic for topic in known if topic not in present]
        gone += [t for c in self.cameras for t in c.unwanted(self._found) if t not in gone]
        connection.send([Message(topic, "") for topic in gone])
        self._ours = list(present)
        self._pictures = {t: picture for t, picture in self._pictures.items() if t in present}
        forgotten = [picture for t, picture in self._pictures.items() if t not in self._found]
        self._echoes_due += 1
        connection.send([*forgotten, Message(topics.status, "online")])

    def _send_events(self, connection: Connection) -> None:
        batch = self._events.next_batch()
        connection.send(batch)
        self._events.confirm()
        self._pictures.update({message.topic: message for message in batch if message.retain})

    def _say_goodbye(self, connection: Connection) -> None:
        while self._events:
            self._send_events(connection)
        for camera in self.cameras:
            camera.close()
            camera.report_health(is_closing=True)
        connection.send([*self._states.take(), Message(self._topics.status, "offline")])
        connection.close(politely=True)

    def _hear(self, message: MQTTMessage) -> None:
        topic, payload = message.topic, message.payload
        if message.retain:  # from before we subscribed
            if topic != BIRTH_TOPIC:
                self._found[topic] = bytes(payload)
        elif (topic, payload) == (BIRTH_TOPIC, b"online"):
            self._introduced, self._hold_events_until = None, -math.inf
        elif (topic, payload) == (self._topics.status, b"offline"):
            self._introduced = None  # a run before this one has had its last will read
        elif (topic, payload) == (self._topics.status, b"online"):
            if not self._echoes_due:
                log.warning(
                    "Another run also publishes as the node %s. Give each its own --node.",
                    self._topics.node,
                )
            self._echoes_due = max(0, self._echoes_due - 1)

    def _set_problem(self, what: str | None) -> None:
        name = f"The MQTT broker {self._broker.host}:{self._broker.port}"
        problem = what and f"{name} {what}"
        if problem != self._problem:
            log.warning("%s", problem or f"{name} is connected.")
        self._problem = problem
        for camera in self.cameras:
            camera.stream.report(self, problem)
