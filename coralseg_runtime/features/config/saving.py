"""Save: changes one camera's keys in the followed file, if the run would take the result."""

from __future__ import annotations

import io
import logging
import os
from pathlib import PosixPath
from typing import TYPE_CHECKING, Any

from ...errors import UsageError
from .file import read_config
from .writing import HELPER_VARIABLE, refuse_if_newer, why_unwritable, write

if TYPE_CHECKING:
    from .following import Follower

log = logging.getLogger("coralseg")

_MAKE_ONE = "To save, make a file {} with the line `version: 1`, {}. Your edit waits in this tab."


def obstacle(follower: Follower | None, is_run: bool) -> str | None:
    """Why nothing can be saved, and what to do about that."""
    if not is_run or (follower and not follower.path):
        return "A program gave these settings, so change them in its code."
    if not (follower and follower.path and follower.version):
        how = "site.yaml", "and start again with `--config site.yaml`"
        if HELPER_VARIABLE in os.environ:
            name = os.environ[HELPER_VARIABLE].partition("@")[2].rpartition(".")[0]
            stem = f"/etc/coralseg/{name}"
            how = f"{stem}.yaml", f"add `CORALSEG_CONFIG={stem}.yaml` to {name}.env, and restart"
        return f"This run has no config file. {_MAKE_ONE.format(*how)}"
    if follower.run.is_trial and len(follower.file.cameras) > 1:
        return (
            f"This source stands in for all the cameras in {follower.path.name}, so it cannot save "
            "for one. Start again without it, or with a file that has only that camera."
        )
    return why_unwritable(follower.path)


def save(follower: Follower, version: Any, camera: str, changes: Any) -> None:
    """`version` is of the file that the page has seen. Raises CoralSegError."""
    from .changes import changed

    path, file = follower.path, follower.file
    assert path
    if follower.mistake:
        raise UsageError(f"Correct the file first. {follower.mistake}")
    refuse_if_newer(path, version if version == follower.version else None)
    if follower.run.is_trial:
        (camera,) = file.cameras
    if camera not in (file.cameras or ["default"]):
        raise UsageError(f"{path.name} no longer has this camera. Restart coralseg.")
    edited = _Unsaved(path)
    edited.content = changed(path.read_bytes(), camera, changes)
    for key in (change["keys"][0] for change in changes if follower.run.is_trial):
        if key in file.top and key in file.cameras[camera]:  # a trial may show the top's
            raise UsageError(
                f"{path.name} has `{key}` both at its top and under {camera}. Remove one of them."
            )
    follower.check(read_config(edited))
    write(path, version, edited.content, camera, changes)
    log.info("The page has saved %s.", path)
    follower.reload()


class _Unsaved(PosixPath):
    """Reads as the file will, from the same place: paths in it count from there."""

    content: bytes | None = None  # as in the paths that are made from this one

    def open(self, *arguments: Any, **options: Any) -> Any:
        if self.content is None:
            return super().open(*arguments, **options)
        return io.BytesIO(self.content)
