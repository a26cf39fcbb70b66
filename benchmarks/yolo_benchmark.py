"""The host's work for a 720p frame of YOLO-seg, against Ultralytics where that is installed.

    PYTHONPATH=tests python benchmarks/yolo_benchmark.py MODEL.tflite FOLDER_OF_PICTURES

The model runs once for each picture. Its outputs are then replayed, by making `invoke` do nothing,
so that only the work around it is timed: CPU time on one thread, the contenders taking turns. On
the emulated Cortex-A53, with COUNT_FILE set, it counts instructions instead.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

from coralseg_runtime import Segmenter
from coralseg_runtime.engine.runtime import import_runtime, runtime_for

FLOORS = {"masks": 6, "overlay": 10}  # how many times lighter than Ultralytics each must be
SMALL_MASKS = "default masks"  # Ultralytics' own choice: they have the input's size
COUNT_FILE = os.environ.get("COUNT_FILE")
# A child's peak memory starts from its parent's size, so the run gets a small parent.
SMALL_PARENT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def spent():
    """Milliseconds, or millions of instructions."""
    if COUNT_FILE:
        return np.fromfile(COUNT_FILE, np.uint64)[1:].sum() / 1e6
    return time.process_time() * 1000


def coralseg(model):
    """Its steps, each of which takes a BGR frame and gives a way to count the instances."""
    segmenter = Segmenter(model, threads=1)

    def step(frame, read):
        result = segmenter.segment(frame, "bgr")
        read(result)
        return lambda: len(result.regions())

    return {
        "masks": lambda frame: step(frame, lambda result: result.mask),
        "overlay": lambda frame: step(frame, lambda result: result.overlay()),
    }


def ultralytics(model):
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", OMP_NUM_THREADS="1")
    import torch
    from ultralytics import YOLO

    yolo = YOLO(str(model), task="segment")

    def step(frame, read, is_frame_size=True):
        torch.set_num_threads(1)
        (result,) = yolo.predict(frame, retina_masks=is_frame_size, verbose=False)
        read(result)
        return lambda: len(result)

    return {
        "masks": lambda frame: step(frame, lambda result: result.masks),
        "overlay": lambda frame: step(frame, lambda result: result.plot()),
        SMALL_MASKS: lambda frame: step(frame, lambda result: result.masks, False),
    }


def measure(contenders, frames, repeats):
    """For each contender and step, the mean over the frames of the median cost, and of instances."""
    interpreter, found = import_runtime(runtime_for("cpu")).Interpreter, {}
    for frame in frames:
        for name, steps in contenders.items():
            count = steps["overlay"](frame)()
            with mock.patch.object(interpreter, "invoke", lambda self: None):
                for kind, step in steps.items():
                    costs = []
                    for _ in range(repeats):
                        before = spent()
                        counted = step(frame)
                        costs.append(spent() - before)
                        assert counted() == count, "the replay gave other instances"
                    found.setdefault((name, kind), []).append((np.median(costs), count))
    return {key: np.mean(values, axis=0) for key, values in found.items()}


def peak_memory_mb(model, frames):
    """Of a whole run, with the model on the CPU, overlays and JSON lines."""
    with tempfile.TemporaryDirectory() as folder:
        for number, frame in enumerate(frames):
            cv2.imwrite(f"{folder}/{number}.jpg", frame)
        outputs = ("--output", f"{folder}/overlays/", "--jsonl", f"{folder}/lines.jsonl")
        run = (sys.executable, "-m", "coralseg_runtime", "run", "--model", model, "--input", folder)
        return (
            int(subprocess.check_output([sys.executable, "-c", SMALL_PARENT, *run, *outputs]))
            / 1024
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--frames", type=int, default=40)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    paths = sorted(arguments.pictures.iterdir())[: arguments.frames]
    frames = [cv2.resize(cv2.imread(str(path)), (1280, 720)) for path in paths]
    if not COUNT_FILE:
        print(f"a whole run's peak memory: {peak_memory_mb(arguments.model, frames):.0f} MB")

    contenders = {"coralseg": coralseg(arguments.model)}
    if importlib.util.find_spec("ultralytics"):
        contenders["ultralytics"] = ultralytics(arguments.model)
    cv2.setNumThreads(1)
    figures = measure(contenders, frames, arguments.repeats)
    unit = "million instructions" if COUNT_FILE else "ms"
    for (name, kind), (cost, count) in figures.items():
        print(f"{name}, {kind}: {cost:.2f} {unit}, with {count:.1f} instances a frame")
    if "ultralytics" not in contenders:
        return 0
    ratios = {k: figures["ultralytics", k][0] / figures["coralseg", k][0] for k in FLOORS}
    for kind, ratio in ratios.items():
        print(f"{kind}: {ratio:.1f} times lighter; the floor is {FLOORS[kind]}")
    ratio = figures["ultralytics", SMALL_MASKS][0] / figures["coralseg", "masks"][0]
    print(f"frame-size masks against its {SMALL_MASKS}: {ratio:.1f} times lighter")
    return int(any(ratios[kind] < floor for kind, floor in FLOORS.items()))


if __name__ == "__main__":
    sys.exit(main())
