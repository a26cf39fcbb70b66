"""Fits a head, which is the new layer and a gate for each class, to examples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

import numpy as np

from ...errors import InputError
from ...imaging.grid import Grid
from ..labelled.ground_truth import HARD_EDGES
from .base_model import Features
from .examples import Example
from .gate import Gate, fit_gate
from .refining import is_plain, limits_for, refined
from .regression import regress, softmax

MOST_TAUGHT = 32  # each gate adds to every frame's work
MOST_CELLS = 20_000  # which bounds the fit's time and memory
SCORE_STEP, SCORE_ZERO = 0.1, 128  # how scores are quantised
GATE_SLOPE = 16  # steep, so that a gate hardly sways the choice among the classes that pass
_LIKELY, _SURE = 0.8, 0.9
_GUESS_WEIGHT = 0.1  # against a cell that is labelled
_NEVER = -100.0  # the score of a class with no examples
_MOST_DECOYS = 4000
_DECOY_WEIGHT = 0.05  # against all that is labelled; more would cost the taught classes' edges
_SURFACE = 0.1  # of the pictures: a class that covers more is one
# Refining takes odd things out of a plain one, so its gate may be wider and its score higher.
_PLAIN_WIDER, _PLAIN_HIGHER = 1.6, 0.3


@dataclass(frozen=True, eq=False)
class TaughtHead:
    """The background scores 0. Another class gets the lower of its layer's and its gate's score."""

    names: tuple[str, ...]
    weights: np.ndarray  # (classes, features)
    biases: np.ndarray
    gates: tuple[Gate, ...]  # from class 1 on
    limits: np.ndarray  # see `refined`

    def predict(self, features: Features) -> Grid:
        """What the saved model gives, but for its rounding."""
        cells = features.grid.values.astype(float)
        scores = np.einsum("yxf,cf->yxc", cells, self.weights) + self.biases
        for class_id, gate in enumerate(self.gates, 1):
            offsets = np.einsum("yxf,rf->yxr", cells - gate.centre, gate.directions)
            likeness = GATE_SLOPE * (1 - (offsets**2).sum(axis=2))
            scores[..., class_id] = np.minimum(scores[..., class_id], likeness)
        values = np.clip(np.rint(scores / SCORE_STEP) + SCORE_ZERO, 0, 255).astype(np.uint8)
        grid = replace(features.grid, values=values, scale=SCORE_STEP, zero_point=SCORE_ZERO)
        return refined(grid, features.glance, self.limits) if self.limits.any() else grid


def fit(examples: Sequence[Example], names: Sequence[str]) -> TaughtHead:
    """`names` begins with the background. Raises InputError if the examples cannot teach them."""
    check_count(len(names) - 1)
    present = labelled_classes(examples, len(names))
    for class_id, name in enumerate(names):
        if class_id and not present[class_id]:
            raise InputError(
                f"No pixel is labelled {name!r}. Label some of it, or leave the class out."
            )
    if len(names) == 1:
        raise InputError(
            "Nothing but background is labelled. Label the class that is to be learnt. In a mask, "
            "the classes count from 1, and 255 is unlabelled."
        )
    if present.sum() == 1:
        raise InputError(
            f"Nothing is labelled as anything but {names[1]!r}, so there is nothing to tell it "
            "from. Label some background too: in a mask that is 0, and 255 is unlabelled."
        )
    return fit_present(examples, names)


def check_count(taught: int) -> None:
    if taught > MOST_TAUGHT:
        raise InputError(
            f"There are {taught} classes or more, and a taught model holds {MOST_TAUGHT}. "
            f"Choose some with --classes. {HARD_EDGES}"
        )


def labelled_classes(examples: Sequence[Example], count: int) -> np.ndarray:
    """True for each class that has pixels."""
    return np.any([np.zeros(count), *(example.shares.any(axis=0) for example in examples)], axis=0)


def fit_present(examples: Sequence[Example], names: Sequence[str]) -> TaughtHead:
    """At least one class must have pixels. One that has none is never chosen."""
    joined = Example(*map(np.concatenate, zip(*examples)))
    cells, shares, decoys, extremes = joined.thinned(MOST_CELLS, np.random.RandomState(0))
    decoys = decoys[:: 1 + len(decoys) // _MOST_DECOYS]
    weights, biases = _fit_layer(cells, shares, decoys)
    is_unlabelled = ~shares.any(axis=1, keepdims=True)
    if is_unlabelled.mean() > 0.5:  # strokes show little, so learn from the first guesses too
        guesses = is_unlabelled & (softmax(cells @ weights.T + biases) > _LIKELY)
        weights, biases = _fit_layer(cells, shares + _GUESS_WEIGHT * guesses, decoys)
    probabilities = softmax(cells @ weights.T + biases)
    choices = probabilities.argmax(axis=1)
    gates, limits = [], np.zeros((len(names), 2, 4), np.uint8)
    for class_id in range(1, len(names)):
        own, is_chosen = _cells_of(class_id, shares, probabilities), choices == class_id
        gate = fit_gate(cells[own], cells[~own & ~is_chosen], decoys)
        # At its edge, a cell also has the looks of what lies beside it.
        is_inside = own & (shares.sum(axis=1) - shares[:, class_id] < 0.01)
        if is_chosen.mean() > _SURFACE and is_inside.mean() > _SURFACE / 4:
            limits[class_id] = limits_for(extremes[is_inside])
        if limits[class_id].any() and is_plain(limits[class_id]):
            gate = gate._replace(directions=gate.directions / _PLAIN_WIDER)
            biases[class_id] += _PLAIN_HIGHER
        gates.append(gate)
    return TaughtHead(tuple(names), weights - weights[0], biases - biases[0], tuple(gates), limits)


def _fit_layer(
    cells: np.ndarray, shares: np.ndarray, decoys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    decoy_shares = np.zeros((len(decoys), shares.shape[1]))
    decoy_shares[:, 0] = _DECOY_WEIGHT * shares.sum() / max(1, len(decoys))
    cells, shares = np.concatenate([cells, decoys]), np.concatenate([shares, decoy_shares])
    present = shares.any(axis=0)
    weights, biases = np.zeros((len(present), cells.shape[1])), np.full(len(present), _NEVER)
    weights[present], biases[present] = regress(cells, shares[:, present])
    return weights, biases


def _cells_of(class_id: int, shares: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Those labelled so, and those that the layer is sure of: strokes alone show too little."""
    share, labelled = shares[:, class_id], shares.sum(axis=1)
    purity = share / np.maximum(labelled, 1e-9)
    is_purest = purity >= 0.6 * purity.max()  # a thin class fills no cell
    is_labelled = is_purest & (share >= 0.6 * np.median(share[is_purest]))
    is_undisputed = labelled - share < 0.05
    return is_labelled | (is_undisputed & (probabilities[:, class_id] > _SURE))
