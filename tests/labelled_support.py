"""What the tests of label readers share: one 64x48 picture's truth, and a way to write files."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

# A floor, and a plant that stands on it.
TRUTH = np.zeros((48, 64), np.uint8)
TRUTH[24:], TRUTH[12:36, 16:32] = 1, 2
RED_FLOOR = np.uint8([(0, 0, 0), (255, 0, 0), (0, 0, 0)])[TRUTH]


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(str(path))
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path
