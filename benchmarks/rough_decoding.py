"""Whether masks suffer when H.264 is decoded without its loop filter.

    PYTHONPATH=tests python benchmarks/rough_decoding.py

Footage is enlarged to 1080p, and coded with key frames 4 s apart. Each decoding's masks are scored
against those of the footage before it was coded, where errors have had longest to add up at
`max_fps: 2`. Needs ../shared/data and ffmpeg.
"""

import os
import tempfile

import cv2
import numpy as np
from support import DATA, call

from coralseg_runtime import Segmenter
from coralseg_runtime.features.network.decoder import Decoder
from coralseg_runtime.features.network.schedule import Schedule

CLIPS = (  # with the second to start at, and a model that has something to find there
    ("road", 0, "deeplab-cityscapes"),
    ("one-by-one-person-detection", 4, "deeplab-pascal-dm05"),
)
FRAMES, FPS, KEY_GAP = 200, 25, 100
SCORED = [count for count in range(FRAMES) if count % KEY_GAP in range(45, 90, 4)]
WAYS = {
    "full": lambda schedule: False,
    "coralseg": lambda schedule: schedule.may_be_rough,
    "always rough": lambda schedule: True,
}
LEAST_SHARE = 0.01  # of the pixels, for a class to count


def make(name, start_s, *words):
    footage = ("-ss", start_s, "-i", DATA / f"video/{name}.mp4", "-frames", FRAMES, "-an")
    call("ffmpeg", "-y", *footage, "-vf", f"fps={FPS},scale=1920:1080", *words)


def decoded(path, is_rough):
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    decoder, schedule = Decoder("h264"), Schedule(2)
    for count in range(-KEY_GAP, FRAMES):  # as if it had been running
        schedule.add(count / FPS, count % KEY_GAP == 0)
        if count < 0:
            continue
        decoder.add(capture.read()[1].tobytes(), False)
        decoder.set_rough(is_rough(schedule))
        if count not in SCORED:
            decoder.catch_up(may_leave_out=True)
        else:
            yield np.concatenate([plane.ravel() for plane in decoder.newest().parts])


def masks(segmenter, pictures):
    rgbs = (cv2.cvtColor(yuv.reshape(-1, 1920), cv2.COLOR_YUV2RGB_I420) for yuv in pictures)
    return np.array([segmenter.segment(rgb).mask[::4, ::4] for rgb in rgbs])


def mean_iou(found, truth):
    classes = np.flatnonzero(np.bincount(truth.ravel()) > LEAST_SHARE * truth.size)
    pairs = ((found == each, truth == each) for each in classes)
    return np.mean([(one & other).sum() / (one | other).sum() for one, other in pairs])


def main():
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    for name, start_s, model in CLIPS:
        with Segmenter(model, device="cpu") as segmenter:
            make(name, start_s, "plain.yuv")
            plain = np.memmap("plain.yuv", mode="r").reshape(FRAMES, -1)
            truth = masks(segmenter, plain[SCORED])
            for rate in ("4M", "2M", "1M"):
                coding = f"-preset veryfast -bf 0 -g {KEY_GAP} -sc_threshold 0 -b:v {rate} a.mp4"
                make(name, start_s, *coding.split())
                for way, is_rough in WAYS.items():
                    score = mean_iou(masks(segmenter, decoded("a.mp4", is_rough)), truth)
                    print(f"{name} at {rate}, {way}: mean IoU {score:.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
