"""Measures the figures in benchmarks/README.md: `make figures`, or `make figures ARGS=stream`.

Needs ../shared/data. The TPU and camera are the stand-ins, so the TPU figures are simulated.
"""

import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import stand_ins
from figures_sharing import cameras, tpus
from figures_smoothing import smoothing
from PIL import Image
from support import CORALSEG, DATA, RUN, call, load, save_video

from coralseg_runtime import DeviceError, Segmenter
from coralseg_runtime.engine.runtime import runtime_for
from coralseg_runtime.features.bench.baselines import PycoralRecipe
from coralseg_runtime.features.bench.stopwatch import Stopwatch
from coralseg_runtime.model.catalogue import catalogue
from coralseg_runtime.model.loading import load_model

PICTURES = {
    "deeplab-pascal": DATA / "images/bird_segmentation.bmp",
    "deeplab-cityscapes": DATA / "images/cityscapes_segmentation.bmp",
}


def frame(model, size_wh=(1280, 720)):
    return cv2.resize(load(PICTURES[model]), size_wh)


def bench(model, *flags):
    return json.loads(
        call(
            *CORALSEG, "bench", "--json", "--model", model, "--input", PICTURES[model], *flags
        ).stdout
    )


def compare(rig, devices=("edgetpu",), frames=400):
    for device in devices:
        for model in PICTURES:
            report = bench(
                model, "--compare", "--device", device, "--frames", frames, "--blocks", 5
            )
            ours = report["results"]["coralseg"]
            times = {name: round(result["p50_ms"], 1) for name, result in report["results"].items()}
            print(
                model,
                device,
                times,
                {name: round(ratio, 2) for name, ratio in report["speedup"].items()},
            )
            print(
                "  ",
                {stage: round(ms, 2) for stage, ms in ours["stages_ms"].items()},
                f"{ours['peak_memory_mb']:.0f} MB",
            )


def compare_cpu(rig):
    compare(rig, ["cpu"], 50 if runtime_for("cpu") == "ai_edge_litert" else 10)


def sizes(rig):
    for model in PICTURES:
        reports = {
            size: bench(model, "--size", size, "--fit", "stretch")
            for size in ("1280x720", "1920x1080", "3840x2160")
        }
        print(
            model,
            {
                size: round(report["results"]["coralseg"]["p50_ms"], 1)
                for size, report in reports.items()
            },
        )


def stream(rig):
    rig.set("tpu_ms", 25)
    for model in PICTURES:
        video = save_video(
            rig.folder / "720p.mp4", [np.roll(frame(model), 2 * n, 1) for n in range(400)]
        )
        run = subprocess.Popen(
            [*RUN, "--model", model, "--input", str(video), "--jsonl", "-"], stdout=subprocess.PIPE
        )
        arrivals = [time.monotonic() for _ in run.stdout]
        print(
            model,
            f"{(len(arrivals) - 11) / (arrivals[-1] - arrivals[10]):.1f} fps of 40, "
            f"exit {run.wait()}",
        )


def freshness(rig):
    rig.set("tpu_ms", 25)

    def ages_ms(read):
        ages = []
        for _ in range(100):
            image = read()
            ages.append((time.monotonic() * 1000 - stand_ins.captured_ms(image)) % 2**32)
            time.sleep(0.1)
        return f"median {np.median(ages[5:]):.0f} ms, worst {max(ages[5:]):.0f} ms"

    for model in PICTURES:
        with Segmenter(model) as segmenter, segmenter.stream(0) as results:
            print(model, ages_ms(lambda results=results: next(results).frame.image))
    capture = cv2.VideoCapture(0)
    print("plain OpenCV read, no inference", ages_ms(lambda: capture.read()[1]))
    capture.release()


def recovery(rig):
    with Segmenter("deeplab-pascal", device="edgetpu") as segmenter:
        picture = segmenter.segment(frame("deeplab-pascal")).frame.image
        for fault in ("tpu_error", "tpu_abort", "tpu_hang"):
            rig.set(fault)
            started, result = time.monotonic(), None
            while not result:
                try:
                    result = segmenter.segment(picture)
                except DeviceError:
                    time.sleep(0.01)
            print(fault, f"{time.monotonic() - started:.2f} s")


