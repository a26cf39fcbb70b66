"""Prints the Tracker's IDF1 on MOT sequences: `python benchmarks/tracking.py [FOLDER]`.

The folder has NAME.det.txt and NAME.gt.txt for each sequence in FRAME_RATES.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from coralseg_runtime import Tracker

FRAME_RATES = {"ETH-Sunnyday": 14, "KITTI-17": 10, "TUD-Campus": 25, "TUD-Stadtmitte": 25}
FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "tracks"


def read(path):
    """Rows of frame, id, left, top, right, bottom and score."""
    rows = np.loadtxt(str(path), delimiter=",")[:, :7]
    rows[:, 4:6] += rows[:, 2:4]
    return rows


def overlaps(first, second):
    first, second = first[:, None], second[None]
    sides = np.minimum(first, second)[..., 2:] - np.maximum(first, second)[..., :2]
    shared = sides.clip(0).prod(2)
    areas = [(boxes[..., 2:] - boxes[..., :2]).prod(2) for boxes in (first, second)]
    return shared / (sum(areas) - shared)


def best_pairing(weights):
    """The largest sum of weights[person, track] with each used once, by augmenting paths."""
    person_of, total = {}, 0
    for start in {person for person, _ in weights}:
        # For each person: the best gain of a chain of swaps that leaves them free, and the chain.
        free, waiting, best = {start: (0, {})}, [start], (0, {})
        while waiting:
            person = waiting.pop()
            gain, swaps = free[person]
            best = max(best, (gain, swaps), key=lambda option: option[0])
            for track in [t for p, t in weights if p == person and t not in swaps]:
                rival = person_of.get(track)
                option = (
                    gain + weights[person, track] - weights[rival, track],
                    {**swaps, track: person},
                )
                if rival is None:
                    best = max(best, option, key=lambda option: option[0])
                elif rival not in free or option[0] > free[rival][0]:
                    free[rival] = option
                    waiting.append(rival)
        total += best[0]
        person_of.update(best[1])
    return total


def idf1(detections, truth, fps, step):
    """With every `step`th frame. A box is right if it overlaps the true one by half."""
    tracker, agreements, boxes = Tracker(), Counter(), 0
    for frame in range(1, int(truth[:, 0].max()) + 1, step):
        seen = detections[detections[:, 0] == frame]
        true = truth[(truth[:, 0] == frame) & (truth[:, 6] != 0)]
        ids = tracker.update(seen[:, 2:6], seen[:, 6], ["person"] * len(seen), frame / fps)
        boxes += len(true) + len(ids) - ids.count(None)
        for row, column in np.argwhere(overlaps(true[:, 2:6], seen[:, 2:6]) >= 0.5):
            if ids[column] is not None:
                agreements[true[row, 1], ids[column]] += 1
    return 2 * best_pairing(agreements) / boxes


def scores(folder, rate):
    """Each sequence's IDF1 at about `rate` frames a second; None is every frame."""
    return [
        idf1(
            read(folder / f"{name}.det.txt"),
            read(folder / f"{name}.gt.txt"),
            fps,
            round(fps / (rate or fps)),
        )
        for name, fps in FRAME_RATES.items()
    ]


if __name__ == "__main__":
    print("frames a second", *FRAME_RATES, "mean", sep="\t")
    for rate in (None, 5, 2):
        each = scores(Path(sys.argv[1]) if sys.argv[1:] else FOLDER, rate)
        print(rate or "all", *(f"{value:.3f}" for value in [*each, np.mean(each)]), sep="\t")
