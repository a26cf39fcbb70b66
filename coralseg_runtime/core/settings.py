"""The one table of settings. A row is a flag, a CORALSEG_* variable, a key and a ROS parameter."""

from __future__ import annotations

import copy
from argparse import ArgumentTypeError
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Callable, Iterator, Mapping, NamedTuple

from ..engine.options import tpu_count
from ..errors import DownloadError, InputError, ModelError, UsageError
from ..frames.options import FROZEN_AFTER_S, LOST_AFTER_S, SourceOptions, crop_of, rotation
from ..model.settings import CHOICES, FORMS, NAMES, checked
from ..system.values import class_names, number, size, truth
from .seams import features

if TYPE_CHECKING:
    from ..frames.base import FileSource
    from ..system.yaml_file import YamlEntry
    from .outputs import Outputs
    from .overlay import Painter

MODEL, TRAINED = "model and device", "what the model was trained for"
SOURCE, FRAMES, OUTPUTS, OVERLAY = "source", "frames", "outputs", "overlay"
SOURCE_KEYS = ("camera", "input", "demo")
DEFAULT_OPACITY = 0.55


class Option(NamedTuple):
    key: str
    group: str  # its heading in --help
    help: str | None  # without one, it is only a key of the config file
    metavar: str | None = None
    convert: Callable[[str], Any] = str  # raises ArgumentTypeError
    default: Any = None  # False makes it a switch
    choices: tuple[str, ...] | None = None
    stands_for: tuple[str, str] | None = None  # a switch that gives another key this value
    per_camera: bool = False  # then each named camera may have its own
    is_path: bool = False  # then a config file gives it relative to itself
    is_output: bool = False  # then a run that has it gets no default output
    keeps_pictures: bool = False  # an output that needs the camera's picture at its best
    read: Callable[[YamlEntry], Any] | None = None  # for a key that is more than one text
    is_followed: bool = False  # a reload applies it, where any other needs a restart
    skips_trial: bool = False  # as every output does
    # What another source gets of the file's top value and its cameras', by name, if they differ.
    merge: Callable[[Any, dict[str, Any]], Any] | None = None

    @property
    def is_switch(self) -> bool:
        return self.default is False

    @property
    def flag(self) -> str:
        return f"--{self.key}" if self.stands_for else f"--{self.key.replace('_', '-')}"

    @property
    def sets(self) -> str:
        return self.stands_for[0] if self.stands_for else self.key

    def parse(self, text: str) -> Any:
        if self.choices and text not in self.choices:
            raise ArgumentTypeError(f"expected {' or '.join(self.choices)}")
        if self.stands_for:
            return self.stands_for[1] if truth(text) else None
        return truth(text) if self.is_switch else self.convert(text)


def _all_blurred(top: Any, cameras: dict[str, Any]) -> list[Any]:
    """Another source may show what any of the cameras did."""
    return [name for names in (top, *cameras.values()) for name in names or ()]


_SHARE = number(float, 0, 1)
_DATASETS = "a file, or voc, cityscapes or camvid"
# fmt: off
MODEL_OPTIONS = (
    Option("model", MODEL, "a .tflite file or a catalogue name (default: deeplab-pascal-dm05)",
           "NAME|FILE", is_path=True),
    Option("device", MODEL, "auto (default; only it falls back to the CPU), edgetpu, cpu, "
           "usb[:N], pci[:N] or :N", default="auto"),
    Option("tpus", MODEL, "how many TPUs share the work (default: 1)", "N|all", tpu_count, 1),
    Option("cpu_model", MODEL, "the plain twin of a compiled model (default: its name without "
           "_edgetpu)", "FILE", is_path=True),
    Option("threads", MODEL, "CPU threads (default: every core allowed)", "N", number(int, 1, 256)),
    Option("no_optimize", MODEL, "run the file untouched", default=False),
    Option("invoke_timeout", MODEL, "when a TPU counts as hung (default: 2)", "SECONDS",
           number(float, 0.01, 1e5), 2.0),
    Option("labels", TRAINED, f"class names: {_DATASETS}", "FILE", is_path=True),
    Option("palette", TRAINED, f"class colours: {_DATASETS}", "FILE", is_path=True),
    Option("normalize", TRAINED, FORMS, "RANGE"),
    Option("channel_order", TRAINED, "the colour order the model wants",
           choices=CHOICES["channel_order"]),
    Option("fit", TRAINED, "how a frame meets the input size", choices=CHOICES["fit"]),
    Option("keep_aspect_ratio", TRAINED, "pycoral's name for --fit pad", default=False,
           stands_for=("fit", "pad")),
    Option("output_tensor", TRAINED, "which output is the mask: its name or position", "NAME"),
    Option("scores", TRAINED, "what that output holds", choices=CHOICES["scores"]),
    Option("align", TRAINED, "how a small output lies over the input", choices=CHOICES["align"]),
    Option("threshold", TRAINED, "the least score of an instance (default: 0.25), or of a lone "
           "channel (0.5)", "P", _SHARE),
    Option("iou", TRAINED, "the most that two boxes of a class may overlap (default: 0.7; "
           "YOLOv5: 0.45)", "SHARE", _SHARE),
)
_RUN_OPTIONS = (
    Option("camera", SOURCE, "a live source: the newest frame wins", "N|PATH|URL|gst:PIPELINE"),
    Option("input", SOURCE, "pictures or a video: every frame, in order", "FILE|FOLDER|GLOB",
           is_path=True),
    Option("demo", SOURCE, "a built-in moving scene", default=False),
    Option("frames", SOURCE, "stop after N results", "N", number(int, 1, 1e12)),
    Option("wait", SOURCE, "wait for an absent camera or TPU", default=False),
    Option("verbose", OUTPUTS, "show debugging detail and native libraries' messages",
           default=False),
)
_CAMERA_OPTIONS = (
    Option("source", SOURCE, None, is_path=True),  # a file's word for camera, input or demo
    Option("size", SOURCE, "the size to ask of a camera", "WxH", size),
    Option("fps", SOURCE, "the rate to ask of a camera, or of a video made from pictures",
           convert=number(float, 0.1, 1000)),
    Option("lost_after", SOURCE, f"how long a camera may be silent (default: {LOST_AFTER_S:g})",
           "SECONDS", number(float, 0.1, 86_400), LOST_AFTER_S),
    Option("certificate", SOURCE, "a network camera's own certificate, to trust it", "FILE",
           is_path=True),
    Option("frozen_after", FRAMES, "how long a camera may repeat one picture (default: "
           f"{FROZEN_AFTER_S:g}; 0 is for ever)", "SECONDS", number(float, 0, 1e9)),
    Option("max_fps", FRAMES, "segment at most N frames a second", "N", number(float, 0.001, 1000)),
    Option("rotate", FRAMES, "turn frames clockwise by 90, 180 or 270 first", "DEGREES", rotation,
           0),
    Option("crop", FRAMES, "then use only this part of them, in shares from 0 to 1", "L,T,R,B",
           crop_of, read=lambda entry: crop_of(entry.with_commas())),
    Option("opacity", OVERLAY, f"of the overlay (default: {DEFAULT_OPACITY})", None, _SHARE,
           DEFAULT_OPACITY),
    Option("no_legend", OVERLAY, "leave the legend out of the overlay", default=False),
    Option("outline", OVERLAY, "draw a light line around each class", default=False),
    Option("classes", OVERLAY, "tint only these classes", "NAME,...", class_names,
           read=lambda entry: entry.classes()),
    Option("blur", OVERLAY, "blur these classes, or the background, in every picture", "NAME,...",
           class_names, read=lambda entry: entry.classes(), merge=_all_blurred),
)
# fmt: on


