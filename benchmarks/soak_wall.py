"""A board on a wall for half an hour: `PYTHONPATH=tests python benchmarks/soak_wall.py [MINUTES]`.

`coralseg-run --config` watches the stand-in camera and an HTTP one on the stand-in TPU, with a
real broker, events and the preview. Each part fails in turn, and after each fault both zones must
follow their scenes again. Exits with 1 if one does not, or if memory, handles or the disk grow.
"""

import itertools
import os
import signal
import statistics
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import stand_ins
import tiny_models
from mosquitto import PASSWORD, USER, Mosquitto
from support import RUN, Process, scene, wait_for

KEEP_BYTES, MOST_GROWTH_MB, PATIENCE_S = 500_000, 5, 90
RED, GREEN = 0, 1
CONFIG = """
model: {model}
device: edgetpu
serve: 0
mqtt: 'mqtt://{user}:{password}@127.0.0.1:{broker}'
node: wall
events: events
keep: {keep}
mqtt_snapshots: true
max_fps: 5
zones:
  gate: {{classes: green, above: 0.5, hold_s: 0.5}}
cameras:
  drive: {{source: 0, blur: green}}
  yard: {{source: 'http://127.0.0.1:{yard}/'}}
"""


class HttpCamera(BaseHTTPRequestHandler):
    jpeg = None  # None while it is switched off

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            for jpeg in iter(lambda: HttpCamera.jpeg, None):
                header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                self.wfile.write(header % len(jpeg) + jpeg + b"\r\n")
                time.sleep(0.1)

    def log_message(self, *_):
        pass


class Wall:
    def __init__(self, rig):
        self.rig, self.events = rig, rig.folder / "events"
        self.broker = Mosquitto(rig.folder / "broker")
        self.heard = self.broker.listen()
        yard = ThreadingHTTPServer(("127.0.0.1", 0), HttpCamera)
        threading.Thread(target=yard.serve_forever, daemon=True).start()
        model, _ = tiny_models.save_color_pair(rig.folder / "models")
        ports = {"broker": self.broker.guarded_port, "yard": yard.server_port}
        config = CONFIG.format(model=model, user=USER, password=PASSWORD, keep=KEEP_BYTES, **ports)
        (rig.folder / "wall.yaml").write_text(config)
        rig.set("camera_fps", 10)
        self.show(RED)
        self.run = Process(
            [*RUN, "--wait", "--config", rig.folder / "wall.yaml"], rig.folder / "run"
        )

    def show(self, color, in_yard=True):
        picture = scene(color, 480, 640)
        self.rig.show(picture)
        if in_yard:
            HttpCamera.jpeg = cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()

    def expect(self, state, cameras=("drive", "yard")):
        for camera in cameras:
            self.heard.until(f"coralseg/wall/{camera}/zones/gate", None, PATIENCE_S, state=state)

    def someone_passes(self, cameras=("drive", "yard")):
        for color, state in ((GREEN, "occupied"), (RED, "clear")):
            self.show(color, in_yard="yard" in cameras)
            self.expect(state, cameras)

    def drive_unplugged(self):
        self.rig.set("camera_absent")
        self.expect("unknown", ["drive"])
        self.someone_passes(["yard"])
        self.rig.clear("camera_absent")

    def yard_switched_off(self):
        HttpCamera.jpeg = None
        self.expect("unknown", ["yard"])
        self.someone_passes(["drive"])
        self.show(RED)

    def tpu_crashes(self):
        self.rig.set("tpu_abort", 0)

    def tpu_hangs(self):
        self.rig.set("tpu_hang", 0)

    def broker_restarts(self):
        self.broker.stop()
        time.sleep(3)
        self.broker.start()
        self.heard = self.broker.listen()
        self.heard.until("coralseg/wall/status", "online", PATIENCE_S)

    def broker_freezes(self):
        """For longer than the keep-alive, while the zones go on changing."""
        self.broker.process.send_signal(signal.SIGSTOP)
        for color in (GREEN, RED) * 8:
            self.show(color)
            time.sleep(1.5)
        self.broker.process.send_signal(signal.SIGCONT)

    def home_assistant_restarts(self):
        self.heard.now.pop("coralseg/wall/status", None)
        self.heard.publish("homeassistant/status", "online")
        self.heard.until("coralseg/wall/status", "online", PATIENCE_S)

    def disk_fails(self):
        away, health = self.events.with_name("away"), "coralseg/wall/drive/health"
        self.events.rename(away)
        self.events.symlink_to("/dev/full")
        self.someone_passes()
        wait_for(lambda: "Cannot save" in str(self.heard.now[health]["problem"]), PATIENCE_S)
        self.events.unlink()
        away.rename(self.events)
        self.someone_passes()
        self.heard.until(health, None, PATIENCE_S, problem=None)

    def census(self):
        """Of the command and its children, once each is back."""
        tasks = list(Path(f"/proc/{self.run.pid}/task").iterdir())
        children = [pid for task in tasks for pid in _text(task / "children").split()]
        pages = sum(
            int(_text(f"/proc/{pid}/statm").split()[1]) for pid in [self.run.pid, *children]
        )
        disk = 0
        for path in self.events.iterdir():
            with suppress(FileNotFoundError):
                disk += path.stat().st_size
        return {
            "memory_mb": pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
            "threads": len(tasks),
            "descriptors": len(os.listdir(f"/proc/{self.run.pid}/fd")),
            "children": len(children),
            "disk_bytes": disk,
        }


FAULTS = (
    *(Wall.drive_unplugged, Wall.broker_restarts, Wall.tpu_crashes, Wall.yard_switched_off),
    *(Wall.broker_freezes, Wall.disk_fails, Wall.tpu_hangs, Wall.home_assistant_restarts),
)


def _text(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def main(minutes=30):
    wall = Wall(stand_ins.enter())
    faults, samples, started = Counter(), [], time.monotonic()
    try:
        wall.expect("clear")
        for fault in itertools.cycle(FAULTS):
            if time.monotonic() - started > 60 * float(minutes):
                break
            fault(wall)
            faults[fault.__name__] += 1
            for _ in range(5):
                wall.someone_passes()
                time.sleep(1)
            samples.append(wall.census())
            print(
                f"{time.monotonic() - started:5.0f} s {fault.__name__:24} {samples[-1]}", flush=True
            )
        wall.run.stop()
        wall.heard.until("coralseg/wall/status", "offline")
    except AssertionError:
        print(wall.run.err[-3000:])
        raise
    finally:
        wall.run.kill()
        wall.broker.stop()

    assert len(samples) >= 3 * len(FAULTS), "too short to judge: the first round is the warm-up"
    rounds = samples[len(FAULTS) : 2 * len(FAULTS)], samples[-len(FAULTS) :]
    early, late = ({key: statistics.median(s[key] for s in r) for key in r[0]} for r in rounds)
    most_disk = max(sample["disk_bytes"] for sample in samples)
    saved = int(max(path.name for path in wall.events.iterdir())[:8])
    print(f"{dict(faults)}\n{saved} events, at most {most_disk} bytes of {KEEP_BYTES}")
    print(f"second round {early}\nlast round   {late}\n{wall.run.err[-300:]}")
    has_leaked = any(late[key] > early[key] for key in ("threads", "descriptors", "children"))
    has_grown = late["memory_mb"] - early["memory_mb"] > MOST_GROWTH_MB or most_disk > KEEP_BYTES
    return int(has_leaked or has_grown or PASSWORD in wall.run.err)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
