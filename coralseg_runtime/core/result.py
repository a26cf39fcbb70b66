"""One frame's result: what the model saw, and what a stream made of that."""

from __future__ import annotations

import copy
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

import numpy as np

from ..frames.frame import Frame
from ..imaging.areas import Area, area_of, shared_part
from ..imaging.boxes import Box, overlaps
from ..imaging.layers import layers_of
from ..imaging.obscured import LEAST_HW, Sight, sight_of
from ..imaging.overlay import Layers, Tinting, select
from ..imaging.prediction import Instance, Prediction
from ..imaging.regions import Region, connected_regions, instance_region
from ..model.labels.classes import Classes

if TYPE_CHECKING:
    from ..imaging.trail import Footprint
    from .seams import Finding
    from .segmentation import Segmentation
    from .typed import Device, EventKind


@dataclass(frozen=True)
class Event:
    """What `on_event` is called with.

    def on_event(event):
        if event.kind == "occupied" and event.result:
            print(event.camera, event.name, event.result.coverages())
    """

    kind: EventKind
    camera: str
    name: str  # the zone's or line's
    time: float  # as time.time()
    label: str | None = None
    track_id: int | None = None
    result: Segmentation | None = field(default=None, repr=False, compare=False)  # of its frame

    def to_dict(self) -> dict[str, Any]:
        """As it stands in a JSON line."""
        return {key: getattr(self, key) for key in ("kind", "name", "label", "track_id")}


class TrackMark(NamedTuple):
    id: int | None
    class_id: int
    box: Box  # in shares


class _Made:
    """The pixels that have been worked out so far. A result's forks share them."""

    mask: np.ndarray | None = None
    counts: np.ndarray | None = None
    is_lent = False  # then its reader may change the mask, and so outdate the counts


