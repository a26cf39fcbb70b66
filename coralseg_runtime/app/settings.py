"""Every setting of a run. Each `option` is a flag, a CORALSEG_* variable and a config key."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Sequence

from ..drawing.style import DEFAULT_OPACITY, Style
from ..lines import Line
from ..model.normalization import FORMS
from ..model.settings import CHOICES, NAMES, checked
from ..sources.options import FROZEN_AFTER_S, LOST_AFTER_S, SourceOptions
from ..zones import Zone
from .options import option, options_of
from .places import Section
from .values import byte_count, class_names, crop, number, plain_name, rotation, size, tpu_count

MODEL, TRAINED = "model and device", "what the model was trained for"
SOURCE, FRAMES, OUTPUTS, OVERLAY = "source", "frames", "outputs", "overlay"
REPORTS = "reports of zones, which --config defines"
GROUPS = (MODEL, TRAINED, SOURCE, FRAMES, OUTPUTS, OVERLAY, REPORTS)
SOURCE_KEYS = ("camera", "input", "demo")
_SHARE = number(float, 0, 1)


@dataclass(frozen=True)
class ModelSettings:
    model: str | None = option(
        None,
        MODEL,
        "a .tflite file or a catalogue name (default: person)",
        "NAME|FILE",
        is_path=True,
    )
    device: str = option(
        "auto",
        MODEL,
        "auto (default; only it falls back to the CPU), edgetpu, cpu, usb[:N], pci[:N] or :N",
    )
    tpus: int | str = option(
        1, MODEL, "how many TPUs share the work (default: 1)", "N|all", tpu_count
    )
    cpu_model: str | None = option(
        None,
        MODEL,
        "the plain twin of a compiled model (default: its name without _edgetpu)",
        "FILE",
        is_path=True,
    )
    threads: int | None = option(
        None, MODEL, "CPU threads (default: every core allowed)", "N", number(int, 1, 256)
    )
    no_optimize: bool = option(False, MODEL, "run the file untouched")
    invoke_timeout: float = option(
        2.0, MODEL, "when a TPU counts as hung (default: 2)", "SECONDS", number(float, 0.01, 1e5)
    )
    labels: str | None = option(
        None, TRAINED, "class names: a file, or voc, cityscapes or camvid", "FILE", is_path=True
    )
    palette: str | None = option(
        None, TRAINED, "class colours: a file, or voc, cityscapes or camvid", "FILE", is_path=True
    )
    normalize: str | None = option(None, TRAINED, FORMS, "RANGE")
    channel_order: str | None = option(
        None, TRAINED, "the colour order the model wants", choices=CHOICES["channel_order"]
    )
    fit: str | None = option(
        None, TRAINED, "how a frame meets the input size", choices=CHOICES["fit"]
    )
    keep_aspect_ratio: bool = option(
        False, TRAINED, "pycoral's name for --fit pad", stands_for=("fit", "pad")
    )
    output_tensor: str | None = option(
        None, TRAINED, "which output is the mask: its name or position", "NAME"
    )
    scores: str | None = option(None, TRAINED, "what that output holds", choices=CHOICES["scores"])
    align: str | None = option(
        None, TRAINED, "how a small output lies over the input", choices=CHOICES["align"]
    )
    threshold: float | None = option(
        None,
        TRAINED,
        "the least score of an instance (default: 0.25), or of a lone channel (0.5)",
        "P",
        _SHARE,
    )
    iou: float | None = option(
        None,
        TRAINED,
        "the most that two boxes of a class may overlap (default: 0.7; YOLOv5: 0.45)",
        "SHARE",
        _SHARE,
    )

    def keywords(self) -> dict[str, Any]:
        """Those of `Segmenter`."""
        return {
            "model": self.model,
            "device": self.device,
            "tpus": self.tpus,
            "cpu_model": self.cpu_model,
            "threads": self.threads,
            "optimize": not self.no_optimize,
            "invoke_timeout_s": self.invoke_timeout,
            **checked({name: getattr(self, name) for name in NAMES}),
        }


@dataclass(frozen=True)
class CameraSettings:
    name: str = "default"
    source: str | None = None  # a config file's word for any of the next three
    camera: str | None = option(
        None,
        SOURCE,
        "a live source: the newest frame wins",
        "N|PATH|URL|gst:PIPELINE",
        top_only=True,
    )
    input: str | None = option(
        None,
        SOURCE,
        "pictures or a video: every frame, in order",
        "FILE|FOLDER|GLOB",
        is_path=True,
        top_only=True,
    )
    demo: bool = option(False, SOURCE, "a built-in moving scene", top_only=True)
    size: tuple[int, int] | None = option(None, SOURCE, "the size to ask of a camera", "WxH", size)
    fps: float | None = option(
        None,
        SOURCE,
        "the rate to ask of a camera, or of a video made from pictures",
        convert=number(float, 0.1, 1000),
    )
    lost_after: float = option(
        LOST_AFTER_S,
        SOURCE,
        f"how long a camera may be silent (default: {LOST_AFTER_S:g})",
        "SECONDS",
        number(float, 0.1, 86_400),
    )
    certificate: str | None = option(
        None, SOURCE, "a network camera's own certificate, to trust it", "FILE", is_path=True
    )
    frozen_after: float | None = option(
        None,
        FRAMES,
        f"how long a camera may repeat one picture (default: {FROZEN_AFTER_S:g}; 0 is for ever)",
        "SECONDS",
        number(float, 0, 1e9),
    )
    max_fps: float | None = option(
        None, FRAMES, "segment at most N frames a second", "N", number(float, 0.001, 1000)
    )
    rotate: int = option(
        0, FRAMES, "turn frames clockwise by 90, 180 or 270 first", "DEGREES", rotation
    )
    crop: tuple[float, float, float, float] | None = option(
        None, FRAMES, "then use only this part of them, in shares from 0 to 1", "L,T,R,B", crop
    )
    smooth: bool = option(False, FRAMES, "steady the mask where the picture stands still")
    track: bool = option(False, FRAMES, "give each object an id that it keeps")
    output: str | None = option(
        None,
        OUTPUTS,
        "the overlay: a picture, a video or a folder of pictures",
        "FILE|FOLDER",
        is_path=True,
    )
    masks: str | None = option(
        None, OUTPUTS, "a palette PNG of class ids for each frame", "FOLDER", is_path=True
    )
    jsonl: str | None = option(
        None, OUTPUTS, "a line of JSON for each frame", "FILE|-", is_path=True
    )
    display: bool = option(False, OUTPUTS, "a window")
    opacity: float = option(
        DEFAULT_OPACITY, OVERLAY, f"of the overlay (default: {DEFAULT_OPACITY})", convert=_SHARE
    )
    no_legend: bool = option(False, OVERLAY, "leave the legend out of the overlay")
    outline: bool = option(False, OVERLAY, "draw a light line around each class")
    classes: Sequence[str | int] | None = option(
        None, OVERLAY, "tint only these classes", "NAME,...", class_names
    )
    blur: Sequence[str | int] | None = option(
        None,
        OVERLAY,
        "blur these classes, or the background, in every picture",
        "NAME,...",
        class_names,
    )
    zones: tuple[Zone, ...] = ()
    lines: tuple[Line, ...] = ()
    ground: dict[str, Any] | None = None  # keywords of Ground; a ROS node may add the lens later
    from_file: Section = field(default_factory=dict, compare=False)  # the keys that are in force
    own_keys: frozenset[str] = field(default=frozenset(), compare=False)  # those under its name

    @property
    def source_options(self) -> SourceOptions:
        return SourceOptions(
            self.size, self.fps, self.max_fps, self.lost_after, self.frozen_after, self.certificate
        )

    @property
    def style(self) -> Style:
        return Style(self.opacity, not self.no_legend, self.outline, self.classes, self.blur)


@dataclass(frozen=True)
class RunSettings:
    frames: int | None = option(None, SOURCE, "stop after N results", "N", number(int, 1, 1e12))
    wait: bool = option(False, SOURCE, "wait for an absent camera or TPU")
    serve: str | None = option(None, OUTPUTS, "a browser preview, with metrics", "[HOST:]PORT")
    token: str | None = option(
        None, OUTPUTS, "the preview's token (default: made at start, unless on loopback)"
    )
    split: float | None = option(
        None,
        OUTPUTS,
        "write a camera's video and JSON lines as dated files of this length",
        "SECONDS",
        number(float, 1, 1e7),
    )
    verbose: bool = option(False, OUTPUTS, "show debugging detail and native libraries' messages")
    mqtt: str | None = option(
        None, REPORTS, "a broker: mqtt[s]://[USER:PASSWORD@]HOST[:PORT]", "URL"
    )
    mqtt_ca: str | None = option(
        None,
        REPORTS,
        "the certificate to trust for mqtts (default: the system's)",
        "FILE",
        is_path=True,
    )
    node: str | None = option(
        None, REPORTS, "in topics (default: the host's name)", "NAME", plain_name
    )
    events: str | None = option(
        None,
        REPORTS,
        "a snapshot and a record of each arrival in a zone",
        "FOLDER",
        is_path=True,
    )
    keep: int = option(
        500_000_000,
        REPORTS,
        "of events, and as much of split files; the oldest go first (default: 500M)",
        "SIZE",
        byte_count,
    )


@dataclass(frozen=True)
class SiteSettings:
    model: ModelSettings
    run: RunSettings
    cameras: tuple[CameraSettings, ...]
    path: Path | None = None  # of the config file
    is_trial: bool = False  # one source stands in for the file's cameras

    @property
    def from_file(self) -> Section:
        """For the keys of the whole run, which are alike in every camera's."""
        return self.cameras[0].from_file


OPTIONS = options_of(ModelSettings, CameraSettings, RunSettings)
FOLLOWED_KEYS = ("zones", "lines", "ground")  # of a camera; any other key needs a restart
