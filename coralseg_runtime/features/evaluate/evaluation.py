"""Scores masks against ground truth or against the CPU twin's, one picture at a time."""

from __future__ import annotations

import itertools
import logging
from pathlib import Path
from typing import Any, Callable, Container, Iterable

import numpy as np

from ...errors import InputError, UsageError
from ...model.description import Description
from ...model.normalization import USUAL
from ...segmenter import Segmenter, description_of
from .ground_truth import IGNORE, Numbering
from .labelled import LabelledPictures, read_labelled_for
from .numbering import explain
from .pairing import find_pictures

log = logging.getLogger("coralseg")

Progress = Callable[[Any, str], Iterable[Any]]  # passes on the items, which are of that unit


def _unseen(items: Any, unit: str) -> Iterable[Any]:
    return items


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
    options: dict[str, Any],
    images: Path,
    masks: Path,
    numbering: Numbering,
    progress: Progress = _unseen,
) -> dict[str, Any]:
    """`options` are Segmenter's keywords."""
    with Segmenter(**options) as segmenter:
        pictures = read_labelled_for(description_of(segmenter).classes, images, masks, numbering)
        return _score(segmenter, pictures, numbering, progress)


def sweep(
    options: dict[str, Any],
    images: Path,
    masks: Path,
    numbering: Numbering,
    progress: Progress = _unseen,
) -> dict[str, Any]:
    """Ranks the ways to prepare a picture."""
    ranking: list[dict[str, Any]] = []
    level = log.level
    with Segmenter(**options) as as_set:  # keeps the TPU open between trials
        description = description_of(as_set)
        pictures = read_labelled_for(description.classes, images, masks, numbering)
        try:
            for trial in progress(_trials(description), "trials"):
                flags = " ".join(f"--{k.replace('_', '-')} {value}" for k, value in trial.items())
                if not ranking:  # the settings in use. The others' warnings would be noise
                    report = _score(as_set, pictures, numbering, progress)
                    log.setLevel(logging.ERROR)
                else:
                    with Segmenter(**{**options, **trial}) as segmenter:
                        report = _score(segmenter, pictures, numbering, progress)
                ranking.append({"flags": flags, **report})
        finally:
            log.setLevel(level)
    ranking.sort(key=lambda entry: -entry["miou"])
    return {"best": ranking[0]["flags"], "ranking": ranking}


def compare_with_cpu(
    options: dict[str, Any], images: Path, progress: Progress = _unseen
) -> dict[str, Any]:
    """The CPU's masks stand in for the truth."""
    if options.get("device") == "cpu":
        raise UsageError("--against cpu compares a TPU with the CPU. Leave out --device cpu.")
    pictures = find_pictures(images)
    on_tpu = {**options, "device": options.get("device", "auto").replace("auto", "edgetpu")}
    on_cpu = {**options, "device": "cpu", "optimize": False}  # the twin as it is, as the reference
    with Segmenter(**on_tpu) as tpu, Segmenter(**on_cpu) as cpu:
        scores, worst = Scores(tpu.labels), (2.0, "")
        for picture in progress(pictures, "pictures"):
            result = tpu.segment(picture)
            reference = cpu.segment(result.frame.image).mask
            scores.add(reference, result.mask, result.device)
            worst = min(worst, (float(np.mean(reference == result.mask)), str(picture)))
    return {**scores.report(), "worst": {"path": worst[1], "pixel_accuracy": worst[0]}}


def _score(
    segmenter: Segmenter, pictures: LabelledPictures, numbering: Numbering, progress: Progress
) -> dict[str, Any]:
    scores = Scores(segmenter.labels)
    for _, image, truth in progress(pictures, "pictures"):
        result = segmenter.segment(image)
        scores.add(truth, result.mask, result.device)
    notes = {
        "hint": scores.hint(numbering.first_id),
        "left_out": sorted(map(str, pictures.left_out)),
    }
    return {**scores.report(pictures.unscored), **{k: note for k, note in notes.items() if note}}


def _trials(description: Description) -> list[dict[str, str]]:
    """Every combination worth trying, the one in use first. What a flag has set is not varied."""
    tensor = description.input.tensor
    choices = {
        "normalize": USUAL if tensor.is_quantized or tensor.dtype == "float32" else (),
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
