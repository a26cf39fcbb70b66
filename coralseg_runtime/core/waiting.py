"""What --wait adds before there is a stream: waiting for a model that cannot be downloaded."""

from __future__ import annotations

import logging
import threading
import time
from typing import Any

from ..errors import DownloadError, SetupError, UsageError
from ..system.backoff import Backoff
from ..system.log_once import LogOnce
from ..system.service import notify, ping_until
from .segmenter import Segmenter
from .settings import Settings

log = logging.getLogger("coralseg")


def open_segmenter(settings: Settings) -> Segmenter:
    with settings.citing("labels", "palette", "cpu_model", "model", "device", "output_tensor"):
        keywords = settings.segmenter_keywords
        return _wait_for_segmenter(keywords) if settings.wait else Segmenter(**keywords)


def _wait_for_segmenter(options: dict[str, Any]) -> Segmenter:
    once = LogOnce()

    def is_news(record: logging.LogRecord) -> bool:
        """Each attempt would repeat what the first one said."""
        return once.is_news(record.getMessage())

    backoff, is_over, is_waiting = Backoff(), threading.Event(), False
    log.addFilter(is_news)
    try:
        while True:
            try:
                return Segmenter(wait=True, **options)
            except SetupError as error:  # status 2, or the service would reset the TPU every 5 s
                raise UsageError(str(error)) from None
            except DownloadError as error:
                notify("READY=1", f"STATUS=waiting for the model: {error}")
                if not is_waiting:
                    log.warning("Waiting for the model. %s", error)
                    ping_until(is_over)  # the watchdog is armed by now
                    is_waiting = True
                time.sleep(backoff.next_s())
    finally:
        is_over.set()
        log.removeFilter(is_news)