class Result:
    """A stream's stages add to it. Once it is published it is only read, and a user gets a fork."""

    camera = "default"
    judged: Sight | None = None  # by its stream; outside one, that is done only when it is asked
    events: tuple[Event, ...] = ()  # without their `result`, which is this one
    problems: tuple[str, ...] = ()
    tracks: tuple[TrackMark, ...] | None = None  # for each instance, or for each larger region
    trail: tuple[Footprint, ...] = ()  # of the frames just before, for blur

    def __init__(
        self,
        frame: Frame,
        prediction: Prediction,
        classes: Classes,
        device: Device,
        timings: dict[str, float],
    ) -> None:
        self.frame, self.prediction, self.classes = frame, prediction, classes
        self.device, self.timings = device, timings
        self.findings: dict[str, Finding] = {}  # by feature
        self._made, self._is_fork = _Made(), False
        self._confidence: np.ndarray | None = None

    def fork(self) -> Result:
        """For one user, whose edits reach nobody else. Pixels are copied when they are read."""
        fork = copy.copy(self)
        fork.frame, fork.timings = self.frame.copied(), dict(self.timings)
        fork._confidence, fork._is_fork = None, True
        return fork

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.frame.captured_at

    @property
    def time(self) -> float:
        """When its picture was captured, as `time.time()` counts."""
        return round(time.time() - self.age_s, 3)

    @property
    def latency_ms(self) -> float:
        """From capture to now. A file's frames are read ahead, so for them only the work counts."""
        is_read = self.frame.path is not None or self.frame.position_s is not None
        return sum(self.timings.values()) if is_read else 1000 * self.age_s

    @property
    def sight(self) -> Sight:
        return self.judged or sight_of(self.frame.at_least(LEAST_HW))

    @property
    def obscured(self) -> bool:
        return bool(self.sight.blindness)

    @property
    def mask(self) -> np.ndarray:
        return self._layers().mask if self._made.mask is None else self._made.mask

    def lend_mask(self) -> np.ndarray:
        """Never of a published result: the mask, to be changed at will."""
        if not self._made.is_lent:
            own = _Made()
            own.mask, own.is_lent = self.mask.copy() if self._is_fork else self.mask, True
            self._made = own
        return self.mask

    @property
    def confidence(self) -> np.ndarray | None:
        if self._confidence is None:
            self._confidence = self.prediction.confidence(self.mask)
        return self._confidence

    @property
    def instances(self) -> list[Instance] | None:
        """The highest score first. None from a model that does not tell objects apart."""
        return self.prediction.instances(self.frame.size_hw)

    def coverage(self, ids: Sequence[int], area: Area) -> float:
        counts, (height, width) = self._class_counts(), self.frame.size_hw
        in_view = [i for i in ids if counts[i]]
        if area.pixels == height * width or not in_view:  # these need no look at the mask
            return int(counts[in_view].sum()) / area.pixels
        return area.pixels_of(self.mask, in_view) / area.pixels

    def shares(self) -> list[tuple[int, float]]:
        """Each class in view with its share of the frame, the largest first."""
        counts, (height, width) = self._class_counts(), self.frame.size_hw
        shares = [(i, int(counts[i]) / (height * width)) for i in np.flatnonzero(counts).tolist()]
        return sorted(shares, key=lambda pair: -pair[1])

    def coverages(self) -> dict[str, float]:
        """`shares` by name. Classes may share one."""
        shares: dict[str, float] = {}
        for class_id, share in self.shares():
            name = self.classes.name_of(class_id)
            shares[name] = shares.get(name, 0.0) + share
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

    def regions(self, ids: Sequence[int], area: Area, min_area: int = 1) -> list[Region]:
        """The largest first."""
        name_of, size_hw = self.classes.name_of, self.frame.size_hw
        if self.instances is not None:
            found = [
                instance_region(i, name_of(i.class_id), size_hw)
                for i in self.instances
                if i.class_id in ids and shared_part(area, i.box, i.patch)
            ]
        else:
            found, in_view = [], np.flatnonzero(self._class_counts()).tolist()
            for label in dict.fromkeys(name_of(i) for i in in_view if i in ids):
                selected = select(self.mask, [i for i in ids if name_of(i) == label])
                if area.pixels < selected.size:
                    selected &= area.as_mask(size_hw)
                found += connected_regions(selected, min_area, label, self._mean_confidence)
        regions = sorted((r for r in found if r.area >= min_area), key=lambda r: -r.area)
        if regions and self.tracks:
            self._give_track_ids(regions, self.tracks)
        return regions

    def tinted(self, tinting: Tinting) -> np.ndarray:
        overlay = self._layers(tinting=tinting).overlay
        assert overlay is not None
        return overlay

    def to_dict(self, events: Sequence[Event] | None = None) -> dict[str, Any]:
        """Its JSON line. An output that has skipped results gives the `events` since its last."""
        frame, events = self.frame, self.events if events is None else events
        record = {
            "sequence": frame.sequence,
            "time": self.time,
            "camera": self.camera,
            "device": self.device,
            "latency_ms": round(self.latency_ms, 2),
            "width": frame.size_hw[1],
            "height": frame.size_hw[0],
            "obscured": self.obscured,
            "coverage": {name: round(share, 8) for name, share in self.coverages().items()},
            **{k: v for finding in self.findings.values() for k, v in finding.to_dict().items()},
            "events": [event.to_dict() for event in events] or None,
            "instances": None if self.instances is None else self._instance_records(),
            "path": frame.path,
            "taken": frame.taken,
            "position_s": frame.position_s and round(frame.position_s, 3),
        }
        return {key: value for key, value in record.items() if value is not None}

    def _instance_records(self) -> list[dict[str, Any]]:
        return [
            {
                "label": region.label,
                "score": round(region.score or 0.0, 4),
                "box": list(region.box),
                "area": region.area,
                **({} if self.tracks is None else {"track_id": region.track_id}),
            }
            for region in self.regions(
                self.classes.foreground, area_of(None, None, self.frame.size_hw)
            )
        ]

    def _give_track_ids(self, regions: list[Region], marks: Sequence[TrackMark]) -> None:
        """A region and a track that fit each other best."""
        boxes = np.array([region.box for region in regions]) / (self.frame.size_hw[::-1] * 2)
        fits, _ = overlaps(boxes, np.array([mark.box for mark in marks]))
        labels = [self.classes.name_of(mark.class_id) for mark in marks]
        fits *= [[region.label == label for label in labels] for region in regions]
        best_regions = fits.argmax(axis=0)
        for row, column in enumerate(fits.argmax(axis=1).tolist()):
            if fits[row, column] and best_regions[column] == row:
                regions[row].track_id = marks[column].id

    def _mean_confidence(self, box: tuple[int, int, int, int], inside: np.ndarray) -> float | None:
        if self.confidence is None:
            return None
        return float(self.confidence[box[1] : box[3], box[0] : box[2]][inside].mean())

    def _layers(self, count: bool = False, tinting: Tinting | None = None) -> Layers:
        """One pass makes what is asked for, and the mask if there is none yet."""
        made = self._made
        if made.mask is None:
            layers = self.prediction.layers(self.frame.size_hw, count, tinting)
            made.mask = layers.mask
        else:
            layers = layers_of(made.mask, count, tinting)
        if layers.counts is not None:
            made.counts = layers.counts
        return layers

    def _class_counts(self) -> np.ndarray:
        is_known = self._made.counts is not None and not self._made.is_lent
        counts = self._made.counts if is_known else self._layers(count=True).counts
        assert counts is not None
        return counts
