"""Compares two models, or one on two devices. The other's masks stand in for the truth."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import numpy as np

from ...core.segmenter import Segmenter, description_of
from ...errors import UsageError
from ...model.description import Description
from ..labelled.class_names import ids_by_name
from ..labelled.ground_truth import IGNORE
from ..labelled.pairing import find_pairs, find_pictures
from .evaluation import Progress, peek
from .scores import Scores

log = logging.getLogger("coralseg")

_OF_TRAINING = ("normalize", "channel_order", "fit", "align", "scores", "threshold", "iou")


def compare_with_cpu(options: dict[str, Any], images: Path, progress: Progress) -> dict[str, Any]:
    if options.get("device") == "cpu":
        raise UsageError("--against cpu compares a TPU with the CPU. Leave out --device cpu.")
    on_tpu = {**options, "device": options.get("device", "auto").replace("auto", "edgetpu")}
    on_cpu = {**options, "device": "cpu", "optimize": False}  # the twin as it is, as the reference
    return _compare(on_tpu, on_cpu, "its twin", images, progress)


def compare_with_model(
    options: dict[str, Any], other: str, images: Path, progress: Progress
) -> dict[str, Any]:
    """A copy was trained as its original was, so the flags fill in what `other` does not state."""
    theirs: dict[str, Any] = {
        key: options[key] for key in ("threads", "optimize") if key in options
    }
    theirs.update(model=other, device="cpu" if options.get("device") == "cpu" else "auto")
    origins = peek(theirs).origins
    shared = [k for k in _OF_TRAINING if k in options and origins.get(k) in ("assumed", "default")]
    theirs.update({key: options[key] for key in shared})
    return _compare(options, theirs, other, images, progress)


def _compare(
    ours: dict[str, Any], theirs: dict[str, Any], name: str, images: Path, progress: Progress
) -> dict[str, Any]:
    masks = {mask for _, mask in find_pairs(images, images)}
    pictures = [picture for picture in find_pictures(images) if picture not in masks]
    with Segmenter(**ours) as model, Segmenter(**theirs) as other:
        own, others = description_of(model), description_of(other)
        to_own, scores = _ids_in(own, others), Scores(model.labels)
        _note_differences(own, others)
        for picture in progress(pictures, "pictures"):
            result = model.segment(picture)
            reference = other.segment(result.frame.image)
            scores.add(to_own[reference.mask], result.mask, result.device, picture)
        for description, segmenter in ((own, model), (others, other)):
            if description.graph.is_compiled and segmenter.device == "cpu" and name != "its twin":
                log.warning(
                    "%s ran as its twin on the CPU, so this says nothing of what compiling did.",
                    description.name,
                )
    report = scores.report()
    against = {"model": name, "device": reference.device}
    return {**report, "worst": report["worst_pictures"][0], "against": against}


def _ids_in(own: Description, other: Description) -> np.ndarray:
    """A table from the other's ids: by name, unless they are as many and names cannot tell."""
    names, table = other.classes.names, np.arange(256, dtype=np.uint8)
    is_reordered = any(a != b and a in own.classes.names for a, b in zip(names, own.classes.names))
    if len(names) == len(own.classes.names) and not is_reordered:
        return table
    ids = ids_by_name(names, own.classes)
    table[:] = [ids[name] for name in names] + [IGNORE] * (256 - len(names))
    return table


def _note_differences(own: Description, other: Description) -> None:
    """They would be blamed on the model."""
    for key in ("normalize", "channel_order", "fit"):
        mine, theirs = getattr(own.settings, key), getattr(other.settings, key)
        if mine != theirs:
            log.warning(
                "--%s is %s for %s, and %s for %s. If one is a copy of the other, they must agree.",
                *(key.replace("_", "-"), mine, own.name, theirs, other.name),
            )
