"""What has been painted so far, as a value that each edit replaces."""

from __future__ import annotations

import csv
import io
import zlib
from typing import NamedTuple, Sequence

import cv2
import numpy as np

from ....errors import UsageError
from ....model.labels.entry import plain
from ....model.labels.formats import parse_labels
from ....system.values import as_cell
from ...labelled.class_names import object_names
from ...labelled.labelled import UNLABELLED
from ..fitting import MOST_TAUGHT

MOST_FRAMES = 200  # all are held in memory, with their features
LONGEST_NAME = 40
_SUBPIXEL_BITS = 4


class KeptFrame(NamedTuple):
    """Compressed, so that the steps that undo keeps are small."""

    jpeg: bytes
    strokes: bytes  # a grey PNG of class ids
    painted: frozenset[int]  # the ids in it

    @classmethod
    def of(cls, jpeg: bytes, mask: np.ndarray) -> KeptFrame:
        ids = np.flatnonzero(np.bincount(mask.ravel())[:UNLABELLED]).tolist()
        return cls(jpeg, cv2.imencode(".png", mask)[1].tobytes(), frozenset(ids))

    @property
    def picture_tag(self) -> int:
        """Tells it from another picture that has had its number."""
        return zlib.crc32(self.jpeg)

    @property
    def strokes_tag(self) -> int:
        return zlib.crc32(self.strokes)

    def image(self) -> np.ndarray:
        return decoded(self.jpeg)

    def mask(self) -> np.ndarray:
        return _decoded(self.strokes, cv2.IMREAD_GRAYSCALE)


class Work(NamedTuple):
    """A wrong edit raises UsageError, in words for the page."""

    names: dict[int, str]  # by id, without the background, which is 0
    frames: dict[int, KeptFrame]  # by number

    @property
    def painted(self) -> set[int]:
        return {class_id for frame in self.frames.values() for class_id in frame.painted}

    def frame(self, number: int, picture_tag: int | None = None) -> KeptFrame:
        if number not in self.frames or picture_tag not in (None, self.frames[number].picture_tag):
            raise UsageError("That picture has been removed.")
        return self.frames[number]

    def with_frame(self, jpeg: bytes) -> Work:
        if len(self.frames) >= MOST_FRAMES:
            raise UsageError(f"{MOST_FRAMES} pictures is the most. Remove one that adds little.")
        blank = np.full(decoded(jpeg).shape[:2], UNLABELLED, np.uint8)
        return _with(self, max(self.frames, default=0) + 1, KeptFrame.of(jpeg, blank))

    def without_frame(self, number: int) -> Work:
        return Work(self.names, {n: frame for n, frame in self.frames.items() if n != number})

    def with_stroke(
        self, number: int, class_id: int, width: float, points: Sequence[Sequence[float]]
    ) -> Work:
        """In shares of the frame, with `width` of its longer side. UNLABELLED erases."""
        if class_id not in (0, UNLABELLED, *self.names):
            raise UsageError("That name has been removed. Choose another.")
        frame = self.frame(number)
        mask = frame.mask()
        line = np.array([points[0], *points]) * mask.shape[::-1] - 0.5  # twice, so a tap is a dot
        fixed = np.round(line * 2**_SUBPIXEL_BITS).astype(np.int32)
        thickness = max(1, round(width * max(mask.shape)))
        cv2.polylines(mask, [fixed], False, (class_id,), thickness, cv2.LINE_8, _SUBPIXEL_BITS)
        return _with(self, number, KeptFrame.of(frame.jpeg, mask))

    def with_name(self, typed: str, class_id: int | None = None) -> Work:
        """A new class, or with its id a new name for one."""
        name = " ".join(typed.split())
        if class_id is None:
            if len(self.names) >= MOST_TAUGHT:
                raise UsageError(f"It can learn {MOST_TAUGHT} things at most. Remove one first.")
            class_id = min(set(range(1, UNLABELLED)) - set(self.names))
        elif class_id not in self.names:
            raise UsageError("That name has been removed. Add it again.")
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise UsageError(f"A name has 1 to {LONGEST_NAME} letters, such as floor.")
        if as_cell(name) != name:  # the names are kept in a CSV file
            raise UsageError(f"A name cannot begin with “{name[0]}”. Begin with a letter.")
        taken = [plain(other) for i, other in self.names.items() if i != class_id]
        if plain(name) in taken:
            raise UsageError(f"There is a “{name}” already. Choose another name.")
        if not object_names([name]):
            raise UsageError(f"“{name}” is what “Something else” is for. Choose another name.")
        work = Work(dict(sorted({**self.names, class_id: name}.items())), self.frames)
        if "," in name or not _names_read_back(work):  # --classes splits at commas
            raise UsageError("Use a shorter name, without commas or other punctuation.")
        return work

    def without_class(self, class_id: int) -> Work:
        if class_id not in self.names:
            raise UsageError("That name has been removed already.")
        work = Work({i: name for i, name in self.names.items() if i != class_id}, self.frames)
        for number, frame in self.frames.items():
            if class_id in frame.painted:
                mask = frame.mask()
                mask[mask == class_id] = UNLABELLED
                work = _with(work, number, KeptFrame.of(frame.jpeg, mask))
        return work

    def names_as_csv(self) -> str:
        text = io.StringIO()
        rows = [("Pixel Value", "Class"), (0, "background"), *self.names.items()]
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()


def _with(work: Work, number: int, frame: KeptFrame) -> Work:
    return Work(work.names, {**work.frames, number: frame})


def _names_read_back(work: Work) -> bool:
    try:
        entries = parse_labels(work.names_as_csv(), ".csv", None)
    except ValueError:
        return False
    return {i: entry.name for i, entry in entries.items() if i} == work.names


def shrunk(image: np.ndarray, longest_side: int) -> np.ndarray:
    share = longest_side / max(image.shape[:2])
    if share >= 1:
        return image
    size_wh = [max(1, round(side * share)) for side in image.shape[1::-1]]
    return cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA)


def as_jpeg(image: np.ndarray, quality: int = 95) -> bytes:
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decoded(jpeg: bytes) -> np.ndarray:
    return cv2.cvtColor(_decoded(jpeg, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def _decoded(content: bytes, mode: int) -> np.ndarray:
    image = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
    assert image is not None  # made here, or checked when its folder was opened
    return image
