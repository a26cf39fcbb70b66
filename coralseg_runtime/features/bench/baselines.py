"""The two usual ways to run these models, as the benchmark's baselines."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ...core.overlay import DEFAULT_OPACITY
from ...core.pipeline import task_for
from ...engine.options import tpu_name
from ...engine.runtime import make_interpreter, runtime_for
from ...engine.tpu.libedgetpu import Library
from ...engine.tpu.opening import open_tpu
from ...model.description import Description
from ...model.plan import plans_for
from .stopwatch import Stopwatch


class Baseline(ABC):
    """Runs the untouched file in this process."""

    def __init__(self, description: Description, device: str, threads: int | None) -> None:
        self.device = "edgetpu" if description.graph.is_compiled else "cpu"
        self._description = description
        self._task = task_for(plans_for(description, optimize=False)[0])
        self._size_wh = description.input.size_hw[::-1]
        self._palette = description.classes.palette
        runtime = runtime_for(self.device)
        self._tpu = (
            open_tpu(Library(), runtime, tpu_name(device)) if self.device == "edgetpu" else None
        )
        delegates = [self._tpu.delegate] if self._tpu else []
        self._interpreter = make_interpreter(runtime, description.graph.content, threads, delegates)

    @abstractmethod
    def __call__(self, rgb: np.ndarray, watch: Stopwatch) -> tuple[Any, Any]:
        """The frame-size mask and the overlay."""

    def close(self) -> None:
        del self._interpreter, self._tpu

    def _class_ids(self, pixels: np.ndarray, watch: Stopwatch) -> np.ndarray:
        description, layout = self._description, self._description.output
        tensor = self._task.tensor(pixels, "rgb")  # for Coral's models, the pixels as they are
        self._interpreter.set_tensor(
            description.input.tensor_index, tensor.reshape(description.input.tensor.shape)
        )
        watch.lap("preprocess")
        self._interpreter.invoke()
        watch.lap("inference")
        output = self._interpreter.tensor(layout.tensor_index)()
        if description.is_binary:
            level = {"probabilities": 0.5, "matte": 127.5}.get(description.settings.scores, 0.0)
            output = output > level / (layout.tensor.scale or 1) + layout.tensor.zero_point
        elif layout.channels_first:
            output = output.reshape(layout.channels, -1).argmax(axis=0)
        elif layout.channels > 1:
            output = output.reshape(-1, layout.channels).argmax(axis=1)
        return output.reshape(layout.size_hw).astype(np.uint8)


class PycoralRecipe(Baseline):
    """The steps of Coral's semantic_segmentation.py, in Pillow."""

    def __call__(self, rgb: np.ndarray, watch: Stopwatch) -> tuple[Any, Any]:
        filters: Any = getattr(Image, "Resampling", Image)
        frame = Image.fromarray(rgb)
        ids = self._class_ids(np.asarray(frame.resize(self._size_wh, filters.LANCZOS)), watch)
        mask = Image.fromarray(ids).resize(frame.size, filters.NEAREST)
        watch.lap("mask")
        colors = Image.fromarray(self._palette[np.asarray(mask)])
        overlay = Image.blend(frame, colors, DEFAULT_OPACITY)
        watch.lap("overlay")
        return mask, overlay


class OpenCvLoop(Baseline):
    def __call__(self, rgb: np.ndarray, watch: Stopwatch) -> tuple[Any, Any]:
        ids = self._class_ids(cv2.resize(rgb, self._size_wh), watch)
        mask = cv2.resize(ids, (rgb.shape[1], rgb.shape[0]), interpolation=cv2.INTER_NEAREST)
        watch.lap("mask")
        colors = cv2.LUT(cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB), self._palette[None])
        overlay = cv2.addWeighted(rgb, 1 - DEFAULT_OPACITY, colors, DEFAULT_OPACITY, 0)
        watch.lap("overlay")
        return mask, overlay
