"""The public entry point: a model on a device, which turns pictures into results."""

from __future__ import annotations

import itertools
import logging
import math
import os
import weakref
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, Sequence

from ..engine.base import Engine, FixedEngine
from ..engine.choice import open_engine
from ..engine.leases import Requester
from ..engine.options import EngineOptions
from ..engine.runtime import usable_cores
from ..errors import UsageError
from ..frames.frame import Frame, capture_time, checked_color
from ..frames.options import LOST_AFTER_S, checked_crop
from ..frames.pictures import as_image
from ..model.description import Description, Family, describe
from ..model.graph.structure import Graph, Layout
from ..model.loading import PathLike, load_model
from ..model.plan import plans_for
from ..model.settings import NAMES, checked
from .pipeline import Pipeline
from .seams import features
from .segmentation import Segmentation
from .settings import Settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .. import Event, Ground, Line, Zone
    from ..frames.base import FileSource, LiveSource
    from .stream.base import StreamCore
    from .stream.handle import Stream
    from .stream.stages import Stages
    from .typed import ColorOrder, Device, ModelKeywords

log = logging.getLogger("coralseg")


class Segmenter:
    """Segments pictures and streams. Safe to call from several threads.

        with Segmenter("deeplab-cityscapes", tpus="all") as segmenter:
            print(segmenter.segment("street.jpg").coverages())

    `model` is a .tflite file or a catalogue name. The keywords are the flags of `coralseg-run`;
    `settings` are those that describe the model, such as labels, normalize and fit.

    Raises ModelError for a file that cannot be used, DeviceError if there is neither a TPU nor a
    fallback, and UsageError for a wrong keyword.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        device: str = "auto",
        tpus: int | str = 1,
        cpu_model: PathLike | None = None,
        threads: int | None = None,
        optimize: bool = True,
        wait: bool = False,
        invoke_timeout_s: float = 2.0,
        **settings: Unpack[ModelKeywords],
    ) -> None:
        threads = usable_cores() if threads is None else threads
        is_chosen = model is not None or device != "auto"
        options = EngineOptions(device, tpus, threads, optimize, wait, invoke_timeout_s, is_chosen)
        loaded = load_model(model, _checked_keywords(settings), cpu_model, device, recognise)
        self._set_up(loaded.description, open_engine(loaded, options), wait)

    @classmethod
    def from_interpreter(cls, interpreter: Any, **settings: Unpack[ModelKeywords]) -> Segmenter:
        """Use an interpreter as it is, in this process: no rewrite, supervision or fallback.

            Segmenter.from_interpreter(make_interpreter("m_edgetpu.tflite"), labels="voc")

        Raises ModelError if it cannot be used.
        """
        from ..engine.borrowed import BorrowedRunner, graph_of

        offers = [("flag", _checked_keywords(settings))]
        description = describe("The interpreter's model", graph_of(interpreter), offers, recognise)
        runner = BorrowedRunner(plans_for(description, optimize=False)[0], interpreter)
        segmenter = cls.__new__(cls)
        segmenter._set_up(description, FixedEngine(runner), wait=False)
        return segmenter

    @property
    def labels(self) -> list[str]:
        """Class names, indexed by id."""
        return list(self._pipeline.description.classes.names)

    @property
    def device(self) -> Device:
        """Where the next frame would run: "edgetpu" or "cpu"."""
        return self._pipeline.engine.status().device

    def segment(
        self,
        image: Any,
        color: ColorOrder = "rgb",
        *,
        header: Any = None,
        captured_at: float | None = None,
    ) -> Segmentation:
        """Segment an array, a PIL image, or a picture file: its path, its bytes or the open file.

            result = segmenter.segment(cv2.imread("street.jpg"), color="bgr")

        `header` comes back untouched as `result.frame.header`. `captured_at` is the picture's time
        on `time.monotonic()`, from which `result.age_s` counts; the default is now.

        Raises SourceError for a wrong picture, DeviceError if the TPU fails and nothing can stand
        in, ModelError if the output is nonsense, and UsageError once it is closed.
        """
        captured_at = capture_time(captured_at)
        pixels, origin = as_image(image, checked_color(color))
        frame = Frame(pixels, color, next(self._sequence), captured_at, header, **origin)
        result = self._pipeline.run(lambda: frame, self._requester)
        assert result
        return Segmentation(result, is_shared=False)

    def stream(
        self,
        source: Any,
        *,
        color: ColorOrder = "rgb",
        size_wh: tuple[int, int] | None = None,
        fps: float | None = None,
        wait: bool | None = None,
        name: str = "default",
        rotate: int = 0,
        crop: Sequence[float] | None = None,
        max_fps: float | None = None,
        smooth: bool = False,
        zones: Iterable[Zone] = (),
        track: bool = False,
        lines: Iterable[Line] = (),
        ground: Ground | None = None,
        on_event: Callable[[Event], object] | None = None,
        lost_after_s: float = LOST_AFTER_S,
        frozen_after_s: float | None = None,
        certificate: str | os.PathLike[str] | None = None,
    ) -> Stream:
        """Segment a Feed, "demo", or any value of --camera or --input, in the background.

            stream = segmenter.stream(0, rotate=180, max_fps=5, zones=[Zone("near", "person")])

        `size_wh` and `fps` are asked of a camera. With `wait`, an absent one is waited for.
        `crop` is the left, top, right and bottom of the part to use, in shares, after `rotate`.
        With a `ground` that names its `free` classes, overlays and JSON show each result's scan.
        With `track`, which a line or a `linger_s` implies, each object keeps an id.
        `on_event` is called with each Event, in order, on a thread of its own.
        A camera is lost after `lost_after_s` of silence, and frozen after `frozen_after_s` of one
        picture (10 s; 0 is never). `certificate` is its own PEM file.

        Raises SourceError if it gives no frames, and UsageError for a wrong keyword or zone.
        """
        from .sources import open_source  # a program that only calls `segment` needs none of these
        from .stream.attachment import Attachment
        from .stream.callback import Callback, check_callback
        from .stream.handle import Stream
        from .stream.stages import Stages

        if not (isinstance(name, str) and name):
            raise UsageError(f"name cannot be {name!r}. Use a text such as 'front'.")
        if rotate not in (None, 0, 90, 180, 270):
            raise UsageError(f"rotate cannot be {rotate!r}. Use 90, 180 or 270, clockwise.")
        check_callback(on_event)
        settings = Settings(
            name=name, color=checked_color(color), wait=self._wait if wait is None else wait,
            size=size_wh, fps=fps, lost_after=lost_after_s, frozen_after=frozen_after_s,
            certificate=certificate, rotate=rotate or 0, crop=checked_crop(crop), max_fps=max_fps,
            smooth=smooth, zones=zones, track=track, lines=lines, ground=ground,
        )  # fmt: skip
        source = open_source(source, settings.source_options)
        core = open_stream(self, source, Stages(settings, description_of(self)))
        if on_event:
            Attachment(core, Callback(core, on_event))
        core.start()
        return Stream(core)

    def close(self) -> None:
        """Stop its streams and free the device. Leaving a `with` block does this."""
        self._close()

    def __enter__(self) -> Segmenter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _set_up(self, description: Description, engine: Engine, wait: bool) -> None:
        self._pipeline = Pipeline(description, engine)
        self._wait = wait
        self._requester = Requester(may_queue=True, patience_s=math.inf if wait else 0.0)
        self._sequence = itertools.count()
        self._streams: weakref.WeakSet[StreamCore] = weakref.WeakSet()
        self._close = weakref.finalize(self, _shut_down, engine, self._streams)  # also at exit
        if description.assumptions:
            log.warning(
                "Assuming %s. Set these flags if the mask looks wrong.",
                ", ".join(description.assumptions),
            )
        for warning in description.warnings:
            log.warning("%s", warning)
        if description.family:
            description.family.check(description, engine)


def description_of(segmenter: Segmenter) -> Description:
    return segmenter._pipeline.description


def recognise(graph: Graph, name: str, picture: Layout) -> Family | None:
    found = (feature.family(graph, name, picture) for feature in features().values())
    return next(filter(None, found), None)


def open_stream(
    segmenter: Segmenter, source: FileSource | LiveSource, stages: Stages
) -> StreamCore:
    """Not yet started, so that outputs can be attached first."""
    from ..frames.base import LiveSource
    from .stream.live import LiveStream
    from .stream.ordered import OrderedStream

    segmenter._pipeline.engine.check_open()
    kind: Any = LiveStream if isinstance(source, LiveSource) else OrderedStream
    core = kind(segmenter._pipeline, source, stages)
    core.owner = segmenter
    segmenter._streams.add(core)
    return core


def _shut_down(engine: Engine, streams: weakref.WeakSet[StreamCore]) -> None:
    for stream in list(streams):
        stream.close()
    engine.close()


def _checked_keywords(settings: Mapping[str, Any]) -> dict[str, Any]:
    for name in settings:
        if name not in NAMES:
            raise UsageError(
                f"Segmenter has no keyword {name!r}. A model's settings are {', '.join(NAMES)}."
            )
    return checked(dict(settings))
