"""A result as its user has it. The mask, confidence and overlay are made only when read."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ..errors import ModelError, UsageError
from ..frames.frame import Frame, checked_color
from ..frames.pictures import as_image
from ..imaging.areas import Area, area_of
from ..imaging.axis import Axis
from ..imaging.grid import Grid
from ..imaging.obscured import Sight
from ..imaging.overlay import select
from ..imaging.regions import Region
from ..model.labels.classes import MOST_CLASSES, Names, fit_classes, read_entries
from .result import Event, Result
from .seams import features
from .settings import DEFAULT_OPACITY

if TYPE_CHECKING:
    from .. import Ground, Scan, ZoneStatus
    from .typed import ColorOrder, Units


class Segmentation:
    """Owns its memory: it stays valid after later frames, and after the Segmenter is closed.
    What you change in it reaches no other reader, and no output.

    `name` is a class's name or id, or a list of them. `region` is a box (left, top, right, bottom)
    or a polygon [(x, y), ...], in the `units` "shares" or "pixels". A misspelt class, or a region
    with no pixel, raises UsageError.
    """

    def __init__(self, result: Result, is_shared: bool = True) -> None:
        """A stream's result `is_shared` with its outputs and other readers."""
        self._result = result = result.fork() if is_shared else result
        self.frame, self.device, self.timings = result.frame, result.device, result.timings
        self.camera = result.camera  # its stream's name
        zones: Any = result.findings.get("zones")
        self.zones: dict[str, ZoneStatus] = dict(zones.zones) if zones else {}  # as of this frame
        self.lines: dict[str, dict[str, int]] = zones.counts if zones else {}

    @classmethod
    def from_mask(
        cls, mask: Any, labels: Any, *, image: Any = None, color: ColorOrder = "rgb"
    ) -> Segmentation:
        """A result for your own tests. Without `image`, the picture is grey and not obscured.

            result = Segmentation.from_mask([[0, 1], [1, 1]], ["background", "person"])

        Raises UsageError unless the mask holds ids of `labels`.
        """
        entries = read_entries(labels, "labels")
        classes, _ = fit_classes(entries, {}, None, binary=False)
        ids = np.array(mask)
        if not (
            ids.ndim == 2
            and ids.size
            and ids.dtype.kind in "biu"
            and 0 <= ids.min() <= ids.max() < min(len(classes.names), MOST_CLASSES)
        ):
            raise UsageError(
                f"A mask is rows of whole numbers, here from 0 to {len(classes.names) - 1}."
            )
        grey = np.full(ids.shape, 128, np.uint8)
        pixels, _ = as_image(grey if image is None else image, checked_color(color))
        if pixels.shape[:2] != ids.shape:
            raise UsageError(f"The mask's shape is {ids.shape}, and the image's {pixels.shape}.")
        grid = Grid(ids.astype(np.uint8)[..., None], "ids", Axis(), Axis())
        timings = dict.fromkeys(("preprocess_ms", "inference_ms", "host_ms"), 0.0)
        result = Result(Frame(pixels, color, 0, time.monotonic()), grid, classes, "cpu", timings)
        result.judged = Sight(None, np.zeros((1, 1), bool)) if image is None else None
        return cls(result, is_shared=False)

    def __repr__(self) -> str:
        return f"<Segmentation of frame {self.frame.sequence}, made on the {self.device}>"

    @property
    def age_s(self) -> float:
        """Seconds since the picture was captured, as of now."""
        return self._result.age_s

    @property
    def obscured(self) -> bool:
        """Whether the picture shows nothing, as with a covered lens or in darkness."""
        return self._result.obscured

    @property
    def events(self) -> list[Event]:
        """What happened with this frame, in a stream."""
        return [replace(event, result=self) for event in self._result.events]

    @property
    def labels(self) -> list[str]:
        return list(self._result.classes.names)

    @property
    def palette(self) -> np.ndarray:
        """uint8 (256, 3): the RGB colour of each class id."""
        return self._result.classes.palette.copy()

    @property
    def mask(self) -> np.ndarray:
        """uint8 class ids, at the frame's size."""
        return self._result.lend_mask()

    @property
    def confidence(self) -> np.ndarray | None:
        """The float32 probability of each pixel's class; None if the model gives only ids."""
        return self._result.confidence

    def probability(self, name: Names) -> np.ndarray:
        """The float32 probability of the class at each pixel, also where another class won.

            maybe = result.probability("person") > 0.2

        Raises ModelError if the model gives only ids.
        """
        values = self._result.prediction.probability(
            self._result.classes.ids_of(name), self.frame.size_hw
        )
        if values is None:
            raise ModelError("This result has class ids and no scores. Use mask_of.")
        return values

    def mask_of(
        self,
        name: Names,
        *,
        min_confidence: float = 0.0,
        region: Any = None,
        units: Units | None = None,
    ) -> np.ndarray:
        """True where the class is, at the frame's size.

            ground = result.mask_of(["road", "sidewalk"], region=(0, 0.5, 1, 1))

        Raises ModelError for `min_confidence` if the model gives only ids.
        """
        if not 0 <= min_confidence <= 1:
            raise UsageError(
                f"min_confidence cannot be {min_confidence!r}. Use a number from 0 to 1."
            )
        area = self._area(region, units)
        selected = select(self._result.mask, self._result.classes.ids_of(name))
        if min_confidence > 0:
            if self.confidence is None:
                raise ModelError(
                    "This model gives class ids and no scores. Leave out min_confidence."
                )
            selected &= self.confidence >= min_confidence
        return selected if region is None else selected & area.as_mask(self.frame.size_hw)

    def coverage(self, name: Names, region: Any = None, *, units: Units | None = None) -> float:
        """The share of the frame, or of a region, that the class covers.

        Example: `result.coverage("road", (0, 360, 1280, 720), units="pixels")`
        """
        return self._result.coverage(self._result.classes.ids_of(name), self._area(region, units))

    def coverages(self) -> dict[str, float]:
        """The share of the frame for each class in view, the largest first.

        Example: `{"road": 0.41, "building": 0.3, ...}`
        """
        return self._result.coverages()

    def regions(
        self,
        name: Names | None = None,
        *,
        min_area: int = 1,
        region: Any = None,
        units: Units | None = None,
    ) -> list[Region]:
        """Connected areas or instances, the largest first; by default of all but the background.

            boxes = [person.box for person in result.regions("person", min_area=500)]

        `region` cuts areas at its edge, and keeps whole the instances that reach into it.
        """
        classes, area = self._result.classes, self._area(region, units)
        ids = classes.foreground if name is None else classes.ids_of(name)
        return self._result.regions(ids, area, min_area)

    def scan(
        self,
        ground: Ground | None = None,
        free: Names | None = None,
        *,
        max_range_m: float | None = None,
    ) -> Scan:
        """For each direction, the distance to the first ground that is of no `free` class.

            scan = result.scan(Ground(height_m=0.5, pitch_deg=12, fov_deg=70), "floor")
            scan.angles_rad, scan.ranges_m  # left is positive; inf is free, and NaN is unseen

        `ground` is by default the stream's, and the other two are that ground's own.
        Raises UsageError if no ground within that range is in view.
        """
        return features()["ground"].scan(self._result, ground, free, max_range_m)

    def overlay(
        self,
        *,
        opacity: float = DEFAULT_OPACITY,
        legend: bool = False,
        outline: bool = False,
        classes: Names | None = None,
        blur: Names | None = None,
        zones: bool = True,
    ) -> np.ndarray:
        """A new picture, tinted by class, in the frame's colour order.

        Example: `result.overlay(outline=True, classes=["road"], blur=["person"])`
        """
        from .overlay import Style, paint

        return paint(self._result, Style(opacity, legend, outline, classes, blur, zones))

    def to_dict(self) -> dict[str, Any]:
        """What --jsonl writes for it: `json.dumps(result.to_dict())`."""
        return self._result.to_dict()

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        overlay = self.overlay(legend=True)
        bgr = overlay if self.frame.color == "bgr" else overlay[..., ::-1]
        return cv2.imencode(".png", bgr)[1].tobytes()

    def _area(self, region: Any, units: Units | None) -> Area:
        return area_of(region, units, self.frame.size_hw)
