"""The time from a stroke to its recoloured picture, as more pictures are kept.

python benchmarks/painting.py VIDEO|FOLDER [--device cpu]
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from coralseg_runtime.core.sources import open_input
from coralseg_runtime.features.teach.base_model import BaseModel
from coralseg_runtime.features.teach.painting.page import PaintingPage

KEPT = (1, 5, 20, 60)
STROKES = 5


def measure(url: str, available: int) -> None:
    def ask(path: str, **body: Any) -> None:
        content = json.dumps(body).encode() if body else None
        with urlopen(Request(url + path, content, {"Content-Type": "application/json"})) as answer:
            answer.read()

    def stroke(frame: int, class_id: int, y: float) -> None:
        ask("stroke", frame=frame, id=class_id, width=0.04, points=[[0.2, y], [0.8, y]])

    ask("name", name="floor")
    print("kept pictures  seconds  CPU seconds")
    for frame in range(1, max(KEPT) + 1):
        ask("keep", at=frame * 7 % available)
        for class_id, y in ((1, 0.95), (1, 0.85), (0, 0.1), (0, 0.25)):
            stroke(frame, class_id, y)
        if frame in KEPT:
            ask(f"frames/{frame}/colored.jpg")
            taken = []
            for n in range(STROKES):
                wall, cpu = time.perf_counter(), time.process_time()
                stroke(frame, 1, 0.8 - 0.01 * n)
                ask(f"frames/{frame}/colored.jpg")
                taken.append((time.perf_counter() - wall, time.process_time() - cpu))
            wall, cpu = map(statistics.median, zip(*taken))
            print(f"{frame:13}  {wall:7.2f}  {cpu:11.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    source = open_input(arguments.input)
    with tempfile.TemporaryDirectory() as folder, BaseModel(device=arguments.device) as base:
        page = PaintingPage(base, source, Path(folder, "floor"), "0")
        with closing(page):
            measure(page.url, source.count or 1)


if __name__ == "__main__":
    main()
