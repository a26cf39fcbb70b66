"""Teaching's figures. Needs ../shared/data.

    PYTHONPATH=tests python benchmarks/teach_figures.py [floor] [steady] [places] [also] [thin] [cost]
    PYTHONPATH=tests python benchmarks/teach_figures.py steady FOLDER

FOLDER has another set's pictures as N.jpg, and N_mask.png with 1 for its surface.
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
    pairs_in,
    paste,
    photo_square,
    plain_square,
    save_pairs,
    share_called_floor,
    strokes,
    views,
    voc,
    with_cable,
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


def print_steady(pairs=None):
    """The first five teach. Then come 17 draws of five, each checked on all the others."""
    pairs, random = pairs or floors("teach") + floors("check"), np.random.RandomState(0)
    floor, check = taught(pairs[:5]), [(rgb, mask == FLOOR) for rgb, mask in pairs[5:]]
    things = {
        "a cable": [with_cable(rgb, mask, 8, random) for rgb, mask in check],
        "plain squares": [
            paste(rgb, mask, plain_square(random), side * len(rgb) // 640, random)
            for rgb, mask in check
            for side in SIDES
        ],
        "walls from close by": [close_up(*pair, left) for pair in pairs[5:] for left in (0, 0.6)],
    }
    print(f"IoU {iou(floor, 'foreground', pairs[5:], FLOOR):.3f}", end=", ")
    print(f"columns with a false hole {share_with_holes(floor, check):.0%}")
    for name, pictures in things.items():
        print(f"Called floor, of {name}: {share_called_floor(floor, pictures):.1%}")
    random, scores = np.random.RandomState(1), []
    for _ in range(17):
        mixed = [pairs[n] for n in random.permutation(len(pairs))]
        scores.append(iou(taught(mixed[:5]), "foreground", mixed[5:], FLOOR))
    print(f"17 draws: {sum(s >= 0.88 for s in scores)} reach 0.88, mean {np.mean(scores):.3f}")


def close_up(rgb, mask, left):
    """An upper corner of the picture, enlarged, and its pixels that are not floor."""
    height, width = mask.shape
    part = np.s_[height // 20 : height * 9 // 20, int(left * width) : int((left + 0.4) * width)]
    return cv2.resize(rgb[part], (width, height)), cv2.resize(
        mask[part], (width, height), interpolation=0
    ) == 0


def share_with_holes(segmenter, pairs):
    """Of the columns with floor, those where some is missed 15 pixels of 640 or more inside it."""
    holed = all_columns = 0
    for rgb, floor in pairs:
        square = np.ones((2 * round(15 * len(rgb) / 640) + 1,) * 2)
        inside = cv2.erode(floor.view(np.uint8), square) > 0
        holed += (inside & (segmenter.segment(rgb).mask != FLOOR)).any(axis=0).sum()
        all_columns += inside.any(axis=0).sum()
    return holed / all_columns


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


def print_thin():
    random, floor = np.random.RandomState(0), taught(classes="Road")
    for width in WIDTHS:
        five, check = (
            [with_cable(*pair, width, random) for pair in floors(part)]
            for part in ("teach", "check")
        )
        missed = share_called_floor(floor, check)
        five = [(rgb, cable.view(np.uint8)) for rgb, cable in five]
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
    if sys.argv[1:2] == ["steady"] and os.path.isdir(sys.argv[-1]):
        return print_steady(pairs_in(Path(sys.argv[-1])))
    parts = {"floor": print_floor, "steady": print_steady, "places": print_places}
    parts.update(also=print_also, thin=print_thin, cost=print_cost)
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
