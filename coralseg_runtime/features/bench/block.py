"""One block of the benchmark: a process that loads one contender, times it, and closes the device.

A process for each keeps their threads and memory apart, and a baseline's crash out of the parent.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
from typing import Any

import cv2
import numpy as np

from ... import errors
from ...core.segmenter import Segmenter, recognise
from ...core.sources import open_input
from ...engine.runtime import usable_cores
from ...frames.demo import Demo
from ...frames.frame import Frame
from ...frames.view import as_upright
from ...model.loading import load_model
from ...model.settings import NAMES
from .stopwatch import Stopwatch, usage

_DISTINCT_FRAMES = 4
_WARM_UP = 3


class _Coralseg:
    def __init__(self, options: dict[str, Any]) -> None:
        self._segmenter = Segmenter(**options)
        self.close = self._segmenter.close

    def __call__(self, rgb: np.ndarray, watch: Stopwatch) -> tuple[Any, Any]:
        result = self._segmenter.segment(rgb)
        watch.lap("preprocess")
        for stage in ("inference", "host"):
            watch.stages_ms[stage] = result.timings[f"{stage}_ms"]
            watch.stages_ms["preprocess"] -= watch.stages_ms[stage]
        mask = result.mask
        watch.lap("mask")
        overlay = result.overlay()
        watch.lap("overlay")
        return mask, overlay


def main(request: str) -> None:
    logging.disable(logging.WARNING)  # the parent has said it all once
    try:
        answer = _measure(**json.loads(request))
    except errors.CoralSegError as error:
        answer = {"error": str(error), "kind": type(error).__name__}
    print(json.dumps(answer), flush=True)


def _measure(
    name: str, options: dict[str, Any], source: str | None, size_wh: list[int], count: int
) -> dict[str, Any]:
    frames = itertools.cycle(_frames(source, (size_wh[0], size_wh[1])))
    with contextlib.closing(_contender(name, options)) as contender:
        for _ in range(_WARM_UP):
            contender(next(frames), Stopwatch())
        before, laps = usage(), []
        for _ in range(count):
            watch = Stopwatch()
            contender(next(frames), watch)
            laps.append(watch.stages_ms)
        after = usage()
    return {"laps": laps, "cpu_s": after.cpu_s - before.cpu_s, "peak_mb": after.peak_mb}


def _contender(name: str, options: dict[str, Any]) -> Any:
    if name == "coralseg":
        return _Coralseg(options)
    from .baselines import OpenCvLoop, PycoralRecipe

    settings = {key: value for key, value in options.items() if key in NAMES}
    model = load_model(
        options["model"], settings, options["cpu_model"], options["device"], recognise
    )
    needs_twin = options["device"] == "cpu" and model.description.graph.is_compiled
    description = model.fetch_twin() if needs_twin else model.description
    if name == "pycoral":
        return PycoralRecipe(description, options["device"], threads=None)
    return OpenCvLoop(description, options["device"], options["threads"] or usable_cores())


def _frames(source: str | None, size_wh: tuple[int, int]) -> list[np.ndarray]:
    if source is None:
        demo = Demo(size_wh)
        return [demo.scene_at(2 * n) for n in range(_DISTINCT_FRAMES)]
    files = open_input(source)
    step = max(1, min(50, (files.count or 1) // _DISTINCT_FRAMES))
    frames = []
    for picture in itertools.islice(files.frames(), 0, step * _DISTINCT_FRAMES, step):
        if not isinstance(picture, Frame):
            raise picture
        frames.append(cv2.resize(as_upright(picture, "rgb").image, size_wh))
    return frames
