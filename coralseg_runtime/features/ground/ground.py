"""A camera above flat ground: pixels to metres and back, and a mask as a laser scan."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Mapping, NamedTuple, Sequence

import cv2
import numpy as np

from ...errors import UsageError
from ...frames.frame import Frame
from ...frames.options import checked_crop
from ...model.labels.classes import Names, as_names
from .beams import beams_of
from .calibration import Calibration, checked_numbers, read_calibration
from .projection import Lens, Projection, is_inside, pixels_of

LENS_KEYS = ("fov_deg", "calibration", "camera_matrix")


@dataclass(frozen=True, eq=False)
class Scan:
    """For each direction, the distance to the first ground that is not free."""

    angles_rad: np.ndarray = field(repr=False)  # ascending, a degree apart; left is positive
    ranges_m: np.ndarray = field(repr=False)  # inf is free all the way, and NaN is unseen
    reach_m: np.ndarray = field(repr=False)  # how far free ground was seen; always a number
    min_range_m: float  # the nearest ground in view. What stands nearer reads as this far
    max_range_m: float
    is_blinded: np.ndarray = field(repr=False)  # whether a black or burnt-out part ended the beam
    view: Projection = field(repr=False)  # for drawing it

    def to_dict(self) -> dict[str, Any]:
        """The nearest obstacle, as JSON lines give it."""
        hits = np.flatnonzero(np.isfinite(self.ranges_m))
        nearest_m = self.ranges_m[hits].min(initial=np.inf)
        if (self.reach_m[self.is_blinded] < nearest_m).any():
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

    One of `fov_deg` (across the width), `calibration` and `camera_matrix` describes the camera's
    own picture, before any `rotate` or `crop`. Raises UsageError for a wrong value or file.
    """

    height_m: float
    pitch_deg: float  # downwards
    fov_deg: float | None = None
    camera_matrix: Any = None  # 3 x 3, as OpenCV and ROS give it
    distortion: Any = None  # the 4, 5, 8, 12 or 14 numbers that go with the matrix
    fisheye: bool | None = None  # whether those are of OpenCV's fisheye model, ROS's "equidistant"
    calibrated_size: Any = None  # the (width, height) that the matrix is for, if not the camera's
    free: Names | None = None  # the classes to drive on
    max_range_m: float = 5.0
    calibration: Any = None  # the path of ROS's YAML, or of OpenCV's YAML or XML

    def __post_init__(self) -> None:
        _check("height_m", self.height_m, 0.005, 500, "the lens's height in metres, such as 0.5")
        _check("pitch_deg", self.pitch_deg, -89, 90, "degrees downwards, up to 90")
        _check("max_range_m", self.max_range_m, 0.01, 10_000, "metres, such as 5")
        if sum(getattr(self, key) is not None for key in LENS_KEYS) != 1:
            raise UsageError(
                "The ground needs either calibration, fov_deg or camera_matrix. Give one of them."
            )
        if self.fisheye not in (None, True, False):
            raise UsageError(f"fisheye cannot be {self.fisheye!r}. Use True or False.")
        if self.distortion is not None and self.camera_matrix is None:
            raise UsageError("distortion goes with camera_matrix. Give both, or neither.")
        for name in ("camera_matrix", "distortion", "calibrated_size"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checked_numbers(name, getattr(self, name)))
        # What was read takes the path's place, so that `dataclasses.replace` needs no file.
        if not (self.calibration is None or isinstance(self.calibration, Calibration)):
            object.__setattr__(self, "calibration", read_calibration(self.calibration))
        if self.fov_deg is None:
            calibration_of(self)
        else:
            _check("fov_deg", self.fov_deg, 4, 175, "degrees across the width, from 4 to 175")
            if self.fisheye or self.calibrated_size:
                raise UsageError(
                    "fisheye and calibrated_size go with calibration or camera_matrix. "
                    "Give one of those in the place of fov_deg."
                )
        if self.free is not None:
            object.__setattr__(self, "free", as_names(self.free))

    def to_metres(self, pixels: Any, frame: Frame) -> np.ndarray:
        """The ground at one (x, y) of the frame, or at an array of them. NaN above the horizon."""
        height, width = _checked_frame(frame).size_hw
        centres = _as_points(pixels) + (0.5 + 0.5j)
        metres = _projection(self, frame).to_metres(
            centres.real / width + 1j * centres.imag / height
        )
        return np.stack([metres.real, metres.imag], axis=-1)

    def to_pixels(self, metres: Any, frame: Frame) -> np.ndarray:
        """The reverse of `to_metres`. They may lie outside the frame; NaN behind the camera."""
        shares = _projection(self, frame).to_shares(_as_points(metres))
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
        lens, part = _lens(self, *size), checked_crop(crop) or (0, 0, 1, 1)
        view = Projection(self.height_m, self.pitch_deg, lens, rotate, part)
        # Its outline is the strip's edge within the picture, and the picture's within the strip.
        side = np.linspace(0, 1, 2001)
        border = np.concatenate([side, side + 1j, 1j * side, 1 + 1j * side])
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


