"""Go only while the robot's path is known to be clear.

python examples/stop_for_person.py [CAMERA_OR_VIDEO [MODEL]]
"""

import signal
import sys

from coralseg_runtime import Segmenter, Zone

PATH = [(0.4, 0.4), (0.6, 0.4), (0.9, 1.0), (0.1, 1.0)]  # x and y as shares of the frame
ORDERS = {"clear": "GO", "occupied": "STOP: person", "unknown": "STOP: blind"}

# hold_s bridges the frames in which the model misses a person, or takes one for a bird.
ZONE = Zone("path", "person", region=PATH, above=0.02, hold_s=1.5, max_age_s=0.5)


def main(camera: str = "0", model: str = "deeplab-pascal") -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # they would skip the `finally` below
        signal.signal(number, lambda *_: sys.exit())
    with Segmenter(model) as segmenter, segmenter.stream(camera, wait=True, zones=[ZONE]) as stream:
        try:
            while stream.health.state != "finished":
                stream.poll(0.1)  # wakes at each result, moves a video on, and raises any failure
                print(ORDERS[stream.zones["path"].state], flush=True)  # a robot sets its speed here
        finally:
            print("STOP: ended", flush=True)  # or an error or a signal could leave it at GO


if __name__ == "__main__":
    main(*sys.argv[1:])
