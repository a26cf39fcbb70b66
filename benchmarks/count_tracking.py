"""Counts the Cortex-A53's instructions for following ten objects. Started by count.sh.

The streams have 1280x720 frames and tiny models, so compare their figures with each other.
"""

import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tiny_models
from count_frame import ZONE, millions
from tiny_yolo import Box, save_yolo

from coralseg_runtime import Feed, Line, Segmenter, Tracker, Zone

BOXES = np.array([(n / 10 + 0.01, 0.5, n / 10 + 0.07, 0.8) for n in range(10)])
PIXELS = BOXES * (1280, 720, 1280, 720)
DOOR = Line("door", 1, [(0.5, 0), (0.5, 1)])
RUNS = {"no tracks": {}, "track": {"track": True}, "a line": {"lines": [DOOR]}}


def per_frame(work):
    """The mean of ten frames, once the first ten have passed."""
    steps = itertools.count()
    return millions(lambda _: [work(next(steps)) for _ in range(10)]) / 10


def tracker_alone():
    tracker, scores, labels = Tracker(), [0.9] * 10, ["person"] * 10
    return per_frame(lambda step: tracker.update(PIXELS + 5 * step, scores, labels, step / 5))


def frame_of(model, keywords):
    picture, feed = np.full((720, 1280, 3), (120, 60, 60), np.uint8), Feed()
    for left, top, right, bottom in PIXELS.astype(int):
        picture[top:bottom, left:right] = 0, 255, 0
    zones = [Zone("path", 1, ZONE, max_age_s=600)]
    with Segmenter(model, labels=["floor", "person", "car"], threads=1) as segmenter:
        stream = segmenter.stream(feed, zones=zones, frozen_after_s=0, **keywords)
        feed.push(picture)
        assert len(stream.poll(600).regions("person")) == 10
        return per_frame(lambda _: (feed.push(picture), stream.poll(600)))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(f"Tracker.update, ten boxes: {tracker_alone():.2f}")
    boxes = [Box(corners, 0.9, 1) for corners in BOXES]
    with tempfile.TemporaryDirectory() as folder:
        models = {
            "instances": save_yolo(Path(folder, "m.tflite"), boxes, size_hw=(128, 128)),
            "regions": tiny_models.save_color_pair(Path(folder, "colors"))[1],
        }
        for (kind, model), (name, keywords) in itertools.product(models.items(), RUNS.items()):
            print(f"A frame with ten {kind}, a zone and {name}: {frame_of(model, keywords):.2f}")
