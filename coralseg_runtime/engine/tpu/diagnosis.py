"""Says whose fault a failure of the TPU's process is: the device's, the set-up's, or ours."""

from __future__ import annotations

import signal
from typing import NamedTuple

from ...errors import DeviceError, SetupError
from ...system.child import Child
from ..runtime import KNOWN_PAIRS, version_of

OUR_FAULT = "This is a fault in coralseg; please report it."
_FIND_A_PAIR = f"Known pairs: {KNOWN_PAIRS}. `coralseg doctor` says how to get one."
_CHECK_DEVICE = "Check its cable and power."


class NoneFreeError(DeviceError):
    """No TPU was touched, so the same process can look again."""


class OpenFailedError(DeviceError):
    """libedgetpu did not open a TPU, and has said why on stderr."""


class RefusedError(DeviceError):
    """The process is alive, and TFLite or libedgetpu answered with an error."""


class Versions(NamedTuple):
    runtime: str
    library: str = "(version unknown)"

    def mismatch(self, symptom: str) -> SetupError:
        return SetupError(
            f"{symptom} libedgetpu [{self.library}] and {self.runtime} {version_of(self.runtime)} "
            f"probably do not match each other or the model. {_FIND_A_PAIR}"
        )


def is_mismatch(message: str) -> bool:
    return "Unsupported data type in custom op" in message or "requires runtime version" in message


def failed_invoke(message: str) -> DeviceError:
    if is_mismatch(message):
        return SetupError(f"The Edge TPU failed: {message} {_FIND_A_PAIR}")
    if "Failed to execute request" in message:
        return DeviceError(f"The Edge TPU failed: {message} {_CHECK_DEVICE}")
    return DeviceError(f"The model failed in the Edge TPU's process: {message} {OUR_FAULT}")


def death(child: Child, is_loading: bool, versions: Versions) -> DeviceError:
    status, how = child.process.returncode, child.how_it_ended()
    if status == -signal.SIGKILL or "MemoryError" in how or "bad_alloc" in how:
        return DeviceError(f"The Edge TPU's process was ended ({how}). Check the free memory.")
    if status == -signal.SIGTERM:
        return DeviceError(f"Another program ended the Edge TPU's process ({how}).")
    if status == -signal.SIGABRT:  # libedgetpu's answer to any error on the bus
        return DeviceError(f"The Edge TPU's process crashed ({how}). {_CHECK_DEVICE}")
    if is_loading and status in (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGILL):
        return versions.mismatch(f"The Edge TPU's process crashed while loading ({how}).")
    return DeviceError(f"The Edge TPU's process crashed ({how}). {OUR_FAULT}")


def library_reason(lines: list[str]) -> str:
    """From lines such as `I tflite/edgetpu_context_direct.cc:401] Failed to open device ...`."""
    said = [line.partition("] ")[2] for line in lines if "] " in line]
    failures = [text for text in said if "fail" in text.lower()] or said
    return f' libedgetpu says: "{failures[-1]}"' if failures else ""
