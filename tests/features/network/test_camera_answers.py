"""Network cameras as they come: slow, late, frozen, or with a login or a certificate."""

import base64
import contextlib
import itertools
import select
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
from support import astronaut, call, need, rtsp_camera, wait_for

from coralseg_runtime import Segmenter, Site, SourceError
from coralseg_runtime.core.sources import open_source
from coralseg_runtime.errors import InputError
from coralseg_runtime.frames.jpeg import JpegFrame
from coralseg_runtime.frames.options import SourceOptions
from coralseg_runtime.system.child import Child

CLIP_FPS = 5  # of the mock RTSP camera
PASSWORD = "Pa#s/s?1@2 é"
BGR = astronaut()[..., ::-1].copy()
JPEG = cv2.imencode(".jpg", BGR, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()


@contextlib.contextmanager
def frames_of(source, **options):
    source = open_source(source, options=SourceOptions(**options))
    with contextlib.closing(source.sound_frames(lambda: True)) as frames:
        yield source, frames


class Web(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.logins += "Authorization" in self.headers
        if self.path[1:].isdecimal():
            self.send_error(int(self.path[1:]), "In words of its own")
            return
        if self.path in ("/", "/query?password=wrong"):
            self.send_response(200 if self.path == "/" else 401)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<html>Welcome</html>")
            return
        login = "Basic " + base64.b64encode(f"me:{self.server.password}".encode()).decode()
        is_allowed = self.headers.get("Authorization") == login
        self.send_response(200 if is_allowed else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        is_stream = is_allowed and self.path == "/slow"
        kind = "multipart/x-mixed-replace; boundary=b" if is_stream else "image/jpeg"
        self.send_header("Content-Type", kind)
        jpeg = self.server.jpeg if is_allowed else b""
        if not is_stream:
            self.send_header("Content-Length", len(jpeg))
        self.end_headers()
        with contextlib.suppress(OSError):
            while is_stream:
                head = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                self.wfile.write(head + jpeg + b"\r\n")
                time.sleep(0.6)
            self.wfile.write(jpeg)

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Web) as server:
        server.place = f"me:{PASSWORD}@127.0.0.1:{server.server_port}"
        server.jpeg, server.password, server.asked = JPEG, PASSWORD, []
        server.logins = 0
        server.start = threading.Thread(target=server.serve_forever, daemon=True).start
        yield server


def fault_of(url, **options):
    with pytest.raises(SourceError) as caught, frames_of(url, **options) as (_, frames):
        list(itertools.islice(frames, 300))
    assert not any(part in str(caught.value) for part in ("Pa#", "s?1", "2 é"))
    assert type(caught.value) in (SourceError, InputError)
    return str(caught.value)


def make_certificate(name):
    need("openssl")
    subject = ("-subj", "/CN=IP Camera", "-keyout", f"{name}.key", "-out", f"{name}.pem")
    call("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject)


def test_snapshots_are_polled_with_a_raw_password_and_a_trusted_certificate(web):
    make_certificate("own"), make_certificate("other")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "own.key")
    web.socket = context.wrap_socket(web.socket, server_side=True)
    web.start()
    url = f"https://{web.place}/snap.cgi?size=1"
    assert "self-signed" in fault_of(url) and "another" in fault_of(url, certificate="other.pem")
    assert "no certificate" in fault_of(url, certificate="own.key")
    assert "401" in fault_of(url.replace("me:", "you:"), certificate="own.pem")
    with frames_of(url, certificate="own.pem", max_fps=10, frozen_after_s=0.2) as (source, frames):
        taken = list(itertools.islice(frames, 6))
        assert taken[-1].size_hw == (512, 512) and "frozen" in source.doubt
    assert taken[-1].captured_at - taken[1].captured_at > 0.3


def test_a_slow_camera_needs_the_setting_that_its_message_names(web):
    web.start()
    assert "--lost-after" in fault_of(f"http://{web.place}/slow", lost_after_s=0.3)
    with frames_of(f"http://{web.place}/slow", lost_after_s=9) as (_, frames):
        assert all(itertools.islice(frames, 3))


def test_a_bare_401_and_a_web_page_are_named(web):
    web.start()
    home = f"http://127.0.0.1:{web.server_port}/"
    refusal = fault_of(home + "query?password=wrong")
    assert "401" in refusal and "wrong" not in refusal and "web page" in fault_of(home)


@pytest.mark.one_stack
def test_other_answers_and_mistyped_addresses_are_named(web):
    web.jpeg = cv2.imencode(".png", astronaut())[1].tobytes()
    web.start()
    assert "404 Not Found. Check the path" in fault_of(f"http://{web.place}/404")
    assert "503 Service Unavailable" in fault_of(f"http://{web.place}/503")
    assert "not a JPEG" in fault_of(f"http://{web.place}/snap.png")
    assert "no encryption" in fault_of(f"https://{web.place}/")
    assert "needs a port" in fault_of("tcp://127.0.0.1")
    assert "start of its address" in fault_of(f"rstp://{web.place}/")


@pytest.mark.one_stack
@pytest.mark.parametrize(
    ("typed", "password", "path"),
    [
        ("a/b?c=d", "a/b?c=d", "/front gate?mail=me@home&key=#1"),
        ("50%ab", "50%ab", "/a.jpg"),
        ("a%40b", "a@b", "/a.jpg"),
        ("a#d", "a#d", "/a.jpg"),  # FFmpeg can take %23d for a number, and try other passwords
    ],
)
def test_a_password_works_as_it_is_or_percent_encoded(web, typed, password, path):
    web.password = password
    web.start()
    with frames_of(f"HTTP://me:{typed}@127.0.0.1:{web.server_port}{path}") as (_, frames):
        assert all(itertools.islice(frames, 2))
    assert web.logins <= 3 and set(map(unquote, web.asked)) == {path}


def test_a_network_camera_that_loses_packets_gives_no_frame(web):
    web.jpeg = JPEG[: len(JPEG) // 2] + JPEG[len(JPEG) // 2 + 3000 :]
    web.start()
    assert "data missing" in fault_of(f"http://{web.place}/slow", lost_after_s=1.5)


def test_receivers_load_in_turns_and_a_silent_camera_keeps_no_turn(colors, monkeypatch):
    children, loading, launch = [], [], Child.of_module

    def noting_others(*arguments, **options):
        pipes = [child.process.stdout for child in children]
        loading.append(len(pipes) - len(select.select(pipes, [], [], 0)[0]))
        children.append(launch(*arguments, **options))
        return children[-1]

    monkeypatch.setattr(Child, "of_module", noting_others)
    with socket.socket() as silent, Segmenter(colors.plain) as segmenter:
        silent.bind(("127.0.0.1", 0))
        silent.listen()
        url = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        streams = [segmenter.stream(url, wait=True, lost_after_s=99) for _ in range(4)]
        wait_for(lambda: len(children) == len(streams))
    assert max(loading) <= 1


def first_frame(url, **options):
    def attempt():
        with contextlib.suppress(SourceError), frames_of(url, **options) as (_, frames):
            return next(frames)

    return wait_for(attempt)  # until it is on air


@pytest.mark.one_stack
@pytest.mark.parametrize("kind", ["udp461", "udpreply"])
def test_rtsp_falls_back_to_udp(start, kind):
    place = rtsp_camera(start, kind, "password=a#/?1")
    assert first_frame(f"rtsp://me:a#/?1@{place}").size_hw == (360, 640)


@pytest.mark.one_stack
def test_a_busy_reader_that_keeps_up_with_rtsp_is_not_reconnected(start):
    url = "rtsp://" + rtsp_camera(start)
    first_frame(url)
    with frames_of(url, lost_after_s=2.5) as (_, frames):
        next(frames)
        late_start = time.monotonic() + 0.5  # so each frame is there before it is read
        for count in range(4 * CLIP_FPS):
            time.sleep(max(0, late_start + count / CLIP_FPS - time.monotonic()))
            frame = next(frames)
        assert time.monotonic() - frame.captured_at < 2.5


@pytest.mark.one_stack
def test_a_camera_whose_clock_is_slow_stays_fresh(start):
    url = "rtsp://" + rtsp_camera(start, "clock=0.8")
    first_frame(url)
    with frames_of(url, lost_after_s=1.5) as (_, frames):  # its times lose that in 7.5 s
        *_, frame = itertools.islice(frames, 10 * CLIP_FPS)
        assert time.monotonic() - frame.captured_at < 1


@pytest.mark.one_stack
def test_a_sha256_digest_is_not_called_a_wrong_password(start):
    url = "rtsp://me:abc@" + rtsp_camera(start, "password=abc", "sha256")
    assert "to MD5" in wait_for(lambda: "refused" not in fault_of(url) and fault_of(url))


@pytest.mark.one_stack
def test_rtsps_needs_the_cameras_own_certificate(start):
    make_certificate("own")
    Path("both.pem").write_text(Path("own.key").read_text() + Path("own.pem").read_text())
    url = "rtsps://" + rtsp_camera(start, "tls=both.pem")
    assert first_frame(url, certificate="own.pem").size_hw == (360, 640)
    assert "--certificate" in fault_of(url)


def test_a_frozen_camera_gives_results_with_unknown_zones_and_is_never_decoded_in_full(
    web, colors, monkeypatch
):
    web.start()
    sizes, picture = set(), JpegFrame.picture

    def noting_size(*arguments):
        sizes.add(arguments[2])
        return picture(*arguments)

    monkeypatch.setattr(JpegFrame, "picture", noting_size)
    camera = {
        "source": f"http://{web.place}/snap.jpg",
        "zones": {"all": {"classes": ["blue"], "region": [0, 0, 1, 1]}},
        **{"crop": [0.25, 0, 0.75, 1], "frozen_after": 0.3, "max_fps": 10, "lost_after": 9},
    }
    config = {"model": str(colors.plain), "smooth": True, "jsonl": "a.jsonl"}
    with Site({"version": 1, **config, "cameras": {"door": camera}}) as site:
        stream = site.streams["door"]
        wait_for(lambda: "frozen" in (stream.health.problem or ""))
        result = next(stream)
        assert stream.zones["all"].state == "unknown" and result.mask.shape == (512, 256)
        assert stream.health.camera_restarts == 0 and (512, 256) not in sizes
        assert (
            np.abs(result.frame.image[..., ::-1] - astronaut()[:, 128:384].astype(int)).mean() < 5
        )
