"""What a model said of a frame. Masks and probabilities are made from it only when asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Callable, NamedTuple, Sequence

import numpy as np

from .layers import layers_of
from .overlay import Layers, Tinting


class Instance(NamedTuple):
    """One object, in the frame's pixels. Instances may overlap."""

    class_id: int
    score: float
    box: tuple[int, int, int, int]  # left, top, right, bottom; right and bottom are exclusive
    patch: np.ndarray  # bool, of the box's size: True on the object, and never all False


class Prediction(ABC):
    @abstractmethod
    def mask(self, size_hw: tuple[int, int]) -> np.ndarray:
        """uint8 class ids. `size_hw` is always the frame's."""

    def layers(self, size_hw: tuple[int, int], count: bool, tinting: Tinting | None) -> Layers:
        """The mask, with its counts and overlay if asked. Override it to make them in one pass."""
        return layers_of(self.mask(size_hw), count, tinting)

    @abstractmethod
    def confidence(self, mask: np.ndarray) -> np.ndarray | None:
        """The float32 probability of the class that `mask` chose at each pixel, if it is known."""

    @abstractmethod
    def probability(self, ids: Sequence[int], size_hw: tuple[int, int]) -> np.ndarray | None:
        """The float32 probability that each pixel is of one of these classes, if it is known."""

    @abstractmethod
    def rough(self, size_hw: tuple[int, int], side: int) -> Callable[[Sequence[int]], np.ndarray]:
        """A function that gives bool (side, side) cells, true on some classes. It holds little."""

    def instances(self, size_hw: tuple[int, int]) -> list[Instance] | None:
        """The highest score first. None from a model that does not tell objects apart."""
        return None
