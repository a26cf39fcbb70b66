"""The model that the strokes so far give. It is fitted when it is asked for."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Iterator, Sequence

import cv2
import numpy as np

from ....errors import InputError, UsageError
from ....model.labels.datasets import Color, distinct_color
from ...labelled.labelled import UNLABELLED
from ..base_model import BaseModel, Features
from ..checking import folds, tally
from ..examples import Example
from ..fitting import MOST_CELLS, TaughtHead, fit
from ..saving import ModelFiles, save
from .footage import MOST_CANDIDATES
from .grades import Grades, Tallies
from .work import KeptFrame, Work, decoded

_OPACITY = 0.45
_MOST_KNOWN_CELLS = 4000


def color_of(class_id: int) -> Color:
    return distinct_color(class_id) if class_id else (28, 30, 36)


class Learner:
    """Keeps what a stroke does not change. Use it from one thread."""

    def __init__(self, base: BaseModel) -> None:
        self._base = base
        self._taught = Work({}, {})  # only the pictures that have strokes
        self._ids: list[int] = []  # those that have strokes, in the model's order
        self._head: TaughtHead | None = None
        self._features: dict[bytes, Features] = {}  # by JPEG
        self._examples: dict[KeptFrame, Example] = {}
        self._glance = lru_cache(MOST_CANDIDATES)(lambda jpeg: base.features(decoded(jpeg)))
        self._live: tuple[np.ndarray, Features] | None = None
        self._tallies: Tallies = {}
        self._grading: Iterator[Tallies] = iter(())  # gives the rest of them
        self.problem: str | None = None  # why strokes of two kinds still give no model
        self.is_stopping = False  # set from any thread: to see a resumed folder can take a minute

    def colored_frame(self, work: Work, number: int) -> np.ndarray:
        frame = work.frame(number)
        features = self._features_of(frame)  # at once, so that the first strokes need not wait
        self._learn(work)
        return self._colored(frame.image(), features) if self._head else frame.image()

    def colored_live(self, work: Work, image: np.ndarray) -> np.ndarray:
        self._learn(work)
        if not self._head:
            return image
        if not self._live or self._live[0] is not image:
            self._live = image, self._base.features(image)
        return self._colored(*self._live)

    def ready_head(self, work: Work) -> TaughtHead:
        """Raises UsageError if the strokes give no model of every class."""
        for class_id, name in work.names.items():
            if class_id not in work.painted:
                raise UsageError(f"“{name}” has no strokes. Paint some, or remove it.")
        self._learn(work)
        if not self._head:
            raise UsageError(self.problem or "Paint what it should learn, and something else too.")
        return self._head

    def save(self, work: Work, output: Path) -> ModelFiles:
        head = self.ready_head(work)
        return save(self._base, head, output, [(0, 0, 0), *map(color_of, self._ids[1:])])

    def grade_more(self, work: Work) -> Grades | None:
        """None until it is done. Each call takes one fit, so that colours need not wait for all."""
        self._learn(work)
        more = next(self._grading, None)
        self._tallies.update(more or {})
        return Grades(work, self._tallies) if more is None else None

    def doubt(self, work: Work, jpeg: bytes) -> float:
        kept = [self._features_of(frame) for frame in work.frames.values()]
        return doubt(self._glance(jpeg), kept) if kept else 0.0

    def _learn(self, work: Work) -> None:
        frames = {number: frame for number, frame in sorted(work.frames.items()) if frame.painted}
        taught = Work(work.names, frames if len(work.painted) > 1 else {})
        if taught == self._taught:
            return
        ids = sorted(work.painted | {0})
        known = self._examples if ids == self._ids else {}
        examples = {f: known.get(f) or self._example(f, ids) for f in taught.frames.values()}
        names = ["background", *(work.names[i] for i in ids[1:])]
        # Thinned as labelled pictures are, so that --images makes the same model of the folder.
        random = np.random.RandomState(0)
        thinned = [
            examples[frame].thinned(MOST_CELLS // len(frames), random)
            for frame in taught.frames.values()
        ]
        try:
            self._head, self.problem = fit(thinned, names) if thinned else None, None
        except InputError:
            self._head = None
            self.problem = "Some strokes are too thin to learn from. Use a wider brush."
        jpegs = {frame.jpeg for frame in work.frames.values()}
        self._features = {jpeg: each for jpeg, each in self._features.items() if jpeg in jpegs}
        self._taught, self._ids, self._examples = taught, ids, examples
        self._tallies, self._grading = {}, self._held_out(thinned if self._head else [], names)

    def _held_out(self, examples: list[Example], names: list[str]) -> Iterator[Tallies]:
        numbers, ids = list(self._taught.frames), np.array(self._ids, np.uint8)
        for run, head in folds(examples, names):
            tallies = {}
            for number in numbers[run]:
                frame = self._taught.frames[number]
                features = self._features_of(frame)
                mask = head.predict(features).mask(features.size_hw)
                tallies[number] = tally(frame.mask(), ids.take(mask))
            yield tallies

    def _example(self, frame: KeptFrame, ids: list[int]) -> Example:
        places = np.full(256, UNLABELLED, np.uint8)
        places[ids] = range(len(ids))
        return Example.of(self._features_of(frame), cv2.LUT(frame.mask(), places), len(ids))

    def _features_of(self, frame: KeptFrame) -> Features:
        if self.is_stopping:
            raise UsageError("coralseg is stopping.")
        if frame.jpeg not in self._features:
            self._features[frame.jpeg] = self._base.features(frame.image(), with_decoys=True)
        return self._features[frame.jpeg]

    def _colored(self, image: np.ndarray, features: Features) -> np.ndarray:
        assert self._head
        mask = self._head.predict(features).mask(features.size_hw)
        colors = np.array([color_of(class_id) for class_id in self._ids], np.uint8)
        tinted = cv2.addWeighted(image, 1 - _OPACITY, colors.take(mask, axis=0), _OPACITY, 0)
        return cv2.copyTo(tinted, mask, image.copy())


def doubt(new: Features, known: Sequence[Features]) -> float:
    """The mean cosine distance from a cell of `new` to the nearest cell of `known`.

    A model is unsure of what it has not been shown, however firm its scores are there.
    """
    step = max(3, len(known) * len(_cells(new)) // _MOST_KNOWN_CELLS)
    theirs = np.concatenate([_cells(each)[::step] for each in known]).astype(np.float32)
    centre = theirs.mean(axis=0)
    likeness = _directions(_cells(new)[::2] - centre) @ _directions(theirs - centre).T
    return 1 - float(likeness.max(axis=1).mean())


def _cells(features: Features) -> np.ndarray:
    return features.grid.values.reshape(-1, features.grid.values.shape[2])


def _directions(cells: np.ndarray) -> np.ndarray:
    return cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-6)
