"""How the user wants a model run."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from numbers import Real

from ..errors import UsageError

MOST_TPUS = 64


@dataclass(frozen=True)
class EngineOptions:
    device: str
    tpus: int | str  # a number, or "all"
    threads: int
    optimize: bool
    wait: bool
    invoke_timeout_s: float
    expects_tpu: bool = True  # so that it is a problem if there is none

    def __post_init__(self) -> None:
        names_one = ":" in tpu_name(self.device)
        if not (isinstance(self.threads, int) and self.threads >= 1):
            raise UsageError(f"threads cannot be {self.threads!r}. Use a whole number from 1 up.")
        if not (isinstance(self.invoke_timeout_s, Real) and 0 < float(self.invoke_timeout_s) < 1e6):
            raise UsageError(
                f"invoke_timeout_s cannot be {self.invoke_timeout_s!r}. Use seconds above 0."
            )
        if self.tpus != "all" and not (type(self.tpus) is int and 1 <= self.tpus <= MOST_TPUS):
            raise UsageError(f'tpus cannot be {self.tpus!r}. Use 1 to {MOST_TPUS}, or "all".')
        if names_one and self.tpus not in (1, "all"):
            raise UsageError(
                f"{self.device} is one TPU, so it cannot be {self.tpus}. "
                "Use the device auto, edgetpu, usb or pci."
            )


def tpu_name(device: str) -> str:
    """The TPUs that a value of --device means, as one of pycoral's strings; "" is any."""
    if not isinstance(device, str) or not re.fullmatch(
        r"auto|edgetpu|cpu|(usb|pci)(:\d+)?|:\d+", device
    ):
        raise UsageError(
            f"device cannot be {device!r}. Use auto, edgetpu, cpu, usb[:N], pci[:N] or :N."
        )
    return "" if device in ("auto", "edgetpu", "cpu") else device


def tpu_count(text: str) -> int | str:
    if text.lower() != "all" and not (text.isdecimal() and 1 <= int(text) <= MOST_TPUS):
        raise ArgumentTypeError(f"expected 1 to {MOST_TPUS} or all, not {text!r}")
    return int(text) if text.isdecimal() else "all"
