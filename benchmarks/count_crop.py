"""Counts what a crop of a 1080p JPEG costs, and what leaving rows out could save. See count.sh.

A JPEG is read from the top, so only rows below the crop can be left out, by stating a smaller
height. But lost packets show only in the last rows, so the data must still be read to its end,
for which a grey picture at an eighth of the size is the cheapest way.
"""

import cv2
import numpy as np
from count_frame import millions
from whole_run import street_jpegs

from coralseg_runtime.frames.jpeg import JpegFrame
from coralseg_runtime.frames.view import as_upright

CROPS = {
    "whole": (0, 0, 1, 1),
    "middle half": (0.25, 0, 0.75, 1),
    "lower half": (0, 0.5, 1, 1),
    "centre": (0.25, 0.25, 0.75, 0.75),
    "upper half": (0, 0, 1, 0.5),
}


def cost(jpeg, crop):
    return millions(
        lambda _: as_upright(JpegFrame(jpeg, 0), "rgb", crop=crop, needed_hw=lambda _: (513, 513))
    )


def main():
    cv2.setNumThreads(1)
    jpeg = street_jpegs()[0]
    data, height_at = np.frombuffer(jpeg, np.uint8), jpeg.index(b"\xff\xc0") + 5
    check = millions(lambda _: cv2.imdecode(data, cv2.IMREAD_REDUCED_GRAYSCALE_8))
    for name, (left, top, right, bottom) in CROPS.items():
        line = f"{name:12}{cost(jpeg, (left, top, right, bottom)):.1f}"
        if bottom < 1:
            height = round(1080 * bottom).to_bytes(2, "big")
            short = jpeg[:height_at] + height + jpeg[height_at + 2 :]
            rows = cost(short, (left, top / bottom, right, 1))
            line += f"; without the rows below {rows:.1f}, and checked for loss {rows + check:.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
