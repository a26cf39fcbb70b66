"""Whether the painting page's guidance helps. Needs ../shared/data.

PYTHONPATH=tests python benchmarks/painting_guidance.py [unsure] [mistakes]
"""

import os
import sys
from collections import Counter

import cv2
import numpy as np
from support import DATA
from teach_support import PERSON, library, strokes, views, voc

from coralseg_runtime.features.teach.base_model import BaseModel
from coralseg_runtime.features.teach.checking import folds, iou_of, tally
from coralseg_runtime.features.teach.examples import Example
from coralseg_runtime.features.teach.fitting import fit
from coralseg_runtime.features.teach.painting.grades import Grades, clear_fall
from coralseg_runtime.features.teach.painting.learner import doubt
from coralseg_runtime.features.teach.painting.work import Work

NAMES = ("background", "taught")
SEEDS = range(100, 110)


def read_sets(base):
    """(features, mask) pairs by name. A picture's features are computed once."""
    pairs = library("teach") + library("check")
    seen = [(base.features(rgb, with_decoys=True), mask) for rgb, mask in pairs]
    ids = {"floor": 1, "ceiling": 3, "wall": 11}
    sets = {name: [(f, np.uint8(mask == i)) for f, mask in seen] for name, i in ids.items()}
    for place in ("parquet", "street"):
        pairs = views(place, 24, np.random.RandomState(0))
        sets[place] = [(base.features(rgb, with_decoys=True), mask) for rgb, mask in pairs]
    sets["person"] = [
        (base.features(rgb, with_decoys=True), np.uint8(np.where(mask == 255, 255, mask == PERSON)))
        for rgb, mask in voc()[:30]
    ]
    return {name: [p for p in pairs if (p[1] == 1).any()] for name, pairs in sets.items()}


def examples_of(pairs):
    return [Example.of(features, mask, len(NAMES)) for features, mask in pairs]


def tallies_of(head, pairs):
    return [tally(mask, head.predict(f).mask(f.size_hw)) for f, mask in pairs]


def true_iou(taught, checked):
    return iou_of(1, tallies_of(fit(examples_of(taught), NAMES), checked))


def split(pairs, random):
    """Two thirds to choose from, and a third to check on."""
    mixed = [pairs[n] for n in random.permutation(len(pairs))]
    return mixed[len(mixed) // 3 :], mixed[: len(mixed) // 3]


def print_unsure(sets):
    """Both begin with the same picture, and add four."""
    print("set      labels   chosen  by lot  gain (its standard error)  worst chosen, by lot")
    for name, pairs in sets.items():
        scores = {"masks": [], "strokes": []}
        for random in map(np.random.RandomState, SEEDS):
            pool, checked = split(pairs, random)
            chosen = [0]
            while len(chosen) < 5:
                kept = [pool[n][0] for n in chosen]
                doubts = {n: doubt(f, kept) for n, (f, _) in enumerate(pool) if n not in chosen}
                chosen.append(max(doubts, key=doubts.get))
            painted = [(features, strokes(mask, random)) for features, mask in pool]
            for labels, each in (("masks", pool), ("strokes", painted)):
                fives = [each[n] for n in chosen], each[:5]
                scores[labels].append([true_iou(five, checked) for five in fives])
        for labels, rows in scores.items():
            ours, lot = np.transpose(rows)
            error = np.std(ours - lot, ddof=1) / len(rows) ** 0.5
            print(
                f"{name:8} {labels:8} {ours.mean():.3f}   {lot.mean():.3f}   "
                f"{np.mean(ours - lot):+.3f} ({error:.3f})  {ours.min():.2f}, {lot.min():.2f}",
                flush=True,
            )


def held_out(pairs):
    runs = folds(examples_of(pairs), NAMES)
    return [each for run, head in runs for each in tallies_of(head, pairs[run])]


def stroked(painted, where, ids, random):
    """With a stroke of the medium brush across a wide part of `where`."""
    y = int(random.choice(np.flatnonzero(where.sum(axis=1) >= 0.6 * where.sum(axis=1).max())))
    line = cv2.line(np.zeros_like(painted), (0, y), (painted.shape[1], y), 1, 26)
    return np.where((line > 0) & where, ids, painted).astype(np.uint8)


def print_mistakes(sets):
    """Four painted pictures are saved. Then comes a wrong stroke, or a fifth picture, corrected."""
    counts, flattery = Counter(), []
    for pairs in sets.values():
        for random in map(np.random.RandomState, SEEDS[:4]):
            pool, checked = split(pairs, random)
            *four, fifth = [(features, strokes(mask, random)) for features, mask in pool[:5]]
            before, true = dict(zip("0123", held_out(four))), true_iou(four, checked)
            flattery.append(iou_of(1, before.values()) - true)
            side, mask = random.randint(2), pool[4][1]
            spoilt = four[3][0], stroked(four[3][1], pool[3][1] == side, 1 - side, random)
            found = fit(examples_of(four), NAMES).predict(fifth[0]).mask(mask.shape)
            mended = fifth[0], stroked(fifth[1], (found != mask) & (mask != 255), mask, random)
            for kind, taught in (("wrong", [*four[:3], spoilt]), ("right", [*four, mended])):
                now = held_out(taught)
                keys = [*"012", "3-changed"] if kind == "wrong" else [*"01234"]
                is_worse = true_iou(taught, checked) < true - 0.05
                outcome = f"a {kind} edit that costs {'over' if is_worse else 'under'} 0.05"
                is_asked = clear_fall(1, before, dict(zip(keys, now)))
                counts[f"{outcome}: saving {'asks' if is_asked else 'does not ask'}"] += 1
                if kind == "wrong":
                    odd = Grades(Work({}, {}), dict(enumerate(now))).to_dict()["odd"]["number"]
                    counts[
                        f"the wrong stroke's picture is {'named' if odd == 3 else 'missed'}"
                    ] += 1
    for case, count in sorted(counts.items()):
        print(f"{count:3} {case}")
    low, high = min(flattery), max(flattery)
    print(
        f"The page's score less the true IoU: {np.mean(flattery):+.2f} ({low:+.2f} to {high:+.2f})"
    )


def main():
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    with BaseModel(device="cpu") as base:
        sets = read_sets(base)
    parts = {"unsure": print_unsure, "mistakes": print_mistakes}
    for name in sys.argv[1:] or parts:
        parts[name](sets)


if __name__ == "__main__":
    main()
