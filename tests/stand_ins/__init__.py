"""Builds and steers the stand-in Edge TPU and camera. Each C file lists its controls."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from coralseg_runtime.engine.runtime import make_interpreter, runtime_for
from coralseg_runtime.model.graph.rewrites import keep_only
from coralseg_runtime.model.graph.structure import read_graph
from coralseg_runtime.model.graph.writer import write_graph

# The tensors of each plain model that equal the outputs of its compiled twin's custom op.
TPU_OUTPUTS = {"pascal": (173, 175), "cityscapes": (209,)}


def compile_library(source, target, *flags):
    flags = ("-O2", "-Wall", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", *flags)
    source = Path(__file__).with_name(source)
    subprocess.run(["cc", *flags, "-o", target, source, "-ldl", "-lm", "-lpthread"], check=True)


def build(folder):
    compile_library("edgetpu.c", folder / "libedgetpu.so.1")
    compile_library("camera.c", folder / "camera.so")
    return folder


def enter():
    """For a script: run it again with the stand-ins loaded, and there return their controls."""
    if "STAND_IN_DIR" in os.environ:
        return StandIns(Path(os.environ["STAND_IN_DIR"]), Path(os.environ["STAND_IN_DIR"]))
    with tempfile.TemporaryDirectory() as folder:
        environment = StandIns(build(Path(folder)), Path(folder)).environment
        sys.exit(subprocess.call([sys.executable, *sys.argv], env={**os.environ, **environment}))


class StandIns:
    def __init__(self, libraries, folder):
        self.folder = folder
        self.environment = {
            "STAND_IN_DIR": str(folder),
            "LD_LIBRARY_PATH": str(libraries),
            "LD_PRELOAD": str(libraries / "camera.so"),
        }

    def set(self, name, value=""):
        content = value if isinstance(value, bytes) else str(value).encode()
        (self.folder / "partial").write_bytes(content)
        os.replace(self.folder / "partial", self.folder / name)

    def clear(self, name):
        (self.folder / name).unlink()

    def is_set(self, name):
        return (self.folder / name).exists()

    def events(self, kind):
        """(device, pid) for each time that a TPU was "opened", "refused", "failed" or "listed"."""
        lines = (self.folder / "tpu_log").read_text().splitlines() if self.is_set("tpu_log") else []
        return [tuple(map(int, line.split()[1:])) for line in lines if line.startswith(kind)]

    def replay(self, plain_model, rgb):
        """Make the TPU answer as the plain model does for this picture, whatever it is given."""
        graph = read_graph(plain_model.read_bytes())
        outputs = TPU_OUTPUTS["pascal" if "pascal" in plain_model.name else "cityscapes"]
        interpreter = make_interpreter(
            runtime_for("cpu"), write_graph(keep_only(graph, outputs)), 2
        )
        interpreter.set_tensor(graph.inputs[0], cv2.resize(rgb, (513, 513))[None])
        interpreter.invoke()
        for index in outputs:
            values = interpreter.get_tensor(index)
            self.set(f"replay-{values.nbytes}", values.tobytes())

    def show(self, rgb):
        """Put a picture in front of the camera, which then has only that size."""
        self.set("camera_width", rgb.shape[1])
        self.set("camera_height", rgb.shape[0])
        self.set("camera_picture", _as_yuyv(rgb))

    def plug_in(self, kind, rgb):
        """Make the camera a "coral", a "webcam" or a "bgr" one, with this picture in view."""
        self.set(f"camera_{kind}")
        for width, height in ((640, 480), (1280, 720), (1920, 1080)):
            picture = cv2.resize(rgb, (width, height))
            bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
            jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
            self.set(f"camera_YUYV_{width}x{height}", _as_yuyv(picture))
            self.set(f"camera_MJPG_{width}x{height}", jpeg.tobytes())
            self.set(f"camera_BGR3_{width}x{height}", bgr.tobytes())

    def camera_log(self, index=0):
        """Such as "oYUYVc": opened, started in that format, and closed."""
        name = f"camera_log_{index}"
        return (self.folder / name).read_text() if self.is_set(name) else ""


class MockChip(StandIns):
    """Google's real libedgetpu over apex.c, with the stand-in camera. It starts with one TPU."""

    def __init__(self, libraries, folder):
        super().__init__(libraries, folder)
        self.nodes = folder / "apex"  # a file apex_N in it is a TPU
        self.nodes.mkdir()
        (self.nodes / "apex_0").touch()
        self.set("log")
        self.environment.update(
            LD_PRELOAD=f"{libraries / 'camera.so'} {libraries / 'apex.so'}",
            MOCK_APEX_DIR=str(self.nodes),
            MOCK_CONTROL_DIR=str(folder),
        )

    def events(self, kind):
        """(device, pid) for each "opened", "request" or "closed"."""
        lines = (self.folder / "log").read_text().splitlines()
        return [tuple(map(int, line.split()[1:])) for line in lines if line.startswith(kind)]


def _as_yuyv(rgb):
    yuv = cv2.transform(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb),
        np.array([[0.86, 0, 0, 16], [0, 0.88, 0, 15.5], [0, 0, 0.88, 15.5]]),
    )
    yuyv = np.empty((*rgb.shape[:2], 2), np.uint8)
    yuyv[..., 0], yuyv[:, ::2, 1], yuyv[:, 1::2, 1] = yuv[..., 0], yuv[:, ::2, 2], yuv[:, ::2, 1]
    return yuyv.tobytes()


def captured_ms(image):
    """The time that the stand-in camera drew on a frame, modulo 2**32."""
    bars = image[2, ((np.arange(32) + 0.5) * image.shape[1] / 32).astype(int), 1] > 128
    return sum(1 << bit for bit in range(32) if bars[bit])
