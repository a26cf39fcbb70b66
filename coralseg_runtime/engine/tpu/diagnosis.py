"""Says whose fault a failure of the TPU's process is: the device's, the set-up's, or ours."""

from __future__ import annotations

import re
import signal
from typing import NamedTuple

from ...errors import DeviceError, SetupError
from ...system.child import Child
from ..runtime import version_of
from .libedgetpu import Tpu

OUR_FAULT = "This is a fault in coralseg; please report it."
_CHECK_LIBRARY = "Run `coralseg doctor`, which says how to get a libedgetpu that works."
_CHECK_DEVICE = "Check its cable and power."


class NoneFreeError(DeviceError):
    """No TPU was touched, so the same process can look again."""


class OpenFailedError(DeviceError):
    """libedgetpu did not open a TPU, and has said why on stderr."""


class StuckError(DeviceError):
    """An open did not return."""


class RefusedError(DeviceError):
    """The process is alive, and TFLite or libedgetpu answered with an error."""


class Versions(NamedTuple):
    runtime: str
    library: str = "(version unknown)"

    def mismatch(self, symptom: str) -> SetupError:
        return SetupError(
            f"{symptom} libedgetpu [{self.library}] and {self.runtime} {version_of(self.runtime)} "
            f"probably do not match each other or the model. {_CHECK_LIBRARY}"
        )


def is_mismatch(message: str) -> bool:
    return "Unsupported data type in custom op" in message or "requires runtime version" in message


def is_failed_mapping(message: str) -> bool:
    return bool(re.search("Could not m?map", message))


def failed_mapping(message: str) -> DeviceError:
    words = re.sub(r"(?s).*?(Could not m?map[^\n]*).*", r"\1", message).rstrip(".")
    return DeviceError(
        f'The kernel could not map memory for the Edge TPU (libedgetpu says: "{words}"). '
        "Free some memory, and look for apex or swiotlb in `dmesg`."
    )


def failed_open(error: OpenFailedError, lines: list[str]) -> DeviceError:
    """With the reason from lines such as `I edgetpu_context_direct.cc:401] Failed to open ...`."""
    said = [line.partition("] ")[2] for line in lines if "] " in line]
    failures = [text for text in said if "fail" in text.lower()] or said
    if not failures:
        return DeviceError(str(error))
    if is_failed_mapping(failures[-1]):
        return failed_mapping(failures[-1])
    cause, _, remedy = str(error).rpartition(". ")
    return DeviceError(f'{cause} (libedgetpu says: "{failures[-1]}"). {remedy}')


def stuck_open(tpu: Tpu, timeout_s: float) -> StuckError:
    name = f"The Edge TPU {tpu.name}".rstrip()
    return StuckError(
        f"{name} did not open within {timeout_s:g} s, as when the chip has lost power. "
        "Switch the power off and on, and check the supply and the cooling."
    )


def hang(timeout_s: float, computed_s: float) -> DeviceError:
    if computed_s:
        return DeviceError(
            f"A frame kept the CPU busy for over {computed_s:g} s in the Edge TPU's process. "
            "The layers that the model leaves to the CPU are too slow: "
            "do without --no-optimize, or raise --invoke-timeout."
        )
    return DeviceError(
        f"The Edge TPU did not answer within {timeout_s:g} s. Check its cable, power and cooling."
    )


def failed_invoke(message: str) -> DeviceError:
    if is_failed_mapping(message):
        return failed_mapping(message)
    if is_mismatch(message):
        return SetupError(f"The Edge TPU failed: {message} {_CHECK_LIBRARY}")
    if "Failed to execute request" in message:
        return DeviceError(f"The Edge TPU failed: {message} {_CHECK_DEVICE}")
    return DeviceError(f"The model failed in the Edge TPU's process: {message} {OUR_FAULT}")


def death(child: Child, is_loading: bool, versions: Versions) -> DeviceError:
    # Of libedgetpu's log lines, only one that starts with F tells of its end.
    status, how = child.process.returncode, re.sub(r": [IWE] \S+\] .*", "", child.how_it_ended())
    if is_failed_mapping(how):
        return failed_mapping(how)
    if status == -signal.SIGKILL or "MemoryError" in how or "bad_alloc" in how:
        return DeviceError(f"The Edge TPU's process was ended ({how}). Check the free memory.")
    if status == -signal.SIGTERM:
        return DeviceError(f"Another program ended the Edge TPU's process ({how}).")
    if status == -signal.SIGABRT:  # libedgetpu's answer to any error on the bus
        return DeviceError(f"The Edge TPU's process crashed ({how}). {_CHECK_DEVICE}")
    if is_loading and status in (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGILL):
        return versions.mismatch(f"The Edge TPU's process crashed while loading ({how}).")
    return DeviceError(f"The Edge TPU's process crashed ({how}). {OUR_FAULT}")
