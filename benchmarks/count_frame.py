"""Counts the Cortex-A53's instructions for a 1280x720 frame. Started by count.sh.

Each figure is the lower of two frames after one that warms up, over all processes, with one
thread. The stand-in TPU takes no time, and replays the real model's tensors.
"""

import itertools
import mmap
import os
import subprocess
import sys

import cv2
import numpy as np
import stand_ins
from support import DATA, load

from coralseg_runtime import Ground, Segmenter
from coralseg_runtime.features.bench.baselines import OpenCvLoop, PycoralRecipe
from coralseg_runtime.features.bench.stopwatch import Stopwatch
from coralseg_runtime.imaging import kernel
from coralseg_runtime.model.catalogue import catalogue
from coralseg_runtime.model.loading import load_model

PICTURES = {
    "deeplab-cityscapes": DATA / "images/cityscapes_segmentation.bmp",
    "deeplab-pascal": DATA / "images/bird_segmentation.bmp",
}
BASELINES = {"OpenCV loop": OpenCvLoop, "pycoral recipe": PycoralRecipe}
GROUND = Ground(height_m=0.5, pitch_deg=12, fov_deg=70)
ZONE = [(0.4, 0.4), (0.6, 0.4), (0.9, 1), (0.1, 1)]


def millions(work, prepare=lambda: None):
    """The cost of `work(prepare())`, without that of `prepare`."""
    with open(os.environ["COUNT_FILE"], "r+b") as file:
        counters = np.frombuffer(mmap.mmap(file.fileno(), 0), np.int64)[1:]
    costs = []
    for _ in range(3):
        prepared = prepare()
        before = counters.sum()
        work(prepared)
        costs.append(counters.sum() - before)
    return min(costs[1:]) / 1e6


def frame(model):
    return cv2.resize(load(PICTURES[model]), (1280, 720))


def product(model):
    rgb = frame(model)
    with Segmenter(model, device="edgetpu", fit="stretch", threads=1, invoke_timeout_s=120) as ours:

        def fresh():
            return ours.segment(rgb)

        def counted():
            result = fresh()
            result.coverages()
            return result

        shares = fresh().coverages()
        largest, absent = next(iter(shares)), next(n for n in ours.labels if n not in shares)
        return {
            "segment(rgb).overlay()": millions(lambda _: fresh().overlay()),
            "segment(rgb)": millions(lambda _: fresh()),
            "then mask": millions(lambda result: result.mask, fresh),
            "then coverages()": millions(lambda result: result.coverages(), fresh),
            "then overlay()": millions(lambda result: result.overlay(), fresh),
            "then to_dict()": millions(lambda result: result.to_dict(), fresh),
            "a zone, class in view": millions(lambda r: r.coverage(largest, ZONE), counted),
            "a zone, class not in view": millions(lambda r: r.coverage(absent, ZONE), counted),
            "scan(), outside a stream": millions(lambda r: r.scan(GROUND, largest), counted),
            "confidence": millions(lambda result: result.confidence, counted),
            "probability()": millions(lambda result: result.probability(largest), counted),
        }


def baseline(name, model):
    rgb = frame(model)
    loop = BASELINES[name](load_model(model, {}, device="edgetpu").description, "edgetpu", 1)
    print(f"{name}, {model}: {millions(lambda _: loop(rgb, Stopwatch())):.1f}")


def print_product():
    columns = [product(model) for model in PICTURES]
    print(f"{kernel.name() + ' kernel':32}" + "".join(f"{model:>20}" for model in PICTURES))
    for row in columns[0]:
        print(f"{row:32}" + "".join(f"{column[row]:20.1f}" for column in columns))
    print()


def main():
    rig = stand_ins.enter()
    cv2.setNumThreads(1)
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    if len(sys.argv) > 1:
        return print_product() if sys.argv[1] == "product" else baseline(*sys.argv[1:])
    rig.set("tpu_ms", 0)
    for model, picture in PICTURES.items():
        rig.replay(DATA / "coral" / catalogue()[model].plain.name, load(picture))
    print("Millions of instructions\n", flush=True)
    # A process each: the kernel is chosen at import, and a baseline keeps the TPU until it ends.
    for path in ("native", "numpy"):
        environment = {**os.environ, "CORALSEG_KERNEL": path}
        subprocess.run([sys.executable, __file__, "product"], env=environment, check=True)
    for name, model in itertools.product(BASELINES, PICTURES):
        subprocess.run([sys.executable, __file__, name, model], check=True)


if __name__ == "__main__":
    main()
