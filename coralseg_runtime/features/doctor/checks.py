"""Checks the software, TPUs and cameras."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Iterator

import numpy as np

from ...engine.runtime import check_numpy, runtime_for, version_of
from ...engine.tpu import sysfs
from ...engine.tpu.bridge import check_library, needs_bridge
from ...engine.tpu.libedgetpu import Library, fetched_path
from ...errors import DeviceError, SetupError
from ...frames.camera import list_cameras
from ...imaging import kernel
from .check import FAIL, OK, WARN, Check, permission
from .google_library import save_library
from .tpu_checks import check_tpus

_RUNTIME_VERSION = 14
_FETCH = "coralseg doctor --fetch-libedgetpu"
# An element, and what must follow it. Google's examples-camera has v4l2convert after the Mini's,
# whose format is MediaTek's own. The Dev Board's pads its pictures, so they must be copied.
_HARDWARE_DECODERS = {
    "vpudec": "videoconvert ! video/x-raw,format=I420",
    "v4l2h264dec": "v4l2convert ! video/x-raw,format=BGRA",
}
_RTSP_H264 = "gst:rtspsrc location=rtsp://... protocols=tcp latency=0 ! rtph264depay ! h264parse"


def run_checks() -> list[Check]:
    checks = [*_runtimes(), *_pycoral(), _kernel()]
    listed = []
    try:
        library = Library()
    except DeviceError as error:
        checks.append(_not_loaded(error, FAIL if sysfs.is_any_plugged_in() else WARN))
    else:
        listed = library.devices()
        checks += _library(library)
    may_try = all(check.status != FAIL or check.name == "pycoral" for check in checks)
    return [*checks, *check_tpus(listed, may_try), *_cameras(), *_video_decoders()]


def needs_library() -> bool:
    try:
        return any(check.status == FAIL for check in _library(Library()))
    except DeviceError:
        return True


def fetch_library() -> str:
    """Get Google's libedgetpu, unless a usable one is there. Returns what was done."""
    if not needs_library():
        return f"Kept {Library().path}, which is there already."
    if sys.platform != "linux":
        raise SetupError(f"There is no usable libedgetpu. {_library_remedy()}")
    save_library(sysconfig.get_config_var("MULTIARCH"), fetched_path())
    try:
        Library()
    except DeviceError as error:
        check = _not_loaded(error, FAIL)
        raise SetupError(f"Fetched, but {check.detail}. {check.fix}") from None
    return f"Fetched Google's libedgetpu into {fetched_path()}."


def _library_remedy() -> str:
    return f"Run: {_FETCH}" if sys.platform == "linux" else "coralseg uses Edge TPUs on Linux only."


def _runtimes() -> Iterator[Check]:
    try:
        uses = {device: runtime_for(device) for device in ("edgetpu", "cpu")}
    except DeviceError as error:
        yield Check("runtime", FAIL, *str(error).split(". ", 1))
        return
    for runtime in dict.fromkeys(uses.values()):
        version = version_of(runtime)
        detail = f"{runtime} {version}, for {' and '.join(d for d in uses if uses[d] == runtime)}"
        try:
            check_numpy(runtime)
        except DeviceError as error:
            yield Check("numpy", FAIL, *str(error).split(". ", 1))
        # In another process: a broken runtime can crash on import.
        trial = subprocess.run(
            [sys.executable, "-c", f"import {runtime}.interpreter"],
            capture_output=True,
            text=True,
            check=False,
        )
        if trial.returncode:
            reason = (trial.stderr.strip().splitlines() or ["it crashes"])[-1]
            yield Check(
                "runtime",
                FAIL,
                f"{detail}, does not import: {reason}",
                "Reinstall it for this Python and numpy.",
            )
        else:
            yield Check(
                "runtime", OK, f"{detail}; Python {sys.version.split()[0]}, numpy {np.__version__}"
            )


def _kernel() -> Check:
    if kernel.name() == "native":
        return Check("kernel", OK, "native: masks and overlays are made in C")
    fix = "Install a C compiler (`sudo apt install gcc libc6-dev`), then install coralseg again."
    if kernel.why_not == kernel.SWITCHED_OFF:
        fix = "Unset CORALSEG_KERNEL."
    return Check("kernel", WARN, f"numpy, which is slower: {kernel.why_not}", fix)


def _not_loaded(error: DeviceError, status: str) -> Check:
    detail = str(error).rpartition(". ")[0]
    fix = "Run: sudo apt install libusb-1.0-0" if "(libusb" in detail else _library_remedy()
    return Check("libedgetpu", status, detail, fix)


def _library(library: Library) -> Iterator[Check]:
    package = None if library.is_fetched else _libedgetpu_package()
    origin = library.path if library.is_fetched else package or "not from a package"
    detail = f"{origin}; {library.version()}"
    number = re.search(r"RuntimeVersion\((\d+)\)", detail)
    if number and int(number[1]) < _RUNTIME_VERSION:
        detail += f", and today's compiler makes models for {_RUNTIME_VERSION}"
        yield Check("libedgetpu", FAIL, detail, _library_remedy())
    else:
        yield Check("libedgetpu", OK, detail)
    try:
        runtime = runtime_for("edgetpu")
    except DeviceError:
        return
    try:
        check_library(runtime, library.path)
    except SetupError as error:
        yield Check("pairing", FAIL, *str(error).rsplit(". ", 1))
    else:
        way = "coralseg's bridge" if needs_bridge(runtime) else "the library's own delegate"
        yield Check("pairing", OK, f"with {runtime} {version_of(runtime)}, through {way}")


def _libedgetpu_package() -> str | None:
    try:
        command = [
            "dpkg-query",
            "--show",
            "--showformat=${db:Status-Status} ${Package} ${Version}\n",
            "libedgetpu1*",
        ]
        listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    except OSError:
        return None
    installed = re.search(r"^installed (.*)", listing, re.MULTILINE)
    return installed[1] if installed else None


def _pycoral() -> Iterator[Check]:
    spec = importlib.util.find_spec("pycoral")
    if spec and not any(
        Path(folder, "adapters").is_dir() for folder in spec.submodule_search_locations or []
    ):
        detail = "this is PyPI's pycoral, a tool for coral reefs, not Coral's library"
        yield Check("pycoral", FAIL, detail, "Run: pip uninstall pycoral. coralseg needs neither.")


def _cameras() -> Iterator[Check]:
    cameras = list_cameras()
    if not cameras:
        yield Check(
            "camera", WARN, "no V4L2 camera found", "Plug one in, or use --input, --demo or a URL."
        )
    for path, name in cameras.items():
        yield Check("camera", OK, f"{path}: {name}")
        if os.path.exists(path):
            yield permission(path, "video")


def _video_decoders() -> Iterator[Check]:
    for element, rest in _HARDWARE_DECODERS.items() if shutil.which("gst-inspect-1.0") else ():
        command = ["gst-inspect-1.0", "--exists", element]
        if not subprocess.run(command, capture_output=True, check=False).returncode:
            line = f"--camera '{_RTSP_H264} ! {element} ! {rest}'"
            yield Check("decoder", OK, f"for H.264 in hardware, untried on a board: {line}")
