"""What the model saw in one frame. Its mask and confidence are made when they are first read."""

from __future__ import annotations

import copy
import time
from typing import Sequence

import numpy as np

from ..frame import Frame
from ..imaging.areas import Area, shared_part
from ..imaging.layers import layers_of
from ..imaging.overlay import Layers, Tinting, select
from ..labels.classes import Classes
from .prediction import Instance, Prediction
from .regions import Region, connected_regions, instance_region


class Scene:
    """Zones, painting and outputs share one, and only read it. A user gets a `fork`."""

    def __init__(
        self,
        frame: Frame,
        prediction: Prediction,
        classes: Classes,
        device: str,
        timings: dict[str, float],
    ) -> None:
        self.frame, self.prediction, self.classes = frame, prediction, classes
        self.device, self.timings = device, timings
        self._mask: np.ndarray | None = None
        self._is_mask_lent = False  # then its reader may change it, and so outdate the counts
        self._confidence: np.ndarray | None = None
        self._counts: np.ndarray | None = None

    def fork(self) -> Scene:
        """For one user, whose edits reach nobody else. Pixels are copied when they are read."""
        fork = copy.copy(self)
        fork.frame, fork.timings, fork._confidence = self.frame.copied(), dict(self.timings), None
        if fork._mask is not None:
            fork._mask.flags.writeable = False
        return fork

    def with_prediction(self, prediction: Prediction) -> Scene:
        return Scene(self.frame, prediction, self.classes, self.device, self.timings)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.frame.captured_at

    @property
    def mask(self) -> np.ndarray:
        return self._layers().mask if self._mask is None else self._mask

    def lend_mask(self) -> np.ndarray:
        """Never of a shared scene: the mask, to be changed at will."""
        if not self.mask.flags.writeable:
            self._mask = self.mask.copy()
        self._is_mask_lent = True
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
        return sorted((r for r in found if r.area >= min_area), key=lambda r: -r.area)

    def tinted(self, tinting: Tinting) -> np.ndarray:
        overlay = self._layers(tinting=tinting).overlay
        assert overlay is not None
        return overlay

    def _mean_confidence(self, box: tuple[int, int, int, int], inside: np.ndarray) -> float | None:
        if self.confidence is None:
            return None
        return float(self.confidence[box[1] : box[3], box[0] : box[2]][inside].mean())

    def _layers(self, count: bool = False, tinting: Tinting | None = None) -> Layers:
        """One pass makes what is asked for, and the mask if there is none yet."""
        if self._mask is None:
            layers = self.prediction.layers(self.frame.size_hw, count, tinting)
            self._mask = layers.mask
        else:
            layers = layers_of(self._mask, count, tinting)
        if layers.counts is not None:
            self._counts = layers.counts
        return layers

    def _class_counts(self) -> np.ndarray:
        is_known = self._counts is not None and not self._is_mask_lent
        counts = self._counts if is_known else self._layers(count=True).counts
        assert counts is not None
        return counts
