"""The new last layer: a softmax regression from a cell's features to its classes."""

from __future__ import annotations

import numpy as np

_PENALTY = 0.03  # on the squared weights of standardised features
_STEPS = 40


def regress(cells: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights (classes, features) and biases. Each class must have a share somewhere."""
    mean, spread = cells.mean(axis=0), cells.std(axis=0) + 1  # some features never fire
    labelled = shares.any(axis=1)
    inputs = np.ones((labelled.sum(), len(mean) + 1))  # the last column is for the bias
    inputs[:, :-1] = cells[labelled]
    inputs[:, :-1] -= mean
    inputs[:, :-1] /= spread
    targets = shares[labelled] / np.sqrt(shares.sum(axis=0, dtype=float))  # lifts small classes
    targets /= targets.sum()
    weight = targets.sum(axis=1, keepdims=True)
    penalty = np.diag([_PENALTY] * len(mean) + [0])

    # The loss never curves more than this (Böhning's bound), so its inverse gives safe steps.
    step = np.linalg.inv(inputs.T @ (inputs * (weight / 2)) + penalty)
    layer = ahead = np.zeros((inputs.shape[1], targets.shape[1]))
    for n in range(_STEPS):
        gradient = inputs.T @ (softmax(inputs @ ahead) * weight - targets) + penalty @ ahead
        layer, previous = ahead - step @ gradient, layer
        ahead = layer + n / (n + 3) * (layer - previous)  # Nesterov's momentum
    weights = layer[:-1].T / spread
    return weights, layer[-1] - weights @ mean


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
