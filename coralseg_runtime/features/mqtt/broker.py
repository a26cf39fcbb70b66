"""An MQTT broker's address, and one connection to it."""

from __future__ import annotations

import contextlib
import os
import re
import ssl
from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple, Sequence
from urllib.parse import unquote

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from ...errors import UsageError

_KEEPALIVE_S = 10  # a broker gives us up after 1.5 times this, and we it after twice
_LOOK_S = 0.05  # the longest wait for the network, before looking for news
# The password is greedy, since people leave @, / and # in it.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>mqtts?)://)?(?:(?P<user>[^:/]+)(?::(?!//)(?P<password>.*))?@)?"
    r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?/?",
    re.IGNORECASE,
)
_NO_HOST = re.compile(r"\d+|true|false|yes|no|on|off", re.IGNORECASE)  # a port, or a switch


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    user: str | None
    password: str | None = field(repr=False)
    is_secure: bool

    @classmethod
    def at(cls, url: str) -> Broker:
        match = _ADDRESS.fullmatch(url) if url.isprintable() and len(url) < 4096 else None
        if not match or _NO_HOST.fullmatch(url) or not 0 < int(match["port"] or 1) < 65_536:
            raise UsageError(  # without the value, in which a password could be anywhere
                "--mqtt takes mqtt://[USER:PASSWORD@]HOST[:PORT], or mqtts://... for TLS."
            )
        is_secure = (match["scheme"] or "").lower() == "mqtts"
        port = int(match["port"] or (8883 if is_secure else 1883))
        user, password = (match[part] and unquote(match[part]) for part in ("user", "password"))
        return cls(match["host"].strip("[]"), port, user, password, is_secure)

    def tls(self, ca_file: str | None) -> ssl.SSLContext | None:
        if ca_file and not self.is_secure:
            raise UsageError("--mqtt-ca is for TLS. Start the broker's address with mqtts://.")
        try:
            trusted = ca_file and os.path.expanduser(ca_file)
            return ssl.create_default_context(cafile=trusted) if self.is_secure else None
        except OSError as error:
            cause = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise UsageError(f"Cannot use {ca_file}: {cause}. Give the CA's PEM file.") from None


class Message(NamedTuple):
    topic: str
    payload: str | bytes  # an empty one removes what is retained
    retain: bool = True


class BrokerError(Exception):
    """Its text goes on from "The MQTT broker HOST:PORT", with the remedy."""


class Connection:
    """For one thread. Each has a new client, so that none sends what an earlier one left over."""

    def __init__(
        self,
        broker: Broker,
        tls: ssl.SSLContext | None,
        client_id: str,
        will: tuple[str, str],
        on_message: Callable[[MQTTMessage], None],
    ) -> None:
        self._unconfirmed = 0
        self._refusal: str | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False
        )
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_message = lambda _client, _data, message: on_message(message)
        client.will_set(*will, qos=1, retain=True)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if tls:
            client.tls_set_context(tls)
        try:
            client.connect(broker.host, broker.port, _KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            raise BrokerError(
                f"is not trusted: {error.verify_message.rstrip('.')}. Give its CA with --mqtt-ca, "
                "use the name on its certificate, and check this machine's clock."
            ) from None
        except (OSError, UnicodeError) as error:
            cause = (
                getattr(error, "reason", None) or getattr(error, "strerror", None) or "no answer"
            )
            raise BrokerError(
                f"cannot be reached: {cause}. Check that it runs, and the address and its scheme."
            ) from None

    @property
    def is_up(self) -> bool:
        return self._client.is_connected()

    def send(self, messages: Sequence[Message]) -> None:
        """In this order. Returns once the broker has confirmed them all."""
        for topic, payload, retain in messages:
            self._unconfirmed += 1
            self._client.publish(topic, payload, qos=1, retain=retain)
        while self._unconfirmed:
            self.exchange()

    def subscribe(self, filters: list[str]) -> None:
        self._client.subscribe([(topic, 0) for topic in filters])

    def unsubscribe(self, filters: list[str]) -> None:
        self._client.unsubscribe(filters)

    def exchange(self) -> None:
        """Send and receive, waiting a moment for something to come."""
        was_up = self.is_up
        has_failed = self._client.loop(_LOOK_S)
        if self._refusal:
            raise BrokerError(f"refused us: {self._refusal}. Check the user and the password.")
        if has_failed and was_up:
            raise BrokerError("was lost. Check that it runs, and the network.")
        if has_failed:
            raise BrokerError("does not answer. Check that it runs, and whether it wants mqtts://.")

    def close(self, politely: bool = False) -> None:
        """Unless it is polite, the broker publishes the last will."""
        if politely:
            self._client.disconnect()
        socket = self._client.socket()
        if socket:
            with contextlib.suppress(OSError):
                socket.close()
        # Without this cycle of references, the client and its sockets are freed at once.
        self._client.on_connect = self._client.on_publish = None

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        self._refusal = str(reason) if reason.is_failure else None

    def _on_publish(self, *_: Any) -> None:
        self._unconfirmed -= 1
