"""Checks the software, TPUs and cameras. It only lists TPUs, and never opens one."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np

from ..engine.runtime import (
    TFLITE_RUNTIME,
    check_numpy,
    release_of,
    runtime_for,
    suits_googles_library,
    version_of,
)
from ..engine.tpu import sysfs
from ..engine.tpu.libedgetpu import Library, Tpu, can_use_googles_library, fetched_path
from ..engine.tpu.ownership import other_holder
from ..errors import DeviceError, SetupError
from ..imaging import kernel
from ..sources.camera import list_cameras
from ..system.locks import lock_holder
from .google_library import download

OK, WARN, FAIL = "ok", "warn", "fail"
_THROTTLES_AT_C = 85.0
_RUNTIME_VERSION = 14
_FETCH = "coralseg doctor --fetch-libedgetpu"


class Check(NamedTuple):
    name: str
    status: str
    detail: str
    fix: str = ""


def run_checks() -> list[Check]:
    checks = [*_runtimes(), *_pycoral(), _kernel()]
    tpus = sysfs.kernel_devices()
    try:
        library = Library()
    except DeviceError as error:
        checks.append(_not_loaded(error, FAIL if tpus else WARN))
    else:
        tpus = library.devices() or tpus
        checks += _library(library)
    if not tpus:
        fix = "Plug one in; a PCIe one needs the gasket driver. Until then, models run on the CPU."
        checks.append(Check("tpu", WARN, "no Edge TPU found", fix))
    return [*checks, *(check for tpu in tpus for check in _tpu(tpu)), *_cameras()]


def needs_library() -> bool:
    """A pair that is only not known to work is kept, unless a known one is a download away."""
    try:
        statuses = {check.status for check in _library(Library())}
    except DeviceError:
        return True
    return FAIL in statuses or (WARN in statuses and can_use_googles_library())


def fetch_library() -> str:
    """Get Google's libedgetpu, unless there is a working pair. Returns what was done."""
    if not needs_library():
        return f"Kept {Library().path}, which is there already."
    if not can_use_googles_library():
        raise SetupError(f"There is no usable libedgetpu. {_library_remedy()}")
    download(sysconfig.get_config_var("MULTIARCH"), fetched_path())
    try:
        Library()
    except DeviceError as error:
        check = _not_loaded(error, FAIL)
        raise SetupError(f"Fetched, but {check.detail}. {check.fix}") from None
    return f"Fetched Google's libedgetpu into {fetched_path()}."


def pairing(package: str | None, runtime: str, version: str) -> Check:
    """libedgetpu does not tell which TFLite it was built for, but its package does."""
    built_for = re.search(r"tf(\d+\.\d+)", package or "", re.IGNORECASE)
    detail = f"{package or 'this libedgetpu'} with {runtime} {version}"
    if package and "legacy" in package:
        return Check("pairing", FAIL, f"{detail}: the legacy library is too old", _library_remedy())
    if built_for:
        is_same = runtime == TFLITE_RUNTIME and release_of(version) == release_of(built_for[1])
        status = OK if is_same else WARN
    else:
        status = OK if suits_googles_library(runtime, version) else FAIL if package else WARN
    if status == OK:
        return Check("pairing", OK, detail)
    verdict = "crashes" if status == FAIL else "is not known to work"
    return Check("pairing", status, f"{detail} {verdict}", _library_remedy())


def _library_remedy() -> str:
    if sys.platform != "linux":
        return "coralseg uses Edge TPUs on Linux only."
    if importlib.util.find_spec(TFLITE_RUNTIME) and can_use_googles_library():
        return f"Run: {_FETCH}"
    if sys.version_info < (3, 10):
        return f"Run: pip install 'tflite-runtime>=2.5,<2.12' 'numpy<2' && {_FETCH}"
    return (
        "Google's libedgetpu needs Python 3.9 or older: install coralseg there, and run "
        f"`{_FETCH}`. Or keep this Python, and install a libedgetpu and a tflite_runtime of the "
        "same version, from the releases of github.com/feranick/libedgetpu and "
        "github.com/feranick/TFlite-builds."
    )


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
    yield pairing(package, runtime, version_of(runtime))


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


def _tpu(tpu: Tpu) -> Iterator[Check]:
    yield Check("tpu", OK, f"{tpu.name} at {tpu.path}")
    node = sysfs.device_node(tpu)
    if node:
        yield _permission(node, "plugdev" if tpu.kind == "usb" else "apex")
    holder = lock_holder(tpu.path) or other_holder(tpu)
    if holder:
        yield Check(
            "in use",
            WARN,
            f"{tpu.name} is held by {holder}",
            "Stop it before another program uses this TPU.",
        )
    speed = sysfs.read_sysfs(tpu, "speed")
    if speed.isdigit() and int(speed) < 5000:
        yield Check(
            "usb link",
            WARN,
            f"{tpu.name} is on USB 2 ({speed} Mbit/s), which is much slower",
            "Use a USB 3 port and cable.",
        )
    degrees = sysfs.temperature(tpu)
    if degrees is not None:
        yield _temperature(tpu, degrees)


def _temperature(tpu: Tpu, degrees: float) -> Check:
    if not sysfs.is_possible(degrees):
        detail = f"{tpu.name} reads {degrees:.1f} C, a known sign of a dead or unpowered TPU"
        fix = "Switch the power off and on. If the reading stays, the TPU needs replacing."
        return Check("temperature", FAIL, detail, fix)
    detail = f"{tpu.name} is at {degrees:.0f} C"
    if degrees >= (sysfs.temperature(tpu, "trip_point0_temp") or _THROTTLES_AT_C):
        return Check("temperature", WARN, f"{detail}, and throttled", "Add a heat sink or a fan.")
    return Check("temperature", OK, detail)


def _cameras() -> Iterator[Check]:
    cameras = list_cameras()
    if not cameras:
        yield Check(
            "camera", WARN, "no V4L2 camera found", "Plug one in, or use --input, --demo or a URL."
        )
    for path, name in cameras.items():
        yield Check("camera", OK, f"{path}: {name}")
        if os.path.exists(path):
            yield _permission(path, "video")


def _permission(node: str, group: str) -> Check:
    if os.access(node, os.R_OK | os.W_OK):
        return Check("permission", OK, node)
    fix = f"Run `sudo usermod -aG {group} $USER` and log in again."
    if os.stat(node).st_gid == 0 and group != "video":  # no rule has given it to the group
        fix = f"In a clone, run `sudo cp systemd/*.rules /etc/udev/rules.d` and replug it. {fix}"
    return Check("permission", FAIL, f"this user may not open {node}", fix)
