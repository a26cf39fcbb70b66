"""The scan's error on ray-traced masks, of a wall at each of many distances out to 3 m.

Run it as `PYTHONPATH=tests python benchmarks/rendered_scan.py`.
"""

import numpy as np
from rendered_room import LABELS, matrix_of, render, true_ranges

from coralseg_runtime import Ground, Segmentation

SIZE = (640, 480)
CAMERAS = [(0.5, 12, 70), (0.2, 0, 60), (1.2, 30, 110)]  # height_m, pitch_deg and fov_deg


def errors_at(distance_m, height_m, pitch_deg, fov_deg):
    wall = [(distance_m, -9, distance_m + 0.1, 9)]
    mask = render(height_m, pitch_deg, matrix_of(fov_deg, SIZE), SIZE, wall)
    scan = Segmentation.from_mask(mask, LABELS).scan(Ground(height_m, pitch_deg, fov_deg), "floor")
    truth = true_ranges(scan.angles_rad, wall)
    is_counted = (truth <= 3) & ~np.isnan(scan.ranges_m)
    return np.abs(scan.ranges_m[is_counted] / truth[is_counted] - 1)


for camera in CAMERAS:
    errors = np.concatenate([errors_at(m, *camera) for m in np.linspace(0.8, 2.99, 20)])
    print(
        "{} m high, {} degrees down, {} degrees wide:".format(*camera),
        f"{len(errors)} beams, median {np.median(errors):.1%}, worst {errors.max():.1%}",
    )
