"""Joins a node's inputs, the model and its publishers."""

from __future__ import annotations

import logging
import queue
from contextlib import contextmanager
from dataclasses import replace
from typing import Callable, Iterator

from rclpy.node import Node

from ..app.cameras import check_classes, stream_of
from ..app.settings import SiteSettings
from ..app.waiting import open_segmenter
from ..segmenter import description_of
from ..sinks.attachment import Attachment
from ..sinks.base import Painter
from ..sources.feed import FeedReader
from .calibration import Calibration
from .inputs import Inputs
from .outputs import Publishers

log = logging.getLogger("coralseg")


@contextmanager
def serving(
    node: Node, settings: SiteSettings, only_compressed: bool, scan_frame: str
) -> Iterator[Callable[[], None]]:
    """Gives a function that waits for the end, and raises its cause."""
    (camera,) = settings.cameras
    with open_segmenter(settings.model.keywords(), settings.run.wait) as segmenter:
        model = description_of(segmenter)
        check_classes(camera, model.classes)
        inputs = Inputs(node, only_compressed)
        source = FeedReader(inputs.feed, camera.source_options)
        # It waits, so that unreadable images do not end it. Calibration gives it its ground.
        stream = stream_of(segmenter, replace(camera, ground=None), source, wait=True)
        heard = " or ".join(inputs.topics)
        if camera.ground:
            heard += f", and {Calibration(node, stream, camera.ground, inputs.topic).topic}"
        publishers = Publishers(
            node, stream, inputs, Painter(camera.style), scan_frame if camera.ground else None
        )
        log.info(
            "Running %s on the %s. Listening to %s. Publishing %s.",
            settings.model.model or model.name,
            stream.health.device,
            heard,
            ", ".join(publishers.topics),
        )
        ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        Attachment(stream, publishers, on_end=ended.put)
        stream.start()

        def wait() -> None:
            failure = ended.get() or stream.error
            if failure:
                raise failure

        yield wait
