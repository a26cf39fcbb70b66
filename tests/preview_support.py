"""What the preview's tests share: a client, a bad network, stored events, and Chromium."""

import contextlib
import http.client
import io
import json
import os
import re
import shutil
import socket
import struct
import threading
import time
from types import SimpleNamespace

import numpy as np
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from support import COLORS, core_of, missing, need, plain, wait_for

from coralseg_runtime import Feed, Segmenter
from coralseg_runtime.core.overlay import Painter, Style
from coralseg_runtime.core.stream.attachment import Attachment
from coralseg_runtime.features.preview.server import Preview
from coralseg_runtime.features.web.access import listen

PHONE = (360, 740)
HOSTILE = '<img src=x onerror="document.title=1">\\'


class Server:
    def __init__(self, process=None, port=None):
        self.process = process
        self.port = port or int(
            wait_for(lambda: re.search(r"Preview: http://.*:(\d+)/", process.err))[1]
        )

    def get(self, path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        connection.request("GET", path, headers={"Connection": "close", **headers})
        return connection.getresponse()

    def post(self, path, content, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=40)
        usual = {"Connection": "close", "Content-Type": "application/json"}
        connection.request("POST", path, json.dumps(content), {**usual, **headers})
        return connection.getresponse()

    def fresh(self, path):
        """On a starved machine a result can go stale between two requests."""
        return wait_for(lambda: [r for r in [self.get(path)] if r.status == 200])[0]

    def picture(self, path):
        return Image.open(io.BytesIO(self.fresh(path).read()))

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics").read().decode())
        return {
            (s.name, *s.labels.values()): s.value for family in families for s in family.samples
        }


def next_jpeg(stream):
    length = int(next(line for line in stream if line.startswith(b"Content-Length")).split()[1])
    stream.readline()
    return np.array(Image.open(io.BytesIO(stream.read(length))))


@contextlib.contextmanager
def previewing(streams, events=None, address="0", token=None, **style):
    """One preview of these streams."""
    access, cores = listen(address, token), [core_of(stream) for stream in streams]
    of_run = {"events": SimpleNamespace(folder=events)} if events else {}
    preview = Preview(access, [(core, Painter(Style(**style))) for core in cores], of_run)
    attachments = [Attachment(*pair, leads=True) for pair in zip(cores, preview.outputs())]
    try:
        yield Server(port=access.port)
    finally:
        for attachment in attachments:
            attachment.close()
        preview.close()


class Camera(Feed):
    """Pushes its `picture` ten times a second, or nothing while that is None."""

    def __init__(self, picture):
        super().__init__()
        self.picture, self._is_off = picture, threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_off.set()

    def _run(self):
        while not self._is_off.wait(0.1):
            picture = self.picture
            if picture is not None:
                self.push(picture)


@contextlib.contextmanager
def watching(model, picture, labels=None, **options):
    """A camera that shows this picture, and its stream."""
    with Camera(picture) as camera, Segmenter(model, labels=labels or list(COLORS)) as segmenter:
        yield camera, segmenter.stream(camera, **options)


def speckled(class_id, height=240, width=320):
    """One class throughout, with detail that makes a large JPEG and that a blur removes."""
    noise = np.random.RandomState(0).randint(0, 70, (height, width, 1))
    return (plain(class_id, height, width) - 35 + noise).astype(np.uint8)


def save_event(folder, camera, zone, when, picture):
    """Gives its id."""
    jpeg = io.BytesIO()
    Image.fromarray(picture).save(jpeg, "JPEG")
    record = {"camera": camera, "zone": zone, "time": when, "coverage": 0.25}
    folder.add({**record, "kind": "arrived", "label": "cat"}, jpeg.getvalue())
    return folder.recent(1)[0]["id"]


class Relay:
    """A network between the browser and a port of this machine, with the faults of a real one."""

    def __init__(self, target_port):
        self.target_port, self.bytes_per_s, self.is_stalled = target_port, None, False
        self._listener = socket.socket()
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen()
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        sockets, self._sockets = self._sockets, []
        for end in sockets:
            with contextlib.suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RD)  # which wakes its thread
            end.close()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket()
                self._sockets += [near, far]
                far.connect_ex(("127.0.0.1", self.target_port))
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        """A connection that has stalled once stays silent and open, as when a router forgets it."""
        with contextlib.suppress(OSError):
            for chunk in iter(lambda: source.recv(4096), b""):
                if self.is_stalled:
                    return
                time.sleep(len(chunk) / (self.bytes_per_s or float("inf")))
                target.sendall(chunk)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_WR)


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, port, query="", size=(1280, 800)):
        screen = {"width": size[0], "height": size[1], "mobile": min(size) < 500}
        self.driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", {**screen, "deviceScaleFactor": 1}
        )
        self.driver.get(f"http://127.0.0.1:{port}/{query}")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        self.run("arguments[0].scrollIntoView({block: 'end'})", self.find(selector))
        self.find(selector).click()

    def tap(self, selector):
        """With a finger, which misses what is covered."""
        box = self.run(
            "arguments[0].scrollIntoView({block: 'end'}); return arguments[0].getBoundingClientRect()",
            self.find(selector),
        )
        self.run(
            "window.tapped = new Promise(done => addEventListener('click', done, {once: true}))"
        )
        self._touch([{"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}])
        assert self.run("return arguments[0].contains((await tapped).target)", self.find(selector))

    def text(self, selector):
        """In one call, since a reload or a redraw may take the element away between two."""
        return self.run(
            "const found = document.querySelector(arguments[0]);"
            "return found?.checkVisibility() ? found.innerText.trim() : ''",
            selector,
        )

    def wait_for_state(self, pattern):
        wait_for(lambda: re.fullmatch(pattern, self.text("#state")))

    @contextlib.contextmanager
    def hidden(self):
        """Behind another tab."""
        own = self.driver.current_window_handle
        self.driver.switch_to.new_window("tab")
        try:
            yield
        finally:
            self.driver.close()
            self.driver.switch_to.window(own)

    def pixel(self, x=0.5, y=0.5):
        """As the viewer sees it."""
        shot = Image.open(io.BytesIO(self.find("#stage").screenshot_as_png))
        return shot.convert("RGB").getpixel((int(x * shot.width), int(y * shot.height)))

    def drag(self, *path):
        """Press the mouse on the picture, move it along these shares, and let go."""
        kinds = ["mousePressed", *["mouseMoved"] * (len(path) - 1), "mouseReleased"]
        for kind, place in zip(kinds, self._places([*path, path[-1]])):
            event = {"type": kind, "button": "left", "clickCount": 1, **place}
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def touch(self, *path):
        """Put a finger on the picture, move it along these shares, and lift it."""
        self._touch(self._places(path))

    def flick(self, start, end):
        """A touch that is still fast as it lifts, however busy this machine is."""
        self._touch(self._places(np.linspace(start, end, 6).tolist()), step_s=0.008)

    def _touch(self, places, step_s=None):
        points, began = [[place] for place in places], time.time()
        kinds = ["touchStart", *["touchMove"] * (len(places) - 1), "touchEnd"]
        for n, (kind, touches) in enumerate(zip(kinds, [*points, []])):
            when = {"timestamp": began + n * step_s} if step_s else {}
            event = {"type": kind, "touchPoints": touches, **when}
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def _places(self, path):
        box = self.run("return document.getElementById('stage').getBoundingClientRect()")
        return [
            {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in path
        ]


@contextlib.contextmanager
def chromium():
    need("chromium", "chromedriver")
    try:
        from selenium import webdriver
    except ImportError:
        missing("needs selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync" + " --no-sandbox" * (os.geteuid() == 0)
    )
    for flag in [*flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Page(driver)
