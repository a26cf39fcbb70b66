"""The cost of a whole run over all its processes, beside that of opencv_loop.py.

    PYTHONPATH=tests python benchmarks/whole_run.py [mjpeg] [viewer] [yuyv] [memory] [start]
                                                    [keys] [h264] [sparse]

The job is Cityscapes on the stand-in TPU, with one zone and a JSON line for each result. A result's
cost is in CPU time, or under count.sh in a Cortex-A53's instructions. Needs ../shared/data, and
for the H.264 cameras, from `memory` on, ffmpeg and mediamtx.
"""

import contextlib
import json
import mmap
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import stand_ins
from opencv_loop import ZONE
from support import DATA, RUN, call, free_port, load, wait_for

from coralseg_runtime.model.catalogue import catalogue

MODEL, STREET = "deeplab-cityscapes", DATA / "images/cityscapes_segmentation.bmp"
LOOP = Path(__file__).resolve().with_name("opencv_loop.py")
IS_COUNTING = "COUNT_FILE" in os.environ
# Frames come so slowly that each is used, and that the counter sees one thread at a time.
FPS, RESULTS, UNIT = (1, 8, "million instructions") if IS_COUNTING else (10, 60, "ms of CPU")
CROWD = 32  # cameras
H264_CASES = {"keys": (1, 1), "h264": (2, 1), "sparse": (2, 4)}  # max_fps, and s between key frames
CLIP_S = 4
# The camera and max_fps both, so that an emulator keeps up. A busy machine needs more.
SLOWED = int(os.environ.get("SLOWED", 10 if IS_COUNTING else 1))
ONE_THREAD = {"OPENCV_FOR_THREADS_NUM": "1", "OPENBLAS_NUM_THREADS": "1"}  # pools spin when idle


def ours(sources, max_fps, port):
    zones = {"ahead": {"classes": ["road"], "region": ZONE}}
    cameras = {f"c{n}": {"source": source, "zones": zones} for n, source in enumerate(sources)}
    config = {"version": 1, "model": MODEL, "fit": "stretch", "cameras": cameras}
    Path("run.yaml").write_text(json.dumps(config))
    flags = ["--max-fps", max_fps, "--jsonl", "-", "--wait"]
    flags += ["--size", "1920x1080"] * sources[0].isdecimal()
    # An emulator or a busy machine is slow. A crowd's start is measured with the usual limits.
    patience = ["--invoke-timeout", 120, "--lost-after", 60] * (len(sources) < CROWD)
    return [*RUN, "--config", "run.yaml", *flags, *patience, *(["--serve", port] if port else [])]


