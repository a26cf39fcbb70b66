"""The part of a frame that a user's box or polygon means."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple, Sequence, Tuple

import cv2
import numpy as np

from ..errors import UsageError

_LARGEST_SHARE = 2  # not 1: a share may reach past the frame's edge
_SMALLEST_PIXELS = 10  # numbers that are all below this are hardly meant as pixels
Points = Tuple[Any, ...]  # a box's four numbers, or a polygon's (x, y) pairs


class Area(NamedTuple):
    box: tuple[int, int, int, int]  # left, top, right, bottom; right and bottom are exclusive
    stencil: np.ndarray | None  # bool, of the box's size; None if the area is the whole box
    pixels: int

    def crop(self, image: np.ndarray) -> np.ndarray:
        left, top, right, bottom = self.box
        return image[top:bottom, left:right]

    def pixels_of(self, mask: np.ndarray, ids: Sequence[int]) -> int:
        """The area's pixels that are of these classes. Only its box is read."""
        box, total = self.crop(mask), 0
        for class_id in ids:  # OpenCV vectorises each step, and cannot do so for a look-up table
            found = cv2.inRange(box, (class_id,), (class_id,))
            if self.stencil is not None:
                cv2.bitwise_and(found, self.stencil.view(np.uint8), dst=found)
            total += cv2.countNonZero(found)
        return total

    def as_mask(self, size_hw: tuple[int, int]) -> np.ndarray:
        mask = np.zeros(size_hw, bool)
        self.crop(mask)[...] = True if self.stencil is None else self.stencil
        return mask


def area_of(region: Any, units: str | None, size_hw: tuple[int, int]) -> Area:
    if units not in (None, "shares", "pixels"):
        raise UsageError(f'units cannot be {units!r}. Use "shares" or "pixels".')
    if region is None:
        return Area((0, 0, size_hw[1], size_hw[0]), None, size_hw[0] * size_hw[1])
    points = _as_points(region)
    if units == "shares":
        _refuse_pixels(points)
    elif units == "pixels":
        _refuse_shares(points)
    area = _untangled_area(points, units or _guess_units(points, size_hw), size_hw)
    if not area.pixels:  # a coverage of 0 would read as "all clear"
        raise UsageError(
            f"region {region!r} holds no pixel of the {size_hw[1]}x{size_hw[0]} frame."
        )
    return area


def check_shares(region: Any) -> Points:
    """For a region in shares whose frame is not known yet."""
    points = _as_points(region)
    _refuse_pixels(points)
    left, top, right, bottom = _rasterize(points, "shares", (1000, 1000)).box
    is_line = cv2.contourArea(cv2.convexHull(outline_of(points, (1000, 1000)))) == 0
    if is_line or min(right - left, bottom - top) < 2:
        raise UsageError(f"region {region!r} holds no pixel. Give shares of the frame, 0 to 1.")
    return points


def untangled(points: Points) -> Points:
    """If a polygon's edges cross or repeat, which would leave parts out, the hull around it."""
    if not isinstance(points[0], tuple):
        return points
    edges = [edge for edge in zip(points, points[1:] + points[:1]) if edge[0] != edge[1]]
    # One edge may well go there and back, as to a hole. If all do, they enclose nothing.
    repeats = len(set(edges)) < len(edges) or set(edges) == {edge[::-1] for edge in edges}
    if not edges or not (repeats or _any_cross(np.array(edges))):
        return points
    hull = cv2.convexHull(np.array(points, np.float32), returnPoints=False)
    return tuple(points[int(index)] for index in hull.ravel()) if len(hull) > 2 else points


def resized_area(area: Area, size_hw: tuple[int, int], to_hw: tuple[int, int]) -> Area:
    """The same area in a picture of another size. It never vanishes."""
    whole = area.as_mask(size_hw).astype(np.float32)
    weights = cv2.resize(whole, to_hw[::-1], interpolation=cv2.INTER_AREA)
    inside = weights >= weights.max() / 2
    left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
    stencil = inside[top : top + height, left : left + width]
    return Area((left, top, left + width, top + height), stencil, int(stencil.sum()))


def shared_part(area: Area, box: tuple[int, int, int, int], patch: np.ndarray) -> Area | None:
    """What the area has of an object's pixels, which are `patch` in `box`; None if nothing."""
    left, top = max(box[0], area.box[0]), max(box[1], area.box[1])
    right, bottom = min(box[2], area.box[2]), min(box[3], area.box[3])
    if left >= right or top >= bottom:
        return None

    def shared(pixels: np.ndarray, origin: tuple[int, ...]) -> np.ndarray:
        return pixels[top - origin[1] : bottom - origin[1], left - origin[0] : right - origin[0]]

    inside: np.ndarray = shared(patch, box).view(np.uint8)
    if area.stencil is not None:
        inside = cv2.bitwise_and(inside, shared(area.stencil, area.box).view(np.uint8))
    pixels = cv2.countNonZero(inside)
    return Area((left, top, right, bottom), inside.view(bool), pixels) if pixels else None


