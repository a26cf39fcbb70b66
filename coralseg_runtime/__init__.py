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

__version__ = "0.4.0"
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
    "Scan",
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
    "ZoneStatus",
    "teach",
]

if TYPE_CHECKING:
    from .core.result import Event
    from .core.segmentation import Segmentation
    from .core.segmenter import Segmenter
    from .core.site import Site
    from .core.stream.handle import Stream
    from .core.stream.health import Health
    from .features.ground.ground import Ground, Scan
    from .features.teach.teaching import TaughtModel, teach
    from .features.zones.line import Line
    from .features.zones.tracker import Tracker
    from .features.zones.zone import Zone, ZoneStatus
    from .frames.feed import Feed
    from .frames.frame import Frame
    from .imaging.regions import Region

# Imported on first use: the TPU's process is part of this package and needs no OpenCV.
_MODULES = {
    "Event": "core.result",
    "Feed": "frames.feed",
    "Frame": "frames.frame",
    "Ground": "features.ground.ground",
    "Health": "core.stream.health",
    "Line": "features.zones.line",
    "Region": "imaging.regions",
    "Scan": "features.ground.ground",
    "Segmentation": "core.segmentation",
    "Segmenter": "core.segmenter",
    "Site": "core.site",
    "Stream": "core.stream.handle",
    "TaughtModel": "features.teach.teaching",
    "Tracker": "features.zones.tracker",
    "Zone": "features.zones.zone",
    "ZoneStatus": "features.zones.zone",
    "teach": "features.teach.teaching",
}


if not TYPE_CHECKING:  # or a type checker would take any name for ours

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> "list[str]":
    return [*__all__, "__version__"]
