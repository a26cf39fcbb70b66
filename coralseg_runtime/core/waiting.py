"""What --wait adds before there is a stream: waiting for a model that cannot be downloaded."""

from __future__ import annotations

import logging
import threading
import time
from typing import Any

from ..errors import DownloadError, SetupError, UsageError
from ..segmenter import Segmenter
from ..sinks.status.systemd import notify
from ..system.backoff import Backoff
from ..system.log_once import LogOnce

log = logging.getLogger("coralseg")


def open_segmenter(options: dict[str, Any], wait: bool) -> Segmenter:
    if not wait:
        return Segmenter(**options)
    once = LogOnce()

    def is_news(record: logging.LogRecord) -> bool:
        """Each attempt would repeat what the first one said."""
        return once.is_news(record.getMessage())

    backoff, is_over, pings = Backoff(), threading.Event(), None
    log.addFilter(is_news)
    try:
        while True:
            try:
                return Segmenter(wait=True, **options)
            except SetupError as error:  # status 2, or the service would reset the TPU every 5 s
                raise UsageError(str(error)) from None
            except DownloadError as error:
                notify("READY=1", f"STATUS=waiting for the model: {error}")
                if not pings:
                    log.warning("Waiting for the model. %s", error)
                    pings = threading.Thread(target=_ping, args=(is_over,), daemon=True)
                    pings.start()
                time.sleep(backoff.next_s())
    finally:
        is_over.set()
        log.removeFilter(is_news)


def _ping(is_over: threading.Event) -> None:
    """From a thread: the watchdog is armed by now, and a download or an open may outlast it."""
    while not is_over.wait(0.5):
        notify("WATCHDOG=1")
