"""What waits for the broker, in bounded memory. Any thread may put, and one takes."""

from __future__ import annotations

import json
import logging
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from .broker import Message

log = logging.getLogger("coralseg")

_FIGURES_S = 5.0  # between messages that differ only in coverage or fps
_REPEAT_S = 60.0  # between messages that do not differ
_MOST_CHANGES = 16  # that wait for one topic

_MOST_FRAMES = 5000  # whose events wait
_MOST_PICTURE_BYTES = 16_000_000
_LONGEST_WAIT_S = 600.0  # after that, an alert would only mislead
_BATCH_BYTES = 100_000  # so that states and keep-alives get their turn on a slow link
_MOST_TRIES = 2  # for a picture, since a broker hangs up on one that is too large for it


class StateOutbox:
    """Retained states. After an outage only the present ones matter."""

    def __init__(self) -> None:
        self._waiting: dict[str, deque[str]] = {}
        self._last: dict[str, tuple[float, object, object]] = {}
        self._lock = threading.Lock()

    def report(
        self, topic: str, state: dict[str, Any], figures: dict[str, Any], **more: Any
    ) -> None:
        """A new state goes at once, and new figures at a modest rate."""
        with self._lock:
            now = time.monotonic()
            sent_at, last_state, last_figures = self._last.get(topic, (now, None, None))
            pause_s = _REPEAT_S if figures == last_figures else _FIGURES_S
            if state != last_state or now - sent_at >= pause_s:
                self._last[topic] = now, state, figures
                payloads = self._waiting.setdefault(topic, deque(maxlen=_MOST_CHANGES))
                payloads.append(json.dumps({**state, **figures, **more}))

    def report_all_again(self) -> None:
        with self._lock:
            self._last.clear()

    def take(self) -> list[Message]:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        return [Message(topic, text) for topic, texts in waiting.items() for text in texts]


@dataclass
class _Parcel:
    """One frame's events, behind their picture."""

    picture: Message | None
    events: list[Message]
    since: float = field(default_factory=time.monotonic)
    tries: int = 0

    @property
    def messages(self) -> list[Message]:
        return [self.picture, *self.events] if self.picture else self.events

    @property
    def picture_bytes(self) -> int:
        return len(self.picture.payload) if self.picture else 0

    def drop_picture(self) -> None:
        """An empty one goes instead, or the events would be shown with an earlier picture."""
        self.picture = self.picture and self.picture._replace(payload=b"")


class EventOutbox:
    """Events, in their order. Each stays until the broker has confirmed it."""

    def __init__(self) -> None:
        self._waiting: deque[_Parcel] = deque()
        self._sent: list[_Parcel] = []  # but not confirmed
        self._lost = 0  # events, since that was last said
        self._lock = threading.Lock()

    def __len__(self) -> int:
        with self._lock:
            return sum(len(parcel.events) for parcel in (*self._sent, *self._waiting))

    def put(self, picture: Message | None, events: list[Message]) -> None:
        with self._lock:
            self._waiting.append(_Parcel(picture, events))
            if len(self._waiting) > _MOST_FRAMES:
                self._lost += len(self._waiting.popleft().events)
            room = _MOST_PICTURE_BYTES
            for parcel in reversed(self._waiting) if picture else ():
                room -= parcel.picture_bytes
                if room < 0:
                    parcel.drop_picture()

    def next_batch(self) -> list[Message]:
        """The same again, unless `confirm` was called."""
        with self._lock:
            self._waiting.extendleft(reversed(self._sent))
            self._sent, size = [], 0
            while self._waiting and size < _BATCH_BYTES:
                parcel = self._waiting.popleft()
                if time.monotonic() - parcel.since > _LONGEST_WAIT_S:
                    self._lost += len(parcel.events)
                    continue
                if parcel.tries == _MOST_TRIES and parcel.picture_bytes:
                    log.warning(
                        "The MQTT broker does not take a snapshot of %d kB, so its event goes "
                        "without. Raise the broker's limit on a message's size.",
                        parcel.picture_bytes // 1000,
                    )
                    parcel.drop_picture()
                parcel.tries += 1
                self._sent.append(parcel)
                size += sum(len(message.payload) for message in parcel.messages)
            lost, self._lost = self._lost, 0
        if lost:
            log.warning("The MQTT broker was away too long for %d events, which are lost.", lost)
        return [message for parcel in self._sent for message in parcel.messages]

    def confirm(self) -> None:
        with self._lock:
            self._sent = []
