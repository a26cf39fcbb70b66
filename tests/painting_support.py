"""What the tests of teaching by painting share: a room to paint, and a client of the page."""

import contextlib
import http.client
import io
import json
import re
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from support import CORALSEG, DATA, astronaut, wait_for

from coralseg_runtime.core.sources import open_input
from coralseg_runtime.features.teach.painting.page import PaintingPage

SMALL_BASE = DATA / "coral" / "deeplabv3_mnv2_dm05_pascal_quant.tflite"
TEACH = (*CORALSEG, "teach", "--model", SMALL_BASE, "--device", "cpu", "--output", "floor")
FOLDER = Path("floor.painted")
ON_FLOOR, ON_WALL = [(0.1, 0.8), (0.9, 0.8)], [(0.1, 0.2), (0.9, 0.2)]
LOW_ON_FLOOR = [(0.1, 0.93), (0.9, 0.93)]


def room(seed=0):
    """A photograph above, and a grey floor below."""
    picture = cv2.resize(np.roll(astronaut(), 40 * seed, axis=1), (320, 240))
    picture[120:] = np.random.RandomState(seed).randint(100, 140, (120, 320, 1))
    return picture


def rooms(count=2):
    Path("rooms").mkdir(exist_ok=True)
    for seed in range(count):
        Image.fromarray(room(seed)).save(f"rooms/{seed}.png")
    return "rooms"


def is_tinted(pixel):
    """For a pixel of the grey floor."""
    return int(max(pixel)) - int(min(pixel)) > 40


def stored_mask(number=1):
    return np.array(Image.open(FOLDER / f"frame_{number:03}_mask.png"))


class Painter:
    """Sends what the page sends."""

    def __init__(self, port):
        self.port = port

    @classmethod
    def of(cls, process):
        wait_for(lambda: "Ctrl-C" in process.err or process.poll() is not None, 90)
        assert process.poll() is None, process.err
        return cls(int(re.search(r"to paint: http://.*:(\d+)/", process.err)[1]))

    def ask(self, path, body=None, **headers):
        """The status and the answer. With a body, it is a POST."""
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request("GET" if body is None else "POST", path, body, headers)
            response = link.getresponse()
            self.headers = response.headers
            return response.status, response.read()

    def do(self, action, **body):
        status, answer = self.ask(f"/{action}", body)
        assert status == 200, answer
        return json.loads(answer)

    def refusal(self, action, **body):
        status, answer = self.ask(f"/{action}", body)
        assert status in (400, 409, 503), answer
        return answer.decode()

    def state(self):
        return json.loads(self.ask("/state.json")[1])

    def picture(self, path):
        status, answer = self.ask(path)
        assert status == 200, answer
        return np.array(Image.open(io.BytesIO(answer)))

    def stroke(self, class_id, points, frame=1):
        return self.do("stroke", frame=frame, id=class_id, width=0.09, points=points)

    def paint_floor(self, name="floor"):
        self.do("keep", at=0)
        self.do("name", name=name)
        self.stroke(1, ON_FLOOR)
        return self.stroke(0, ON_WALL)

    def paint_more(self, *positions):
        for at in positions:
            frame = self.do("keep", at=at)["frames"][-1]["number"]
            self.stroke(1, ON_FLOOR, frame)
            self.stroke(0, ON_WALL, frame)


@contextlib.contextmanager
def painting(base, source=None, address="0", **options):
    page = PaintingPage(base, source or open_input(rooms()), Path("floor"), address, **options)
    with contextlib.closing(page):
        painter = Painter(int(re.search(r":(\d+)/", page.url)[1]))
        painter.url = page.url
        yield painter
