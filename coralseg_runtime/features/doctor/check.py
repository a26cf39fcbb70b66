"""One line of doctor's report."""

from __future__ import annotations

import os
from typing import NamedTuple

OK, WARN, FAIL = "ok", "warn", "fail"


class Check(NamedTuple):
    name: str
    status: str
    detail: str
    fix: str = ""


def permission(node: str, group: str) -> Check:
    if os.access(node, os.R_OK | os.W_OK):
        return Check("permission", OK, node)
    fix = f"Run `sudo usermod -aG {group} $USER` and log in again."
    if os.stat(node).st_gid == 0 and group != "video":  # no rule has given it to the group
        fix = f"In a clone, run `sudo cp systemd/*.rules /etc/udev/rules.d` and replug it. {fix}"
    return Check("permission", FAIL, f"this user may not open {node}", fix)
