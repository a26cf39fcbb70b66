"""Drive towards free floor, and stop for what is near or cannot be seen.

python examples/follow_road.py [CAMERA [MODEL [FREE_CLASS...]]]
"""

from __future__ import annotations

import signal
import sys
import time

import numpy as np

from coralseg_runtime import Ground, Segmentation, Segmenter, StaleResultError, Stream

GROUND = Ground(height_m=0.5, pitch_deg=12, fov_deg=70)  # measure your own
HALF_WIDTH_M = 0.2  # of the robot
MARGIN_M = 0.3  # beyond the nearest ground in view
HEADINGS = np.radians(np.arange(-20, 21))  # left is positive


def steering(result: Segmentation, free: list[str]) -> float | None:
    """From -1 (left) to 1 (right); None means stop."""
    scan = result.scan(GROUND, free, max_range_m=3)

    def room_m(heading: float) -> float:
        """How far the robot could drive that way, on floor that was seen to be free."""
        aside_m = np.abs(scan.reach_m * np.sin(scan.angles_rad - heading))
        in_the_way = scan.reach_m[aside_m < HALF_WIDTH_M]
        return float(in_the_way.min()) if in_the_way.size else 0.0

    if room_m(0.0) < scan.min_range_m + MARGIN_M:
        return None
    best = max(HEADINGS, key=lambda heading: room_m(heading) - abs(heading))  # or else straight on
    return float(0 - best / HEADINGS.max())


def order(stream: Stream, free: list[str]) -> str:
    try:
        result = stream.latest(max_age_s=0.5, timeout_s=0)  # a control loop must not wait
    except StaleResultError:
        return "STOP"
    turn = steering(result, free)
    return "STOP" if turn is None else f"STEER {turn:+.2f}"


def main(camera: str = "0", model: str = "deeplab-cityscapes", *free: str) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # they would skip the `finally` below
        signal.signal(number, lambda *_: sys.exit())
    with Segmenter(model) as segmenter, segmenter.stream(camera, wait=True, smooth=True) as stream:
        try:
            while stream.health.state != "finished":
                print(order(stream, list(free) or ["road"]), flush=True)
                time.sleep(0.1)
        finally:
            print("STOP", flush=True)  # after an error or a signal too


if __name__ == "__main__":
    main(*sys.argv[1:])
