"""The pixel formats that cameras and ROS topics give, and their conversion."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..errors import SourceError
from ..frame import Size
from .jpeg import is_cut_off  # noqa: F401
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
    colorimetry: Colorimetry = _BT601  # any other only for YUYV, YU12 and NV12
    stride: int = 0  # bytes from one row to the next, if they are padded
    header: Any = None

    def check(self) -> None:
        (height, width), format = self.size_hw, PIXEL_FORMATS[self.format]
        rows, stride = self._rows_and_stride
        shares_colour = format.kind not in ("plain", "bayer")  # between two columns, or rows too
        is_odd = shares_colour and (width % 2 or (height * format.rows) % 1)
        is_whole = stride >= width * format.channels > 0 and self.data.size >= rows * stride > 0
        if is_odd or not is_whole:
            raise SourceError(f"{self.data.size} bytes for {width}x{height} in {self.format}")

    def picture(self, window: Window, least_hw: Size, color: str) -> np.ndarray:
        format, (rows, stride) = PIXEL_FORMATS[self.format], self._rows_and_stride
        padded = self.data[: rows * stride].reshape(rows, stride)
        pixels = padded[:, : self.size_hw[1] * format.channels].reshape(rows, -1, format.channels)
        if self.colorimetry != _BT601:
            return window.of(cv2.transform(self._as_yuv(pixels), _matrix(self.colorimetry, color)))
        conversion = format.to_rgb if color == "rgb" else format.to_bgr
        return window.of(pixels if conversion is None else cv2.cvtColor(pixels, conversion))

    @property
    def _rows_and_stride(self) -> tuple[int, int]:
        (height, width), format = self.size_hw, PIXEL_FORMATS[self.format]
        return int(height * format.rows), self.stride or width * format.channels

    def _as_yuv(self, pixels: np.ndarray) -> np.ndarray:
        """With a U and a V for every pixel."""
        height, width = self.size_hw
        if self.format == "YUYV":
            luma, chroma = cv2.split(pixels)
        else:
            luma, chroma = pixels[:height], pixels[height:]
        if self.format == "YU12":
            planes = list(chroma.reshape(2, -1, width // 2))
        else:
            planes = list(cv2.split(chroma.reshape(-1, width // 2, 2)))
        return cv2.merge([luma, *(cv2.resize(plane, (width, height)) for plane in planes)])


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
