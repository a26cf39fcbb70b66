"""A camera above flat ground: pixels to metres and back, and a mask as a laser scan."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Mapping, Sequence

import cv2
import numpy as np

from .errors import UsageError
from .frame import Frame
from .imaging.beams import beams_of
from .imaging.projection import Lens, Projection, is_inside, pixels_of
from .labels.classes import Names, as_names
from .sources.view import checked_crop

__all__ = ["Ground"]

_WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Scan:
    """For each direction, the distance to the first ground that is not free."""

    angles_rad: np.ndarray = field(repr=False)  # ascending, a degree apart; left is positive
    ranges_m: np.ndarray = field(repr=False)  # inf is free all the way, and NaN is unseen
    reach_m: np.ndarray = field(repr=False)  # how far free ground was seen; always a number
    min_range_m: float  # the nearest ground in view. What stands nearer reads as this far
    max_range_m: float
    blind_m: float  # to the nearest black or burnt-out part that ended a beam, or else inf
    view: Projection = field(repr=False)  # for drawing it

    def to_dict(self) -> dict[str, Any]:
        """The nearest obstacle, as JSON lines give it."""
        hits = np.flatnonzero(np.isfinite(self.ranges_m))
        nearest_m = self.ranges_m[hits].min(initial=np.inf)
        if self.blind_m < nearest_m:
            return {"state": "unknown"}
        if not hits.size:
            return {"state": "clear" if np.isinf(self.ranges_m).any() else "unknown"}
        nearest = hits[self.ranges_m[hits] == nearest_m]
        beam = nearest[np.abs(self.angles_rad[nearest]).argmin()]
        return {
            "state": "occupied",
            "range_m": round(float(self.ranges_m[beam]), 3),
            "angle_deg": round(math.degrees(self.angles_rad[beam])),
        }


@dataclass(frozen=True)
class Ground:
    """Flat ground, seen by a fixed camera. Metres count from below it: x forward and y left.

        ground = Ground(height_m=0.5, pitch_deg=12, fov_deg=70)
        x, y = ground.to_metres((320, 400), result.frame)

    `fov_deg` (across the width) or `camera_matrix` describes the camera's own picture, before any
    `rotate` or `crop`. Raises UsageError for a wrong value.
    """

    height_m: float
    pitch_deg: float  # downwards
    fov_deg: float | None = None
    camera_matrix: Any = None  # 3 x 3, as OpenCV and ROS give it
    distortion: Any = None  # the 4, 5 or 8 numbers that go with the matrix
    fisheye: bool = False  # whether those are of OpenCV's fisheye model, ROS's "equidistant"
    calibrated_size: Any = None  # the (width, height) that the matrix is for, if not the camera's
    free: Names | None = None  # the classes to drive on
    max_range_m: float = 5.0

    def __post_init__(self) -> None:
        _check("height_m", self.height_m, 0.005, 500, "the lens's height in metres, such as 0.5")
        _check("pitch_deg", self.pitch_deg, -89, 90, "degrees downwards, up to 90")
        _check("max_range_m", self.max_range_m, 0.01, 10_000, "metres, such as 5")
        if (self.fov_deg is None) == (self.camera_matrix is None):
            raise UsageError("The ground needs either fov_deg or camera_matrix. Give one of them.")
        if self.fov_deg is not None:
            _check("fov_deg", self.fov_deg, 4, 175, "degrees across the width, from 4 to 175")
            if self.distortion is not None or self.fisheye or self.calibrated_size is not None:
                raise UsageError(
                    "distortion, fisheye and calibrated_size go with camera_matrix. "
                    "Give that in the place of fov_deg."
                )
        self._keep("camera_matrix", (9,), "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        self._keep("distortion", (0, 4) if self.fisheye else (0, 4, 5, 8), "k1, k2, p1, p2 and k3")
        self._keep("calibrated_size", (2,), "the width and the height")
        matrix = self.camera_matrix
        if matrix and (min(matrix[0], matrix[4]) <= 0 or matrix[6:] != (0, 0, 1)):
            raise UsageError("camera_matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]].")
        if self.calibrated_size and min(self.calibrated_size) < 1:
            raise UsageError("calibrated_size must be the width and the height, in pixels.")
        if self.free is not None:
            object.__setattr__(self, "free", as_names(self.free))

    def to_metres(self, pixels: Any, frame: Frame) -> np.ndarray:
        """The ground at one (x, y) of the frame, or at an array of them. NaN above the horizon."""
        view = _projection(self, frame)
        metres = view.to_metres(_as_points((_checked_pairs(pixels) + 0.5) / frame.size_hw[::-1]))
        return np.stack([metres.real, metres.imag], axis=-1)

    def to_pixels(self, metres: Any, frame: Frame) -> np.ndarray:
        """The reverse of `to_metres`. They may lie outside the frame; NaN behind the camera."""
        shares = _projection(self, frame).to_shares(_as_points(_checked_pairs(metres)))
        return pixels_of(shares, frame.size_hw)

    def distance_m(self, mask: np.ndarray, frame: Frame) -> float:
        """To where something stands: the nearest ground that it covers. NaN if it covers none.

        Example: `ground.distance_m(result.regions("person")[0].mask, result.frame)`
        """
        if getattr(mask, "shape", None) != _checked_frame(frame).size_hw:
            raise UsageError("Give a mask of the frame's size, such as a region's `mask`.")
        outlines, _ = cv2.findContours(
            np.asarray(mask, bool).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        if not outlines:
            return math.nan
        feet = np.concatenate(outlines).reshape(-1, 2) + np.array([0, 0.5])  # their lower edges
        return float(np.fmin.reduce(np.hypot(*self.to_metres(feet, frame).T)))

    def region(
        self,
        ahead_m: float,
        width_m: float,
        *,
        size: tuple[int, int],
        rotate: int = 0,
        crop: Sequence[float] | None = None,
    ) -> list[tuple[float, float]]:
        """A strip of ground as a zone's region. `size` is the camera's own (width, height).

            near = Zone("near", "person", region=ground.region(2, 0.8, size=(640, 480)))

        Give it the stream's `rotate` and `crop`. Raises UsageError if the strip is out of view.
        """
        _check("ahead_m", ahead_m, 0.01, 10_000, "metres, such as 2")
        _check("width_m", width_m, 0.01, 10_000, "metres, such as 0.8")
        if rotate not in (0, 90, 180, 270):
            raise UsageError(f"rotate cannot be {rotate!r}. Use 90, 180 or 270, clockwise.")
        if np.shape(size) != (2,) or min(size) < 1:
            raise UsageError(f"size cannot be {size!r}. Use the width and height, as (640, 480).")
        lens = _lens(self, *size)
        view = Projection(self.height_m, self.pitch_deg, lens, rotate, checked_crop(crop) or _WHOLE)
        # Its outline is the strip's edge within the picture, and the picture's within the strip.
        border = _square()
        strip = view.to_shares(border.real * ahead_m + 1j * (border.imag - 0.5) * width_m)
        under = view.to_metres(border)
        is_on = (under.real >= 0) & (under.real <= ahead_m) & (np.abs(under.imag) <= width_m / 2)
        points = np.concatenate([strip[is_inside(strip)], border[is_on]])
        if len(points) < 3:
            raise UsageError(
                f"No ground within {ahead_m:g} m is in view. Tilt the camera down, or ask for more."
            )
        hull = cv2.convexHull(np.stack([points.real, points.imag], axis=-1).astype(np.float32))
        corners = cv2.approxPolyDP(hull, 0.0005, True).reshape(-1, 2).tolist()
        return [(round(x, 4), round(y, 4)) for x, y in corners]

    def _keep(self, name: str, counts: tuple[int, ...], expected: str) -> None:
        """As a flat tuple, so that grounds can be compared and their tables cached."""
        value = getattr(self, name)
        if value is None:
            return
        try:
            numbers = np.array(value, float).ravel()
        except (TypeError, ValueError):
            numbers = np.array([np.nan])
        if numbers.size not in counts or not np.isfinite(numbers).all():
            raise UsageError(f"{name} cannot be {value!r}. Use {expected}.")
        object.__setattr__(self, name, tuple(numbers.tolist()))


def has_lens(keywords: Mapping[str, Any]) -> bool:
    """Whether these keywords of Ground say how wide the camera sees. ROS may say so later."""
    return "fov_deg" in keywords or "camera_matrix" in keywords


def _projection(ground: Ground, frame: Frame) -> Projection:
    left, top, right, bottom = _checked_frame(frame).crop
    width, height = frame.size_hw[1] / (right - left), frame.size_hw[0] / (bottom - top)
    lens = _lens(ground, height, width) if frame.rotate % 180 else _lens(ground, width, height)
    return Projection(ground.height_m, ground.pitch_deg, lens, frame.rotate, frame.crop)


def scan_of(
    ground: Ground, frame: Frame, mask: np.ndarray, free: Sequence[int], blind: np.ndarray | None
) -> Scan:
    """`blind` is bool cells over the whole frame, true where it shows nothing."""
    view = _projection(ground, frame)
    beams = beams_of(view, ground.max_range_m)
    if not beams:
        raise UsageError(
            f"The picture shows no ground within {ground.max_range_m:g} m. Check height_m, "
            "pitch_deg (downwards is positive) and the crop, or raise max_range_m."
        )
    ranges, reach, blind_m = beams.trace(mask, free, blind)
    angles = beams.angles_rad.copy()
    return Scan(angles, ranges, reach, beams.min_range_m, ground.max_range_m, blind_m, view)


def _lens(ground: Ground, width: float, height: float) -> Lens:
    """For a camera whose own picture has this size."""
    if ground.fov_deg is not None:
        focal = 0.5 / math.tan(math.radians(ground.fov_deg) / 2)
        return Lens(complex(focal, focal * width / height), 0.5 + 0.5j)
    fx, _, cx, _, fy, cy = ground.camera_matrix[:6]
    known_w, known_h = ground.calibrated_size or (width, height)
    centre = complex((cx + 0.5) / known_w, (cy + 0.5) / known_h)
    is_other_shape = abs(known_w / known_h * height / width - 1) > 0.02
    if is_other_shape or (not ground.calibrated_size and abs(centre - (0.5 + 0.5j)) > 0.12):
        raise UsageError(
            f"The camera matrix is not for pictures of {width:.0f}x{height:.0f}. Calibrate at "
            "that size, or give the calibrated_size of a matrix for the same shape."
        )
    focals = complex(fx / known_w, fy / known_h)
    return Lens(focals, centre, ground.distortion or (), ground.fisheye)


def _check(name: str, value: Any, least: float, most: float, expected: str) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and least <= float(value) <= most):
        raise UsageError(f"{name} cannot be {value!r}. Use {expected}.")


def _checked_frame(frame: Frame) -> Frame:
    if not isinstance(frame, Frame):
        raise UsageError(f"frame is a result's `frame`, and cannot be a {type(frame).__name__}.")
    return frame


def _checked_pairs(points: Any) -> np.ndarray:
    if np.shape(points)[-1:] != (2,):
        raise UsageError(f"Give one (x, y) or an array of them, not the shape {np.shape(points)}.")
    return np.asarray(points, float)


def _as_points(pairs: np.ndarray) -> np.ndarray:
    return pairs[..., 0] + 1j * pairs[..., 1]


def _square() -> np.ndarray:
    """Points close together around the unit square."""
    side = np.linspace(0, 1, 2001)
    return np.concatenate([side, side + 1j, 1j * side, 1 + 1j * side])
