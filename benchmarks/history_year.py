"""The size of a busy door's history after a year, and how long a report of it takes.

    PYTHONPATH=tests python benchmarks/history_year.py

The door has 1,000 visitors a day, who each go in and come out again. A zone on its mat adds four
events to each crossing's one.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from support import CORALSEG, call

from coralseg_runtime import Line
from coralseg_runtime.features.history import store

LINE = Line("door", "person", points=[(0.5, 0), (0.5, 1)])
START, DAY_S, PASSES = 1_767_225_600, 86_400, 2000


def day(number, random, zones):
    batch, start = store.Batch("hall", "", [LINE], zones), START + number * DAY_S
    for minute in range(start, start + DAY_S, 60):
        for name in ("door", *zones):
            batch.sums[minute, name, name == "door"]["watched_s"] = random.uniform(59.9, 60)
    for count, at in enumerate(start + np.sort(random.uniform(8, 20, PASSES)) * 3600):
        way, minute, track = ("in", "out")[count % 2], int(at // 60 * 60), number * PASSES + count
        batch.sums[minute, "door", True][f"went_{way}"] += 1
        batch.events.append((at, "door", True, way, "person", track))
        for zone in zones:
            for key, amount in (("arrived", 1), ("occupied_s", 2.7), ("covered_s", random.rand())):
                batch.sums[minute, zone, False][key] += amount
            batch.events += [(at, zone, False, k, "person", track) for k in ("arrived", "departed")]
            batch.events += [(at, zone, False, k, None, None) for k in ("occupied", "clear")]
    return batch


def main():
    random = np.random.RandomState(0)
    for title, zones in (("A line", []), ("A line and a zone", ["mat"])):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "door.db")
            store.add(path, (day(number, random, zones) for number in range(365)))
            print(f"{title}: {path.stat().st_size / 1e6:.0f} MB")
            for by in ("day", "hour"):
                started = time.monotonic()
                call(*CORALSEG, "report", path, "--by", by, "--csv")
                print(f"  reported by {by} in {time.monotonic() - started:.2f} s")


if __name__ == "__main__":
    main()
