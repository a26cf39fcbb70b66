"""Frame -> preprocess -> engine -> decode -> Segmentation, in two halves that streams overlap."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Callable

from .engine.runner import Runner
from .engine.selection import Engine
from .errors import DeviceError
from .frame import Frame
from .imaging.fit import Piece, fit_frame
from .imaging.prediction import Prediction
from .imaging.tiles import TileBlender
from .model.description import Description
from .result import Segmentation
from .tensors import input_tensor, prediction_from


class Pipeline:
    def __init__(self, description: Description, engine: Engine) -> None:
        self.description = description
        self.engine = engine

    def run(self, frame: Frame, is_borrowed: bool = False) -> Segmentation:
        """If the TPU fails under this frame, the CPU does it, where that is allowed."""
        try:
            return self.start(frame, is_borrowed)()
        except DeviceError:
            if not self.engine.can_fall_back:
                raise
            return self.start(frame, is_borrowed)()

    def start(self, frame: Frame, is_borrowed: bool = False) -> Callable[[], Segmentation]:
        """Run a frame through the device, and return the host's remaining work on it.

        A borrowed picture is the caller's own. The result's copy is made while the device works.
        """
        runner, size_hw = self.engine.runner(), self.description.input.size_hw
        started = time.perf_counter()
        pieces = fit_frame(frame.image, size_hw, self.description["fit"])
        timings = {"preprocess_ms": _ms_since(started), "inference_ms": 0.0, "host_ms": 0.0}

        def own_picture() -> None:
            nonlocal frame
            if is_borrowed:
                frame = replace(frame, image=frame.image.copy())

        def result(prediction: Prediction) -> Segmentation:
            return Segmentation(frame, prediction, self.description.classes, runner.device, timings)

        finish = _start_piece(runner, pieces[0], frame.color, timings, own_picture)
        if len(pieces) == 1:
            return lambda: result(finish())
        # Tiles are blended as they come: all their outputs together would not fit in a board.
        tile = finish()
        blender = TileBlender(tile, size_hw, (frame.image.shape[0], frame.image.shape[1]))
        for piece in pieces:
            if piece is not pieces[0]:
                tile = _start_piece(runner, piece, frame.color, timings)()
            started = time.perf_counter()
            blender.add(tile, round(-piece.rows.offset), round(-piece.columns.offset))
            timings["host_ms"] += _ms_since(started)
        return lambda: result(blender.result())


def _start_piece(
    runner: Runner,
    piece: Piece,
    color: str,
    timings: dict[str, float],
    meanwhile: Callable[[], None] = lambda: None,
) -> Callable[[], Prediction]:
    started = time.perf_counter()
    tensor = input_tensor(runner.plan.description, piece.pixels, color)
    timings["preprocess_ms"] += _ms_since(started)
    from_device = runner.start(tensor, meanwhile)
    timings["inference_ms"] += 1000 * from_device.seconds

    def finish() -> Prediction:
        output = runner.finish(from_device.arrays)
        timings["host_ms"] += 1000 * output.seconds
        return prediction_from(runner.plan, output.arrays[0], piece)

    return finish


def _ms_since(started: float) -> float:
    return 1000 * (time.perf_counter() - started)
