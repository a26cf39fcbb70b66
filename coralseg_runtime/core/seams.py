"""How a feature joins the path of a frame.

Each folder in `features/` has a `Feature` in its `__init__.py`. Those are all read at the start, so
they stay light, and import the rest of their folder only when it is used.
"""

from __future__ import annotations

from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, NamedTuple, Sequence

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np

    from ..frames.base import FileSource, LiveSource
    from ..frames.frame import Size
    from ..frames.options import SourceOptions
    from ..model.description import Description, Family
    from ..model.graph.structure import Graph, Layout
    from .outputs import Outputs
    from .result import Event, Result
    from .settings import Option, Run, Settings
    from .stream.base import StreamCore


@lru_cache(maxsize=None)
def features() -> dict[str, Any]:
    """Each `Feature`, by its folder's name. One that only serves others has none."""
    names = import_module("..features", __package__).FEATURES
    folders = {name: import_module(f"..features.{name}", __package__) for name in names}
    return {name: each.feature for name, each in folders.items() if hasattr(each, "feature")}


class Feature:
    """Override what the feature gives. Each method gives None where the feature is not used."""

    settings: Sequence[Option] = ()
    camera_prefix: str | None = None  # a pattern for the start of what `camera` takes

    def __init__(self, command: tuple[str, str] | None = None) -> None:
        """`command` is the name and summary of what `main` in the folder's command.py does."""
        self.command = command

    def settle(self, run: Run) -> Outputs | None:
        """May replace the run's cameras. What it gives then stays with the run."""
        return None

    def camera(self, text: str, options: SourceOptions) -> LiveSource | None:
        return None

    def files(self, path: Path) -> FileSource | None:
        """For a file that is no picture."""
        return None

    def family(self, graph: Graph, name: str, picture: Layout) -> Family | None:
        """If the model is of this feature's kind."""
        return None

    def stage(self, settings: Settings, model: Description) -> Stage | None:
        return None

    def outputs(self, run: Run) -> Outputs | None:
        """Called before a model or a camera is opened, so that a mistake costs no wait."""
        return None

    def page_part(self, streams: Sequence[StreamCore], own: Any) -> PagePart | None:
        """`own` is what its `settle` or `outputs` gave, if the page serves a run."""
        return None


class Stage:
    """What follows the model in one stream. It gets one result at a time, in order."""

    def prepare(self, settings: Settings, size_hw: Size | None) -> Callable[[], None]:
        """Checks them and changes nothing. Gives the commit, which cannot fail.

        It is called at the start, and at each reload with the last frame's size.
        """
        return lambda: None

    def update(self, result: Result, at_s: float, age_s: float) -> Finding | None:
        """May change the result, which nobody has yet. The times are on the source's own clock."""
        return None

    def publish(self, result: Result, age_s: float) -> tuple[Event, ...]:
        """Readers get the result now, at this age. Gives the events that depend on that."""
        return ()

    def as_of(self, age_s: float) -> Finding | None:
        """What is still true when the last published result is that old."""
        return None

    def lapses(self, age_s: float) -> tuple[Event, ...]:
        """The events that its age alone has caused since the last call."""
        return ()

    def next_lapse_s(self, age_s: float) -> float | None:
        return None


class Metric(NamedTuple):
    name: str  # after "coralseg_"
    help: str
    labels: Sequence[str]
    values: Mapping[tuple[str, ...], float | None]  # by those labels' values
    is_counter: bool = False


class Finding:
    """What a stage made of one result. It holds no pixels, and never changes."""

    events: tuple[Event, ...] = ()
    problems: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Its keys of the JSON line."""
        return {}

    def metrics(self) -> Iterable[Metric]:
        return ()

    def draw(self, overlay: np.ndarray, order: int) -> None:
        """`order` is 1 for an RGB overlay, and -1 for BGR."""


class PagePart:
    """A feature's share of the preview. Its routes are behind the page's own guards."""

    folder: Path | None = None  # its static/, with part.html, part.css and part.js

    def routes(self) -> list[Any]:
        """As aiohttp's `web.get` makes them."""
        return []

    def layout(self, stream: StreamCore) -> dict[str, Any]:
        """Its keys of /layout.json."""
        return {}

    def close(self) -> None:
        """The server has stopped."""
