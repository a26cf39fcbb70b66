"""`teach`: from labelled pictures to a model's files."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from ...errors import OutputError, UsageError
from ...frames.options import checked_crop
from ...model.labels.classes import Names
from ...model.loading import PathLike
from ..labelled.labelled import read_labelled
from .base_model import BaseModel
from .checking import FEWEST_PICTURES, Trial, held_out, score, write_sheet
from .fitting import fit
from .lesson import chosen_ids, read_lesson
from .saving import all_names, check_output, check_writable, save

__all__ = ["TaughtModel", "teach"]

log = logging.getLogger("coralseg")


@dataclass(frozen=True)
class TaughtModel:
    """What `teach` made: `Segmenter(taught.path)` runs it."""

    path: Path  # the compiled model
    files: tuple[Path, ...]  # that, its twin for the CPU, and their settings
    labels: list[str]
    iou: dict[str, float | None]  # on pictures not learnt from; None if too few show the class
    pictures: int
    device: str  # where the features were computed: "edgetpu" or "cpu"


def teach(
    images: PathLike,
    masks: PathLike,
    output: PathLike,
    *,
    labels: Any = None,
    classes: Names | None = None,
    also: Names | None = None,
    model: PathLike | None = None,
    device: str = "auto",
    sheet: PathLike | None = None,
    crop: Sequence[float] | None = None,
) -> TaughtModel:
    """Learn classes from labelled pictures. The arguments are the flags of `coralseg teach`.

        taught = teach("pictures", "masks", "floor", classes=["floor"], also=["person"])
        print(taught.iou["floor"], Segmenter(taught.path).segment("hall.jpg").coverage("floor"))

    Raises SourceError for pictures or labels that cannot teach the classes, ModelError for a base
    that cannot be taught, UsageError for a wrong argument, and OutputError if writing fails.
    """
    images, masks, output = (Path(path).expanduser() for path in (images, masks, output))
    sheet = Path(sheet).expanduser() if sheet else None
    part = checked_crop(crop)
    check_output(output)
    pictures = read_labelled(images, masks, labels)
    chosen = chosen_ids(pictures.classes, () if classes is None else classes)
    if sheet:
        _check_sheet(sheet, images, masks)
    with BaseModel(model, device, () if also is None else also) as base:
        log.info("Reading %d labelled pictures.", len(pictures))
        lesson = read_lesson(base, pictures, chosen, part)
    names = all_names(base, lesson.names)

    log.info("Learning %s.", ", ".join(lesson.names))
    head = fit(list(lesson.examples.values()), lesson.names)
    trials = []
    if len(lesson.examples) >= FEWEST_PICTURES:
        log.info("Learning again, with pictures held out to check it on.")
        trials = list(held_out(lesson))
    ious = score(lesson, trials)
    if sheet:
        try:
            shown = trials or [Trial(*each, head) for each in lesson.features.items()]
            write_sheet(lesson, shown, sheet)
        except OSError as error:
            raise OutputError(f"Cannot write {sheet}: {error.strerror}. Check the path.") from None
    files = save(base, head, output)
    devices = "+".join(sorted({features.device for features in lesson.features.values()}))
    return TaughtModel(files.compiled, tuple(files), names, ious, len(lesson.examples), devices)


def _check_sheet(sheet: Path, *inputs: Path) -> None:
    if sheet.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"The sheet is one picture, so {sheet} must end in .png or .jpg.")
    for folder in inputs:
        if sheet.exists() and folder.resolve() in sheet.resolve().parents:
            raise UsageError(f"The sheet would replace {sheet}. Put it outside {folder}.")
    check_writable(sheet)
