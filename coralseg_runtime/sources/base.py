"""The two kinds of source: live ones, where the newest frame wins, and files, read in order."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Generator, Iterator, NamedTuple

import cv2
import numpy as np

from ..errors import InputError

STALL_S = 3.0  # a live source that gives no frame for this long counts as lost


class Picture(NamedTuple):
    image: np.ndarray
    color: str
    captured_at: float
    path: str | None = None
    position_s: float | None = None


def in_color(picture: Picture, color: str) -> np.ndarray:
    return (
        picture.image if picture.color == color else cv2.cvtColor(picture.image, cv2.COLOR_RGB2BGR)
    )


class LiveSource(ABC):
    name: str  # for messages, so without any password

    @abstractmethod
    def pictures(self) -> Generator[Picture, None, None]:
        """Connect, and yield frames until SourceError says why there are no more."""

    def interrupt(self) -> None:  # noqa: B027
        """Called from another thread, to end a wait in `pictures` if that can be done."""


class FileSource(ABC):
    paths: list[Path]
    count: int | None  # of frames, if known
    fps: float | None = None  # None for still pictures

    @abstractmethod
    def pictures(self) -> Iterator[Picture | InputError]:
        """Every frame, with an error in the place of a picture that cannot be read."""
