"""Explains a poor score by the way the masks are numbered, where that would explain it."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ...model.labels.datasets import CITYSCAPES_LABEL_IDS, DATASETS
from ...model.labels.entry import plain

_SAME_THING = 0.3  # the IoU from which a mask's id and a model's class are taken for one thing
_NUMBERINGS = {
    **{f"{name}'s": dict(enumerate(classes)) for name, classes in DATASETS.items()},
    "Cityscapes' labelIds": dict(zip(CITYSCAPES_LABEL_IDS, DATASETS["cityscapes"])),
}


def explain(confusion: np.ndarray, labels: Sequence[str], first_id: int) -> str | None:
    """`confusion` counts pixels by true and predicted id. None if the score needs no excuse."""
    true, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    ious = confusion / np.maximum(1, true[:, None] + predicted - confusion)
    best = {i: int(ious[i].argmax()) for i in range(len(ious)) if ious[i].max() >= _SAME_THING}
    strays = {i: j for i, j in best.items() if i != j and ious[i, i] < 0.05}
    # A model that sees one class everywhere overlaps the commonest id by chance.
    if len(set(best.values())) > 1 and 2 * len(strays) >= len(best):
        shift = max({i - j for i, j in strays.items()}, key=lambda by: confusion.trace(-by))
        agree = [i - j == shift for i, j in best.items() if i >= shift]  # lower ids are ignored
        if sum(agree) >= max(2, 0.8 * len(agree)):
            accuracy = confusion.trace(-shift) / true[max(0, shift) :].sum()
            return (
                f"The masks' ids seem shifted by {shift}: with --first-id {first_id + shift}, "
                f"about {accuracy:.0%} of the pixels would be right."
            )
        commonest = sorted(strays, key=lambda i: -true[i])
        return _other_classes(
            {i + first_id: labels[strays[i]] for i in commonest if strays[i] < len(labels)}
        )
    chance = float((true / true.sum() * predicted / true.sum()).sum())
    if confusion.trace() / true.sum() - chance < 0.05 * (1 - chance):
        return (
            "The score is near chance. Check that the masks have this model's classes, "
            "and that its scaling is right, which --sweep tests."
        )
    return None


def _other_classes(seen: dict[int, str]) -> str:
    """`seen` holds the class that the model sees under each id of the masks."""

    def agreement(numbering: str) -> int:
        return sum(plain(_NUMBERINGS[numbering].get(i, "")) == plain(n) for i, n in seen.items())

    likeliest = max(_NUMBERINGS, key=agreement)
    guess = f", perhaps {likeliest}" if 2 * agreement(likeliest) >= max(3, len(seen)) else ""
    examples = ", ".join(f"{i} as {name!r}" for i, name in list(seen.items())[:4])
    return (
        f"The masks seem to have another data set's ids{guess}: the model sees {examples}. "
        "Name the masks' ids with --mask-labels."
    )
