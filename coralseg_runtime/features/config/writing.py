"""Puts a changed config file in the place of the old one.

The service may write no setting. It asks a helper, which systemd starts for one request: `python
-m` of this module. That takes the file's path from its own environment, and makes the changes
itself, so whoever asks can change nothing but what the page may.
"""

from __future__ import annotations

import errno
import json
import os
import socket
import stat
from pathlib import Path
from typing import Any

from ...errors import CoralSegError, OutputError, UsageError
from ...system.atomic import replacing

HELPER_VARIABLE = "CORALSEG_INTERNAL_SAVER"  # the socket, which the service's unit names
SETTINGS_FOLDER = Path("/etc/coralseg")  # where the helper's unit lets it write
_LISTENER_FD = 3
_HELPER_S, _MOST_REQUEST_BYTES = 30.0, 2_000_000


def version_of(path: Path | None) -> str | None:
    """None without a file to follow, as for a pipe or while an editor replaces it."""
    try:
        status = path.stat() if path and path.is_file() else None
    except OSError:
        return None
    return status and f"{status.st_ino}-{status.st_size}-{status.st_ctime_ns}"


def why_unwritable(path: Path) -> str | None:
    real = path.resolve()
    if _has_helper(real) or (os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)):
        return None
    if HELPER_VARIABLE in os.environ:
        return f"The service cannot write {path.name}. Move it to {SETTINGS_FOLDER}, and restart."
    return f"{path.name} or its folder is read-only. Let coralseg's user write both."


def write(path: Path, version: str, content: bytes, camera: str, changes: Any) -> None:
    """`content` is the file of that version, with those changes."""
    if not _has_helper(path.resolve()):
        _replace(path, version, content)
        return
    request = {"version": version, "camera": camera, "changes": changes}
    try:
        with socket.socket(socket.AF_UNIX) as helper:
            helper.settimeout(_HELPER_S)
            helper.connect(os.environ[HELPER_VARIABLE])
            helper.sendall(json.dumps(request).encode() + b"\n")
            with helper.makefile("rb") as answer:
                refusal = json.loads(answer.readline())
    except (OSError, ValueError):
        raise OutputError(
            "The service's helper did not answer. See: journalctl -u 'coralseg-save@*'"
        ) from None
    if refusal:
        raise OutputError(refusal)


def refuse_if_newer(path: Path, version: str | None) -> None:
    if version is None or version_of(path) != version:
        raise UsageError(f"{path.name} has just been changed elsewhere. Look, and then save again.")


def _has_helper(real: Path) -> bool:
    return HELPER_VARIABLE in os.environ and SETTINGS_FOLDER.resolve() in real.parents


def _replace(path: Path, version: str, content: bytes) -> None:
    try:
        real = path.resolve()
        old = real.stat()
        with replacing(real) as partial:
            partial.touch(0o600)  # it may hold passwords
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fsync(file.fileno())
            refuse_if_newer(path, version)  # after all that is slow
    except OSError as error:
        remedy = {
            errno.EPERM: "Run coralseg as the file's owner",
            errno.EBUSY: "In a container, mount its folder and not the file alone",
        }.get(error.errno or 0, "Check the disk, and the folder's permissions")
        raise OutputError(f"Cannot write {path.name}: {error.strerror}. {remedy}.") from None


def help_once() -> None:
    with socket.socket(fileno=_LISTENER_FD) as listener, listener.accept()[0] as service:
        from .changes import changed  # only now: a failure before would have systemd try again

        service.settimeout(_HELPER_S)
        with service.makefile("rb") as received:
            request = json.loads(received.readline(_MOST_REQUEST_BYTES))
        path, refusal = Path(os.environ["CORALSEG_CONFIG"]).resolve(), None
        try:
            if SETTINGS_FOLDER.resolve() not in path.parents:  # where the service could swap it
                raise OutputError(f"{path} is not in {SETTINGS_FOLDER}.")
            refuse_if_newer(path, request["version"])
            content = changed(path.read_bytes(), request["camera"], request["changes"])
            _replace(path, request["version"], content)
        except CoralSegError as error:
            refusal = str(error)
        service.sendall(json.dumps(refusal).encode() + b"\n")


if __name__ == "__main__":
    help_once()
