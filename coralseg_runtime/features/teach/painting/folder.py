"""Keeps the work in NAME.painted/, as pictures and masks that `--images` and `--masks` read."""

from __future__ import annotations

import contextlib
import fcntl
import json
import logging
import os
import re
import socket
import zlib
from collections import deque
from pathlib import Path
from typing import Callable

import numpy as np

from ....errors import InputError, OutputError, UsageError
from ....frames.options import Crop, checked_crop
from ....frames.pictures import open_picture, read_picture
from ....model.labels.classes import read_entries
from ....system.atomic import write_atomically
from ...labelled.labelled import CLASSES_FILE, UNLABELLED
from ..fitting import MOST_TAUGHT
from .footage import View
from .work import KeptFrame, Work

log = logging.getLogger("coralseg")

_MOST_UNDONE = 200
_VIEW_FILE = ".view"


def stored_view(folder: Path) -> View | None:
    """How a painted folder's pictures have been turned and cropped, if it says."""
    with contextlib.suppress(OSError, ValueError, TypeError, UsageError):
        rotate, crop = View(**json.loads((folder / _VIEW_FILE).read_bytes()))
        return View(rotate, checked_crop(crop)) if rotate in (0, 90, 180, 270) else None
    return None


class PaintedFolder:
    """An edit is on the disk before it shows in `work`. Edit from one thread."""

    def __init__(self, path: Path, rotate: int | None, crop: Crop | None) -> None:
        self.path = path
        self.project = zlib.crc32(os.fsencode(f"{socket.gethostname()}:{path.resolve()}"))
        self._earlier: deque[Work] = deque(maxlen=_MOST_UNDONE)
        self._lock = self._locked()
        try:
            self._files, self.work = self._list(), self._read()
            self.view = self._settled_view(rotate, crop)
        except BaseException:
            os.close(self._lock)
            raise

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def refresh(self) -> None:
        """Follows the user's deleting of the folder, or of files in it. Undo brings them back."""
        is_same = self.path.exists() and os.path.samestat(self.path.stat(), os.fstat(self._lock))
        if not is_same:
            gone, self._lock = self._lock, self._locked()
            os.close(gone)
        if not is_same or self._list() != self._files:
            before, self._files, self.work = self.work, self._list(), self._read()
            if self.work != before:
                self._earlier.append(before)
                log.warning("%s has changed, so the page shows what is in it now.", self.path)

    def edit(self, change: Callable[[Work], Work]) -> None:
        self.refresh()
        before, after = self.work, change(self.work)
        if after != before:
            self._write(after)
            self._earlier.append(before)

    def undo(self) -> None:
        self.refresh()
        if self._earlier:
            self._write(self._earlier[-1])
            self._earlier.pop()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.path.rmdir()  # if nothing was kept
        os.close(self._lock)

    def _settled_view(self, rotate: int | None, crop: Crop | None) -> View:
        """A model knows only the view that it was taught, so its pictures must all share one."""
        given, stored = View(rotate or 0, crop), stored_view(self.path)
        if not self.work.frames or stored == given:
            return given
        if not stored:
            log.warning("Give the --rotate and --crop, if any, that %s was made with.", self.path)
            return given
        flags = " ".join(stored.flags) or "no --rotate or --crop"
        if rotate not in (None, stored.rotate) or crop not in (None, stored.crop):
            raise UsageError(
                f"{self.path} was painted with {flags}. Give the same, or another --output. If "
                f"new pictures will look like the kept ones, delete {self.path / _VIEW_FILE}."
            )
        log.info("Carrying on with %s, as %s was painted.", flags, self.path)
        return stored

    def _locked(self) -> int:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise UsageError(
                f"Cannot make {self.path}: {error.strerror}. Check --output."
            ) from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            raise UsageError(
                f"Another `coralseg teach` is painting in {self.path}. Use its page, or stop it."
            ) from None
        return lock

    def _list(self) -> set[Path]:
        return {*self.path.glob("frame_*"), *self.path.glob(CLASSES_FILE)}

    def _paths(self, number: int) -> tuple[Path, Path]:
        return self.path / f"frame_{number:03}.jpg", self.path / f"frame_{number:03}_mask.png"

    def _write(self, new: Work) -> None:
        """A kill may cut it anywhere: no picture gets a wrong mask, and no id lacks its name."""
        old = self.work
        keeps_names = set(new.names) >= set(old.names)
        try:
            if keeps_names:
                self._write_names(old, new)
            for number, frame in new.frames.items():
                picture, mask = self._paths(number)
                if frame.painted and frame != old.frames.get(number):
                    write_atomically(mask, frame.strokes, durable=True)
                elif not frame.painted and mask.exists():
                    mask.unlink()  # so that --images leaves the picture out too
                if number not in old.frames or frame.jpeg != old.frames[number].jpeg:
                    view = json.dumps(self.view._asdict()).encode()
                    write_atomically(self.path / _VIEW_FILE, view, durable=True)
                    write_atomically(picture, frame.jpeg, durable=True)
            for number in set(old.frames) - set(new.frames):
                for path in filter(Path.exists, self._paths(number)):
                    path.unlink()
            if not keeps_names:
                self._write_names(old, new)
        except OSError as error:
            raise OutputError(
                f"Cannot write in {self.path}: {error.strerror}. Put that right, and try again."
            ) from None
        self.work, self._files = new, self._list()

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
        work = Work(names, {number: self._read_frame(number) for number in numbers})
        nameless = {i: f"class {i}" for i in work.painted - {0, *names}}  # the list was deleted
        whole = Work(dict(sorted({**names, **nameless}.items())), work.frames)
        with contextlib.suppress(OSError):  # the next edit will report it
            self._write_names(work, whole)
        return whole

    def _read_frame(self, number: int) -> KeptFrame:
        picture, path = self._paths(number)
        mask = np.full(read_picture(picture).shape[:2], UNLABELLED, np.uint8)
        if path.exists():
            with open_picture(path) as image:
                size_hw, mask = mask.shape, np.array(image.convert("L"))
            if mask.shape != size_hw or len(np.unique(mask)) > MOST_TAUGHT + 2:
                raise InputError(
                    f"{path} is no mask of class ids at its picture's size. "
                    "Delete it to paint that picture again."
                )
        return KeptFrame.of(picture.read_bytes(), mask)
