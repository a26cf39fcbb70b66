"""The result for one frame. The mask, confidence and overlay are made only when read."""

from __future__ import annotations

import time
from typing import Any, Sequence

import cv2
import numpy as np

from ..errors import ModelError, UsageError
from ..frame import Frame, checked_color
from ..imaging.areas import Area, area_of
from ..imaging.axis import Axis
from ..imaging.layers import layers_of
from ..imaging.obscured import is_obscured
from ..imaging.overlay import Layers, Tinting, select
from ..labels.classes import MOST_CLASSES, Classes, Names, fit_classes, read_entries
from ..sources.pictures import as_image
from ..zones import ZoneStatus
from .grid import Grid
from .painting import DEFAULT_OPACITY, Style, paint
from .prediction import Instance, Prediction
from .regions import Region, connected_regions, instance_region, reaches_into

__all__ = ["Segmentation"]


class Segmentation:
    """Owns its memory: it stays valid after later frames, and after the Segmenter is closed.

    `name` is a class's name or id, or a list of them. `region` is a box (left, top, right, bottom)
    or a polygon [(x, y), ...], in the `units` "shares" or "pixels". A misspelt class, or a region
    with no pixel, raises UsageError.
    """

    def __init__(
        self,
        frame: Frame,
        prediction: Prediction,
        classes: Classes,
        device: str,
        timings: dict[str, float],
    ) -> None:
        self.frame = frame
        self.device = device
        self.timings = timings
        self.camera = "default"  # its stream's name
        self.zones: dict[str, ZoneStatus] = {}  # its stream's, as of this frame
        self._prediction = prediction
        self._classes = classes
        self._mask: np.ndarray | None = None
        self._is_mask_lent = False  # then its reader may change it, and so outdate the counts
        self._confidence: np.ndarray | None = None
        self._counts: np.ndarray | None = None
        self._obscured: bool | None = None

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
        result = cls(Frame(pixels, color, 0, time.monotonic()), grid, classes, "cpu", timings)
        result._obscured = False if image is None else None
        return result

    def __repr__(self) -> str:
        return f"<Segmentation of frame {self.frame.sequence}, made on the {self.device}>"

    @property
    def age_s(self) -> float:
        """Seconds since the picture was captured, as of now."""
        return time.monotonic() - self.frame.captured_at

    @property
    def obscured(self) -> bool:
        """Whether the picture shows nothing, as with a covered lens or in darkness."""
        if self._obscured is None:
            self._obscured = is_obscured(self.frame.image)
        return self._obscured

    @property
    def labels(self) -> list[str]:
        return list(self._classes.names)

    @property
    def palette(self) -> np.ndarray:
        """uint8 (256, 3): the RGB colour of each class id."""
        return self._classes.palette.copy()

    @property
    def mask(self) -> np.ndarray:
        """uint8 class ids, at the frame's size."""
        self._is_mask_lent = True
        return self._own_mask()

    @property
    def confidence(self) -> np.ndarray | None:
        """The float32 probability of each pixel's class; None if the model gives only ids."""
        if self._confidence is None:
            self._confidence = self._prediction.confidence(self._own_mask())
        return self._confidence

    def probability(self, name: Names) -> np.ndarray:
        """The float32 probability of the class at each pixel, also where another class won.

            maybe = result.probability("person") > 0.2

        Raises ModelError if the model gives only ids.
        """
        values = self._prediction.probability(self._classes.ids_of(name), self.frame.size_hw)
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
        selected = select(self._own_mask(), self._classes.ids_of(name))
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
        ids, area = self._classes.ids_of(name), self._area(region, units)
        counts = self._class_counts()
        in_view = [i for i in ids if counts[i]]
        if region is None or not in_view:  # a zone with nothing in view costs no look at the mask
            return int(counts[in_view].sum()) / area.pixels
        return area.pixels_of(self._own_mask(), in_view) / area.pixels

    def coverages(self) -> dict[str, float]:
        """The share of the frame for each class in view, the largest first.

        Example: `{"road": 0.41, "building": 0.3, ...}`
        """
        shares: dict[str, float] = {}
        for class_id, share in self._shares():
            name = self._classes.name_of(class_id)
            shares[name] = shares.get(name, 0.0) + share
        return shares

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
        classes, area = self._classes, self._area(region, units)
        ids = classes.foreground if name is None else classes.ids_of(name)
        instances = self._instances_in(ids, area)
        if instances is not None:
            size_hw = self.frame.size_hw
            found = [instance_region(i, classes.name_of(i.class_id), size_hw) for i in instances]
        else:
            found, in_view = [], np.flatnonzero(self._class_counts()).tolist()
            for label in dict.fromkeys(classes.name_of(i) for i in in_view if i in ids):
                selected = select(self._own_mask(), [i for i in ids if classes.name_of(i) == label])
                if region is not None:
                    selected &= area.as_mask(self.frame.size_hw)
                found += connected_regions(selected, min_area, label, self._mean_confidence)
        return sorted((r for r in found if r.area >= min_area), key=lambda r: -r.area)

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
        return paint(self, Style(opacity, legend, outline, classes, blur, zones))

    def to_dict(self) -> dict[str, Any]:
        """What --jsonl writes for it: `json.dumps(result.to_dict())`."""
        frame = self.frame
        has_instances = self._prediction.instances(frame.size_hw) is not None
        record = {
            "sequence": frame.sequence,
            "time": round(time.time() - self.age_s, 3),
            "camera": self.camera,
            "device": self.device,
            "latency_ms": round(self._latency_ms(), 2),
            "width": frame.size_hw[1],
            "height": frame.size_hw[0],
            "obscured": self.obscured,
            "coverage": {name: round(share, 8) for name, share in self.coverages().items()},
            "zones": {name: status.to_dict() for name, status in self.zones.items()} or None,
            "instances": [_as_record(r) for r in self.regions()] if has_instances else None,
            "path": frame.path,
            "position_s": frame.position_s and round(frame.position_s, 3),
        }
        return {key: value for key, value in record.items() if value is not None}

    def _repr_png_(self) -> bytes:
        """What a notebook shows."""
        overlay = self.overlay(legend=True)
        bgr = overlay if self.frame.color == "bgr" else overlay[..., ::-1]
        return cv2.imencode(".png", bgr)[1].tobytes()

    def _latency_ms(self) -> float:
        """From capture to now. A file's frames are read ahead, so for them only the work counts."""
        is_read = self.frame.path is not None or self.frame.position_s is not None
        return sum(self.timings.values()) if is_read else 1000 * self.age_s

    def _area(self, region: Any, units: str | None) -> Area:
        return area_of(region, units, self.frame.size_hw)

    def _instances_in(self, ids: Sequence[int], area: Area) -> list[Instance] | None:
        instances = self._prediction.instances(self.frame.size_hw)
        return instances and [i for i in instances if i.class_id in ids and reaches_into(i, area)]

    def _count_instances(self, ids: Sequence[int], shares: Any) -> int | None:
        instances = self._instances_in(ids, self._area(shares, "shares"))
        return None if instances is None else len(instances)

    def _mean_confidence(self, box: tuple[int, int, int, int], inside: np.ndarray) -> float | None:
        if self.confidence is None:
            return None
        return float(self.confidence[box[1] : box[3], box[0] : box[2]][inside].mean())

    def _layers(self, count: bool = False, tinting: Tinting | None = None) -> Layers:
        """One pass makes what is asked for, and the mask if there is none yet."""
        if self._mask is None:
            layers = self._prediction.layers(self.frame.size_hw, count, tinting)
            self._mask = layers.mask
        else:
            layers = layers_of(self._mask, count, tinting)
        if layers.counts is not None:
            self._counts = layers.counts
        return layers

    def _own_mask(self) -> np.ndarray:
        return self._layers().mask if self._mask is None else self._mask

    def _tinted(self, tinting: Tinting) -> np.ndarray:
        overlay = self._layers(tinting=tinting).overlay
        assert overlay is not None
        return overlay

    def _class_counts(self) -> np.ndarray:
        is_known = self._counts is not None and not self._is_mask_lent
        counts = self._counts if is_known else self._layers(count=True).counts
        assert counts is not None
        return counts

    def _shares(self) -> list[tuple[int, float]]:
        counts, (height, width) = self._class_counts(), self.frame.size_hw
        shares = [(i, int(counts[i]) / (height * width)) for i in np.flatnonzero(counts).tolist()]
        return sorted(shares, key=lambda pair: -pair[1])


def _as_record(region: Region) -> dict[str, Any]:
    score = round(region.score or 0.0, 4)
    return {"label": region.label, "score": score, "box": list(region.box), "area": region.area}
