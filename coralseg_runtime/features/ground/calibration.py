"""A camera's calibration: from ROS's YAML or its camera_info, or from OpenCV's YAML or XML."""

from __future__ import annotations

import os
import re
import reprlib
from pathlib import Path
from typing import Any, Iterable, Mapping, NamedTuple

import cv2
import numpy as np

from ...errors import ModelError, UsageError
from ...system.text_files import read_text

_FORMS = {  # how many numbers each may have, and what they are
    "camera_matrix": ((9,), "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"),
    "projection_matrix": ((12,), "3 rows of 4 numbers"),
    "distortion": ((0, 4, 5, 8, 12, 14), "OpenCV's 4, 5, 8, 12 or 14 coefficients"),
    "calibrated_size": ((2,), "the width and the height, in pixels"),
    "roi": ((4,), "x_offset, y_offset, width and height, in pixels"),
}
ROI = ("x_offset", "y_offset", "width", "height")
# Each value's usual keys, in small letters and without _. The first that a file has counts.
_KEYS = {
    "matrix": "cameramatrix cameramat intrinsicmatrix intrinsic mtx k",
    "distortion": "distortioncoefficients distortioncoeffs distcoeffs distcoeff distortion dist d",
    "projection": "projectionmatrix p",
    "model": "distortionmodel distmodel cameramodel fisheyemodel",
    "size": "imagesize cameraresolution resolution dim",
    "part": "roi",
    "width": "imagewidth width",
    "height": "imageheight height",
}
_IS_FISHEYE = {
    **dict.fromkeys(("plumb_bob", "rational_polynomial", "radtan", "0", "false"), False),
    **dict.fromkeys(("equidistant", "fisheye", "1", "true"), True),  # 1 is OpenCV's fisheye_model
    **dict.fromkeys(("", "pinhole"), None),
}


class Calibration(NamedTuple):
    origin: str  # its file or topic
    matrix: tuple[float, ...]
    distortion: tuple[float, ...] = ()
    fisheye: bool | None = None  # None if it does not say
    size: tuple[float, ...] | None = None

    def with_given(self, fisheye: bool | None, size: tuple[float, ...] | None) -> Calibration:
        """With what the user adds. Raises UsageError unless the lens's model is then certain."""
        if fisheye is None:
            fisheye = self.fisheye
        elif self.fisheye is not None and self.fisheye != fisheye:
            kind = "a" if self.fisheye else "no"
            raise UsageError(f"{self.origin} says that the lens is {kind} fisheye. Remove fisheye.")
        if fisheye is None and len(self.distortion) == 4 and any(self.distortion):
            raise UsageError(
                f"{self.origin} has four coefficients, and does not name their model. Set fisheye "
                "to true if cv2.fisheye made them, and otherwise to false."
            )
        if fisheye and any(self.distortion[4:]):  # some drivers add a zero
            raise UsageError(
                f"{self.origin} has {len(self.distortion)} coefficients, but a fisheye has four. "
                "Check the model."
            )
        return self._replace(fisheye=bool(fisheye), size=size or self.size)


def read_calibration(path: Any, is_rectified: bool = False) -> Calibration:
    """Raises UsageError."""
    if not isinstance(path, (str, os.PathLike)):
        raise UsageError(f"calibration is a file's path, and cannot be a {type(path).__name__}.")
    path = Path(os.path.expanduser(path))
    try:
        text = read_text(path, "calibration").expandtabs(2)
    except ModelError as error:
        raise UsageError(str(error)) from None
    is_opencvs = "opencv-matrix" in text or text.lstrip().startswith(("<", "%YAML:"))
    values = _opencv_values(text, path) if is_opencvs else _yaml_values(text, path)
    return calibration_from(values, str(path), is_rectified)


