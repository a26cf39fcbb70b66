"""Semantic and instance segmentation on Coral Edge TPUs, with a CPU fallback.

The names in `__all__` are the public interface. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import (
    CoralSegError,
    DeviceError,
    ModelError,
    OutputError,
    SourceError,
    StaleResultError,
    UsageError,
)

__version__ = "0.3.0"
__all__ = [
    "CoralSegError",
    "DeviceError",
    "Event",
    "Feed",
    "Frame",
    "Ground",
    "Health",
    "Line",
    "ModelError",
    "OutputError",
    "Region",
    "Segmentation",
    "Segmenter",
    "Site",
    "SourceError",
    "StaleResultError",
    "Stream",
    "TaughtModel",
    "Tracker",
    "UsageError",
    "Zone",
    "teach",
]

if TYPE_CHECKING:
    from .app.site import Site
    from .event import Event
    from .frame import Frame
    from .ground import Ground
    from .lines import Line
    from .results.regions import Region
    from .results.segmentation import Segmentation
    from .segmenter import Segmenter
    from .sources.feed import Feed
    from .stream.health import Health
    from .stream_handle import Stream
    from .tools.teach.teaching import TaughtModel, teach
    from .watching.tracker import Tracker
    from .zones import Zone

# Imported on first use: the TPU's process is part of this package and needs no OpenCV.
_MODULES = {
    "Event": "event",
    "Feed": "sources.feed",
    "Frame": "frame",
    "Ground": "ground",
    "Health": "stream.health",
    "Line": "lines",
    "Region": "results.regions",
    "Segmentation": "results.segmentation",
    "Segmenter": "segmenter",
    "Site": "app.site",
    "Stream": "stream_handle",
    "TaughtModel": "tools.teach.teaching",
    "Tracker": "watching.tracker",
    "Zone": "zones",
    "teach": "tools.teach.teaching",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> "list[str]":
    return [*__all__, "__version__"]
