"""Frame -> preprocess -> engine -> decode -> Segmentation, in two halves that streams overlap."""

from __future__ import annotations

import time
from typing import Callable

from .engine.host import Timed
from .engine.runner import Runner
from .engine.selection import Engine
from .errors import DeviceError
from .frame import Frame
from .imaging.fit import Piece, fit_frame
from .imaging.tiles import Tile, blend_tiles
from .model.description import Description
from .result import Segmentation
from .tensors import input_tensor, prediction_from


class Pipeline:
    def __init__(self, description: Description, engine: Engine) -> None:
        self.description = description
        self.engine = engine

    def start(self, frame: Frame) -> Callable[[], Segmentation]:
        """Run a frame through the device, and return the host's remaining work on it."""
        runner = self.engine.runner()
        try:
            return self._start_on(runner, frame)
        except DeviceError:
            other = self.engine.runner()  # the CPU, if that is allowed; else it raises
            if other is runner:
                raise
            return self._start_on(other, frame)

    def _start_on(self, runner: Runner, frame: Frame) -> Callable[[], Segmentation]:
        started = time.perf_counter()
        pieces = fit_frame(frame.image, self.description.input.size_hw, self.description["fit"])
        preprocess_s, outputs = 0.0, []
        for piece in pieces:
            tensor = input_tensor(runner.plan.description, piece.pixels, frame.color)
            preprocess_s += time.perf_counter() - started
            outputs.append(runner.start(tensor))
            started = time.perf_counter()
        return lambda: self._finish(runner, frame, pieces, outputs, preprocess_s)

    def _finish(
        self,
        runner: Runner,
        frame: Frame,
        pieces: list[Piece],
        outputs: list[Timed],
        preprocess_s: float,
    ) -> Segmentation:
        finished = [runner.finish(output.arrays) for output in outputs]
        started = time.perf_counter()
        tiles = [
            Tile(
                prediction_from(runner.plan, output.arrays[0], piece),
                int(-piece.rows.offset),
                int(-piece.columns.offset),
            )
            for output, piece in zip(finished, pieces)
        ]
        prediction = tiles[0].prediction
        if len(tiles) > 1:
            height, width = frame.image.shape[:2]
            prediction = blend_tiles(tiles, self.description.input.size_hw, (height, width))
        host_s = sum(output.seconds for output in finished) + time.perf_counter() - started
        timings = {
            "preprocess_ms": 1000 * preprocess_s,
            "inference_ms": 1000 * sum(output.seconds for output in outputs),
            "host_ms": 1000 * host_s,
        }
        return Segmentation(frame, prediction, self.description.classes, runner.device, timings)
