"""Teaches a library's floor from five pictures, and compares scans with those of the true masks.

`python benchmarks/library_scan.py` needs ../shared/data. Nobody recorded how that camera was
mounted, so both scans take the same guess: the figures judge the model, and not the geometry.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from coralseg_runtime import Ground, Segmentation, Segmenter
from coralseg_runtime.features.labelled.labelled import read_labelled

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
GROUND = Ground(height_m=0.5, pitch_deg=12, fov_deg=70, free="Road", max_range_m=5)
RIM = 4  # pixels


def teach(output):
    pictures = DATA / "library" / "teach"
    flags = ["--images", pictures, "--masks", pictures, "--classes", "Road", "--output", output]
    subprocess.run(
        [sys.executable, "-m", "coralseg_runtime", "teach", *map(str, flags)],
        env={**os.environ, "CORALSEG_MODEL_DIR": str(DATA / "coral")},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return output.with_suffix(".tflite")


def ranges_of(result):
    return np.minimum(result.scan(GROUND).ranges_m, GROUND.max_range_m)


def compare(title, found, masks, names):
    true = np.concatenate([ranges_of(Segmentation.from_mask(mask, names)) for mask in masks])
    ratios = (np.concatenate(found) / true)[~np.isnan(true)]
    print(
        f"{title}: of {len(ratios)} beams, {np.mean(np.abs(ratios - 1) <= 0.25):.0%} are within 25%, "
        f"{np.mean(ratios > 1.25):.0%} too long, {np.mean(ratios < 0.75):.0%} too short and "
        f"{np.mean(np.isnan(ratios)):.0%} unseen"
    )


def main():
    pictures = read_labelled(DATA / "library" / "check", DATA / "library" / "check")
    _, images, masks = zip(*pictures)
    with tempfile.TemporaryDirectory() as folder, Segmenter(teach(Path(folder, "floor"))) as model:
        results = [model.segment(image) for image in images]
        found = [ranges_of(result) for result in results]
        bare = [ranges_of(Segmentation.from_mask(r.mask, model.labels)) for r in results]
    compare("The masks as they came", found, masks, pictures.classes.names)
    # Many outlines stop just short of the picture's edge, which reads as a wall at the robot's feet.
    mended = [np.pad(mask[RIM:-RIM, RIM:-RIM], RIM, "edge") for mask in masks]
    compare("With their rims filled", found, mended, pictures.classes.names)
    compare("As they came, trusting the model in black parts", bare, masks, pictures.classes.names)


if __name__ == "__main__":
    main()
