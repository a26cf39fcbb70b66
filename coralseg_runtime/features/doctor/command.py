"""`coralseg doctor`: why a TPU or camera does not work, and how to fix it."""

from __future__ import annotations

import json

from ...core.command.parser import Parser
from ...system.console import print_table
from .check import FAIL
from .checks import fetch_library, run_checks


def main(argv: list[str]) -> int:
    parser = Parser("doctor", "Check the runtime, TPUs and cameras. Exits with 1 if a check fails.")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--json", action="store_true", help="print JSON")
    either.add_argument(
        "--fetch-libedgetpu",
        action="store_true",
        help="download Google's libedgetpu into this environment, unless a usable one is there",
    )
    arguments = parser.parse(argv)
    if arguments.fetch_libedgetpu:
        print(fetch_library())
        return 0
    checks = run_checks()
    ok = all(check.status != FAIL for check in checks)
    if arguments.json:
        print(json.dumps({"ok": ok, "checks": [check._asdict() for check in checks]}, indent=2))
    else:
        rows = []
        for check in checks:
            rows += [(check.status, check.name, check.detail)] + [
                ("", "", f"fix: {check.fix}")
            ] * bool(check.fix)
        print_table(rows)
    return 0 if ok else 1
