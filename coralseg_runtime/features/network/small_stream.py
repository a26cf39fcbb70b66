"""Whether a camera's second, smaller stream would do, and where the common makes keep it."""

from __future__ import annotations

import re

import numpy as np

from ...frames.frame import Size
from ...frames.raw import RawFrame
from ...frames.view import Window

_ENOUGH_READS = 8
_LEAST_PIXELS = 1280 * 720  # a stream with fewer is the small one
# A make, the path of its main stream, and that of its small one
_MAKES = (
    ("Hikvision", r"/Streaming/Channels/(\d+)01\b", r"/Streaming/Channels/\g<1>02"),
    (
        "Dahua or Amcrest",
        r"/cam/realmonitor\?channel=(\d+)",
        r"/cam/realmonitor?channel=\1&subtype=1",
    ),
    ("Reolink", r"/(?:h26[45])?Preview_(\d+)_main", r"/h264Preview_\1_sub"),
    ("Tapo or VIGI", r"/stream1\b", "/stream2"),
    ("Axis", r"/axis-media/media\.amp", "/axis-media/media.amp?resolution=640x360"),
    ("Uniview", r"/media/video1\b", "/media/video2"),
    ("Foscam", r"/videoMain\b", "/videoSub"),
)


class Demand:
    """The size at which frames are really read, by the model, the outputs and the user's code."""

    def __init__(self) -> None:
        self.most_hw, self._small_reads = (0, 0), 0  # since the last large one

    @property
    def is_low(self) -> bool:
        """For a while now, half the rows and half the columns would have done."""
        return self._small_reads >= _ENOUGH_READS

    def note(self, size_hw: Size, window: Window, least_hw: Size) -> None:
        rows, columns = (
            whole * least // part for whole, least, part in zip(size_hw, least_hw, window.size_hw)
        )
        height, width = size_hw
        if 2 * rows > height or 2 * columns > width or height * width < _LEAST_PIXELS:
            self.most_hw, self._small_reads = (0, 0), 0
        else:
            self.most_hw = max(rows, self.most_hw[0]), max(columns, self.most_hw[1])
            self._small_reads += 1


class NotedFrame(RawFrame):
    demand: Demand

    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        self.demand.note(self.size_hw, window, least_hw)
        return super().picture(window, least_hw, color)


def where_to_find(url: str) -> str:
    """Nothing of `url` is repeated but a channel's number, as any other part may be a secret."""
    for make, main, small in _MAKES:
        found = re.search(main, url.rpartition("@")[2], re.IGNORECASE)
        if found:
            return f"On a camera from {make}, its path is likely {found.expand(small)}"
    return "Its manual has the path, often under the name sub stream"
