"""Which pictures a lesson keeps to try its result on."""

from pathlib import Path

import numpy as np
from PIL import Image
from support import plain

from coralseg_runtime.features.labelled.labelled import read_labelled
from coralseg_runtime.features.teach import lesson
from coralseg_runtime.features.teach.base_model import BaseModel


def test_a_class_between_the_sampled_pictures_is_tried_too(data, monkeypatch):
    monkeypatch.setattr(lesson, "_MOST_TRIED", 3)
    for n in range(6):
        Image.fromarray(plain(0)).save(f"{n}.jpg")
        Image.fromarray(np.full((48, 64), n % 2, np.uint8)).save(f"{n}_mask.png")
    with BaseModel("deeplab-pascal-dm05", "cpu", ()) as base:
        read = lesson.read_lesson(base, read_labelled(Path(), Path()), [])
    assert sum(read.mask(path).any() for path in read.features) == 3
