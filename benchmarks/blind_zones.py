"""Prints how often a zone is `unknown`, in real pictures and in spoilt ones. Needs ../shared/data.

Run it as `PYTHONPATH=tests python benchmarks/blind_zones.py`.
"""

import logging

import cv2
import numpy as np
from support import DATA, load

from coralseg_runtime import Feed, Segmenter, Zone

REGIONS = {
    "all": None,
    "path": [(0.4, 0.4), (0.6, 0.4), (0.9, 1), (0.1, 1)],
    "gate": (0.1, 0.5, 0.6, 1),
    "floor": (0.3, 0.75, 0.7, 1),
    "top right": (0.6, 0, 1, 0.4),
}
RANDOM = np.random.RandomState(0)


def real_pictures():
    yield from map(load, sorted(DATA.glob("library/*/*[0-9a-f].jpg")))
    yield from map(load, sorted(DATA.glob("voc/JPEGImages/*.jpg")))
    for path in sorted(DATA.glob("video/*.mp4")):
        video = cv2.VideoCapture(str(path))
        while video.grab():
            if video.get(cv2.CAP_PROP_POS_FRAMES) % 10 == 0:
                yield video.retrieve()[1][..., ::-1]


def as_filmed(picture):
    """With a sensor's noise, through a JPEG."""
    noisy = (picture + RANDOM.normal(0, 2, (*picture.shape[:2], 1))).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1)


def with_led(picture):
    return cv2.circle(np.zeros(picture.shape, np.uint8), (60, 100), 6, (255, 255, 255), -1)


def smeared(picture):
    small = cv2.resize(picture, (160, 120), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), 5), picture.shape[1::-1])


CHANGES = {
    "as it is": lambda picture: picture,
    "dusk, 25% light": lambda picture: as_filmed(picture * 0.25),
    "dusk, 15% light": lambda picture: as_filmed(picture * 0.15),
    "4% light": lambda picture: as_filmed(picture * 0.04),
    "black, with an LED": lambda picture: as_filmed(with_led(picture)),
    "smeared": lambda picture: as_filmed(smeared(picture)),
}

if __name__ == "__main__":
    logging.disable()
    # Nothing is ever above, so only blindness makes one unknown.
    zones = [Zone(n, "person", r, above=0.9999, hold_s=0, max_age_s=99) for n, r in REGIONS.items()]
    feed, pictures = Feed(), list(real_pictures())
    print(f"Unknown, of {len(pictures)}", *REGIONS, sep="\t")
    model = DATA.parent / "faults/wall/colours.tflite"
    with Segmenter(model, threads=1) as segmenter, segmenter.stream(feed, zones=zones) as stream:
        for name, change in CHANGES.items():
            unknown = np.zeros(len(zones), int)
            for picture in pictures:
                feed.push(change(picture))
                unknown += [zone.state == "unknown" for zone in stream.poll(60).zones.values()]
            print(f"{name:20}", *unknown, sep="\t", flush=True)
