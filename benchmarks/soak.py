"""10,000 frames from the stand-in camera through the stand-in TPU, with 50 faults: `make soak`.

Exits with 1 on a hang, a wrong or repeated result, a leak, or memory growth of 10 MB.
"""

import itertools
import os
import sys
import threading
import time

import stand_ins
import tiny_models
from support import plain

from coralseg_runtime import Segmenter
from coralseg_runtime.features.bench.stopwatch import child_pids, usage

FRAMES, FAULTS = 10_000, 50
KINDS = ("tpu_abort", "tpu_error", "tpu_hang", "camera_absent", "tpu_count")


def census():
    return {
        "processes": len(child_pids()),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "threads": len(os.listdir("/proc/self/task")),
    }


def inject(rig, kind):
    rig.set(kind, 0)
    if kind in ("camera_absent", "tpu_count"):  # unplugged for half a second
        threading.Timer(0.5, rig.clear, [kind]).start()


def main():
    rig = stand_ins.enter()
    rig.show(plain(1, 480, 640))
    rig.set("camera_fps", 120)
    compiled, _ = tiny_models.save_color_pair(rig.folder / "models")
    kinds, gaps = itertools.cycle(KINDS), {kind: [] for kind in KINDS}
    spacing, kind, sequence, previous_at = FRAMES // (FAULTS + 2), None, -1, time.monotonic()
    with Segmenter(compiled, device="edgetpu") as segmenter, segmenter.stream(0) as stream:
        for count in range(1, FRAMES + 1):
            result = stream.poll(20)
            assert result, f"hang: {stream.health}"
            assert result.frame.sequence > sequence and result.coverage("green") > 0.95
            result.overlay()
            sequence, now = result.frame.sequence, time.monotonic()
            if kind:
                gaps[kind].append(now - previous_at)
            previous_at = now
            if count == spacing:
                before, memory_before = census(), usage().memory_mb
            if count % spacing == 0 and count <= spacing * FAULTS:
                kind = next(kinds)
                inject(rig, kind)
        after, growth, health = census(), usage().memory_mb - memory_before, stream.health

    print(
        f"{FRAMES} frames; {health.tpu_restarts} TPU and {health.camera_restarts} camera restarts"
    )
    for kind, seconds in gaps.items():
        print(f"{kind}: longest gap between results {max(seconds):.2f} s")
    print(f"before {before}\nafter  {after}\nmemory growth {growth:.1f} MB")
    return int(health.restarts != FAULTS or after != before or growth >= 10 or bool(child_pids()))


if __name__ == "__main__":
    sys.exit(main())