def memory(rig):
    """Peak resident memory, summed over the processes, with every kind of output in use."""
    rig.show(frame("deeplab-pascal"))
    outputs = ("--jsonl", "-", "--serve", "0", "--output", str(rig.folder / "out.mp4"))
    run = subprocess.Popen(
        [*RUN, "--model", "deeplab-pascal", "--camera", "0", *outputs], stdout=subprocess.PIPE
    )

    def peak_mb():
        pids = [run.pid, rig.events("opened")[-1][1]]
        texts = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
        return round(sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in texts) * 1024 / 1e6)

    for count, _ in zip(range(1, 1001), run.stdout):
        if count in (100, 1000):
            print(f"after {count} frames: {peak_mb()} MB")
    for count, device in enumerate((b'"cpu"', b'"edgetpu"')):
        rig.set("tpu_count", count)
        next(line for line in run.stdout if device in line)
    print(f"after a fallback to the CPU and back: {peak_mb()} MB")
    run.terminate()
    run.communicate()


def viewers(rig):
    rig.set("tpu_ms", 25)
    rig.set("camera_fps", 60)
    rig.show(frame("deeplab-cityscapes"))
    command = [*RUN, "--model", "deeplab-cityscapes", "--camera", "0", "--serve", "0"]
    run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    port = int(re.search(r":(\d+)/", run.stderr.readline())[1])

    def get(path):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", path, headers={"Connection": "close"})
        return connection.getresponse()

    def watch(response, until):
        while time.monotonic() < until:
            response.read(1 << 18)

    def frames():
        return float(re.search(rb"\ncoralseg_frames_total (\S+)", get("/metrics").read())[1])

    for reading, stalled in [(1, 0), (15, 5)] * 2:
        responses = [get("/stream.mjpg") for _ in range(reading + stalled)]
        threads = [
            threading.Thread(target=watch, args=(r, time.monotonic() + 7))
            for r in responses[:reading]
        ]
        for thread in threads:
            thread.start()
        time.sleep(1)
        before = frames()
        time.sleep(5)
        print(f"{reading} reading, {stalled} stalled: {(frames() - before) / 5:.1f} fps")
        for thread in threads:
            thread.join()
        for response in responses:
            response.close()
    run.terminate()
    run.wait()


def accuracy(rig):
    pictures = sorted((DATA / "voc/JPEGImages").iterdir())
    truths = [
        np.array(Image.open(str(DATA / "voc/SegmentationClass" / f"{p.stem}.png")))
        for p in pictures
    ]

    def score(masks):
        hits = [(mask == truth)[truth != 255] for mask, truth in zip(masks, truths)]
        return f"{100 * np.concatenate(hits).mean():.2f}"

    for model in ("deeplab-pascal", "deeplab-pascal-dm05"):
        recipe = PycoralRecipe(load_model(model, {}, device="cpu").description, "cpu", 2)
        print(
            model,
            "pycoral recipe",
            score(np.array(recipe(load(p), Stopwatch())[0]) for p in pictures),
        )
        for fit in ("stretch", "pad"):
            for optimize in (True, False):
                with Segmenter(model, device="cpu", fit=fit, optimize=optimize) as segmenter:
                    print(
                        model,
                        fit,
                        f"optimize={optimize}",
                        score(segmenter.segment(p).mask for p in pictures),
                    )


def main():
    rig = stand_ins.enter()
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    for model, picture in PICTURES.items():
        rig.replay(DATA / "coral" / catalogue()[model].plain.name, load(picture))
    for measure in (
        memory,
        compare,
        compare_cpu,
        sizes,
        stream,
        freshness,
        recovery,
        tpus,
        cameras,
        smoothing,
        viewers,
        accuracy,
    ):
        if measure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"\n{measure.__name__}: {runtime_for('cpu')}", flush=True)
            rig.set("tpu_ms", 0)
            measure(rig)


if __name__ == "__main__":
    main()
