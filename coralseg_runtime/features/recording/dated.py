"""A live output's earlier files: NAME-20261229T073159Z.mp4 beside NAME.mp4."""

from __future__ import annotations

import itertools
import os
import re
import time
from pathlib import Path

from ...errors import OutputError


def dated_path(path: Path, when: float) -> Path:
    """A name that is free."""
    stem = f"{path.stem}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(when))}"
    endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    names = (path.with_name(f"{stem}{ending}{path.suffix}") for ending in endings)
    return next(name for name in names if not os.path.lexists(name))


def move_aside(path: Path) -> None:
    """So that a service which restarts erases nothing. Pipes, devices and empty files stay."""
    real = Path(os.path.realpath(path))
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))  # the shell's file
    try:
        if not is_descriptor and real.is_file() and real.stat().st_size:
            real.rename(dated_path(real, real.stat().st_mtime))
    except OSError as error:
        raise OutputError(
            f"Cannot move the earlier {path} aside: {error.strerror}. Move or remove it."
        ) from None


def move_frames_aside(folder: Path, suffix: str) -> None:
    """A camera's frames are numbered from 0 in each run, so the last run's go into a subfolder."""
    try:
        frames = [
            path for path in folder.iterdir() if re.fullmatch(rf"\d{{6,9}}\{suffix}", path.name)
        ]
        if frames:
            aside = dated_path(folder / "earlier", max(path.lstat().st_mtime for path in frames))
            aside.mkdir()
            for path in frames:
                path.rename(aside / path.name)
    except OSError as error:
        raise OutputError(
            f"Cannot move the earlier frames in {folder} aside: {error.strerror}. Empty it."
        ) from None