@lru_cache(maxsize=None)
def options() -> dict[str, Option]:
    """The whole table, by key: core's rows, and then each feature's."""
    rows = [*MODEL_OPTIONS, *_RUN_OPTIONS, *(o._replace(per_camera=True) for o in _CAMERA_OPTIONS)]
    rows += [row for feature in features().values() for row in feature.settings]
    return {row.key: row for row in rows}


class Settings:
    """One camera's, with those of its run. Each key of the table is an attribute."""

    name, color = "default", "bgr"
    reloads = 0  # that led to these
    places: Mapping[str, str] = {}  # in the config file: of "KEY", and of each "KEY.NAME" under it
    own_keys: frozenset[str] = frozenset()  # those that stand under the camera's name

    def __init__(self, **values: Any) -> None:
        vars(self).update({key: row.default for key, row in options().items()}, **values)

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...

    def changed(self, **values: Any) -> Settings:
        settings = copy.copy(self)
        vars(settings).update(values)
        return settings

    @contextmanager
    def citing(self, *keys: str) -> Iterator[None]:
        """Adds a key's place to an error. Of several keys, it is the one whose value is quoted."""
        try:
            yield
        except (UsageError, InputError, ModelError) as error:
            for key in (key for key in keys if key in self.places):
                is_cause = len(keys) == 1 or str(getattr(self, key)) in str(error)
                if is_cause and not isinstance(error, DownloadError):
                    raise type(error)(f"{self.places[key]}: {error}") from None
            raise

    @property
    def source_options(self) -> SourceOptions:
        return SourceOptions(
            self.size,
            self.fps,
            self.max_fps,
            self.lost_after,
            self.frozen_after,
            self.certificate,
            any(getattr(self, key) for key, row in options().items() if row.keeps_pictures),
        )

    @property
    def segmenter_keywords(self) -> dict[str, Any]:
        same = ("model", "device", "tpus", "cpu_model", "threads")
        return {
            **{key: getattr(self, key) for key in same},
            "optimize": not self.no_optimize,
            "invoke_timeout_s": self.invoke_timeout,
            **checked({key: getattr(self, key) for key in NAMES}),
        }


class Run:
    """What was asked of a whole run. `variables` names the one that set each of those `flags`."""

    files: list[FileSource | None]  # each camera's, unless it is live; a Site adds these two
    painters: list[Painter]

    def __init__(
        self, flags: Mapping[str, Any], variables: Mapping[str, str], is_command: bool
    ) -> None:
        self.flags, self.variables, self.is_command = flags, variables, is_command
        self.cameras = [Settings(**flags)]
        self.is_trial = False  # another source stands in for a config file's cameras
        settled = {name: feature.settle(self) for name, feature in features().items()}
        self.outputs: dict[str, Outputs] = {name: each for name, each in settled.items() if each}

    @property
    def settings(self) -> Settings:
        """For the keys of the whole run, which are alike in every camera's."""
        return self.cameras[0]

    @property
    def wants_default_output(self) -> bool:
        keys = [key for key, row in options().items() if row.is_output]
        return self.is_command and not any(getattr(c, key) for c in self.cameras for key in keys)
