"""Scores a lesson on pictures that were kept out of it, and draws them."""

from __future__ import annotations

import logging
import math
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

import cv2
import numpy as np

from ...imaging.fit import letterbox
from ...imaging.legend import draw_legend
from ...imaging.overlay import Tinting, count_classes
from ...model.labels.classes import Classes
from ...system.atomic import write_atomically
from ..labelled.labelled import UNLABELLED
from .base_model import Features
from .examples import Example
from .fitting import TaughtHead, fit_present, labelled_classes
from .lesson import Lesson

log = logging.getLogger("coralseg")

FEWEST_PICTURES = 3  # that show a class, for its IoU to mean anything
_FOLDS = 5
_MOST_DRAWN, _COLUMNS, _CELL_SIDE, _GAP = 12, 3, 480, 4


class Trial(NamedTuple):
    """A picture, and the head to try on it."""

    path: Path
    features: Features
    head: TaughtHead


def folds(examples: Sequence[Example], names: Sequence[str]) -> Iterator[tuple[slice, TaughtHead]]:
    """Each head learns from all but one run of pictures: neighbouring frames are too alike."""
    for fold in range(_FOLDS):
        start, stop = (edge * len(examples) // _FOLDS for edge in (fold, fold + 1))
        rest = [*examples[:start], *examples[stop:]]
        if start < stop and labelled_classes(rest, len(names)).any():
            yield slice(start, stop), fit_present(rest, names)


def held_out(lesson: Lesson) -> Iterator[Trial]:
    paths = list(lesson.examples)
    for run, head in folds(list(lesson.examples.values()), lesson.names):
        yield from (Trial(p, lesson.features[p], head) for p in paths[run] if p in lesson.features)


def tally(truth: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Rows of labelled pixels by id: where both have it, where either does, and truth's."""
    mask = np.where(truth == UNLABELLED, truth, mask)
    true, right = count_classes(truth), count_classes(np.where(truth == mask, mask, UNLABELLED))
    return np.stack([right, true + count_classes(mask) - right, true])


def iou_of(class_id: int, tallies: Iterable[np.ndarray], fewest: int = 1) -> float | None:
    """None if too few of the pictures show the class."""
    right, either, true = np.reshape([each[:, class_id] for each in tallies], (-1, 3)).T
    return float(right.sum() / either.sum()) if np.count_nonzero(true) >= fewest else None


def score(lesson: Lesson, trials: Iterable[Trial]) -> dict[str, float | None]:
    """Each class's IoU, or None where too few pictures show it."""
    tallies = [
        tally(lesson.mask(path), head.predict(features).mask(features.size_hw))
        for path, features, head in trials
    ]
    ious = {name: iou_of(i, tallies, FEWEST_PICTURES) for i, name in enumerate(lesson.names)}
    if any(ious.values()):
        _, either, true = np.sum(tallies, axis=0)
        if true[UNLABELLED] > either[:UNLABELLED].sum():
            log.warning("Most pixels are unlabelled. Only the others are scored, which flatters.")
    return ious


def write_sheet(lesson: Lesson, trials: Sequence[Trial], output: Path) -> None:
    """The overlays of some of the pictures, from first to last. Raises OSError."""
    shown = trials[:: math.ceil(len(trials) / _MOST_DRAWN)]
    first_hw = shown[0].features.size_hw
    height, width = (max(1, side * _CELL_SIDE // max(first_hw)) for side in first_hw)
    rows, columns = math.ceil(len(shown) / _COLUMNS), min(len(shown), _COLUMNS)
    sheet = np.zeros((rows * (height + _GAP), columns * (width + _GAP), 3), np.uint8)
    classes = Classes(shown[0].head.names, {})
    for n, (path, features, head) in enumerate(shown):
        tinting = Tinting(lesson.picture(path).image, classes.palette, classes.foreground, 0.5)
        overlay = head.predict(features).layers(features.size_hw, False, tinting).overlay
        assert overlay is not None
        top, left = n // _COLUMNS * (height + _GAP), n % _COLUMNS * (width + _GAP)
        sheet[top : top + height, left : left + width] = letterbox(overlay, (height, width))
    draw_legend(sheet[:height], list(zip(classes.names, classes.palette.tolist()))[1:])
    write_atomically(output, cv2.imencode(output.suffix, sheet[..., ::-1])[1].tobytes())
