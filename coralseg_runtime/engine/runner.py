"""A runner is one model on one device. Its two steps can overlap between frames."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Callable, Sequence, TypeVar

import numpy as np

from ..errors import ModelError
from ..model.description import Description
from ..model.graph.flatbuffer import DAMAGE
from ..model.plan import Plan, plans_for
from .host import HostGraph, Timed

log = logging.getLogger("coralseg")
T = TypeVar("T")


PLACES = 2  # one frame on the device and one waiting, so that the device never waits for the host

if TYPE_CHECKING:
    from typing import Literal

    Device = Literal["edgetpu", "cpu"]


class Runner(ABC):
    plan: Plan
    device: Device

    @abstractmethod
    def run(self, tensor: np.ndarray, place: int) -> Timed:
        """The device's part of the model. No two calls at once have the same `place`."""

    def finish(self, arrays: tuple[np.ndarray, ...]) -> Timed:
        """The host's part after it, which gives the plan's output."""
        return Timed(arrays, 0.0)


class CpuRunner(Runner):
    device: Device = "cpu"

    def __init__(self, plan: Plan, threads: int) -> None:
        self.plan = plan
        self._graph = HostGraph(plan, plan.graph, threads)

    def run(self, tensor: np.ndarray, place: int) -> Timed:
        return self._graph.run([tensor])


def load_on_cpu(description: Description, threads: int, optimize: bool) -> CpuRunner:
    return first_that_loads(plans_for(description, optimize), lambda plan: CpuRunner(plan, threads))


def first_that_loads(plans: Sequence[Plan], load: Callable[[Plan], T], *also: type[Exception]) -> T:
    """Fall back from a rewritten graph to the original. `also` are further errors to do so on."""
    reasons: tuple[type[Exception], ...] = (ModelError, RuntimeError, *DAMAGE, *also)
    for plan in plans[:-1]:
        try:
            return load(plan)
        except reasons as error:
            log.debug("The rewritten graph did not load, so the file is tried as it is: %s", error)
    return load(plans[-1])
