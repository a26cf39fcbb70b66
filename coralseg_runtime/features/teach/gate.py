"""Tells whether a cell is like a class's examples. The layer alone takes strange things for floor.

It is a Mahalanobis distance, along only those directions in which the rest of the scene stands out
from the class. Things that were never seen stand out along them too, at a tenth of the cost.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

RANK = 24
_MOST_OTHERS = 1500


class Gate(NamedTuple):
    centre: np.ndarray  # (features,)
    directions: np.ndarray  # (RANK, features), scaled so that the class ends at a distance of 1


def fit_gate(own: np.ndarray, others: np.ndarray, decoys: np.ndarray) -> Gate:
    """From the cells of the class, those of the rest of the scene, and the decoys."""
    centre = own.mean(axis=0)
    own, decoys, others = own - centre, decoys - centre, np.concatenate([others, decoys])
    others = others[:: 1 + len(others) // _MOST_OTHERS] - centre
    covariance = own.T @ own / len(own)
    # No feature is steadier than its rounding, in which a TPU and a CPU differ.
    covariance += np.eye(len(centre)) * max(1, 0.05 * covariance.diagonal().mean())
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    outward = others @ whitening.T
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1  # or the farthest would decide
    directions = np.linalg.eigh(outward.T @ outward)[1][:, -RANK:].T @ whitening
    distances = (np.linalg.norm(cells @ directions.T, axis=1) for cells in (own, decoys))
    return Gate(centre, directions / _limit(*distances))


def _limit(own: np.ndarray, decoys: np.ndarray) -> float:
    """Well past the class's own cells, but if there is room, short of nearly all decoys.

    Both give way for a class with few cells, which do not show how much it varies.
    """
    edge, count = max(1.0, float(np.percentile(own, 95))), len(own)
    past_own = edge * (2.9 + (900 / count) ** 2)
    nearest = float(np.percentile(decoys, 3)) if len(decoys) else np.inf
    short_of_decoys = nearest * (1 + 160 / count)
    return max(1.6 * edge, min(past_own, short_of_decoys))
