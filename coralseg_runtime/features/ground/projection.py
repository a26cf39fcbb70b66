"""Where a point of flat ground appears in a picture, and the reverse.

Points are complex numbers, x + yj, so that a quarter turn is a product. NaN means "nowhere".
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_MIDDLE = 0.5 + 0.5j
_RADII = np.tan(np.radians(np.linspace(0, 88, 4000)))  # of rays, at a depth of 1
_MOST_GAP = 0.02  # between a pole and a zero that cancel, as a share of the pole


class Lens(NamedTuple):
    """From rays to shares of the camera's own picture, by OpenCV's formulas."""

    focal: complex  # in shares of the width and the height
    centre: complex
    # k1, k2, p1, p2, k3 to k6, s1 to s4 and two tilts; or a fisheye's four
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    shear: float = 0.0  # the fisheye model's alpha

    def to_shares(self, rays: np.ndarray) -> np.ndarray:
        radii, bent = _profile(self)
        bent_rays = _with_radius(rays, radii, bent) + self._skew(rays)
        on_sensor = _warped(bent_rays, self._tilt()) if any(self.distortion[12:]) else bent_rays
        sheared = on_sensor + self.shear * on_sensor.imag
        return self.centre + _stretched(sheared, self.focal.real, self.focal.imag)

    def to_rays(self, shares: np.ndarray) -> np.ndarray:
        radii, bent = _profile(self)
        bent_rays = _stretched(shares - self.centre, 1 / self.focal.real, 1 / self.focal.imag)
        bent_rays = bent_rays - self.shear * bent_rays.imag
        if any(self.distortion[12:]):
            bent_rays = _warped(bent_rays, np.linalg.inv(self._tilt()))
        rays = _with_radius(bent_rays, bent, radii)
        for _ in range(4):  # the skew is small, so this settles fast
            rays = _with_radius(bent_rays - self._skew(rays), bent, radii)
        return rays

    def _skew(self, rays: np.ndarray) -> np.ndarray | float:
        """What a lens that is not centred adds: the tangential and the thin prism terms."""
        if self.fisheye or not self.distortion:
            return 0.0
        k, squares = self.distortion + (0.0,) * 8, np.abs(rays) ** 2
        tangential = complex(k[3], k[2])
        prism = complex(k[8], k[10]) + complex(k[9], k[11]) * squares
        return (2 * tangential + prism) * squares + tangential.conjugate() * rays**2

    def _tilt(self) -> np.ndarray:
        """The homography onto a sensor that is not square to the lens."""
        (sin_x, sin_y), (cos_x, cos_y) = np.sin(self.distortion[12:]), np.cos(self.distortion[12:])
        return np.array(
            [[cos_x, 0, 0], [-sin_x * sin_y, cos_y, 0], [sin_y, -cos_y * sin_x, cos_y * cos_x]]
        )


class Projection(NamedTuple):
    """Between metres (x forward, y left) and shares of a picture that was turned, then cropped."""

    height_m: float
    pitch_deg: float
    lens: Lens
    rotate: int
    crop: tuple[float, float, float, float]

    def to_shares(self, metres: np.ndarray) -> np.ndarray:
        sine, cosine = math.sin(self._pitch), math.cos(self._pitch)
        depth = metres.real * cosine + self.height_m * sine
        down = self.height_m * cosine - metres.real * sine
        rays = (-metres.imag + 1j * down) * _inverse_where_positive(depth)
        turned = (self.lens.to_shares(rays / self._turn) - _MIDDLE) * self._turn + _MIDDLE
        left, top, right, bottom = self.crop
        return _stretched(turned - complex(left, top), 1 / (right - left), 1 / (bottom - top))

    def to_metres(self, shares: np.ndarray) -> np.ndarray:
        left, top, right, bottom = self.crop
        turned = complex(left, top) + _stretched(shares, right - left, bottom - top)
        rays = self.lens.to_rays((turned - _MIDDLE) / self._turn + _MIDDLE) * self._turn
        sine, cosine = math.sin(self._pitch), math.cos(self._pitch)
        depth = self.height_m * _inverse_where_positive(sine + rays.imag * cosine)
        return depth * (cosine - rays.imag * sine - 1j * rays.real)

    @property
    def _pitch(self) -> float:
        return math.radians(self.pitch_deg)

    @property
    def _turn(self) -> complex:
        return 1j ** (self.rotate // 90)


def is_inside(shares: np.ndarray) -> np.ndarray:
    return (shares.real >= 0) & (shares.real < 1) & (shares.imag >= 0) & (shares.imag < 1)


def pixels_of(shares: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """Pairs of x and y, where whole numbers are the pixels' centres."""
    return np.stack([shares.real * size_hw[1], shares.imag * size_hw[0]], axis=-1) - 0.5


@lru_cache(maxsize=16)
def _profile(lens: Lens) -> tuple[np.ndarray, np.ndarray]:
    """Radii before and after the lens, until the formula folds rays back into the picture."""
    k, radii = lens.distortion + (0.0,) * 8, _RADII
    if lens.fisheye:
        angles = np.arctan(radii)
        bent = angles * np.polyval([k[3], k[2], k[1], k[0], 1], angles**2)
    else:
        above, below = [k[4], k[1], k[0], 1], [k[7], k[6], k[5], 1]
        # A fit often leaves a pole beside a zero. That thin ring is no fold, so it is bridged.
        for pole in np.roots(below):
            gap = np.abs(np.roots(above) / pole - 1).min(initial=1)
            if gap < _MOST_GAP:
                radii = radii[np.abs(radii**2 / pole - 1) > 2 * np.sqrt(gap)]
        bent = radii * np.polyval(above, radii**2) / np.polyval(below, radii**2)
    end = 1 + np.argmax(np.append(np.diff(bent) <= 0, True))
    return radii[:end], bent[:end]


def _warped(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    x, y, depth = (a * points.real + b * points.imag + c for a, b, c in homography)
    return (x + 1j * y) * _inverse_where_positive(depth)


def _stretched(points: np.ndarray, along_x: float, along_y: float) -> np.ndarray:
    return points.real * along_x + 1j * points.imag * along_y


def _with_radius(points: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.interp(np.abs(points), before, after, right=np.nan) * np.exp(1j * np.angle(points))


def _inverse_where_positive(values: np.ndarray) -> np.ndarray:
    return 1 / np.where(values > 0, values, np.nan)
