"""Settles how to use a graph, from the caller's settings and all that is known of the model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Callable, Optional

from ..errors import ModelError
from .class_choice import choose_classes
from .graph.structure import Graph, Layout, Tensor
from .labels.classes import Classes
from .metadata import Metadata, read_metadata
from .normalization import calibration_warning, infer_normalization
from .score_kinds import infer_kind
from .settings import ModelSettings, Normalization, Offers, as_text, decide, offered
from .signature import calibrated, count_classes, find_input, find_output

DAMAGED = "The model's embedded metadata is damaged. Check --normalize and --labels."
UNNAMED = "unnamed classes (--labels FILE)"
# Why a setting cannot apply.
_NOT_SEMANTIC = {"iou": "it gives a class for each pixel, and no boxes that could overlap"}


class Family(ABC):
    """A kind of model that a feature brings, as it was recognised in one graph.

    A model of no family is semantic: it has a class, or its scores, at each point of a grid.
    """

    title: str
    gives_instances: bool
    outputs: tuple[int, ...] = ()  # the tensors that its task decodes; () for a semantic model's
    likeness: object  # equal for a compiled model and its twin

    @abstractmethod
    def describe(
        self, name: str, twins: list[Graph], picture: Layout, offers: Offers
    ) -> Description: ...

    @abstractmethod
    def task(self, plan: Any) -> Any:
        """The `Task` for a `Plan`."""

    def check(self, description: Description, engine: Any) -> None:  # noqa: B027
        """May try the model once it is loaded, and warn of what only running shows."""


Recogniser = Callable[[Graph, str, Layout], Optional[Family]]


@dataclass(frozen=True)
class Description:
    name: str
    graph: Graph
    input: Layout
    output: Layout  # the mask, or an instance model's prototypes
    settings: ModelSettings
    origins: dict[str, str]  # of each setting that applies, such as "flag" or "assumed"
    classes: Classes
    assumptions: list[str]
    warnings: list[str]
    is_from_ultralytics: bool = False  # whose padding is centred
    family: Family | None = None

    @property
    def gives_instances(self) -> bool:
        return bool(self.family and self.family.gives_instances)

    @property
    def is_binary(self) -> bool:
        return self.output.channels == 1 and self.settings.scores != "ids"

    def settings_that_apply(self) -> dict[str, Any]:
        return {name: getattr(self.settings, name) for name in sorted(self.origins)}


def describe(
    name: str, graph: Graph, offers: Offers, recognise: Recogniser, twin: Graph | None = None
) -> Description:
    """`twin` is the same model before or after compiling, which may show what this one does not."""
    picture = find_input(graph, name)
    family = recognise(graph, name, picture)
    twins = [graph, twin] if twin else [graph]
    if family:
        return family.describe(name, twins, picture, offers)
    return describe_semantic(name, twins, picture, offers)


def describe_semantic(
    name: str, twins: list[Graph], picture: Layout, offers: Offers
) -> Description:
    graph = twins[0]
    output = find_output(graph, name, picture, offered(offers, "output_tensor"))
    metadata = read_metadata(twins, graph.outputs.index(output.tensor_index))
    source = _source_of(output, twins)
    kind, kind_is_certain = infer_kind(*source)
    calibrated_input = calibrated(graph, picture.tensor_index)
    offers = [
        *offers,
        ("embedded metadata", from_metadata(metadata)),
        ("graph" if kind_is_certain else "assumed", {"scores": kind}),
        ("assumed" if len(graph.outputs) > 1 else "graph", {"output_tensor": output.tensor.name}),
        (
            "graph" if output.size_hw == picture.size_hw else "assumed",
            {"align": _infer_align(picture, output)},
        ),
        ("assumed", {"normalize": infer_normalization(calibrated_input, twins)}),
    ]
    settings, origins = decide_for(name, offers, _NOT_SEMANTIC)
    if settings.scores == "ids" and output.channels > 1:
        raise ModelError(
            f"{name} gives {output.channels} scores a pixel, not ids. Leave out --scores."
        )

    binary = output.channels == 1 and settings.scores != "ids"
    classes, named, warnings = choose_classes(
        offers, 2 if binary else count_classes(*source), binary
    )
    warnings += [DAMAGED] if metadata.damaged else []
    calibration = calibration_warning(calibrated_input, settings.normalize)
    warnings += [calibration] if calibration else []
    if _looks_like_yolo_head(picture, output):
        warnings.append(
            f"{output.tensor} looks like a YOLO detector's raw output, not like class scores."
        )
    assumptions = _assumptions(settings, origins, picture, calibrated_input)
    assumptions += [] if named else [UNNAMED]
    return Description(
        name,
        graph,
        picture,
        output,
        settings,
        origins,
        classes,
        assumptions,
        warnings,
        metadata.is_from_ultralytics,
    )


def decide_for(
    name: str, offers: Offers, unusable: dict[str, str]
) -> tuple[ModelSettings, dict[str, str]]:
    if offered(offers, "normalize").lower() == "caffe":
        offers = [*offers, ("assumed", {"channel_order": "bgr"})]
    settings, origins = decide(offers)
    for setting, reason in unusable.items():
        origin = origins.pop(setting)
        if origin != "default":
            raise cannot_apply(name, "--" + setting.replace("_", "-"), origin, reason)
    return settings, origins


def cannot_apply(name: str, flag: str, origin: str, reason: str) -> ModelError:
    remedy = "Leave it out" if origin == "flag" else f"Remove it from {origin}"
    return ModelError(f"{flag} cannot apply to {name}: {reason}. {remedy}.")


def _source_of(output: Layout, twins: list[Graph]) -> tuple[Graph, Layout]:
    """Where to read how the output is made: compiling hides the operators that would tell."""
    graph, plain = twins[0], twins[-1]
    if graph.is_compiled and not infer_kind(graph, output)[1]:
        same = [i for i in plain.outputs if plain.tensors[i].shape == output.tensor.shape]
        if len(same) == 1:
            return plain, output._replace(tensor_index=same[0], tensor=plain.tensors[same[0]])
    return graph, output


def from_metadata(metadata: Metadata) -> dict[str, Any]:
    values: dict[str, Any] = {"labels": list(metadata.labels)} if metadata.labels else {}
    if metadata.is_from_ultralytics:
        values["fit"] = "pad"
    normalize = as_text(metadata.mean, metadata.std)
    try:
        Normalization.parse(normalize)
    except ValueError:
        return values
    return {**values, "normalize": normalize}


def _infer_align(picture: Layout, output: Layout) -> str:
    """A grid of n + 1 points over n strides, as 33 over 513 pixels, has its corners aligned."""

    def has_closing_point(pixels: int, points: int) -> bool:
        return pixels % points != 0 and points > 1 and pixels % (points - 1) <= 1

    return "corners" if all(map(has_closing_point, picture.size_hw, output.size_hw)) else "centers"


def _looks_like_yolo_head(picture: Layout, output: Layout) -> bool:
    """Three boxes a cell, each with five numbers and the classes. 21 is more likely PASCAL's."""
    is_coarse = picture.height >= 32 * output.height
    return (
        is_coarse and output.channels % 3 == 0 and output.channels >= 18 and output.channels != 21
    )


def _assumptions(
    settings: ModelSettings, origins: dict[str, str], picture: Layout, calibrated_input: Tensor
) -> list[str]:
    assumed = [key for key, origin in origins.items() if origin == "assumed"]
    if "normalize" in assumed and picture.channels == 3 and origins["channel_order"] == "default":
        assumed.append("channel_order")
    flags = {key: f"--{key.replace('_', '-')} {getattr(settings, key)}" for key in assumed}
    if "normalize" in flags and calibrated_input.dtype == "float32":  # it has no range to go by
        flags["normalize"] += " (`coralseg inspect --try` shows the others)"
    return list(flags.values())
