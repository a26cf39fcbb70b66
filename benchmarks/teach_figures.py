"""The figures of docs/teach.md. Needs ../shared/data.

    PYTHONPATH=tests python benchmarks/teach_figures.py [floor] [also] [thin] [cost]

On the emulated Cortex-A53, with COUNT_FILE set as tests/a53/count.sh sets it, this counts the
instructions for a frame of a model that was taught elsewhere:

    python benchmarks/teach_figures.py instructions floor_edgetpu.tflite
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import stand_ins
from count_frame import millions
from support import CORALSEG, DATA, call
from teach_support import (
    FLOOR,
    LIBRARY,
    PERSON,
    cut_out,
    floors,
    iou,
    paste,
    save_pairs,
    share_called_floor,
    strokes,
    voc,
)

from coralseg_runtime import Segmenter, teach

SIDES = (64, 128, 192)  # of pasted things, in pictures of 640x640
WIDTHS = (4, 8, 16, 32, 64)


def taught(pairs=None, **options):
    """From these pairs, or from the library's five as they came."""
    with tempfile.TemporaryDirectory() as folder:
        source = save_pairs(Path(folder, "pairs"), pairs) if pairs else LIBRARY / "teach"
        model = teach(source, source, Path(folder, "model"), device="cpu", **options)
        return Segmenter(model.path, device="cpu")


def photo_square(random):
    """Whatever a photograph has there, so mostly things that the base model has no class for."""
    rgb = voc()[random.randint(len(voc()))][0]
    top, left = random.randint(0, np.subtract(rgb.shape[:2], 150))
    return rgb[top : top + 150, left : left + 150], np.ones((150, 150), bool)


def plain_square(random):
    return np.full((9, 9, 3), random.randint(30, 220, 3), np.uint8), np.ones((9, 9), bool)


def print_floor():
    random, five, check = np.random.RandomState(0), floors("teach"), floors("check")
    pasted = {
        (thing.__name__, side): [paste(*pair, thing(random), side, random) for pair in check]
        for thing in (cut_out, photo_square, plain_square)
        for side in SIDES
    }
    objects = [each for side in SIDES for each in pasted["cut_out", side]]

    def report(title, segmenter, pairs=check):
        print(
            f"{title}: IoU {iou(segmenter, segmenter.labels[FLOOR], pairs, FLOOR):.3f}, "
            f"objects called floor {share_called_floor(segmenter, objects):.1%}"
        )

    segmenter = taught(classes="Road")
    report("Five masks", segmenter)
    for (kind, side), pictures in pasted.items():
        print(f"  {kind} of {side} pixels: {share_called_floor(segmenter, pictures):.1%}")
    report("Five masks, all nine classes", taught())
    report("One mask", taught(five[2:3]))
    for _ in range(3):
        report("Six strokes each", taught([(rgb, strokes(mask, random)) for rgb, mask in five]))
    for _ in range(3):
        mixed = [(five + check)[n] for n in random.permutation(len(five + check))]
        report("Five masks drawn by lot", taught(mixed[:5]), mixed[5:])


def print_also():
    base, ours = Segmenter("deeplab-pascal", device="cpu"), taught(classes="Road", also="person")
    base_iou, our_iou = (iou(segmenter, "person", voc(), PERSON) for segmenter in (base, ours))
    print(f"Person IoU: {our_iou:.3f} with --also person, {base_iou:.3f} from the base model")


def with_cable(rgb, floor, width, random):
    """A dark, winding line drawn over the floor."""
    columns = np.arange(0, 641, 8)
    rows = random.uniform(450, 570) + 50 * np.sin(columns / 110 + random.uniform(0, 6))
    points = np.column_stack([columns, rows]).astype(np.int32)
    cable = cv2.polylines(np.zeros_like(floor), [points], False, 1, width) & floor
    return np.where(cable[..., None], np.uint8((20, 20, 25)), rgb), cable


def print_thin():
    random, floor = np.random.RandomState(0), taught(classes="Road")
    for width in WIDTHS:
        five, check = (
            [with_cable(*pair, width, random) for pair in floors(part)]
            for part in ("teach", "check")
        )
        missed = share_called_floor(floor, [(rgb, cable > 0) for rgb, cable in check])
        learnt = iou(taught(five), "foreground", check, 1)
        print(f"A cable {width} pixels wide: IoU {learnt:.2f} if taught, {missed:.0%} called floor")


def print_cost():
    with tempfile.TemporaryDirectory() as folder:
        many = save_pairs(Path(folder, "many"), (floors("check") * 27)[:500])
        for title, source in (("5 pictures, 9 classes", LIBRARY / "teach"), ("500 pictures", many)):
            flags = ("--images", source, "--masks", source, "--output", Path(folder, "model"))
            started = time.monotonic()
            # A fork of this process would begin with its peak.
            done = call("time", "-f", "%U %S %M", *CORALSEG, "teach", "--device", "cpu", *flags)
            user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
            print(
                f"{title}: {time.monotonic() - started:.1f} s, {user + system:.1f} s of CPU, "
                f"{kilobytes / 1000:.0f} MB"
            )


def print_instructions(model):
    rig = stand_ins.enter()
    cv2.setNumThreads(1)
    rgb = cv2.resize(floors("check")[5][0], (1280, 720))
    rig.set("tpu_ms", 0)
    rig.replay(DATA / "coral/deeplabv3_mnv2_pascal_quant.tflite", rgb)
    with Segmenter(model, device="edgetpu", threads=1, invoke_timeout_s=120) as segmenter:
        count = millions(lambda _: segmenter.segment(rgb).overlay())
    print(f"{model}: {count:.1f} million instructions for a 720p frame and its overlay")


def main():
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    if sys.argv[1:2] == ["instructions"]:
        return print_instructions(sys.argv[2])
    parts = {"floor": print_floor, "also": print_also, "thin": print_thin, "cost": print_cost}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
