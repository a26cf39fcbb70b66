"""A folder of events, each a JPEG and a JSON record, that may be held under a size."""

from __future__ import annotations

import contextlib
import errno
import json
import math
import os
import re
import secrets
import tempfile
import threading
import time
from collections import OrderedDict
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ...system.atomic import PARTIAL_NAME, write_atomically

# The number gives the order, since a board's clock may be wrong. The random end keeps names apart
# even after the folder is emptied.
_ID = r"\d{8,15}_\d{8}T\d{6}Z_[A-Za-z0-9_-]*_[0-9a-f]{8}"
_FILE = re.compile(rf"({_ID})\.(jpg|json)")
_PARTIAL = re.compile(rf"{PARTIAL_NAME}|\.{_ID}\.(jpg|json)\.partial")  # the second is 0.1.0's
_SUMMARY_KEYS = ("camera", "zone", "time", "coverage")
_NEWER_KEYS = ("kind", "label", "track_id")  # which earlier releases did not write
_LATEST_S = 2e11  # in a year of four digits
_RECOUNT_S = 600.0  # people and other services also add and remove events


class EventFolder:
    """One thread adds events, and any may read them. Methods that write raise OSError."""

    def __init__(self, path: Path, most_bytes: int | None) -> None:
        """Without `most_bytes`, no event is removed."""
        self.path, self._most_bytes = path, math.inf if most_bytes is None else most_bytes
        self._sizes: OrderedDict[str, int] = OrderedDict()  # by id, the oldest first
        self._total = self._number = 0
        self._recount_at = 0.0
        self._lock = threading.Lock()
        self._summary = lru_cache(maxsize=256)(self._read_summary)
        self._labels: dict[str, str | None] = {}  # by id: a rare class would have all read again

    def tidy(self) -> None:
        """Learn what earlier runs left, and hold it to the limit."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._recount()
        self._make_room(0, spared=1)
        tempfile.TemporaryFile(dir=self.path).close()  # a read-only disk shows now, not days later

    def add(self, record: dict[str, Any], jpeg: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if time.monotonic() >= self._recount_at:
            self._recount()
        self._number += 1
        when = _stamp(record["time"])
        what = f"{_in_id(record['camera'])}_{_in_id(record['zone'])}"
        event_id = f"{self._number:08d}_{when}_{what}_{secrets.token_hex(4)}"
        text = json.dumps({"id": event_id, **record, "snapshot": f"{event_id}.jpg"}) + "\n"
        self._make_room(len(jpeg) + len(text), spared=0)
        try:  # the record last, so that whoever sees it also finds its picture
            write_atomically(self.path / f"{event_id}.jpg", jpeg, durable=True)
            write_atomically(self.path / f"{event_id}.json", text.encode(), durable=True)
        except OSError:
            with contextlib.suppress(OSError):
                self._remove(event_id)
            raise
        with self._lock:
            self._sizes[event_id] = len(jpeg) + len(text)
            self._total += self._sizes[event_id]

    def recent(
        self,
        limit: int,
        before: str | None = None,
        camera: str | None = None,
        times: tuple[float, float] = (0, math.inf),
        zone: str | None = None,
        label: str | None = None,
    ) -> list[dict[str, Any]]:
        """The newest first, of those older than the id `before` and from one time until another.

        Raises ValueError if `before` is no id, or a time is NaN.
        """
        below = math.inf if before is None else _number_of(before)
        first, last = map(_stamp, times)
        start = "" if camera is None else f"{_in_id(camera)}_"
        end = "" if zone is None else f"_{_in_id(zone)}_"

        def may_fit(event_id: str) -> bool:  # by its name, so that few records need be read
            number, when, what = event_id.split("_", 2)
            is_wanted = int(number) < below and first <= when <= last and what.startswith(start)
            is_wanted &= what[:-8].endswith(end) and label in (
                None,
                self._labels.get(event_id, label),
            )
            return is_wanted and os.path.isfile(self.path / f"{event_id}.jpg")

        with self._lock:
            ids = list(self._sizes)
        wanted = {"camera": camera, "zone": zone, "label": label}
        found = (
            dict(summary)
            for summary in map(self._summary, filter(may_fit, reversed(ids)))
            if summary
            and all(value in (None, summary[key]) for key, value in wanted.items())
            and times[0] <= summary["time"] < times[1]
        )
        return list(islice(found, max(0, limit)))

    def snapshot(self, event_id: str) -> bytes | None:
        path = self.path / f"{event_id}.jpg"
        try:
            is_ours = event_id in self._sizes and not path.is_symlink()
            return path.read_bytes() if is_ours else None
        except OSError:
            return None

    def _read_summary(self, event_id: str) -> dict[str, Any] | None:
        try:
            record = json.loads((self.path / f"{event_id}.json").read_bytes())
            summary = {key: record[key] for key in _SUMMARY_KEYS}
            summary.update((key, record.get(key)) for key in _NEWER_KEYS)
            self._labels[event_id] = summary["label"]
            return {**summary, "id": event_id, "time": float(record["time"])}
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _recount(self) -> None:
        sizes: dict[str, int] = {}
        with os.scandir(self.path) as entries:
            for entry in entries:
                match = _FILE.fullmatch(entry.name)
                with contextlib.suppress(FileNotFoundError):
                    if match and entry.is_file(follow_symlinks=False):
                        sizes[match[1]] = sizes.get(match[1], 0) + entry.stat().st_size
                    elif _PARTIAL.fullmatch(entry.name):  # left by a power cut
                        os.unlink(entry.path)
        ids = sorted(sizes, key=lambda event_id: (_number_of(event_id), event_id))
        with self._lock:
            self._sizes = OrderedDict((event_id, sizes[event_id]) for event_id in ids)
            self._total = sum(sizes.values())
        self._labels = {key: label for key, label in self._labels.copy().items() if key in sizes}
        self._number = max([self._number, *map(_number_of, ids[-1:])])
        self._recount_at = time.monotonic() + _RECOUNT_S

    def _make_room(self, needed: int, spared: int) -> None:
        while len(self._sizes) > spared and self._total + needed > self._most_bytes:
            oldest = next(iter(self._sizes))
            self._remove(oldest)
            with self._lock:
                self._total -= self._sizes.pop(oldest)

    def _remove(self, event_id: str) -> None:
        for path in (self.path / f"{event_id}.json", self.path / f"{event_id}.jpg"):
            if path.is_file() and not path.is_symlink():
                path.unlink()


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def _stamp(seconds: float) -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(min(max(seconds, 0), _LATEST_S)))


def _in_id(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", name[:32])


def _number_of(event_id: str) -> int:
    return int(event_id.partition("_")[0])
