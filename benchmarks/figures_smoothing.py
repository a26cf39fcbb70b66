"""Measures `smooth=True` for benchmarks/README.md: `make figures ARGS=smoothing`. Real models, on the CPU."""

import cv2
import numpy as np
from support import DATA, load

from coralseg_runtime import Segmenter
from coralseg_runtime.core.segmenter import description_of
from coralseg_runtime.features.smoothing.stage import Smoother

CASES = [
    ("deeplab-cityscapes", "images/cityscapes_segmentation.bmp", True),
    ("deeplab-pascal", "images/bird_segmentation.bmp", True),
    ("deeplab-cityscapes", "images/cityscapes_segmentation.bmp", False),  # which gives only ids
]
FRAMES, SETTLED = 40, 15


def with_noise(pictures, sigma):
    random = np.random.RandomState(0)
    return [np.clip(p + random.normal(0, sigma, p.shape), 0, 255).astype("u1") for p in pictures]


def masks(segmenter, pictures):
    """Plain and smoothed, from one inference each."""
    smoother, plain, smoothed = Smoother(None, description_of(segmenter)), [], []
    for number, picture in enumerate(pictures):
        result = segmenter.segment(picture)._result
        plain.append(result.prediction.mask(picture.shape[:2]))
        smoother.update(result, number / 30, 0)
        smoothed.append(result.mask)
    return np.array(plain)[SETTLED:], np.array(smoothed)[SETTLED:]


def flicker(series):
    return (series[1:] != series[:-1]).mean()


def smoothing(rig):
    for model, name, optimize in CASES:
        wide = cv2.resize(load(DATA / name), (640 + 8 * FRAMES, 480))
        with Segmenter(model, device="cpu", optimize=optimize) as segmenter:
            print(model, "scores" if optimize else "ids")
            for sigma in (2, 6):
                plain, smoothed = masks(segmenter, with_noise([wide[:, :640]] * FRAMES, sigma))
                print(
                    f"  noise of {sigma}: {flicker(plain) / flicker(smoothed):.1f} times less flicker"
                )
            for step in (1, 3, 8):
                pan = [wide[:, n * step : n * step + 640] for n in range(FRAMES)]
                clean, _ = masks(segmenter, pan)
                plain, smoothed = masks(segmenter, with_noise(pan, 4))
                cost = 100 * ((plain == clean).mean() - (smoothed == clean).mean())
                print(f"  pan of {step} px a frame: {cost:.2f} points less agreement")
