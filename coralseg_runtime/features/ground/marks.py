"""The horizon, metre arcs and a scan over a picture, so that a tape measure can check the pitch."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

from ...imaging.legend import draw_tag
from .ground import Scan
from .projection import Projection, is_inside, pixels_of

_ARCS_M = (0.25, 0.5, 1, 2, 3, 5, 10, 20, 50, 100)
_HORIZON_M = 1e7
_LEAST_GAP = 0.03  # between two arcs, as a share of the picture's height: room for a tag
_ARC, _OBSTACLE, _FREE, _UNSEEN = (235, 235, 235), (255, 70, 60), (60, 220, 110), (255, 200, 40)


def draw_ground(image: np.ndarray, scan: Scan, order: int) -> None:
    """`order` is 1 for an RGB image, and -1 for BGR."""
    size_hw = image.shape[0], image.shape[1]
    width = max(1, min(size_hw) // 360)
    for text, pieces in _arcs(scan.view, size_hw, scan.max_range_m):
        cv2.polylines(image, pieces, False, _ARC, width)
        draw_tag(image, text, pieces[0][0].tolist(), _ARC)
    ranges = scan.ranges_m
    ends = scan.view.to_shares(scan.reach_m * np.exp(1j * scan.angles_rad))
    kinds = (_OBSTACLE, np.isfinite(ranges)), (_FREE, np.isinf(ranges)), (_UNSEEN, np.isnan(ranges))
    for color, is_of_kind in kinds:
        for x, y in _whole_pixels(ends[is_of_kind & np.isfinite(ends)], size_hw).tolist():
            cv2.circle(image, (x, y), 2 * width + 2, (0, 0, 0), cv2.FILLED)  # to show on any tint
            cv2.circle(image, (x, y), 2 * width + 1, color[::order], cv2.FILLED)


@lru_cache(maxsize=16)
def _arcs(
    view: Projection, size_hw: tuple[int, int], farthest_m: float
) -> list[tuple[str, list[np.ndarray]]]:
    """Each one's text, and its pieces in the picture from right to left."""
    directions = np.exp(1j * np.radians(np.arange(-180, 180, 0.25)))
    arcs, last_row = [], np.inf
    for metres in (*(m for m in _ARCS_M if m <= farthest_m), _HORIZON_M):
        shares = view.to_shares(metres * directions)
        seen = np.flatnonzero(is_inside(shares))
        if seen.size and (metres == _HORIZON_M or last_row - shares[seen].imag.min() > _LEAST_GAP):
            last_row = shares[seen].imag.min()
            runs = np.split(seen, 1 + np.flatnonzero(np.diff(seen) > 1))
            pieces = [cv2.approxPolyDP(_whole_pixels(shares[r], size_hw), 1, False) for r in runs]
            text = "horizon" if metres == _HORIZON_M else f"{metres:g} m"
            arcs.append((text, [piece.reshape(-1, 2) for piece in pieces]))
    return arcs


def _whole_pixels(shares: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    return np.rint(pixels_of(shares, size_hw).clip(-30_000, 30_000)).astype(np.int32)