def calibration_from(values: Mapping[Any, Any], origin: str, is_rectified: bool) -> Calibration:
    """`is_rectified` gives that of the camera's rectified pictures. Raises UsageError."""
    found = {role: values[key] for role, key in _usual_keys(values).items()}
    try:
        if "matrix" not in found:
            raise UsageError("it has no camera_matrix. Use one camera's file from ROS or OpenCV.")
        matrix = checked_numbers("camera_matrix", found["matrix"])
        if is_rectified:
            rows = checked_numbers("projection_matrix", found.get("projection", [0] * 12))
            matrix = rows[:3] + rows[4:7] + rows[8:11] if rows[0] else matrix
        matrix, size = _for_the_part_sent(checked_numbers("camera_matrix", matrix), found)
        if is_rectified:
            return Calibration(origin, matrix, size=size)
        model = str(found.get("model", "")).lower()
        if model not in _IS_FISHEYE:
            raise UsageError(
                f"its distortion model {model[:60]!r} is not supported. Calibrate with plumb_bob, "
                "rational_polynomial or equidistant, or use a rectified image."
            )
        if "distortion" not in found:
            raise UsageError("it has no distortion_coefficients. Add them, or [] for none.")
        distortion = checked_numbers("distortion", found["distortion"])
    except UsageError as error:
        raise UsageError(f"{origin}: {error}") from None
    return Calibration(origin, matrix, distortion, _IS_FISHEYE[model], size)


def _for_the_part_sent(
    matrix: tuple[float, ...], found: Mapping[str, Any]
) -> tuple[tuple[float, ...], tuple[float, ...] | None]:
    """The matrix and the size. ROS's `roi` is a part of the picture that was calibrated."""
    part = found["part"] if isinstance(found.get("part"), dict) else {}
    left, top, *sides = checked_numbers("roi", [part.get(key, 0) for key in ROI])
    size = sides if all(sides) else found.get("size", found)
    if isinstance(size, dict):
        size = [size.get("width", 0), size.get("height", 0)]
    moved = tuple(np.subtract(matrix, (0, 0, left, 0, 0, top, 0, 0, 0)).tolist())
    return moved, None if size in ([0, 0], ["0", "0"]) else checked_numbers("calibrated_size", size)


def checked_numbers(name: str, value: Any) -> tuple[float, ...]:
    """As a flat tuple, so that grounds can be compared and their tables cached."""
    counts, form = _FORMS[name]
    value = value.get("data", value) if isinstance(value, dict) else value
    try:
        numbers = tuple(np.array(value, float).ravel().tolist())
    except (TypeError, ValueError):
        numbers = (np.nan,)
    is_right = len(numbers) in counts and bool(np.isfinite(numbers).all())
    if is_right and name == "camera_matrix":
        is_right = min(numbers[0], numbers[4]) > 0 and numbers[6:] == (0, 0, 1)
    if not is_right or (name == "calibrated_size" and min(numbers) < 1):
        raise UsageError(f"{name} cannot be {reprlib.repr(value)}. Use {form}.")
    return numbers


def _usual_keys(keys: Iterable[Any]) -> dict[str, Any]:
    """Which of these keys holds each value."""
    plain = {re.sub(r"[\W_]", "", str(key).lower()): key for key in keys}
    return {
        role: plain[name]
        for role, names in _KEYS.items()
        for name in reversed(names.split())
        if name in plain
    }


def _yaml_values(text: str, path: Path) -> Mapping[Any, Any]:
    import yaml

    try:  # `ros2 topic echo` ends each message with ---
        values = next(yaml.load_all(text, yaml.BaseLoader), None)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise _unreadable(path, mark and mark.line + 1) from None
    return values if isinstance(values, dict) else {}


def _opencv_values(text: str, path: Path) -> Mapping[Any, Any]:
    # OpenCV wants its header in the very first line. Line numbers stay as they were.
    if text.lstrip().startswith("<"):
        header, rest = '<?xml version="1.0"?>', re.sub(r"<\?xml.*?>", "", text, count=1)
    else:
        header, rest = "%YAML:1.0", re.sub(r"(?m)^ *%YAML.*", "", text, count=1)
    try:
        file = cv2.FileStorage(f"{header}\n{rest}\n", cv2.FILE_STORAGE_MEMORY)
        return {key: _plain(file.getNode(key)) for key in _usual_keys(file.root().keys()).values()}
    except (cv2.error, SystemError) as error:  # a constructor's error comes as the second
        line = re.search(r"\((\d+)\): ", str(error.__cause__))
        raise _unreadable(path, line and int(line[1]) - 1) from None


def _plain(node: cv2.FileNode) -> Any:
    if node.isMap():
        return _plain(node.getNode("data"))
    if node.isSeq():
        return [_plain(node.at(index)) for index in range(node.size())]
    if node.isInt():
        return int(node.real())
    return node.real() if node.isReal() else node.string()


def _unreadable(path: Path, line: int | None) -> UsageError:
    place = f"{path}, line {line}" if line else path
    return UsageError(f"{place}: this is not valid YAML or XML. Save the calibration again.")
