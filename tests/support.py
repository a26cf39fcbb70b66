"""What several test files share: running the commands, waiting, and simple pictures."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from coralseg_runtime.core.settings import Run

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
CORALSEG = (sys.executable, "-m", "coralseg_runtime")
RUN = (*CORALSEG, "run")
COLORS = ("red", "green", "blue")


def missing(reason):
    """A skip on a user's machine, and a failure in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(f"needs the program {program}")


def call(*command, status=0, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", check=False, **options
    )
    assert done.returncode == status, done.stdout[-2000:] + done.stderr
    assert "Traceback" not in done.stderr
    return done


def error_of(*command, status, **options):
    """The one error message of a command that must fail."""
    lines = call(*command, status=status, **options).stderr.splitlines()
    (error,) = (line for line in lines if line.startswith("error:"))
    return error


def records(text):
    return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def wait_for(condition, timeout_s=30):
    """The timeouts only end a failing test; none is a claim about speed."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        value = condition()
        if value:
            return value
        time.sleep(0.01)
    raise AssertionError(f"still false after {timeout_s} s")


class Process(subprocess.Popen):
    """A process whose output can be read while it runs."""

    def __init__(self, command, stem, **options):
        self._paths = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._paths[0].open("w") as out, self._paths[1].open("w") as err:
            super().__init__(list(map(str, command)), **{"stdout": out, "stderr": err, **options})

    @property
    def out(self):
        return self._paths[0].read_text(encoding="utf-8")

    @property
    def err(self):
        return self._paths[1].read_text(encoding="utf-8")

    def next_record(self, **wanted):
        """Wait for a JSON line, after those so far, that has these values."""
        seen = len(records(self.out))

        def found():
            assert self.poll() is None, self.err
            return next((r for r in records(self.out)[seen:] if wanted.items() <= r.items()), None)

        return wait_for(found)

    def stop(self, number=15):
        self.send_signal(number)
        assert self.wait(2) == 0, self.err  # two seconds is the product's promise
        assert "Traceback" not in self.err and "did not stop in time" not in self.err, self.err


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def rtsp_camera(start, *flags):
    """The mock camera's address, without a scheme. `start` is the fixture."""
    need("ffmpeg")
    wall, port = DATA.parent / "faults/wall", free_port()
    if not wall.is_dir():
        missing("needs the mock cameras in ../shared/faults")
    python = sys.executable if sys.version_info >= (3, 8) else "/usr/bin/python3"  # it needs 3.8
    start(python, wall / "cameras.py", "rtsp", port, wall / "h264.mp4", *flags)
    return f"127.0.0.1:{port}/a"


def load(path):
    return np.array(Image.open(str(path)).convert("RGB"))


def astronaut():
    return load(ROOT / "models" / "astronaut.jpg")


def plain(class_id, height=48, width=64):
    """A picture that the colour model takes for one class throughout."""
    picture = np.full((height, width, 3), 40, np.uint8)
    picture[..., class_id] = 220
    return picture


def stripes(height=96, width=192):
    """Red, green and blue thirds, and their true mask."""
    mask = np.repeat((np.arange(width) * 3 // width)[None], height, 0).astype(np.uint8)
    return np.where(mask[..., None] == np.arange(3), 220, 40).astype(np.uint8), mask


def save_video(path, pictures, fps=25):
    height, width = pictures[0].shape[:2]
    codec = cv2.VideoWriter_fourcc(*("MJPG" if str(path).endswith(".avi") else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, fps, (width, height))
    for rgb in pictures:
        writer.write(np.ascontiguousarray(rgb[..., ::-1]))
    writer.release()
    return path


def read_video(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while capture.grab():
        frames.append(capture.retrieve()[1])
    return frames, capture.get(cv2.CAP_PROP_FPS)


def devices_opened(rig):
    return [device for device, _ in rig.events("opened")]


def run_script(code, *arguments):
    """Run a program of the user's, which may import from this folder, and return its output."""
    path = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n"
    return call(sys.executable, "-c", path + code, *arguments, timeout=60).stdout


def scene(class_id, height=48, width=64):
    """Like `plain`, with a darker corner: a picture with no feature at all counts as obscured."""
    picture = plain(class_id, height, width)
    picture[: height // 3, : width // 3, class_id] = 120
    return picture


def report_of(*command, status=0):
    return json.loads(call(*CORALSEG, *command, "--json", status=status).stdout)


def interrupt_at(step):
    """Raise KeyboardInterrupt in this thread at that step from here on."""
    steps = itertools.count()

    def count(frame, event, argument):
        if event in ("call", "c_return") and next(steps) == step:  # where Python handles signals
            raise KeyboardInterrupt

    sys.setprofile(count)


def core_of(stream):
    """For the few tests that attach an output to a Feed, as no config can."""
    return stream._core


def run_of(*streams, **flags):
    """The run that these streams would be part of, with these flags."""
    for stream in streams:
        vars(core_of(stream).settings).update(flags)
    return Run(flags, {}, is_command=False)


def reload(stream, **settings):
    """What a saved config file does, without the wait for it."""
    stages = core_of(stream).stages
    stages.prepare(stages.settings.changed(**settings))()
