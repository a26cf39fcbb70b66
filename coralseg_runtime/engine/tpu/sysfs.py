"""What the kernel says about TPUs. Each file is optional: that depends on the driver's age."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from .libedgetpu import Tpu, numbered

SYSFS = Path("/sys")
_USB_IDS = (("1a6e", "089a"), ("18d1", "9302"))  # before and after the firmware is loaded
_PCI_ID = ("0x1ac1", "0x089a")


class Obstacle(NamedTuple):
    cause: str
    remedy: str


def kernel_devices() -> list[Tpu]:
    """The TPUs that the kernel sees, with or without libedgetpu."""
    found = [("pci", f"/dev/{folder.name}") for folder in sorted(SYSFS.glob("class/apex/*"))]
    for folder in sorted(SYSFS.glob("bus/usb/devices/*")):
        if (_read(folder / "idVendor"), _read(folder / "idProduct")) in _USB_IDS:
            found.append(("usb", str(folder)))
    return numbered(found)


def hidden_from(listed: list[Tpu]) -> list[Obstacle]:
    """Why libedgetpu has not listed TPUs that are plugged in."""
    no_driver = [
        Obstacle(
            f"The PCIe Edge TPU at {card} has no driver",
            "Install gasket-dkms for this kernel, and run `sudo modprobe apex` "
            "(Secure Boot refuses it unless it is signed).",
        )
        for card in _cards_without_driver()
    ]
    paths = [tpu.path for tpu in listed]
    no_node = [missing_node(tpu) for tpu in kernel_devices() if tpu.path not in paths]
    return [*no_driver, *filter(None, no_node)]


def missing_node(tpu: Tpu) -> Obstacle | None:
    if device_node(tpu) or (tpu.kind == "usb" and not read_sysfs(tpu, "busnum")):
        return None
    option = f"--device {tpu.path}"
    if tpu.kind == "usb":  # it gets a new node with its firmware, so the whole folder is needed
        option = "-v /dev/bus/usb:/dev/bus/usb --device-cgroup-rule='c 189:* rmw'"
    return Obstacle(
        f"The kernel lists an Edge TPU, but {_node_name(tpu)} is missing",
        f"Pass it into this container, as with `{option}`.",
    )


def _cards_without_driver() -> list[str]:
    cards = [
        folder
        for folder in sorted(SYSFS.glob("bus/pci/devices/*"))
        if (_read(folder / "vendor"), _read(folder / "device")) == _PCI_ID
    ]
    if len(cards) <= len(list(SYSFS.glob("class/apex/*"))):
        return []
    return [card.name for card in cards if (card / "driver").resolve().name != "apex"]


def is_any_plugged_in() -> bool:
    return bool(kernel_devices() or _cards_without_driver())


def is_claimed(tpu: Tpu) -> bool:
    """Whether a program has a stick open. This shows across users and containers."""
    drivers = Path(tpu.path).glob("*:*/driver") if tpu.kind == "usb" else ()
    return any(driver.resolve().name == "usbfs" for driver in drivers)


def temperatures() -> dict[str, float]:
    """Degrees Celsius by device, without readings that cannot be true."""
    readings = {path.parent.name: _celsius(_read(path)) for path in SYSFS.glob("class/apex/*/temp")}
    return {
        name: value for name, value in readings.items() if value is not None and is_possible(value)
    }


def temperature(tpu: Tpu, attribute: str = "temp") -> float | None:
    return _celsius(read_sysfs(tpu, attribute))


def is_possible(degrees: float) -> bool:
    """A TPU that is dead or has no power reads about -89."""
    return -40 <= degrees <= 125


def _celsius(millidegrees: str) -> float | None:
    return int(millidegrees) / 1000 if millidegrees.lstrip("-").isdigit() else None


def device_node(tpu: Tpu) -> str | None:
    node = _node_name(tpu)
    return node if os.path.isabs(node) and os.path.exists(node) else None


def _node_name(tpu: Tpu) -> str:
    if tpu.kind == "usb":
        return f"/dev/bus/usb/{read_sysfs(tpu, 'busnum'):0>3}/{read_sysfs(tpu, 'devnum'):0>3}"
    return tpu.path


def read_sysfs(tpu: Tpu, attribute: str) -> str:
    folder = Path(tpu.path) if tpu.kind == "usb" else SYSFS / "class/apex" / Path(tpu.path).name
    return _read(folder / attribute)


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
