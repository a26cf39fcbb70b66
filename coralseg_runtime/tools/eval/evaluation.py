"""Scores masks against ground truth or against the CPU twin's, one picture at a time."""

from __future__ import annotations

import itertools
import logging
from pathlib import Path
from typing import Any, Callable, Container, Iterable

import numpy as np

from ...errors import InputError
from ...model.description import Description
from ...segmenter import Segmenter
from .ground_truth import IGNORE, Numbering, TruthReader
from .numbering import explain

log = logging.getLogger("coralseg")

_NORMALIZATIONS = ("0:1", "-1:1", "0:255", "imagenet")


class Scores:
    """A confusion matrix, so memory does not grow with the number of pictures."""

    def __init__(self, labels: list[str]) -> None:
        self._labels = labels
        self._confusion = np.zeros((256, 256), np.int64)
        self._devices: set[str] = set()
        self._pictures = 0

    def add(self, truth: np.ndarray, mask: np.ndarray, device: str) -> None:
        pairs = truth.astype(np.uint16) << 8 | mask
        self._confusion += np.bincount(pairs.ravel(), minlength=256 * 256).reshape(256, 256)
        self._devices.add(device)
        self._pictures += 1

    def hint(self, first_id: int = 0) -> str | None:
        return explain(self._scored(), self._labels, first_id)

    def report(self, unscored: Container[int] = ()) -> dict[str, Any]:
        confusion = self._scored()
        right = confusion.diagonal()
        either = confusion.sum(axis=0) + confusion.sum(axis=1) - right
        ious: dict[str, float] = {}
        for i, name in enumerate(self._labels):
            if either[i] and i not in unscored:
                ious[f"{name} ({i})" if name in ious else name] = float(right[i] / either[i])
        return {
            "pictures": self._pictures,
            "device": "+".join(sorted(self._devices)),
            "pixel_accuracy": float(right.sum() / confusion.sum()),
            "miou": sum(ious.values()) / len(ious),
            "iou": ious,
        }

    def _scored(self) -> np.ndarray:
        confusion = self._confusion.copy()
        confusion[IGNORE] = 0
        if not confusion.any():
            raise InputError(
                f"Every pixel of the masks is ignored, as {IGNORE} or by --ignore or --first-id. "
                "Give masks of class ids."
            )
        return confusion


def evaluate(
    segmenter: Segmenter,
    pairs: list[tuple[Path, Path]],
    numbering: Numbering,
    progress: Callable[[list[Any]], Iterable[Any]],
) -> dict[str, Any]:
    scores, reader = Scores(segmenter.labels), None
    unscored: list[int] = []
    for picture, mask in progress(pairs):
        result = segmenter.segment(picture)
        if reader is None:
            reader = TruthReader(result._classes, (path for _, path in pairs), numbering)
            unscored = reader.unscored_classes(mask)
            if reader.is_black_and_white:
                white = result.labels[reader.white_id]
                log.warning("The masks are black and white, so white is %r.", white)
        scores.add(reader.read(mask, result.mask.shape), result.mask, result.device)
    hint = scores.hint(numbering.first_id)
    return {**scores.report(unscored), **({"hint": hint} if hint else {})}


def compare(tpu: Segmenter, cpu: Segmenter, pictures: Iterable[Path]) -> dict[str, Any]:
    """The CPU's masks stand in for the truth."""
    scores, worst = Scores(tpu.labels), (2.0, "")
    for picture in pictures:
        result = tpu.segment(picture)
        reference = cpu.segment(result.frame.image).mask
        scores.add(reference, result.mask, result.device)
        worst = min(worst, (float(np.mean(reference == result.mask)), str(picture)))
    return {**scores.report(), "worst": {"path": worst[1], "pixel_accuracy": worst[0]}}


def sweep_settings(description: Description) -> list[dict[str, str]]:
    """Every combination worth trying, the one in use first. What a flag has set is not varied."""
    tensor = description.input.tensor
    choices = {
        "normalize": _NORMALIZATIONS if tensor.is_quantized or tensor.dtype == "float32" else (),
        "channel_order": ("rgb", "bgr") if description.input.channels == 3 else (),
        "fit": ("stretch", "pad"),
    }
    values = [
        dict.fromkeys(
            [
                getattr(description.settings, name),
                *(() if description.origins[name] == "flag" else others),
            ]
        )
        for name, others in choices.items()
    ]
    return [dict(zip(choices, combination)) for combination in itertools.product(*values)]
