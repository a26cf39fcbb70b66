"""Downloads Google's own libedgetpu, for `doctor`, the installer and the offline folder."""

from __future__ import annotations

import os
from pathlib import Path

from ...errors import DownloadError, UsageError
from ...system.atomic import write_atomically
from ...system.download import download

_ADDRESS = (
    "https://github.com/google-coral/pycoral/raw/46f06c8dd9c5231e5cb27910d4e1fcbdcf1be8f0"
    "/libedgetpu_bin/throttled/{}/libedgetpu.so.1.0"  # "throttled" is the standard clock
)
# Google's name for each platform, and the file's SHA-256.
_BUILDS = {
    "aarch64-linux-gnu": (
        "aarch64",
        "f6b4ff1ed566249b1b72ac3efc2cc2063b9a056d7c5018f92b823cebea81d08c",
    ),
    "arm-linux-gnueabihf": (
        "armv7a",
        "88da1356a499e27857c50c297dc914dd7b446bcb31acbd08f00e1b16a7e4b8f8",
    ),
    "x86_64-linux-gnu": (
        "k8",
        "686c861ec1601a1dcb81bba698ec919f1ebe07720c189baf26a8f952aa261ced",
    ),
}
_MOST_BYTES = 20_000_000  # it has 1.1 MB


def save_library(platform: str, target: Path) -> None:
    """Raises DownloadError if a later try may work, and UsageError for a wrong file."""
    if platform not in _BUILDS:
        raise UsageError(f"Google has no libedgetpu for {platform}. Models run on the CPU here.")
    name, checksum = _BUILDS[platform]
    googles = _ADDRESS.format(name)
    address = os.environ.get("CORALSEG_LIBEDGETPU_URL", "").strip() or googles
    checksum = os.environ.get("CORALSEG_LIBEDGETPU_SHA256", "").strip().lower() or checksum
    remedy = f"Fetch {googles} elsewhere, and set CORALSEG_LIBEDGETPU_URL=file:///PATH/TO/THE/COPY."
    try:
        content = download(address, checksum, _MOST_BYTES)
    except DownloadError as error:
        raise DownloadError(f"Cannot download libedgetpu: {error}. {remedy}") from None
    if content is None:
        raise UsageError(
            f"{address} is not libedgetpu for {name}, or is damaged: it has the wrong checksum, "
            f"and was not kept. {remedy}"
        )
    try:
        write_atomically(target, content, durable=True)
    except OSError as error:
        raise UsageError(
            f"Cannot write {target}: {error.strerror}. "
            "Check the free disk space, and run this as the user who installed coralseg."
        ) from None