def union_pixels(parts: Sequence[Area]) -> int:
    if len(parts) == 1:
        return parts[0].pixels
    lefts, tops, rights, bottoms = zip(*(part.box for part in parts))
    whole = np.zeros((max(bottoms), max(rights)), bool)
    for part in parts:
        part.crop(whole)[...] |= part.stencil
    return cv2.countNonZero(whole[min(tops) :, min(lefts) :].view(np.uint8))


def outline_of(shares: Any, size_hw: tuple[int, int]) -> np.ndarray:
    """The corners in pixels, of a region in shares or of the whole frame."""
    points = np.array((0, 0, 1, 1) if shares is None else shares, float)
    corners = points[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2) if points.ndim == 1 else points
    return np.rint(corners * size_hw[::-1]).astype(np.int32)


@lru_cache(maxsize=8)  # for a program that names one region at every frame; a zone keeps its own
def _untangled_area(points: Points, units: str, size_hw: tuple[int, int]) -> Area:
    return _rasterize(untangled(points), units, size_hw)


def _any_cross(edges: np.ndarray) -> bool:
    """Whether two edges each have the other's ends on their two sides."""

    def straddles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        (x, y), (dx, dy) = first[:, 0].T[..., None], (first[:, 1] - first[:, 0]).T[..., None]
        start, end = (
            dx * (ends[:, 1] - y) - dy * (ends[:, 0] - x) for ends in second.swapaxes(0, 1)
        )
        return start * end < -1e-18

    batches = (edges[at : at + 64] for at in range(0, len(edges), 64))  # which bounds the memory
    return any((straddles(some, edges) & straddles(edges, some).T).any() for some in batches)


def _as_points(region: Any) -> Points:
    try:
        points = np.array(region, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    is_polygon = points.ndim == 2 and points.shape[0] >= 3 and points.shape[1] == 2
    if not (points.shape == (4,) or is_polygon) or not np.isfinite(points).all():
        raise UsageError(
            f"region must be (left, top, right, bottom) or three or more (x, y), not {region!r}."
        )
    return tuple(map(tuple, points.tolist()) if is_polygon else points.tolist())


def _refuse_pixels(points: Points) -> None:
    if np.abs(points).max() > _SMALLEST_PIXELS:
        raise UsageError(
            f"region {points} must be in shares of the frame. "
            "Divide its pixels by the width and height."
        )


def _refuse_shares(points: Points) -> None:
    if np.abs(points).max() <= _LARGEST_SHARE and np.mod(points, 1).any():
        raise UsageError(f'region {points} is too small to be in pixels. Use units="shares".')


def _guess_units(points: Points, size_hw: tuple[int, int]) -> str:
    xy = np.reshape(points, (-1, 2))
    reach, has_fraction = np.abs(xy).max(axis=0), (xy % 1 != 0).any(axis=0)
    if reach.max() <= _LARGEST_SHARE:
        return "shares"
    # As pixels these would be a speck in the corner, or a sliver along an edge.
    is_small = (reach <= _SMALLEST_PIXELS) & (10 * reach < size_hw[::-1])
    is_speck = is_small.all() and (has_fraction.any() or xy.min() < 0)
    if is_speck or (is_small & has_fraction & (reach <= _LARGEST_SHARE)).any():
        if reach.min() <= _LARGEST_SHARE and reach.max() <= _SMALLEST_PIXELS:
            return "shares"
        raise UsageError(
            f"region {points} could be shares or pixels. Use one, and say which with units=."
        )
    return "pixels"


def _rasterize(points: Points, units: str, size_hw: tuple[int, int]) -> Area:
    height, width = size_hw
    xy = np.reshape(points, (-1, 2)) * ((width, height) if units == "shares" else 1)
    corners = np.rint(np.clip(xy, -30_000, 30_000)).astype(np.int32)
    if len(corners) == 2:
        left, top, right, bottom = np.clip(corners, 0, (width, height)).ravel().tolist()
        return Area((left, top, right, bottom), None, max(0, right - left) * max(0, bottom - top))
    left, top = np.clip(corners.min(axis=0), 0, (width - 1, height - 1)).tolist()
    right, bottom = np.clip(corners.max(axis=0) + 1, 1, (width, height)).tolist()
    drawn = np.zeros((bottom - top, right - left), np.uint8)
    cv2.fillPoly(drawn, [corners - np.array([left, top], np.int32)], (1,))
    x, y, box_w, box_h = cv2.boundingRect(drawn)
    stencil = np.ascontiguousarray(drawn[y : y + box_h, x : x + box_w]).view(bool)
    box = (left + x, top + y, left + x + box_w, top + y + box_h)
    return Area(box, stencil, cv2.countNonZero(drawn))
