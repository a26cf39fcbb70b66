"""The pixel formats that cameras and ROS topics give, and their conversion."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..errors import SourceError
from ..imaging.resize import resize
from .frame import Size
from .view import Undecoded, Window


class PixelFormat(NamedTuple):
    kind: str  # plain, bayer, or YUV: packed (4:2:2), planar or semiplanar (4:2:0)
    channels: int  # bytes for each pixel of a row
    to_rgb: int | None  # OpenCV's conversions
    to_bgr: int | None
    ros_names: tuple[str, ...] = ()

    @property
    def rows(self) -> float:
        """Of the data, for each row of the picture."""
        return 1.5 if self.kind.endswith("planar") else 1


def _format(kind: str, channels: int, conversion: str, *ros_names: str) -> PixelFormat:
    codes = (getattr(cv2, "COLOR_" + conversion.format(to), None) for to in ("RGB", "BGR"))
    return PixelFormat(kind, channels, next(codes), next(codes), ros_names)


# By their four-letter names in V4L2. OpenCV names a Bayer pattern by its second row and column.
PIXEL_FORMATS = {
    "BGR3": _format("plain", 3, "BGR2{}", "bgr8", "8uc3"),
    "RGB3": _format("plain", 3, "RGB2{}", "rgb8"),
    "AR24": _format("plain", 4, "BGRA2{}", "bgra8", "8uc4"),
    "AB24": _format("plain", 4, "RGBA2{}", "rgba8"),
    "GREY": _format("plain", 1, "GRAY2{}", "mono8", "8uc1"),
    "YUYV": _format("packed", 2, "YUV2{}_YUYV", "yuyv", "yuv422_yuy2"),
    "UYVY": _format("packed", 2, "YUV2{}_UYVY", "uyvy", "yuv422"),
    "YU12": _format("planar", 1, "YUV2{}_I420"),
    "YV12": _format("planar", 1, "YUV2{}_YV12"),
    "NV12": _format("semiplanar", 1, "YUV2{}_NV12", "nv12"),
    "NV21": _format("semiplanar", 1, "YUV2{}_NV21", "nv21"),
    "RGGB": _format("bayer", 1, "BayerBG2{}", "bayer_rggb8"),
    "BA81": _format("bayer", 1, "BayerRG2{}", "bayer_bggr8"),
    "GBRG": _format("bayer", 1, "BayerGR2{}", "bayer_gbrg8"),
    "GRBG": _format("bayer", 1, "BayerGB2{}", "bayer_grbg8"),
}
_PLANE_ORDERS = {"YU12": "YUV", "YV12": "YVU", "NV12": "YUV", "NV21": "YVU"}  # else as it is named
ROS_ENCODINGS = {ros: name for name, each in PIXEL_FORMATS.items() for ros in each.ros_names}


class Colorimetry(NamedTuple):
    """How colour is kept in YUV. The default is BT.601, the only one that cvtColor knows."""

    red: float = 0.299  # the shares of red and blue in Y
    blue: float = 0.114
    is_full_range: bool = False  # 0 to 255, and not 16 to 235


_BT601 = Colorimetry()


@dataclass(eq=False)
class RawFrame(Undecoded):
    data: np.ndarray = field(repr=False)  # uint8 and flat
    format: str  # a key of PIXEL_FORMATS
    size_hw: Size
    captured_at: float
    colorimetry: Colorimetry = _BT601
    stride: int = 0  # bytes from one row to the next, if they are padded
    header: Any = None

    @property
    def content(self) -> np.ndarray:
        return self.data

    def check(self) -> None:
        (height, width), format = self.size_hw, PIXEL_FORMATS[self.format]
        rows, stride = self._rows_and_stride
        shares_colour = format.kind not in ("plain", "bayer")  # between two columns, or rows too
        is_odd = shares_colour and (width % 2 or (height * format.rows) % 1)
        is_whole = stride >= width * format.channels > 0 and self.data.size >= rows * stride > 0
        if is_odd or not is_whole:
            raise SourceError(f"{self.data.size} bytes for {width}x{height} in {self.format}")

    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        format = PIXEL_FORMATS[self.format]
        conversion = format.to_rgb if color == "rgb" else format.to_bgr
        # A smaller picture is worth its resizing only where that leaves few pixels to convert.
        is_shrunk = window.size_hw[1] >= 2 * least_hw[1] and format.kind != "bayer"
        if format.kind == "plain":
            pixels = window.of(self._pixels)
            pixels = resize(pixels, least_hw) if is_shrunk else pixels
            return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
        # Colour is kept for two columns, and maybe rows, so the cut is widened to those.
        even = Window(*(2 * side for side in window.shrunk(2)))
        parts = self._parts(even)
        if is_shrunk or self.colorimetry != _BT601:
            size_hw = least_hw if is_shrunk else parts[0].shape[:2]
            image = cv2.transform(self._as_yuv(parts, size_hw), _matrix(self.colorimetry, color))
        else:
            assert conversion
            image = cv2.cvtColor(_joined(parts), conversion)
        if is_shrunk:
            return image
        height, width = window.size_hw
        return image[window.top % 2 :, window.left % 2 :][:height, :width]

    @property
    def _rows_and_stride(self) -> tuple[int, int]:
        (height, width), format = self.size_hw, PIXEL_FORMATS[self.format]
        return int(height * format.rows), self.stride or width * format.channels

    @property
    def _pixels(self) -> np.ndarray:
        (rows, stride), channels = self._rows_and_stride, PIXEL_FORMATS[self.format].channels
        padded = self.data[: rows * stride].reshape(rows, stride)
        return padded[:, : self.size_hw[1] * channels].reshape(rows, -1, channels)

    def _parts(self, even: Window) -> list[np.ndarray]:
        """That part of each of the format's planes."""
        (height, width), kind = self.size_hw, PIXEL_FORMATS[self.format].kind
        first, rest = self._pixels[:height], self._pixels[height:]
        if kind == "semiplanar":
            colours = [rest.reshape(-1, width // 2, 2)]
        else:
            colours = list(rest.reshape(2, -1, width // 2)) if kind == "planar" else []
        return [even.of(first), *map(even.shrunk(2).of, colours)]

    def _as_yuv(self, parts: list[np.ndarray], size_hw: Size) -> np.ndarray:
        """With a Y, a U and a V for every pixel."""
        if len(parts) == 1:  # each two pixels are resized as one, of four channels
            rows, columns = parts[0].shape[:2]
            planes = list(cv2.split(resize(parts[0].reshape(rows, -1, 4), size_hw)))
            if size_hw == (rows, columns):
                planes[self.format.index("Y")] = parts[0][..., self.format.index("Y")].copy()
        else:
            planes = [plane for part in parts for plane in cv2.split(resize(part, size_hw))]
        order = _PLANE_ORDERS.get(self.format, self.format)
        return cv2.merge([planes[order.index(name)] for name in "YUV"])


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.reshape(-1) for part in parts]).reshape(-1, parts[0].shape[1])


@functools.lru_cache(maxsize=None)
def _matrix(colorimetry: Colorimetry, color: str) -> np.ndarray:
    """From (Y, U, V, 1) to the three colours."""
    red, blue, is_full_range = colorimetry
    luma = np.array([red, 1 - red - blue, blue])
    from_rgb = np.array(
        [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
    )
    spans, black = ((255, 255, 255), 0) if is_full_range else ((219, 224, 224), 16)
    to_rgb = np.linalg.inv(from_rgb) * 255 / spans
    matrix = np.column_stack([to_rgb, -to_rgb @ (black, 128, 128)])
    return matrix if color == "rgb" else matrix[::-1].copy()
