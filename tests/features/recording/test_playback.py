"""Videos that the product writes, played in Chromium. Each stack has an ffmpeg of its own."""

import functools
import http.server
import json
import os
import queue
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from support import need

from coralseg_runtime.features.recording.video.encoder import Encoder
from coralseg_runtime.features.recording.video.mp4_ending import drop_torn_piece

COLORS = [(220, 40, 40), (40, 200, 60), (30, 60, 220), (128, 128, 128)]
FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --user-data-dir=profile "
    "--disable-background-networking --disable-component-update --disable-sync"
)
PAGE = """<body><script type="module">
const report = {};
for (const name of %s) {
  const video = Object.assign(document.createElement("video"), {muted: true});
  video.src = URL.createObjectURL(await (await fetch(name)).blob());
  document.body.append(video);
  await new Promise(done => { video.onended = video.onerror = done; video.play().catch(done); });
  const canvas = new OffscreenCanvas(400, 1).getContext("2d");
  canvas.drawImage(video, 0, 0, 400, 1);
  const colors = [50, 150, 250, 350].map(x => [...canvas.getImageData(x, 0, 1, 1).data].slice(0, 3));
  report[name] = {error: video.error?.message, reached: video.currentTime, colors};
}
fetch("/", {method: "POST", body: JSON.stringify(report)});
</script>"""


@pytest.fixture
def play(start):
    need("chromium")
    reports = queue.Queue()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def play(names):
        Path("index.html").write_text(PAGE % json.dumps(names))
        only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        url = f"http://127.0.0.1:{server.server_port}/"
        browser = start("chromium", *FLAGS.split(), only_here, url, start_new_session=True)
        try:
            return reports.get(timeout=90)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)

    handler = functools.partial(Handler, directory=os.getcwd())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield play
        server.shutdown()


def write(name, count, height=720):
    bars = np.uint8(COLORS)[None, :, ::-1].repeat(height, 0).repeat(height * 4 // 9, 1)
    encoder = Encoder(Path(name), 10, bars.shape)
    for index in range(count):
        encoder.encode(bars, index / 10)
    encoder.finish()
    encoder.close()
    return Path(name).read_bytes()


def test_videos_play_to_their_end_in_their_own_colours(play, monkeypatch):
    lengths_s = {"a.mp4": 0.5, "a.mov": 0.5, "a.m4v": 0.5, "a.mkv": 0.5, "one.mp4": 0.1}
    for name, length_s in lengths_s.items():
        write(name, round(length_s * 10), 720 if name.endswith("mp4") else 181)
    monkeypatch.setattr(
        "coralseg_runtime.features.recording.video.encoder.make_ordinary", lambda *_: None
    )
    whole = write("whole.mp4", 12)  # three pieces
    last_piece = whole.rindex(b"moof") - 4
    Path("killed.mp4").write_bytes(whole[:last_piece])
    Path("disk_full.mp4").write_bytes(whole[: whole.rindex(b"mfra") - 30])
    drop_torn_piece(Path("disk_full.mp4"))
    lengths_s.update({"killed.mp4": 0.8, "disk_full.mp4": 0.8})

    for name, seen in play(list(lengths_s)).items():
        assert "error" not in seen, (name, seen)
        assert seen["reached"] == pytest.approx(lengths_s[name], abs=0.11), name
        assert np.abs(np.subtract(seen["colors"], COLORS)).max() <= 4, (name, seen)
