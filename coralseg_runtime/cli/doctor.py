"""`coralseg doctor`: why a TPU or camera does not work, and how to fix it."""

from __future__ import annotations

import json

from ..tools.doctor import FAIL, run_checks
from .console import print_table
from .options import Parser


def main(argv: list[str]) -> int:
    parser = Parser("doctor", "Check the runtime, TPUs and cameras. Exits with 1 if a check fails.")
    parser.add_argument("--json", action="store_true", help="print JSON")
    arguments = parser.parse(argv)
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