def opencv(sources, max_fps, port):
    return [sys.executable, LOOP, MODEL, max_fps, port, *sources]


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def family(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for each in lists for child in each.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def meter():
    """A function of a process, which tells what it and all that start after it have spent."""
    if not IS_COUNTING:
        return lambda pid: sum(
            int(each.read_text().split()[0]) / 1e6
            for member in family(pid)
            for each in Path(f"/proc/{member}/task").glob("*/schedstat")
        )
    with open(os.environ["COUNT_FILE"], "r+b") as file:
        counters = np.frombuffer(mmap.mmap(file.fileno(), 0), np.int64)
    first = counters[0] + 1
    return lambda pid: counters[first:].sum() / 1e6


def cost_of_a_result(contender, source, port=0):
    spent, viewed = meter(), []
    with running(*contender([source], 1000, port), env={**os.environ, **ONE_THREAD}) as process:
        if port:
            threading.Thread(target=view, args=(port, viewed), daemon=True).start()
        for _ in range(6):
            assert process.stdout.readline()
        before, views_before = spent(process.pid), sum(viewed)
        for _ in range(RESULTS):
            assert process.stdout.readline()
        cost = (spent(process.pid) - before) / RESULTS
        assert not port or sum(viewed) - views_before >= RESULTS - 1, "the viewer missed results"
        return cost


def connection_to(port):
    with contextlib.suppress(ConnectionError):
        return socket.create_connection(("127.0.0.1", port))


def view(port, viewed):
    with wait_for(lambda: connection_to(port), 300) as link, contextlib.suppress(ConnectionError):
        link.sendall(b"GET /stream.mjpg?width=960 HTTP/1.0\r\nHost: localhost\r\n\r\n")
        viewed.extend(part.count(b"image/jpeg") for part in iter(lambda: link.recv(1 << 20), b""))


def street_jpegs():
    """The street, with noise that makes it 150 kB at quality 80, and keeps it from being frozen."""
    bgr = cv2.resize(cv2.imread(str(STREET)), (1920, 1080))
    noises = np.random.RandomState(0).normal(0, 1.5, (2, 1080, 1920, 1))
    pictures = np.clip(bgr + noises, 0, 255).astype(np.uint8)
    return [cv2.imencode(".jpg", p, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes() for p in pictures]


def mjpeg_camera():
    jpegs, listener = street_jpegs(), socket.create_server(("127.0.0.1", 0))

    def send():
        with listener, listener.accept()[0] as link, contextlib.suppress(OSError):
            link.sendall(
                b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n"
            )
            while True:
                jpegs.reverse()
                head = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                link.sendall(head % len(jpegs[0]) + jpegs[0] + b"\r\n")
                time.sleep(1 / FPS)

    threading.Thread(target=send, daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}/"


def mjpeg(rig, contender):
    return cost_of_a_result(contender, mjpeg_camera())


def viewer(rig, contender):
    return cost_of_a_result(contender, mjpeg_camera(), free_port())


def yuyv(rig, contender):
    rig.show(cv2.resize(load(STREET), (1920, 1080)))
    rig.set("camera_fps", FPS)
    return cost_of_a_result(contender, "0")


@contextlib.contextmanager
def h264_camera(size, bit_rate, fps=15, key_gap_s=2, slowed=1):
    clip = f"{size}-{bit_rate}-{fps}-{key_gap_s}.mp4"
    if not Path(clip).exists():
        coding = f"-t {CLIP_S} -r {fps} -s {size} -b:v {bit_rate} -c:v libx264 -preset veryfast"
        coding += f" -bf 0 -g {fps * key_gap_s} -sc_threshold 0 coded.mp4"
        call("ffmpeg", "-y", "-i", DATA / "video/road.mp4", "-an", *coding.split())
        call("ffmpeg", "-itsscale", slowed, "-i", "coded.mp4", "-c", "copy", clip)
    port, off = free_port(), dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    settings = {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "paths": {"a": {}}}
    Path("server.yml").write_text(json.dumps({**settings, **off}))
    url = f"rtsp://127.0.0.1:{port}/a"
    publish = f"-v error -nostdin -re -stream_loop -1 -i {clip} -c copy -rtsp_transport tcp -f rtsp"
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(running("mediamtx", "server.yml"))
        wait_for(lambda: connection_to(port)).close()
        stack.enter_context(running("ffmpeg", *publish.split(), url))
        wait_for(lambda: b"publishing" in server.stdout.readline())
        yield url


def h264(contender, max_fps, key_gap_s):
    """The cost of a second of 1080p at 25 frames and 4 Mbit, and the results in it."""
    spent = meter()
    with h264_camera("1920x1080", "4M", 25, key_gap_s, SLOWED) as url:
        command = contender([url], max_fps / SLOWED, 0)
        with running(*command, env={**os.environ, **ONE_THREAD}) as process:
            for _ in range(max_fps * (key_gap_s + 4)):  # until it knows when key frames come
                assert process.stdout.readline()
            before, started_at = spent(process.pid), time.monotonic()
            for _ in range(max_fps * CLIP_S):
                assert process.stdout.readline()
            seconds = (time.monotonic() - started_at) / SLOWED
            return (spent(process.pid) - before) / seconds, max_fps * CLIP_S / seconds


def compare_h264(name):
    own, other = (h264(contender, *H264_CASES[name]) for contender in (ours, opencv))
    figures = "coralseg {:.0f} for {:.2f} results, OpenCV loop {:.0f} for {:.2f}".format(
        *own, *other
    )
    print(f"{name:8}{figures}, in {UNIT} a second ({other[0] / own[0]:.1f}x)", flush=True)


def start(rig, contender):
    """Until each of a crowd of small H.264 cameras has given a result."""
    with h264_camera("320x180", "200k") as url:
        started_at, cameras = time.monotonic(), set()
        with running(*contender([f"{url}?{n}" for n in range(CROWD)], 1, 0)) as process:
            while len(cameras) < CROWD:
                cameras.add(json.loads(process.stdout.readline())["camera"])
            return time.monotonic() - started_at


def memory(rig, contender):
    """Four 1080p H.264 cameras, each segmented twice a second."""
    with h264_camera("1920x1080", "3M") as url, running(*contender([url] * 4, 2, 0)) as process:
        sizes = []
        for count in range(120):
            assert process.stdout.readline()
            if count >= 60 and count % 5 == 0:
                sizes.append(sum(map(proportional_mb, family(process.pid))))
        return float(np.median(sizes))


def proportional_mb(pid):
    return int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1000


def main():
    rig = stand_ins.enter()
    os.environ["CORALSEG_MODEL_DIR"] = str(DATA / "coral")
    rig.set("tpu_ms", 0)
    rig.replay(DATA / "coral" / catalogue()[MODEL].plain.name, load(STREET))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for case in (mjpeg, viewer, yuyv, memory, start):
            if case.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                own, other = case(rig, ours), case(rig, opencv)
                unit = {memory: "MB", start: "s"}.get(case, f"{UNIT} a result")
                figures = f"coralseg {own:.1f}, OpenCV loop {other:.1f} {unit} ({other / own:.1f}x)"
                print(f"{case.__name__:8}{figures}", flush=True)
        for name in H264_CASES:
            if name in sys.argv[1:] or len(sys.argv) == 1:
                compare_h264(name)


if __name__ == "__main__":
    main()
