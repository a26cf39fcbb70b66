"""The settings that say how to use a model, and the versioned JSON file that stores them."""

from __future__ import annotations

import json
import math
import os
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Sequence, Tuple

from ..errors import ModelError, UsageError
from ..system.text_files import read_text
from .labels.datasets import DATASETS

FORMAT_VERSION = 1
TAUGHT_OUTPUT = "coralseg/taught"  # how a taught model's output is named, before its stamp
CHOICES = {
    "fit": ("stretch", "pad", "tile"),
    "channel_order": ("rgb", "bgr"),
    "scores": ("logits", "probabilities", "ids", "matte"),
    "align": ("centers", "corners"),
}
NAMES = ("labels", "palette", "normalize", "output_tensor", "threshold", "iou", *CHOICES)
FORMS = (
    "LOW:HIGH (0:1, -1:1, 0:255), imagenet, caffe, or MEAN/STD in pixels (127.5/127.5, "
    "or R,G,B/R,G,B)"
)
_NAMED = {
    "imagenet": "123.675,116.28,103.53/58.395,57.12,57.375",
    "caffe": "103.939,116.779,123.68/1",  # in the order blue, green, red
}
USUAL = ("0:1", "-1:1", "0:255", *_NAMED)  # those worth trying on an unknown model


class Normalization(NamedTuple):
    """(pixel - mean) / std, with pixels from 0 to 255."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Normalization:
        text = _NAMED.get(text.lower(), text)
        try:
            if ":" in text:
                low, high = map(float, text.split(":"))
                mean, std = [-low * 255 / (high - low)], [255 / (high - low)]
            else:
                mean, std = ([float(n) for n in part.split(",")] for part in text.split("/"))
        except (ValueError, ZeroDivisionError):
            mean = std = []
        if not (
            {len(mean), len(std)} <= {1, 3} and all(map(math.isfinite, mean + std)) and min(std) > 0
        ):
            raise ValueError(FORMS)
        return cls(tuple(mean * (3 // len(mean))), tuple(std * (3 // len(std))))

    @property
    def range(self) -> tuple[float, float]:
        ends = [(pixel - mean) / std for pixel in (0, 255) for mean, std in zip(*self)]
        return min(ends), max(ends)


def as_text(mean: Sequence[float], std: Sequence[float]) -> str:
    if set(mean) == set(std) == {127.5}:
        return "-1:1"
    if (set(mean), set(std)) == ({0}, {255}):
        return "0:1"
    return "/".join(",".join(f"{number:g}" for number in part) for part in (mean, std))


@dataclass(frozen=True)
class ModelSettings:
    """Every setting of one model, decided."""

    normalize: str
    output_tensor: str = ""  # these three are empty for a model that gives instances
    scores: str = ""
    align: str = ""
    fit: str = "stretch"
    channel_order: str = "rgb"
    threshold: float = 0.5  # for a lone channel to mean foreground, or an instance to count
    iou: float | None = None  # the overlap above which NMS drops a box; None where there is no NMS
    labels: Any = None  # a file, a data set's name, or a list
    palette: Any = None


# Sets of settings, each with the name of its origin. The first that has a setting decides it.
Offers = List[Tuple[str, Dict[str, Any]]]


def offered(offers: Offers, name: str) -> Any:
    return next((values[name] for _, values in offers if name in values), None)


def decide(offers: Offers) -> tuple[ModelSettings, dict[str, str]]:
    """The settings, and the origin of each."""
    origins: dict[str, str] = {}
    for origin, values in offers:
        origins.update({name: origin for name in values if name not in origins})
    settings = ModelSettings(**{name: offered(offers, name) for name in origins})
    return settings, {**origins, **{name: "default" for name in NAMES if name not in origins}}


def checked(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that are set, each in its one type. A wrong value raises UsageError."""
    result = {}
    for name, value in settings.items():
        if value is None:
            continue
        try:
            result[name] = _checked_value(name, value)
        except ValueError as expected:
            raise UsageError(f"{name} cannot be {value!r}. Use {expected}.") from None
    return result


def _checked_value(name: str, value: Any) -> Any:
    if name in CHOICES and value not in CHOICES[name]:
        raise ValueError(" or ".join(CHOICES[name]))
    if name == "normalize":
        Normalization.parse(str(value))
    if name == "threshold" and not (isinstance(value, (int, float)) and 0 < value < 1):
        raise ValueError("a probability between 0 and 1")
    if name == "iou" and (
        isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) <= 1)
    ):
        raise ValueError("an overlap from 0 to 1")
    if name == "iou":
        return float(value)
    return str(value) if name == "output_tensor" else value


def settings_path(model: Path) -> Path:
    """One file serves a compiled model and its plain twin."""
    return model.with_name(model.stem.replace("_edgetpu", "") + ".coralseg.json")


def read_settings(path: Path) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    try:
        stored = json.loads(read_text(path, "settings file"))
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not valid JSON: {error}. Correct or delete it.") from None
    version = stored.pop("version", None) if isinstance(stored, dict) else None
    if version != FORMAT_VERSION:
        remedy = (
            "Upgrade coralseg"
            if isinstance(version, int) and version > FORMAT_VERSION
            else f'Give it "version": {FORMAT_VERSION}'
        )
        raise ModelError(
            f"{path} has version {version!r}, and this coralseg reads {FORMAT_VERSION}. {remedy}."
        )
    for name, value in stored.items():
        if name not in NAMES:
            raise ModelError(f"{path} has the unknown setting {name!r}. Use {', '.join(NAMES)}.")
        if name in ("labels", "palette") and isinstance(value, str) and value not in DATASETS:
            stored[name] = str(path.parent / os.path.expanduser(value))
    if str(stored.get("output_tensor")).startswith(TAUGHT_OUTPUT):
        _check_taught_together(path, stored["output_tensor"])
    try:
        return checked(stored)
    except UsageError as error:
        raise ModelError(f"In {path}, {error}") from None


def _check_taught_together(path: Path, stamp: str) -> None:
    """Both models are checked, since either may come to run with these names."""
    for ending in ("_edgetpu.tflite", ".tflite"):
        model = path.with_name(path.name.replace(".coralseg.json", ending))
        try:
            content = model.read_bytes()
        except OSError:
            continue
        if TAUGHT_OUTPUT.encode() in content and f"{stamp}\0".encode() not in content:
            raise ModelError(
                f"{model} and {path.name} were not taught together, so the classes' names may be "
                "wrong. Teach or save the model again, or copy all three files of one model."
            )


def write_settings(path: Path, settings: dict[str, Any]) -> None:
    text = json.dumps({"version": FORMAT_VERSION, **settings}, indent=2, ensure_ascii=False)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text + "\n")
    except FileExistsError:
        raise UsageError(f"{path} exists already. Edit it, or delete it to start again.") from None
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. Copy the model to a folder of your own."
        ) from None
