"""The path of one frame, and the one place where it is tried again."""

from __future__ import annotations

import itertools
import time
from contextlib import contextmanager
from dataclasses import replace
from typing import Callable, Iterator

from ..engine.base import Engine
from ..engine.leases import Requester, Slot
from ..errors import DeviceError, InputError
from ..frames.frame import Frame, Size
from ..imaging.fit import cut_tiles, fitted_hw
from ..imaging.grid import Grid
from ..imaging.prediction import Prediction
from ..model.description import Description
from ..model.plan import Plan
from ..system.memory import check_fits, reporting_memory
from .result import Result
from .semantic import SemanticTask
from .task import Task


class Pipeline:
    def __init__(self, description: Description, engine: Engine) -> None:
        self.description, self.engine = description, engine
        self._tasks: dict[Plan, Task] = {}

    def run(self, take_frame: Callable[[], Frame | None], requester: Requester) -> Result | None:
        """Segment what `take_frame` gives when the turn comes, if it gives anything.

        After a device's failure it is asked again: at once if there is another device, and else
        when one is back within the requester's patience.
        """
        tries, give_up_at = itertools.count(1), None
        while True:
            try:
                with requester.busy():
                    return self._segment(take_frame, requester)
            except DeviceError as error:
                give_up_at = give_up_at or time.monotonic() + requester.patience_s
                left_s = give_up_at - time.monotonic()
                may_try = next(tries) < self.engine.most_tries or left_s > 0
                if not (may_try and self.engine.wait_for_device(requester, left_s)):
                    self.engine.check_open()
                    raise
                error.__traceback__ = None  # a cycle, which would keep the dead TPU's memory

    def needed_hw(self, frame_hw: Size) -> Size:
        """The size at which the model sees a frame."""
        fit = self.description.settings.fit
        return (
            frame_hw if fit == "tile" else fitted_hw(frame_hw, self.description.input.size_hw, fit)
        )

    def _segment(
        self, take_frame: Callable[[], Frame | None], requester: Requester
    ) -> Result | None:
        with self.engine.lease(requester) as slot:
            frame = take_frame()  # chosen only now, so that it ages in no queue
            if frame is None:
                return None
            task = self._task_for(slot.runner.plan)
            if self._needs_tiles(frame):
                with _room_for_tiles(frame):
                    return self._result(frame, self._blend_tiles(frame, task, slot), slot)
            with slot.timing("preprocess_ms"):
                inputs, placement = task.prepare(frame)
            outputs = slot.run(inputs)
        return self._result(frame, task.decode(slot.finish(outputs), placement), slot)

    def _blend_tiles(self, frame: Frame, task: Task, slot: Slot) -> Prediction:
        """Tiles are blended as they come: all their outputs together would not fit in a board."""
        from ..imaging.tiles import TileBlender

        tile_hw, blender = self.description.input.size_hw, None
        for top, left, pixels in cut_tiles(frame.image, tile_hw):
            with slot.timing("preprocess_ms"):
                inputs, placement = task.prepare(replace(frame, image=pixels))
            tile = task.decode(slot.finish(slot.run(inputs)), placement)
            assert isinstance(tile, Grid)
            with slot.timing("host_ms"):
                if blender is None:
                    blender = TileBlender(tile, tile_hw, frame.size_hw)
                    check_fits(frame.path or "The frame", frame.size_hw, blender.bytes_per_pixel)
                blender.add(tile, top, left)
        assert blender
        with slot.timing("host_ms"):
            return blender.result()

    def _needs_tiles(self, frame: Frame) -> bool:
        sides = zip(frame.size_hw, self.description.input.size_hw)
        return self.description.settings.fit == "tile" and any(a > b for a, b in sides)

    def _task_for(self, plan: Plan) -> Task:
        """The TPU and the CPU have a plan each, and only loading shows which is in use."""
        if plan not in self._tasks:
            self._tasks[plan] = task_for(plan)
        return self._tasks[plan]

    def _result(self, frame: Frame, prediction: Prediction, slot: Slot) -> Result:
        classes, device = self.description.classes, slot.runner.device
        return Result(frame, prediction, classes, device, slot.timings)


def task_for(plan: Plan) -> Task:
    family = plan.description.family
    return family.task(plan) if family else SemanticTask(plan)


@contextmanager
def _room_for_tiles(frame: Frame) -> Iterator[None]:
    try:
        with reporting_memory(frame.path or "the frame", frame.size_hw):
            yield
    except InputError as error:
        raise InputError(f"{error} --fit stretch needs far less than --fit tile.") from None
