"""Finds a model that sees objects whatever it is shown, by showing it nothing."""

from __future__ import annotations

import logging

import numpy as np

from ..engine.base import Engine
from ..engine.leases import Requester
from ..errors import CoralSegError
from ..model.description import Description
from .yolo import YoloTask

log = logging.getLogger("coralseg")

_GREY = 114  # as the padding, in which a sound model finds nothing
_SURE = 0.9


def warn_if_sure_of_grey(description: Description, engine: Engine) -> None:
    """It costs one inference. A semantic model is spared: a wall or a road may well be grey."""
    if not description.head:
        return
    grey = np.full((*description.input.size_hw, 3), _GREY, np.uint8)
    try:
        with engine.lease(Requester(may_queue=True, patience_s=0)) as slot:
            task = YoloTask(slot.runner.plan, description.head)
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
