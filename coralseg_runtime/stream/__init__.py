"""Runs a source through the pipeline on background threads."""

from __future__ import annotations

from ..pipeline import Pipeline
from ..sources.base import FileSource, LiveSource
from .base import Health, Stream
from .live import LiveStream
from .ordered import OrderedStream

__all__ = ["Health", "Stream"]


def open_stream(
    pipeline: Pipeline, source: FileSource | LiveSource, color: str, wait: bool
) -> Stream:
    if isinstance(source, LiveSource):
        return LiveStream(pipeline, source, color, wait)
    return OrderedStream(pipeline, source, color, wait)
