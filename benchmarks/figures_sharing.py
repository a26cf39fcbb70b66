"""Measures several TPUs and several cameras, with stand-in TPUs that take 50 ms a frame."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from support import DATA, RUN, load, save_video

from coralseg_runtime import Segmenter

MODEL = "deeplab-cityscapes"


def tpus(rig):
    rig.set("tpu_ms", 50)
    rig.set("tpu_count", 2)
    street = cv2.resize(load(DATA / "images/cityscapes_segmentation.bmp"), (1280, 720))
    video = save_video(rig.folder / "720p.mp4", [np.roll(street, 2 * n, 1) for n in range(200)])
    rates = []
    for count in "12":
        command = [*RUN, "--model", MODEL, "--input", str(video), "--tpus", count]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
            times, order = zip(*((time.monotonic(), json.loads(x)["sequence"]) for x in run.stdout))
        rates.append(180 / (times[190] - times[10]))
        print(f"--tpus {count}: {rates[-1]:.1f} fps, in order: {order == tuple(range(200))}")
    print(f"{rates[1] / rates[0]:.2f} times as fast")
    rig.clear("tpu_count")


def cameras(rig):
    """Four 640x480 demo sources at 30 fps, as there is one stand-in camera."""
    rig.set("tpu_ms", 50)

    def ages_ms(stream):
        ages, until = [], time.monotonic() + 15
        while time.monotonic() < until:
            ages.append(1000 * next(stream).age_s)
        return ages

    with Segmenter(MODEL) as segmenter, ThreadPoolExecutor(4) as pool:
        streams = [segmenter.stream("demo", size_wh=(640, 480), fps=30) for _ in range(4)]
        for ages in pool.map(ages_ms, streams):
            print(f"{len(ages) / 15:.2f} fps, median age {np.median(ages):.0f} ms")
