"""Segment frames that the program already has, such as those of a ROS callback.

python examples/own_frames.py VIDEO [MODEL]
"""

import sys

import cv2

from coralseg_runtime import Segmenter


def main(video: str, model: str = "person") -> None:
    capture = cv2.VideoCapture(video)
    with Segmenter(model) as segmenter:
        while capture.grab():
            header = {"stamp_ms": round(capture.get(cv2.CAP_PROP_POS_MSEC))}
            result = segmenter.segment(capture.retrieve()[1], color="bgr", header=header)
            people = result.regions("person", min_area=500)
            print(result.frame.header, [person.box for person in people])


if __name__ == "__main__":
    main(*sys.argv[1:])
