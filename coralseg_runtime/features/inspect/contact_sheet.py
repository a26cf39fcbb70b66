"""One picture's overlay under each way to prepare it, for users who have no ground truth."""

from __future__ import annotations

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...core.segmenter import Segmenter
from ...errors import ModelError, UsageError
from ...frames.pictures import as_image
from ...imaging.legend import draw_legend, notice_card
from ...model.description import Description
from ...model.loading import Model
from ...model.settings import USUAL, Normalization

log = logging.getLogger("coralseg")

_CELL_SIDE = 480
_CAPTION_HEIGHT = 30
_GAP = 4


def write_contact_sheet(model: Model, settings: dict[str, Any], picture: str, output: Path) -> None:
    """A column for each normalisation, and a row for each colour order."""
    output = output.expanduser()
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"The sheet is one picture, so {output} must end in .png or .jpg.")
    rgb, origin = as_image(picture, "rgb")
    source = origin.get("path")
    if source and os.path.exists(output) and os.path.samefile(source, output):
        raise UsageError(f"The sheet would replace {picture}. Give --output another name.")
    # On the CPU where it can be, since a running service may hold the TPU.
    needs_tpu = model.description.graph.is_compiled and not model.twin
    options = {"model": model.path, "device": "auto" if needs_tpu else "cpu", **settings}
    level = log.level
    # The report has the model's warnings, and most trials are meant to be wrong.
    log.setLevel(logging.ERROR)
    try:
        with Segmenter(**options) as as_set:  # keeps a TPU open between trials
            rows = [
                cv2.hconcat([_cell(rgb, options, trial, model.description) for trial in row])
                for row in _trials(model.description)
            ]
            log.setLevel(level)
            with suppress(ModelError):  # which its cell shows
                as_set.segment(rgb)  # warns of misread outputs, which no cell's flags would cure
    finally:
        log.setLevel(level)
    try:
        output.write_bytes(cv2.imencode(output.suffix, cv2.vconcat(rows)[..., ::-1])[1].tobytes())
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}. Check the path.") from None


def _trials(description: Description) -> list[list[dict[str, str]]]:
    """Without what has no effect on this input."""
    tensor, in_use = description.input.tensor, description.settings.normalize
    names = {Normalization.parse(name): name for name in (*USUAL, in_use)}
    is_scaled = tensor.is_quantized or tensor.dtype == "float32"
    columns = [{"normalize": name} for name in names.values()] if is_scaled else [{}]
    if description.input.channels == 1:
        return [columns]
    return [[{**each, "channel_order": order} for each in columns] for order in ("rgb", "bgr")]


def _cell(
    rgb: np.ndarray, options: dict[str, Any], trial: dict[str, str], description: Description
) -> np.ndarray:
    scale = _CELL_SIDE / max(rgb.shape[:2])
    height, width = (max(1, round(side * scale)) for side in rgb.shape[:2])
    try:
        with Segmenter(**{**options, **trial}) as segmenter:
            result = segmenter.segment(rgb)
        overlay = cv2.resize(result.overlay(), (width, height), interpolation=cv2.INTER_AREA)
        colors = dict(zip(result.labels, result.palette.tolist()))
        shares = [item for item in result.coverages().items() if item[1] >= 0.005][:5]
        legend = [(f"{name} {share:.0%}", colors.get(name, (0, 0, 0))) for name, share in shares]
    except ModelError:  # such as NaN, from numbers far beyond what it was trained on
        overlay, legend = notice_card("The output is nonsense.", (height, width)), []

    cell = np.zeros((_CAPTION_HEIGHT + height + _GAP, _CELL_SIDE + _GAP, 3), np.uint8)
    cell[_CAPTION_HEIGHT:-_GAP, :width] = overlay
    draw_legend(cell[_CAPTION_HEIGHT:], legend)
    caption = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in trial.items())
    if all(getattr(description.settings, name) == value for name, value in trial.items()):
        caption += " (now)"
    font = cv2.FONT_HERSHEY_SIMPLEX
    size = min(0.55, (_CELL_SIDE - 12) / cv2.getTextSize(caption, font, 1, 1)[0][0])
    cv2.putText(cell, caption, (4, _CAPTION_HEIGHT - 9), font, size, (255,) * 3, 1, cv2.LINE_AA)
    return cell
