"""Scores a lesson on pictures that were kept out of it, and draws them."""

from __future__ import annotations

import logging
import math
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

import cv2
import numpy as np

from ...drawing.legend import draw_legend
from ...imaging.fit import letterbox
from ...imaging.overlay import Tinting, count_classes
from ...labels.classes import Classes
from ...sources.pictures import read_picture
from ...system.atomic import write_atomically
from ..eval.labelled import UNLABELLED
from .base_model import Features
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


def held_out(lesson: Lesson) -> Iterator[Trial]:
    """Each head learns from all but one run of pictures: neighbouring frames are too alike."""
    paths = list(lesson.examples)
    for fold in range(_FOLDS):
        run = paths[fold * len(paths) // _FOLDS : (fold + 1) * len(paths) // _FOLDS]
        rest = [example for path, example in lesson.examples.items() if path not in run]
        tried = [path for path in run if path in lesson.features]
        if tried and labelled_classes(rest, len(lesson.names)).any():
            head = fit_present(rest, lesson.names)
            yield from (Trial(path, lesson.features[path], head) for path in tried)


def score(lesson: Lesson, trials: Iterable[Trial]) -> dict[str, float | None]:
    """Each class's IoU, or None where too few pictures show it."""
    right, either, pictures = np.zeros((3, 256), np.int64)
    unlabelled = 0
    for path, features, head in trials:
        truth, mask = lesson.mask(path), head.predict(features).mask(features.size_hw)
        mask[truth == UNLABELLED] = UNLABELLED
        true, agreed = (
            count_classes(truth),
            count_classes(np.where(truth == mask, mask, UNLABELLED)),
        )
        right += agreed
        either += true + count_classes(mask) - agreed
        pictures += true > 0
        unlabelled += true[UNLABELLED]
    ious = {
        name: float(right[i] / either[i]) if pictures[i] >= FEWEST_PICTURES else None
        for i, name in enumerate(lesson.names)
    }
    if unlabelled > either[:UNLABELLED].sum() and any(ious.values()):
        log.warning("Most pixels are unlabelled. Only the others are scored, which flatters.")
    return ious


def write_sheet(trials: Sequence[Trial], output: Path) -> None:
    """The overlays of some of the pictures, from first to last. Raises OSError."""
    shown = trials[:: math.ceil(len(trials) / _MOST_DRAWN)]
    first_hw = shown[0].features.size_hw
    height, width = (max(1, side * _CELL_SIDE // max(first_hw)) for side in first_hw)
    rows, columns = math.ceil(len(shown) / _COLUMNS), min(len(shown), _COLUMNS)
    sheet = np.zeros((rows * (height + _GAP), columns * (width + _GAP), 3), np.uint8)
    classes = Classes(shown[0].head.names, {})
    for n, (path, features, head) in enumerate(shown):
        tinting = Tinting(read_picture(path), classes.palette, classes.foreground, 0.5)
        overlay = head.predict(features).layers(features.size_hw, False, tinting).overlay
        assert overlay is not None
        top, left = n // _COLUMNS * (height + _GAP), n % _COLUMNS * (width + _GAP)
        sheet[top : top + height, left : left + width] = letterbox(overlay, (height, width))
    draw_legend(sheet[:height], list(zip(classes.names, classes.palette.tolist()))[1:])
    write_atomically(output, cv2.imencode(output.suffix, sheet[..., ::-1])[1].tobytes())
