"""Scores masks against ground truth or against the CPU twin's, one picture at a time."""

from __future__ import annotations

import itertools
import logging
from pathlib import Path
from typing import Any, Callable, Iterable, NamedTuple

from ...core.segmenter import Segmenter, description_of, recognise
from ...model.description import Description
from ...model.labels.classes import Classes, read_entries
from ...model.loading import load_model
from ...model.settings import NAMES, USUAL
from ..labelled.class_names import differ, shared_ids
from ..labelled.ground_truth import Numbering
from ..labelled.labelled import LabelledPictures, read_labelled_for
from .scores import Scores

log = logging.getLogger("coralseg")

Progress = Callable[[Any, str], Iterable[Any]]  # passes on the items, which are of that unit


def _unseen(items: Any, unit: str) -> Iterable[Any]:
    return items


class Truth(NamedTuple):
    """The flags that say where the labelled pictures are, and how to read them."""

    images: Path
    masks: Path
    numbering: Numbering = Numbering()
    labels: Any = None
    colors: Any = None

    def read_for(self, segmenter: Segmenter) -> LabelledPictures:
        return read_labelled_for(description_of(segmenter).classes, *self)


def evaluate(options: dict[str, Any], truth: Truth, progress: Progress = _unseen) -> dict[str, Any]:
    """`options` are Segmenter's keywords."""
    options, truth = _with_colors_by_name(options, truth)
    with Segmenter(**options) as segmenter:
        return _score(segmenter, truth.read_for(segmenter), truth.numbering, progress)


def sweep(options: dict[str, Any], truth: Truth, progress: Progress = _unseen) -> dict[str, Any]:
    """Ranks the ways to prepare a picture."""
    options, truth = _with_colors_by_name(options, truth)
    numbering = truth.numbering
    ranking: list[dict[str, Any]] = []
    level = log.level
    with Segmenter(**options) as as_set:  # keeps the TPU open between trials
        description = description_of(as_set)
        pictures = truth.read_for(as_set)
        try:
            for trial in progress(_trials(description), "trials"):
                flags = " ".join(f"--{k.replace('_', '-')} {value}" for k, value in trial.items())
                if not ranking:  # the settings in use. The others' warnings would be noise
                    report = _score(as_set, pictures, numbering, progress)
                    log.setLevel(logging.ERROR)
                else:
                    with Segmenter(**{**options, **trial}) as segmenter:
                        report = _score(segmenter, pictures, numbering, progress)
                ranking.append({"flags": flags, **report})
        finally:
            log.setLevel(level)
    ranking.sort(key=lambda entry: -entry["miou"])
    return {"best": ranking[0]["flags"], "ranking": ranking}


def peek(options: dict[str, Any]) -> Description:
    """What a Segmenter would make of the model, without the notes that it will give itself."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        settings = {name: options[name] for name in NAMES if name in options}
        device, twin = options.get("device", "auto"), options.get("cpu_model")
        return load_model(options.get("model"), settings, twin, device, recognise).description
    finally:
        log.setLevel(level)


def _with_colors_by_name(options: dict[str, Any], truth: Truth) -> tuple[dict[str, Any], Truth]:
    """A list of named colours describes the masks. Given to the model, it would go by position."""
    for role in ("palette", "labels"):
        entries = read_entries(options[role], role).values() if options.get(role) else ()
        names = [entry.name or "" for entry in entries]
        if not (entries and all(entry.name and entry.color for entry in entries)):
            continue
        rest = {key: value for key, value in options.items() if key != role}
        model = peek(rest).classes
        # As `teach` takes it, --labels may list the masks' colours and leave the background out.
        lacks_background = model.background and not Classes(names, {}).background
        is_of_masks = role == "palette" or (lacks_background and shared_ids(names, model))
        if is_of_masks and differ(names, model):
            return rest, truth._replace(colors=options[role])
    return options, truth


def _score(
    segmenter: Segmenter, pictures: LabelledPictures, numbering: Numbering, progress: Progress
) -> dict[str, Any]:
    scores = Scores(segmenter.labels)
    for path, image, truth in progress(pictures, "pictures"):
        result = segmenter.segment(image)
        scores.add(truth, result.mask, result.device, path)
    notes = {
        "hint": scores.hint(numbering.first_id),
        "left_out": sorted(map(str, pictures.left_out)),
        "without_labels": len(pictures.blank - pictures.left_out),
    }
    return {**scores.report(pictures.unscored), **{k: note for k, note in notes.items() if note}}


def _trials(description: Description) -> list[dict[str, str]]:
    """Every combination worth trying, the one in use first. What a flag has set is not varied."""
    tensor = description.input.tensor
    choices = {
        "normalize": USUAL if tensor.is_quantized or tensor.dtype == "float32" else (),
        "channel_order": ("rgb", "bgr") if description.input.channels == 3 else (),
        "fit": ("stretch", "pad"),
    }
    values = [
        dict.fromkeys(
            [
                getattr(description.settings, name),
                *(() if description.origins[name] == "flag" else others),
            ]
        )
        for name, others in choices.items()
    ]
    return [dict(zip(choices, combination)) for combination in itertools.product(*values)]
