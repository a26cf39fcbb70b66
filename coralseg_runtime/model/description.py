"""Settles how to use a graph, from the caller's settings and all that is known of the model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import ModelError
from ..graph.structure import Graph, Layout, Tensor
from ..labels.classes import MOST_CLASSES, Classes
from .class_choice import choose_classes
from .metadata import Metadata, read_metadata
from .normalization import Normalization, as_text, calibration_warning, infer_normalization
from .score_kinds import infer_kind
from .settings import Offers, Settings, decide, offered
from .signature import calibrated, count_classes, find_input, find_output
from .yolo import DEFAULT_IOU, SELECTED, Head, find_head, head_warnings

_DAMAGED = "The model's embedded metadata is damaged. Check --normalize and --labels."
_UNNAMED = "unnamed classes (--labels FILE)"
# Why a setting cannot apply.
_NOT_SEMANTIC = {"iou": "it gives a class for each pixel, and no boxes that could overlap"}
_NOT_INSTANCES = {
    "output_tensor": "it gives instances, whose masks need both of its outputs",
    "scores": "it gives instances, whose scores are always probabilities",
    "align": "it gives instances, whose masks always lie on the pixels' centres",
}
_NOT_SELECTED = {"iou": "it removes overlapping boxes itself, as was settled at its export"}


@dataclass(frozen=True)
class Description:
    name: str
    graph: Graph
    input: Layout
    output: Layout  # the mask, or an instance model's prototypes
    settings: Settings
    origins: dict[str, str]  # of each setting that applies, such as "flag" or "assumed"
    classes: Classes
    assumptions: list[str]
    warnings: list[str]
    is_from_ultralytics: bool = False  # whose padding is centred
    head: Head | None = None

    @property
    def gives_instances(self) -> bool:
        return self.head is not None

    @property
    def is_binary(self) -> bool:
        return self.output.channels == 1 and self.settings.scores != "ids"

    def settings_that_apply(self) -> dict[str, Any]:
        return {name: getattr(self.settings, name) for name in sorted(self.origins)}


def describe(name: str, graph: Graph, offers: Offers, twin: Graph | None = None) -> Description:
    """`twin` is the same model before or after compiling, which may show what this one does not."""
    picture = find_input(graph, name)
    head = find_head(graph, name, picture)
    twins = [graph, twin] if twin else [graph]
    if head:
        return _describe_instances(name, twins, picture, head, offers)
    return _describe_semantic(name, twins, picture, offers)


def _describe_semantic(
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
        ("embedded metadata", _from_metadata(metadata)),
        ("graph" if kind_is_certain else "assumed", {"scores": kind}),
        ("assumed" if len(graph.outputs) > 1 else "graph", {"output_tensor": output.tensor.name}),
        (
            "graph" if output.size_hw == picture.size_hw else "assumed",
            {"align": _infer_align(picture, output)},
        ),
        ("assumed", {"normalize": infer_normalization(calibrated_input)}),
    ]
    settings, origins = _decide(name, offers, _NOT_SEMANTIC)
    if settings.scores == "ids" and output.channels > 1:
        raise ModelError(
            f"{name} gives {output.channels} scores a pixel, not ids. Leave out --scores."
        )

    binary = output.channels == 1 and settings.scores != "ids"
    classes, named, warnings = choose_classes(
        offers, 2 if binary else count_classes(*source), binary
    )
    warnings += [_DAMAGED] if metadata.damaged else []
    calibration = calibration_warning(calibrated_input, settings.normalize)
    warnings += [calibration] if calibration else []
    if _looks_like_yolo_head(picture, output):
        warnings.append(
            f"{output.tensor} looks like a YOLO detector's raw output, not like class scores."
        )
    assumptions = _assumptions(settings, origins, picture, calibrated_input)
    assumptions += [] if named else [_UNNAMED]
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


def _describe_instances(
    name: str, twins: list[Graph], picture: Layout, head: Head, offers: Offers
) -> Description:
    graph, metadata = twins[0], read_metadata(twins, 0)
    # The input is RGB / 255 even where its quantised range looks like ImageNet's, as most do.
    usual = {"normalize": "0:1", "fit": "pad", "threshold": 0.25}
    usual.update({} if head.family == SELECTED else {"iou": DEFAULT_IOU[head.family]})
    offers = [*offers, ("embedded metadata", _from_metadata(metadata)), ("default", usual)]
    unusable = {**_NOT_INSTANCES, **(_NOT_SELECTED if head.family == SELECTED else {})}
    settings, origins = _decide(name, offers, unusable)
    if settings.fit == "tile":
        raise _cannot_apply(
            name, "--fit tile", origins["fit"], "it gives instances, which tiles would cut apart"
        )

    count = head.classes or len(metadata.labels) or None
    classes, named, warnings = choose_classes(offers, count, False)
    if count or classes.background != [0]:  # else the user's list begins with it already
        classes = _after_background(classes)
    warnings += [
        f"The model's class {i - 1} is named {classes.names[i]!r}, so its instances are not shown. "
        "If it is an object, give --labels the model's own classes, without a background."
        for i in classes.background[1:]
    ]
    warnings += [_DAMAGED] if metadata.damaged else []
    tensor = calibrated(graph, picture.tensor_index)
    calibration = calibration_warning(tensor, settings.normalize, least_used=0.15)
    warnings += [calibration] if calibration else []
    warnings += head_warnings(graph, head, picture)
    assumed = [] if named else [_UNNAMED]
    return Description(
        name,
        graph,
        picture,
        head.prototypes,
        settings,
        origins,
        classes,
        assumed,
        warnings,
        is_from_ultralytics=True,
        head=head,
    )


def _decide(name: str, offers: Offers, unusable: dict[str, str]) -> tuple[Settings, dict[str, str]]:
    if offered(offers, "normalize").lower() == "caffe":
        offers = [*offers, ("assumed", {"channel_order": "bgr"})]
    settings, origins = decide(offers)
    for setting, reason in unusable.items():
        origin = origins.pop(setting)
        if origin != "default":
            raise _cannot_apply(name, "--" + setting.replace("_", "-"), origin, reason)
    return settings, origins


def _cannot_apply(name: str, flag: str, origin: str, reason: str) -> ModelError:
    remedy = "Leave it out" if origin == "flag" else f"Remove it from {origin}"
    return ModelError(f"{flag} cannot apply to {name}: {reason}. {remedy}.")


def _after_background(classes: Classes) -> Classes:
    """An instance model counts its classes from 0, and a mask needs 0 for "nothing"."""
    own = classes.names[: MOST_CLASSES - 1]
    names = [f"class {i + 1}" if name == f"class {i}" else name for i, name in enumerate(own)]
    colors = {i + 1: tuple(classes.palette[i].tolist()) for i in range(len(own))}
    return Classes(["background", *names], {0: (0, 0, 0), **colors})


def _source_of(output: Layout, twins: list[Graph]) -> tuple[Graph, Layout]:
    """Where to read how the output is made: compiling hides the operators that would tell."""
    graph, plain = twins[0], twins[-1]
    if graph.is_compiled and not infer_kind(graph, output)[1]:
        same = [i for i in plain.outputs if plain.tensors[i].shape == output.tensor.shape]
        if len(same) == 1:
            return plain, output._replace(tensor_index=same[0], tensor=plain.tensors[same[0]])
    return graph, output


def _from_metadata(metadata: Metadata) -> dict[str, Any]:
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
    settings: Settings, origins: dict[str, str], picture: Layout, calibrated_input: Tensor
) -> list[str]:
    assumed = [key for key, origin in origins.items() if origin == "assumed"]
    if "normalize" in assumed and picture.channels == 3 and origins["channel_order"] == "default":
        assumed.append("channel_order")
    flags = {key: f"--{key.replace('_', '-')} {getattr(settings, key)}" for key in assumed}
    if "normalize" in flags and calibrated_input.dtype == "float32":  # nothing hints at it
        flags["normalize"] += " (try --normalize 0:1 first; `coralseg inspect --try` shows each)"
    return list(flags.values())
