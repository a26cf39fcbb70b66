"""Stop when a person is in the robot's path, or when the camera is blind.

python examples/stop_for_person.py [CAMERA [MODEL]]
"""

import sys
import time

from coralseg_runtime import Segmenter, StaleResultError, Stream

PATH = [(0.4, 0.4), (0.6, 0.4), (0.9, 1.0), (0.1, 1.0)]  # x and y as shares of the frame


def decide(stream: Stream) -> str:
    try:
        result = stream.latest(max_age_s=0.5, timeout_s=0.1)
    except StaleResultError:
        return "STOP: blind"
    return "STOP: person" if result.coverage("person", region=PATH) > 0.02 else "GO"


def main(camera: str = "0", model: str = "deeplab-pascal") -> None:
    with Segmenter(model) as segmenter, segmenter.stream(camera, wait=True) as stream:
        while True:
            print(decide(stream), flush=True)  # a robot would set its speed here
            time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
