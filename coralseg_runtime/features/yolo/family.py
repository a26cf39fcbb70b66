"""How a YOLO-seg model is to be used, and whether it can be believed."""

from __future__ import annotations

import logging

import numpy as np

from ...engine.base import Engine
from ...engine.leases import Requester
from ...errors import CoralSegError
from ...model.class_choice import choose_classes
from ...model.description import (
    DAMAGED,
    UNNAMED,
    Description,
    Family,
    cannot_apply,
    decide_for,
    from_metadata,
)
from ...model.graph.structure import Graph, Layout
from ...model.labels.classes import MOST_CLASSES, Classes
from ...model.metadata import read_metadata
from ...model.normalization import calibration_warning
from ...model.plan import Plan
from ...model.settings import Offers
from ...model.signature import calibrated
from .layout import DEFAULT_IOU, FAMILIES, SELECTED, Head, head_warnings
from .task import YoloTask

log = logging.getLogger("coralseg")

_GREY = 114  # as the padding, in which a sound model finds nothing
_SURE = 0.9
# Why a setting cannot apply.
_NOT_INSTANCES = {
    "output_tensor": "it gives instances, whose masks need both of its outputs",
    "scores": "it gives instances, whose scores are always probabilities",
    "align": "it gives instances, whose masks always lie on the pixels' centres",
}
_NOT_SELECTED = {"iou": "it removes overlapping boxes itself, as was settled at its export"}


class Yolo(Family):
    gives_instances = True

    def __init__(self, head: Head) -> None:
        self._head, self.title = head, FAMILIES[head.family]
        self.outputs = head.tensor_index, head.prototypes.tensor_index
        self.likeness = head.family, head.classes

    def task(self, plan: Plan) -> YoloTask:
        return YoloTask(plan, self._head)

    def describe(
        self, name: str, twins: list[Graph], picture: Layout, offers: Offers
    ) -> Description:
        head, graph, metadata = self._head, twins[0], read_metadata(twins, 0)
        # The input is RGB / 255, although most have a quantised range like ImageNet's.
        usual = {"normalize": "0:1", "fit": "pad", "threshold": 0.25}
        usual.update({} if head.family == SELECTED else {"iou": DEFAULT_IOU[head.family]})
        offers = [*offers, ("embedded metadata", from_metadata(metadata)), ("default", usual)]
        unusable = {**_NOT_INSTANCES, **(_NOT_SELECTED if head.family == SELECTED else {})}
        settings, origins = decide_for(name, offers, unusable)
        if settings.fit == "tile":
            raise cannot_apply(
                name,
                "--fit tile",
                origins["fit"],
                "it gives instances, which tiles would cut apart",
            )

        count = head.classes or len(metadata.labels) or None
        classes, named, warnings = choose_classes(offers, count, False)
        if count or classes.background != [0]:  # else the user's list begins with it already
            classes = _after_background(classes)
        warnings += [
            f"The model's class {i - 1} is named {classes.names[i]!r}, so its instances are not "
            "shown. If it is an object, give --labels the model's own classes, without a "
            "background."
            for i in classes.background[1:]
        ]
        warnings += [DAMAGED] if metadata.damaged else []
        tensor = calibrated(graph, picture.tensor_index)
        calibration = calibration_warning(tensor, settings.normalize, least_used=0.15)
        warnings += [calibration] if calibration else []
        warnings += head_warnings(graph, head, picture)
        assumed = [] if named else [UNNAMED]
        return Description(
            name,
            graph,
            picture,
            head.prototypes,
            settings,
            origins,
            classes,
            assumed,
            warnings,
            is_from_ultralytics=True,
            family=self,
        )

    def check(self, description: Description, engine: Engine) -> None:
        """Finds a model that sees objects whatever it is shown, by showing it nothing."""
        grey = np.full((*description.input.size_hw, 3), _GREY, np.uint8)
        try:
            with engine.lease(Requester(may_queue=True, patience_s=0)) as slot:
                task = YoloTask(slot.runner.plan, self._head)
                outputs = slot.run(task.tensor(grey, "rgb"))
            _, scores = task.confident(slot.finish(outputs))
        except CoralSegError:  # such as a TPU that is waited for; the first frame reports it
            return
        if (scores > _SURE).any():
            log.warning(
                "%s is sure of objects in a plain grey picture (score %.2f), so its results mean "
                "little. Export the model again, with your own pictures as `data`, and check "
                "--normalize.",
                description.name,
                scores.max(),
            )


def _after_background(classes: Classes) -> Classes:
    """An instance model counts its classes from 0, and a mask needs 0 for "nothing"."""
    own = classes.names[: MOST_CLASSES - 1]
    names = [f"class {i + 1}" if name == f"class {i}" else name for i, name in enumerate(own)]
    colors = {i + 1: tuple(classes.palette[i].tolist()) for i in range(len(own))}
    return Classes(["background", *names], {0: (0, 0, 0), **colors})
