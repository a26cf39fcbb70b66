"""Measures the figures in docs/cameras.md: `PYTHONPATH=tests python benchmarks/camera_figures.py`.

Needs ../shared/data. The TPU and camera are the stand-ins, so the figures are simulated.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import stand_ins
from support import DATA, load, report_of

from coralseg_runtime import Segmenter
from coralseg_runtime.model.catalogue import catalogue

MODEL = "deeplab-cityscapes"
BENCH = ("bench", "--camera", 0, "--size", "1280x720", "--model", MODEL, "--jsonl", "-")
FIGURES = (
    "{fps:.1f} fps, age {age_p50_ms:.0f} ms, {cpu_ms_per_frame:.1f} CPU ms a result, "
    "{cpu_percent:.1f}% of a core, {kernel} kernel"
)


def one_camera(rig, picture):
    for kind in ("coral", "webcam"):
        rig.plug_in(kind, picture)
        for flags in ((), ("--max-fps", 2)):
            print(kind, *flags, FIGURES.format(**report_of(*BENCH, *flags)), flush=True)
        rig.clear(f"camera_{kind}")


def four_cameras(rig):
    def median_age_ms(stream):
        return round(np.median([1000 * next(stream).age_s for _ in range(25)]))

    rig.set("camera_count", 4)
    rig.set("tpu_ms", 50)
    with Segmenter(MODEL) as segmenter, ThreadPoolExecutor(4) as pool:
        streams = [segmenter.stream(n, size_wh=(1280, 720)) for n in range(4)]
        print("four cameras, median ages in ms:", *pool.map(median_age_ms, streams))


def main():
    rig = stand_ins.enter()
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    picture = load(DATA / "images/cityscapes_segmentation.bmp")
    rig.replay(DATA / "coral" / catalogue()[MODEL].plain.name, picture)
    one_camera(rig, picture)
    four_cameras(rig)


if __name__ == "__main__":
    main()
