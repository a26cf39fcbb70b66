"""The model that the strokes so far give. It is fitted when it is asked for."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from ....errors import InputError, UsageError
from ....labels.datasets import Color, distinct_color
from ...eval.labelled import UNLABELLED
from ..base_model import BaseModel, Features
from ..examples import Example
from ..fitting import MOST_CELLS, TaughtHead, fit
from ..saving import save
from .work import KeptFrame, Work

_OPACITY = 0.45


def color_of(class_id: int) -> Color:
    return distinct_color(class_id) if class_id else (28, 30, 36)


class Learner:
    """Keeps what a stroke does not change. Use it from one thread."""

    def __init__(self, base: BaseModel) -> None:
        self._base = base
        self._work = Work({}, {})
        self._ids: list[int] = []  # those that have strokes, in the model's order
        self._head: TaughtHead | None = None
        self._features: dict[bytes, Features] = {}  # by JPEG
        self._examples: dict[KeptFrame, Example] = {}
        self._live: tuple[np.ndarray, Features] | None = None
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

    def save(self, work: Work, output: Path) -> list[Path]:
        for class_id, name in work.names.items():
            if class_id not in work.painted:
                raise UsageError(f"“{name}” has no strokes. Paint some, or remove it.")
        self._learn(work)
        if not self._head:
            raise UsageError(self.problem or "Paint what it should learn, and something else too.")
        return list(
            save(self._base, self._head, output, [(0, 0, 0), *map(color_of, self._ids[1:])])
        )

    def _learn(self, work: Work) -> None:
        if work is self._work:
            return
        ids = sorted(work.painted | {0})
        known = self._examples if ids == self._ids else {}
        frames = [frame for _, frame in sorted(work.frames.items()) if frame.painted]
        frames = frames if len(work.painted) > 1 else []
        examples = {frame: known.get(frame) or self._example(frame, ids) for frame in frames}
        names = ["background", *(work.names[i] for i in ids[1:])]
        try:
            self._head = self._fit([examples[frame] for frame in frames], names) if frames else None
            self.problem = None
        except InputError as error:
            self._head, self.problem = None, str(error)
        jpegs = {frame.jpeg for frame in work.frames.values()}
        self._features = {jpeg: each for jpeg, each in self._features.items() if jpeg in jpegs}
        self._work, self._ids, self._examples = work, ids, examples

    def _fit(self, examples: list[Example], names: list[str]) -> TaughtHead:
        """Thinned as labelled pictures are, so that --images makes the same model of the folder."""
        random = np.random.RandomState(0)
        thinned = [example.thinned(MOST_CELLS // len(examples), random) for example in examples]
        return fit(thinned, names)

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
