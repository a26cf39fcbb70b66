"""Finds a program that has a TPU open without coralseg's lock."""

from __future__ import annotations

from ...system.locks import name_process, users_of
from .libedgetpu import Tpu
from .sysfs import device_node, is_claimed, read_sysfs


def other_holder(tpu: Tpu) -> str | None:
    """A program that takes no lock, such as Frigate."""
    if read_sysfs(tpu, "is_device_owned") == "1" and read_sysfs(tpu, "device_owner").isdigit():
        return name_process(int(read_sysfs(tpu, "device_owner")))
    node = device_node(tpu)
    users = users_of(node) if node else []
    if users:
        return name_process(users[0])
    return "a program of another user or container" if is_claimed(tpu) else None
