"""A result as its user has it. The mask, confidence and overlay are made only when read."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ..drawing.style import DEFAULT_OPACITY, Style
from ..errors import ModelError, UsageError
from ..event import Event
from ..frame import Frame, checked_color
from ..ground import Ground, Scan, scan_of
from ..imaging.areas import Area, area_of
from ..imaging.axis import Axis
from ..imaging.overlay import select
from ..labels.classes import MOST_CLASSES, Names, fit_classes, read_entries
from ..sources.pictures import as_image
from .grid import Grid
from .painting import paint
from .regions import Region
from .result import Findings, Result
from .scene import Scene

__all__ = ["Segmentation"]


class Segmentation:
    """Owns its memory: it stays valid after later frames, and after the Segmenter is closed.
    What you change in it reaches no other reader, and no output.

    `name` is a class's name or id, or a list of them. `region` is a box (left, top, right, bottom)
    or a polygon [(x, y), ...], in the `units` "shares" or "pixels". A misspelt class, or a region
    with no pixel, raises UsageError.
    """

    def __init__(self, result: Result, is_shared: bool = True) -> None:
        """A stream's result `is_shared` with its outputs and other readers."""
        self._scene = scene = result.scene.fork() if is_shared else result.scene
        self._result = replace(result, scene=scene)
        self.frame = scene.frame
        self.device = scene.device
        self.timings = scene.timings
        self.camera = result.camera  # its stream's name
        self.zones = dict(result.findings.zones)  # its stream's, as of this frame
        self.lines = result.line_counts  # likewise, such as {"door": {"in": 5, "out": 4}}

    @classmethod
    def from_mask(
        cls, mask: Any, labels: Any, *, image: Any = None, color: str = "rgb"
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
        scene = Scene(Frame(pixels, color, 0, time.monotonic()), grid, classes, "cpu", timings)
        findings = Findings(obscured=False if image is None else None)
        return cls(Result(scene, findings=findings), is_shared=False)

    def __repr__(self) -> str:
        return f"<Segmentation of frame {self.frame.sequence}, made on the {self.device}>"

    @property
    def age_s(self) -> float:
        """Seconds since the picture was captured, as of now."""
        return self._scene.age_s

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
        return list(self._scene.classes.names)

    @property
    def palette(self) -> np.ndarray:
        """uint8 (256, 3): the RGB colour of each class id."""
        return self._scene.classes.palette.copy()

    @property
    def mask(self) -> np.ndarray:
        """uint8 class ids, at the frame's size."""
        return self._scene.lend_mask()

    @property
    def confidence(self) -> np.ndarray | None:
        """The float32 probability of each pixel's class; None if the model gives only ids."""
        return self._scene.confidence

    def probability(self, name: Names) -> np.ndarray:
        """The float32 probability of the class at each pixel, also where another class won.

            maybe = result.probability("person") > 0.2

        Raises ModelError if the model gives only ids.
        """
        values = self._scene.prediction.probability(
            self._scene.classes.ids_of(name), self.frame.size_hw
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
        units: str | None = None,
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
        selected = select(self._scene.mask, self._scene.classes.ids_of(name))
        if min_confidence > 0:
            if self.confidence is None:
                raise ModelError(
                    "This model gives class ids and no scores. Leave out min_confidence."
                )
            selected &= self.confidence >= min_confidence
        return selected if region is None else selected & area.as_mask(self.frame.size_hw)

    def coverage(self, name: Names, region: Any = None, *, units: str | None = None) -> float:
        """The share of the frame, or of a region, that the class covers.

        Example: `result.coverage("road", (0, 360, 1280, 720), units="pixels")`
        """
        return self._scene.coverage(self._scene.classes.ids_of(name), self._area(region, units))

    def coverages(self) -> dict[str, float]:
        """The share of the frame for each class in view, the largest first.

        Example: `{"road": 0.41, "building": 0.3, ...}`
        """
        return self._scene.coverages()

    def regions(
        self,
        name: Names | None = None,
        *,
        min_area: int = 1,
        region: Any = None,
        units: str | None = None,
    ) -> list[Region]:
        """Connected areas or instances, the largest first; by default of all but the background.

            boxes = [person.box for person in result.regions("person", min_area=500)]

        `region` cuts areas at its edge, and keeps whole the instances that reach into it.
        """
        classes, area = self._scene.classes, self._area(region, units)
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
        ground = ground or self._result.findings.ground
        if isinstance(ground, Ground) and free is None:
            free = ground.free
        if not isinstance(ground, Ground) or free is None:
            raise UsageError('scan needs a Ground and its free classes: scan(ground, "floor").')
        if max_range_m is not None:
            ground = replace(ground, max_range_m=max_range_m)
        ids = self._scene.classes.ids_of(free)
        return scan_of(ground, self.frame, self._scene.mask, ids, self._result.blind_cells)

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
        return paint(self._as_edited(), Style(opacity, legend, outline, classes, blur, zones))

    def to_dict(self) -> dict[str, Any]:
        """What --jsonl writes for it: `json.dumps(result.to_dict())`."""
        return self._as_edited().to_dict()

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        overlay = self.overlay(legend=True)
        bgr = overlay if self.frame.color == "bgr" else overlay[..., ::-1]
        return cv2.imencode(".png", bgr)[1].tobytes()

    def _area(self, region: Any, units: str | None) -> Area:
        return area_of(region, units, self.frame.size_hw)

    def _as_edited(self) -> Result:
        scene = self._scene
        scene.frame, scene.device, scene.timings = self.frame, self.device, self.timings
        findings = replace(self._result.findings, zones=self.zones)
        return replace(self._result, camera=self.camera, findings=findings)
