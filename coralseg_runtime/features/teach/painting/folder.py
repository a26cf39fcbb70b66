"""Keeps the work in NAME.painted/, as pictures and masks that `--images` and `--masks` read."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from collections import deque
from pathlib import Path
from typing import Callable

import numpy as np

from ....errors import InputError, OutputError, UsageError
from ....labels.classes import read_entries
from ....sources.pictures import open_picture, read_picture
from ....system.atomic import write_atomically
from ...eval.labelled import CLASSES_FILE, UNLABELLED
from .work import KeptFrame, Work

_MOST_UNDONE = 200


class PaintedFolder:
    """An edit is on the disk before it shows in `work`. Edit from one thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._earlier: deque[Work] = deque(maxlen=_MOST_UNDONE)
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise UsageError(f"Cannot make {path}: {error.strerror}. Check --output.") from None
        try:
            self._take_lock()
            self.work = self._read()
        except BaseException:
            os.close(self._lock)
            raise

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def edit(self, change: Callable[[Work], Work]) -> None:
        before, after = self.work, change(self.work)
        if after != before:
            self._write(after)
            self._earlier.append(before)

    def undo(self) -> None:
        if self._earlier:
            self._write(self._earlier[-1])
            self._earlier.pop()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.path.rmdir()  # if nothing was kept
        os.close(self._lock)

    def _take_lock(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another `coralseg teach` is painting in {self.path}. Use its page, or stop it."
            ) from None

    def _paths(self, number: int) -> tuple[Path, Path]:
        return self.path / f"frame_{number:03}.jpg", self.path / f"frame_{number:03}_mask.png"

    def _write(self, new: Work) -> None:
        """A kill may cut it anywhere: no picture gets a wrong mask, and no id lacks its name."""
        old = self.work
        try:
            if set(new.names) >= set(old.names):
                self._write_names(old, new)
            for number, frame in new.frames.items():
                picture, mask = self._paths(number)
                if frame.painted and frame != old.frames.get(number):
                    write_atomically(mask, frame.strokes, durable=True)
                elif not frame.painted and mask.exists():
                    mask.unlink()  # so that --images leaves the picture out too
                if number not in old.frames:
                    write_atomically(picture, frame.jpeg, durable=True)
            for number in set(old.frames) - set(new.frames):
                for path in filter(Path.exists, self._paths(number)):
                    path.unlink()
            if set(new.names) < set(old.names):
                self._write_names(old, new)
        except OSError as error:
            raise OutputError(
                f"Cannot write in {self.path}: {error.strerror}. Put that right, and try again."
            ) from None
        self.work = new

    def _write_names(self, old: Work, new: Work) -> None:
        if new.names != old.names:
            write_atomically(self.path / CLASSES_FILE, new.names_as_csv().encode(), durable=True)

    def _read(self) -> Work:
        path = self.path / CLASSES_FILE
        entries = read_entries(path, "labels") if path.exists() else {}
        names = {
            i: e.name or f"class {i}" for i, e in sorted(entries.items()) if 0 < i < UNLABELLED
        }
        found = (
            re.fullmatch(r"frame_(\d{3}|[1-9]\d{3,8})\.jpg", p.name) for p in self.path.iterdir()
        )
        numbers = sorted(int(match[1]) for match in found if match)
        return Work(names, {number: self._read_frame(number, names) for number in numbers})

    def _read_frame(self, number: int, names: dict[int, str]) -> KeptFrame:
        picture, path = self._paths(number)
        mask = np.full(read_picture(picture).shape[:2], UNLABELLED, np.uint8)
        if path.exists():
            with open_picture(path) as image:
                size_hw, mask = mask.shape, np.array(image.convert("L"))
            if mask.shape != size_hw or not np.isin(mask, [0, UNLABELLED, *names]).all():
                raise InputError(
                    f"{path} does not fit its picture's size, or the ids in {CLASSES_FILE}. "
                    "Delete it to paint that picture again."
                )
        return KeptFrame.of(picture.read_bytes(), mask)
