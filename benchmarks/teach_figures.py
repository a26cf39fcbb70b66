"""Teaching's figures. Needs ../shared/data.

    PYTHONPATH=tests python benchmarks/teach_figures.py [floor] [places] [also] [thin] [cost]

count.sh runs the part "instructions" on the emulated Cortex-A53.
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
    OUTLINES,
    PERSON,
    cut_out,
    floors,
    iou,
    library,
    paste,
    photo_square,
    plain_square,
    save_pairs,
    share_called_floor,
    strokes,
    views,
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


def print_places():
    """Other classes of the library, and two clips with model-labelled outlines."""
    random = np.random.RandomState(0)
    for name, class_id in (("ceiling", 3), ("wall", 11)):
        print(f"{name}: IoU {iou(taught(classes=name), name, library('check'), class_id):.3f}")
    for place in OUTLINES:
        pairs = list(views(place, 20, random))
        five, check = pairs[::4], [pair for n, pair in enumerate(pairs) if n % 4]
        pasted = {
            thing.__name__: [
                paste(rgb, mask == 1, thing(random), side, random)
                for rgb, mask in check
                for side in SIDES
            ]
            for thing in (cut_out, photo_square, plain_square)
        }
        painted = [(rgb, strokes(mask, random)) for rgb, mask in five]
        for title, segmenter in (("masks", taught(five)), ("strokes", taught(painted))):
            shares = (f"{k} {share_called_floor(segmenter, v):.1%}" for k, v in pasted.items())
            score = iou(segmenter, "foreground", check, 1)
            print(f"{place}, from {title}: IoU {score:.3f}; taken for it:", ", ".join(shares))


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


def print_instructions():
    rig = stand_ins.enter()
    cv2.setNumThreads(1)
    rgb, mask = (cv2.resize(each, (1280, 720)) for each in floors("check")[5])
    rig.set("tpu_ms", 0)
    rig.replay(DATA / "coral/deeplabv3_mnv2_pascal_quant.tflite", rgb)
    source = save_pairs(rig.folder / "pairs", [(rgb, mask)])
    model = teach(source, source, rig.folder / "floor", device="edgetpu").path
    with Segmenter(model, device="edgetpu", threads=1, invoke_timeout_s=120) as segmenter:
        count = millions(lambda _: segmenter.segment(rgb).overlay())
    print(f"A taught model: {count:.1f} million instructions for a 720p frame and its overlay")


def main():
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    if sys.argv[1:] == ["instructions"]:
        return print_instructions()
    parts = {"floor": print_floor, "places": print_places}
    parts.update(also=print_also, thin=print_thin, cost=print_cost)
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
