"""What whole_run.py compares coralseg with: the same job, as one would write it well in OpenCV.

    opencv_loop.py MODEL MAX_FPS PORT SOURCE...

Each camera has a thread, which converts only the frames that it uses. MJPEG is decoded at half size,
shares are counted at the model's size, and a viewer's picture is shrunk before it is painted. The
model runs as its file says, with its last steps on the CPU. A PORT of 0 serves nothing.
"""

import json
import socket
import sys
import threading
import time

import cv2
import numpy as np

from coralseg_runtime.engine.runtime import make_interpreter, runtime_for
from coralseg_runtime.engine.tpu.libedgetpu import Library
from coralseg_runtime.engine.tpu.opening import open_tpu
from coralseg_runtime.model.loading import load_model

ZONE = [(0.4, 0.4), (0.6, 0.4), (0.9, 1), (0.1, 1)]
VIEW_WH = (960, 540)


class Model:
    def __init__(self, name):
        self.description = description = load_model(name, {}, device="edgetpu").description
        runtime = runtime_for("edgetpu")
        self.tpu, self.lock = open_tpu(Library(), runtime, ""), threading.Lock()
        content = description.graph.content
        self.interpreter = make_interpreter(runtime, content, 1, [self.tpu.delegate])
        self.size_hw = description.input.size_hw
        corners = np.int32(np.array(ZONE) * self.size_hw[::-1])
        self.zone = cv2.fillPoly(np.zeros(self.size_hw, np.uint8), [corners], 1)
        self.palette = np.ascontiguousarray(description.classes.palette[None, :, ::-1])

    def class_ids(self, bgr):
        rgb = cv2.cvtColor(cv2.resize(bgr, self.size_hw[::-1]), cv2.COLOR_BGR2RGB)
        with self.lock:
            self.interpreter.set_tensor(self.description.input.tensor_index, rgb[None])
            self.interpreter.invoke()
            output = self.interpreter.tensor(self.description.output.tensor_index)
            return output().reshape(self.size_hw).astype(np.uint8)


def open_camera(source):
    if not source.isdecimal():
        return cv2.VideoCapture(source, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    capture = cv2.VideoCapture(int(source), cv2.CAP_V4L2)
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, 1920)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, 1080)
    return capture


def jpeg_of(bgr, ids, palette):
    mask = cv2.resize(ids, VIEW_WH, interpolation=cv2.INTER_NEAREST)
    colors = cv2.LUT(cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR), palette)
    overlay = cv2.addWeighted(cv2.resize(bgr, VIEW_WH), 0.5, colors, 0.5, 0)
    return cv2.imencode(".jpg", overlay, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def watch(model, source, period_s, viewer):
    capture, due_at = open_camera(source), 0.0
    is_jpeg = source.startswith("http") and capture.set(cv2.CAP_PROP_FORMAT, -1)
    while capture.grab():
        if time.monotonic() < due_at:
            continue
        due_at = time.monotonic() + period_s
        bgr = capture.retrieve()[1]
        bgr = cv2.imdecode(bgr, cv2.IMREAD_REDUCED_COLOR_2) if is_jpeg else bgr
        ids = model.class_ids(bgr)
        counts = cv2.calcHist([ids], [0], None, [256], [0, 256]).ravel()
        shares = {int(n): float(counts[n]) / ids.size for n in np.flatnonzero(counts)}
        road = cv2.countNonZero((ids == 0).view(np.uint8) & model.zone)
        line = {"camera": source, "coverage": shares, "zone": road / cv2.countNonZero(model.zone)}
        print(json.dumps(line) + "\n", end="", flush=True)
        if viewer:
            jpeg = jpeg_of(bgr, ids, model.palette)
            viewer.sendall(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n")


def main(name, max_fps, port, *sources):
    model, viewer = Model(name), None
    if int(port):
        listener = socket.socket()
        listener.bind(("127.0.0.1", int(port)))
        listener.listen()
        viewer = listener.accept()[0]
    for source in sources:
        threading.Thread(target=watch, args=(model, source, 1 / float(max_fps), viewer)).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
