"""How well each picture's strokes are foretold by the others', now and at the last save."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any, Dict, NamedTuple

import numpy as np

from ....system.atomic import write_atomically
from ...labelled.labelled import UNLABELLED
from ..checking import FEWEST_PICTURES, iou_of
from ..saving import ModelFiles
from .work import Work

Tallies = Dict[int, np.ndarray]  # what `tally` gives, by the picture's number
# A new picture is often a hard one, and lowers the whole score of a model that it improves.
_FALL_ON_ALL, _FALL_ON_OLD_PICTURES, _FALL_ON_UNCHANGED = 0.2, 0.1, 0.05


class Grades(NamedTuple):
    work: Work
    tallies: Tallies

    def to_dict(self) -> dict[str, Any]:
        ious = {i: iou_of(i, self.tallies.values(), FEWEST_PICTURES) for i in (0, *self.work.names)}
        agreements = {
            number: float(right[:UNLABELLED].sum() / true[:UNLABELLED].sum())
            for number, (right, _, true) in self.tallies.items()
        }
        odd = None
        if len(agreements) >= FEWEST_PICTURES:  # of two that differ, either may be wrong
            number = min(agreements, key=agreements.__getitem__)
            odd = {"number": number, "agreement": agreements[number]}
        return {"iou": ious, "odd": odd}

    def by_content(self) -> dict[str, np.ndarray]:
        frames = {number: self.work.frames[number] for number in self.tallies}
        return {f"{f.picture_tag}-{f.strokes_tag}": self.tallies[n] for n, f in frames.items()}


def clear_fall(
    class_id: int, before: dict[str, np.ndarray], now: dict[str, np.ndarray]
) -> tuple[float, float] | None:
    """The class's two scores, if the second is clearly worse. A picture's key is its content."""
    same, pictures = before.keys() & now.keys(), {key.partition("-")[0] for key in before}
    on_old = [each for key, each in now.items() if key.partition("-")[0] in pictures]
    for olds, news, limit in (
        (before.values(), now.values(), _FALL_ON_ALL),
        (before.values(), on_old, _FALL_ON_OLD_PICTURES),
        ([before[key] for key in same], [now[key] for key in same], _FALL_ON_UNCHANGED),
    ):
        old, new = iou_of(class_id, olds), iou_of(class_id, news)
        if old is not None and new is not None and new < old - limit:
            return old, new
    return None


class LastSave:
    """The saved model's grades. They lie in the painted folder, so that they outlast a restart."""

    def __init__(self, folder: Path, files: ModelFiles) -> None:
        self._path, self._files = folder / ".saved", files
        self._saved: tuple[Work, list[int]] | None = None

    def holds(self, work: Work) -> bool:
        """Not if the model's files have been deleted or replaced since."""
        return self._saved == (work, self._times())

    def note(self, grades: Grades) -> None:
        self._saved = grades.work, self._times()
        tallies = {key: each.tolist() for key, each in grades.by_content().items()}
        with contextlib.suppress(OSError):  # the next save will then ask
            record = json.dumps({"times": self._times(), "tallies": tallies})
            write_atomically(self._path, record.encode(), durable=True)

    def objection(self, grades: Grades) -> str | None:
        """Why the user should be asked before the saved model is replaced."""
        if not (self._files.compiled.exists() or self._files.plain.exists()):
            return None
        before, now = self._read(), grades.by_content()
        if before is None or (before and not now):
            return "There is a saved model already, and these strokes cannot show if it is better."
        for class_id, name in grades.work.names.items():
            fall = clear_fall(class_id, before, now)
            if fall:
                return (
                    f"This model looks worse than the saved one: “{name}” has fallen from "
                    f"{fall[0]:.0%} to {fall[1]:.0%}. Look for a wrong stroke."
                )
        return None

    def _read(self) -> dict[str, np.ndarray] | None:
        with contextlib.suppress(OSError, ValueError):
            record = json.loads(self._path.read_bytes())
            if record["times"] == self._times():
                return {key: np.array(each) for key, each in record["tallies"].items()}
        return None

    def _times(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self._files if path.exists()]
