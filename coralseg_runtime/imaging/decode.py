"""Enlarges a grid of class scores bilinearly and takes the argmax, without doing all of that work.

A cell lies between four grid points. Where all four have the same winner, it wins the whole cell.
Only the other cells are interpolated, and there only the classes that can still win.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .axis import Axis

_BATCH_VALUES = 1 << 17  # cells are taken in batches that stay in the processor's cache


class _Cells(NamedTuple):
    """The runs of pixels, along one axis, that lie between the same two grid points."""

    starts: np.ndarray
    lengths: np.ndarray
    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray  # (cells, longest run): the share of `high`; 1 past a run's end


def argmax_enlarged(
    scores: np.ndarray, rows: Axis, columns: Axis, size_hw: tuple[int, int], rounded: bool = False
) -> np.ndarray:
    """Class ids of size `size_hw` from scores (height, width, classes), quantised or not.

    `rounded` rounds the enlarged scores to whole numbers, as a quantised resize does.
    """
    height, width = size_hw
    ys, xs = _cells(rows, height, scores.shape[0]), _cells(columns, width, scores.shape[1])
    block_h, block_w = ys.weights.shape[1], xs.weights.shape[1]

    winners = _argmax(scores)
    upper, lower = winners.take(ys.low, 0), winners.take(ys.high, 0)
    corners = np.stack([row.take(x, 1) for row in (upper, lower) for x in (xs.low, xs.high)])
    # The margin takes what blocks of the longest run's size write past the picture's edge.
    mask = corners[0].repeat(_with_margin(xs.lengths, block_w), 1)
    mask = mask.repeat(_with_margin(ys.lengths, block_h), 0)

    y, x = np.nonzero((corners[1:] != corners[0]).any(axis=0))
    if len(y):
        blocks = np.empty((len(y), block_h, block_w), np.uint8)
        batch = max(1, _BATCH_VALUES // max(block_h * block_w, 4 * scores.shape[2]))
        for start in range(0, len(y), batch):
            part = slice(start, start + batch)
            at_y, at_x = y[part], x[part]
            corner_rows = np.stack([ys.low[at_y]] * 2 + [ys.high[at_y]] * 2)
            corner_columns = np.stack([xs.low[at_x], xs.high[at_x]] * 2)
            values = scores[corner_rows, corner_columns].astype(np.float32)
            possible = _possible_winners(values, corners[:, at_y, at_x])
            _decide(values, possible, ys.weights[at_y], xs.weights[at_x], rounded, blocks[part])
        # A block that is longer than its cell spills the values of their shared edge into the
        # next cell. They are right if that cell is uniform; if not, its own block comes later.
        windows = as_strided(mask, (height, width, block_h, block_w), mask.strides * 2)
        windows[ys.starts[y], xs.starts[x]] = blocks
    return np.ascontiguousarray(mask[:height, :width])


def _argmax(scores: np.ndarray) -> np.ndarray:
    if scores.shape[2] == 2:  # numpy's argmax is slow over so short an axis
        return (scores[..., 1] > scores[..., 0]).view(np.uint8)
    return scores.argmax(axis=2).astype(np.uint8)


@lru_cache(maxsize=16)
def _cells(axis: Axis, pixels: int, points: int) -> _Cells:
    positions = axis.positions(pixels)
    below = np.floor(positions).astype(np.intp)
    starts = np.flatnonzero(np.diff(below, prepend=below[0] - 1))
    lengths = np.diff(starts, append=pixels)
    inside = np.arange(lengths.max()) < lengths[:, None]
    weights = np.ones(inside.shape, np.float32)
    weights[inside] = positions - below
    low, high = (np.clip(below[starts] + shift, 0, points - 1) for shift in (0, 1))
    return _Cells(starts, lengths, low, high, weights)


def _with_margin(lengths: np.ndarray, block: int) -> np.ndarray:
    lengths = lengths.copy()
    lengths[-1] = block
    return lengths


def _possible_winners(values: np.ndarray, corner_winners: np.ndarray) -> np.ndarray:
    """(cells, classes): False where some corner's winner beats that class at all four corners."""
    cells, classes = np.arange(values.shape[1]), np.arange(values.shape[2], dtype=np.uint8)
    beaten = np.zeros(values.shape[1:], bool)
    for winner in corner_winners:
        lead = (values - values[:, cells, winner][..., None]).max(axis=0)
        beaten |= (lead < 0) | ((lead == 0) & (classes > winner[:, None]))  # ties go to the low id
    return ~beaten


def _decide(
    values: np.ndarray,
    possible: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    rounded: bool,
    blocks: np.ndarray,
) -> None:
    """Fill `blocks` with each pixel's winner, trying each cell's first class, then the next."""
    counts = possible.sum(axis=1)
    order = np.argsort(-counts, kind="mergesort")  # so the cells still in play are always a prefix
    classes = np.argsort(~possible[order], axis=1, kind="mergesort")[:, : counts.max()]
    values = values[:, order[:, None], classes][..., None]
    down, across, ids = down[order, :, None], across[order], classes.astype(np.uint8)

    def enlarged(rank: int, cells: int) -> np.ndarray:
        top_left, top_right, bottom_left, bottom_right = values[:, :cells, rank]
        top = top_left + (top_right - top_left) * across[:cells]
        bottom = bottom_left + (bottom_right - bottom_left) * across[:cells]
        block = (bottom - top)[:, None] * down[:cells]
        block += top[:, None]
        return (np.floor(block + 0.5) if rounded else block).reshape(cells, -1)

    best = enlarged(0, len(order))
    winner = np.empty(best.shape, np.uint8)
    winner[:] = ids[:, :1]
    for rank in range(1, classes.shape[1]):
        cells = int(np.count_nonzero(counts > rank))
        score = enlarged(rank, cells)
        # Ids rise with the rank, so the latest class to take the lead has the highest.
        leads = (score > best[:cells]).view(np.uint8) * ids[:cells, rank, None]
        np.maximum(winner[:cells], leads, out=winner[:cells])
        np.maximum(best[:cells], score, out=best[:cells])
    blocks[order] = winner.reshape(blocks.shape)
