"""Sums up how far masks agree with the truth."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Container

import numpy as np

from ...errors import InputError
from ..labelled.ground_truth import IGNORE
from .numbering import explain

_MOST_LISTED = 5  # confusions, and pictures


class Scores:
    """A confusion matrix, so memory does not grow with the number of pictures."""

    def __init__(self, labels: list[str]) -> None:
        self._labels = labels
        self._confusion = np.zeros((256, 256), np.int64)
        self._devices: set[str] = set()
        self._pictures = 0
        self._worst: list[tuple[float, str]] = []

    def add(self, truth: np.ndarray, mask: np.ndarray, device: str, path: Path | str = "") -> None:
        pairs = truth.astype(np.uint16) << 8 | mask
        confusion = np.bincount(pairs.ravel(), minlength=256 * 256).reshape(256, 256)
        confusion[IGNORE] = 0
        if confusion.any():
            accuracy = float(confusion.trace() / confusion.sum())
            self._worst = sorted([*self._worst, (accuracy, str(path))])[:_MOST_LISTED]
        self._confusion += confusion
        self._devices.add(device)
        self._pictures += 1

    def hint(self, first_id: int = 0) -> str | None:
        return explain(self._scored(), self._labels, first_id)

    def report(self, unscored: Container[int] = ()) -> dict[str, Any]:
        confusion = self._scored()
        right, total = confusion.diagonal(), confusion.sum()
        either = confusion.sum(axis=0) + confusion.sum(axis=1) - right
        ious: dict[str, float] = {}
        names: dict[int, str] = {}
        for i, name in enumerate(self._labels):
            names[i] = f"{name} ({i})" if name in ious else name
            if either[i] and i not in unscored:
                ious[names[i]] = float(right[i] / either[i])
        wrong = confusion - np.diag(right)
        commonest = [divmod(int(i), 256) for i in np.argsort(-wrong.ravel())[:_MOST_LISTED]]
        return {
            "pictures": self._pictures,
            "device": "+".join(sorted(self._devices)),
            "pixel_accuracy": float(right.sum() / total),
            "miou": sum(ious.values()) / len(ious),
            "iou": ious,
            "dice": {name: 2 * iou / (1 + iou) for name, iou in ious.items()},
            "confusions": [
                {
                    "truth": names.get(i, f"class {i}"),
                    "predicted": names.get(j, f"class {j}"),
                    "share": float(wrong[i, j] / total),
                }
                for i, j in commonest
                if wrong[i, j]
            ],
            "worst_pictures": [{"path": p, "pixel_accuracy": right} for right, p in self._worst],
        }

    def _scored(self) -> np.ndarray:
        if not self._confusion.any():
            raise InputError(
                f"Every pixel of the masks is ignored, as {IGNORE} or by --ignore or --first-id. "
                "Give masks of class ids."
            )
        return self._confusion