class GivenGround(NamedTuple):
    """A config file's, whose lens a ROS node may still add."""

    keywords: dict[str, Any]  # of Ground
    fits_range: bool = False  # see `scan_of`


def has_lens(keywords: Mapping[str, Any]) -> bool:
    """Whether these keywords of Ground say how wide the camera sees. ROS may say so later."""
    return any(key in keywords for key in LENS_KEYS)


def calibration_of(ground: Ground) -> Calibration:
    """Of a ground that has no `fov_deg`."""
    known = ground.calibration or Calibration(
        "The distortion", ground.camera_matrix, ground.distortion or (), bool(ground.fisheye)
    )
    return known.with_given(ground.fisheye, ground.calibrated_size)


def _projection(ground: Ground, frame: Frame) -> Projection:
    left, top, right, bottom = _checked_frame(frame).crop
    width, height = frame.size_hw[1] / (right - left), frame.size_hw[0] / (bottom - top)
    lens = _lens(ground, height, width) if frame.rotate % 180 else _lens(ground, width, height)
    return Projection(ground.height_m, ground.pitch_deg, lens, frame.rotate, frame.crop)


def scan_of(
    ground: Ground,
    frame: Frame,
    mask: np.ndarray,
    free: Sequence[int],
    blind: np.ndarray | None,
    fits_range: bool = False,
) -> Scan:
    """`blind` is bool cells over the whole frame, true where it shows nothing.

    With `fits_range`, the range is cut to what the camera sees, so that beams can be free.
    """
    view, range_m = _projection(ground, frame), ground.max_range_m
    beams = beams_of(view, range_m)
    if beams and fits_range:
        range_m = min(range_m, beams.sight_m)
        beams = beams_of(view, range_m)
    if not beams:
        raise UsageError(
            f"The picture shows no ground within {ground.max_range_m:g} m. Check height_m, "
            "pitch_deg (downwards is positive) and the crop, or raise max_range_m."
        )
    ranges, reach, is_blinded = beams.trace(mask, free, blind)
    angles = beams.angles_rad.copy()
    return Scan(angles, ranges, reach, beams.min_range_m, range_m, is_blinded, view)


def _lens(ground: Ground, width: float, height: float) -> Lens:
    """For a camera whose own picture has this size."""
    if ground.fov_deg is not None:
        focal = 0.5 / math.tan(math.radians(ground.fov_deg) / 2)
        return Lens(complex(focal, focal * width / height), 0.5 + 0.5j)
    known = calibration_of(ground)
    fx, skew, cx, _, fy, cy = known.matrix[:6]
    known_w, known_h = known.size or (width, height)
    centre = complex((cx + 0.5) / known_w, (cy + 0.5) / known_h)
    if abs(known_w / known_h * height / width - 1) > 0.02:
        raise UsageError(
            f"The calibration is for {known_w:.0f}x{known_h:.0f}, and not for pictures of "
            f"{width:.0f}x{height:.0f}. Give the camera a size of that shape, or calibrate again."
        )
    if not known.size and abs(centre - (0.5 + 0.5j)) > 0.12:
        raise UsageError(
            f"The camera matrix is not for pictures of {width:.0f}x{height:.0f}. Calibrate at "
            "that size, or give the calibrated_size of a matrix for the same shape."
        )
    focals, shear = complex(fx / known_w, fy / known_h), skew / fx if known.fisheye else 0.0
    return Lens(focals, centre, known.distortion, bool(known.fisheye), shear)


def _check(name: str, value: Any, least: float, most: float, expected: str) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and least <= float(value) <= most):
        raise UsageError(f"{name} cannot be {value!r}. Use {expected}.")


def _checked_frame(frame: Frame) -> Frame:
    if not isinstance(frame, Frame):
        raise UsageError(f"frame is a result's `frame`, and cannot be a {type(frame).__name__}.")
    return frame


def _as_points(pairs: Any) -> np.ndarray:
    if np.shape(pairs)[-1:] != (2,):
        raise UsageError(f"Give one (x, y) or an array of them, not the shape {np.shape(pairs)}.")
    return np.asarray(pairs, float) @ np.array([1, 1j])
