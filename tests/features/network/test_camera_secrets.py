"""A camera's password: it goes only to a verified peer, never to `ps`, and seldom if it is wrong."""

import base64
import contextlib
import itertools
import json
import socketserver
import ssl
import threading
from pathlib import Path

import cv2
import pytest
from support import RUN, astronaut, call, free_port, need, wait_for

from coralseg_runtime import Segmenter, SourceError
from coralseg_runtime.core.sources import open_source
from coralseg_runtime.frames import login_pause
from coralseg_runtime.frames.options import SourceOptions

LOGIN = b"Basic " + base64.b64encode(b"me:hunter2")
JPEG = cv2.imencode(".jpg", astronaut())[1].tobytes()
PART = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(JPEG), JPEG)
SCHEMES = pytest.mark.parametrize("scheme", ["rtsps", "https"])


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """An authority, what it has signed for this address and for another, and a self-signed one."""
    need("openssl")
    folder = tmp_path_factory.mktemp("pems")
    new = "openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    sign = "openssl x509 -req -CA authority.pem -CAkey authority.key -set_serial 1 -extfile names"
    for name in ("authority", "own"):
        files = f"-subj /CN={name} -keyout {name}.key -out {name}.pem"
        call(*f"{new} -x509 {files}".split(), cwd=folder)
    for name, subject in (("signed", "IP:127.0.0.1"), ("misnamed", "DNS:elsewhere.invalid")):
        (folder / "names").write_text(f"subjectAltName={subject}")
        call(*f"{new} -subj /CN={name} -keyout {name}.key -out request".split(), cwd=folder)
        call(*f"{sign} -in request -out {name}.pem".split(), cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def system_trust(pems, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(pems / "authority.pem"))


class Talk(socketserver.BaseRequestHandler):
    """Pictures over HTTP. Of RTSP, it has only the login and redirects."""

    def handle(self):
        link, camera = self.request, self.server
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if camera.contexts:
                link = stack.enter_context(next(camera.contexts).wrap_socket(link, True))
            while True:
                request = link.recv(9999)
                if not request:
                    return
                camera.heard.append(request)
                link.sendall(self.answer(request))
                if b" HTTP/" in request:
                    return

    def answer(self, request):
        camera, body = self.server, b""
        if camera.redirect:
            head = f"302 Found\r\nLocation: {camera.redirect}"
        elif camera.login not in request:
            head = f"{camera.refusal} No\r\nWWW-Authenticate: {camera.challenge}"
        elif b"/snap" in request:
            head, body = "200 OK\r\nContent-Type: image/jpeg", JPEG
        else:
            head, body = "200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=b", PART * 9
        if b" HTTP/" in request:
            return f"HTTP/1.0 {head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        number = request.partition(b"CSeq: ")[2].split()[0].decode()
        return f"RTSP/1.0 {head}\r\nCSeq: {number}\r\n\r\n".encode()


@pytest.fixture
def camera(pems):
    """Starts one, whose connections show the named certificates in turn, and then the last."""

    def context_of(name):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pems / f"{name}.pem", pems / f"{name}.key")
        return context

    def start(*names, redirect=None):
        server = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Talk))
        contexts = list(map(context_of, names))
        server.contexts = names and itertools.chain(contexts, itertools.repeat(contexts[-1]))
        server.daemon_threads, server.redirect, server.heard = True, redirect, []
        server.login, server.refusal, server.challenge = LOGIN, 401, 'Basic realm="camera"'
        server.place = f"127.0.0.1:{server.server_address[1]}"
        server.logins = lambda: sum(b"Authorization" in each for each in server.heard)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with contextlib.ExitStack() as stack:
        yield start


def source_of(url, **options):
    return open_source(url, options=SourceOptions(**options))


def take(source, count=3):
    with contextlib.closing(source.sound_frames(lambda: True)) as frames:
        return [frame.size_hw for frame in itertools.islice(frames, count)]


def fault_of(source):
    with pytest.raises(SourceError) as caught:
        take(source, 99)
    assert "hunter" not in str(caught.value)
    return str(caught.value)


@SCHEMES
@pytest.mark.parametrize(
    ("shown", "given", "cause"),
    [
        ("own", None, "not trusted"),
        ("misnamed", None, "another name"),
        ("signed", "own", "another certificate"),
    ],
)
def test_an_unverified_peer_hears_nothing(camera, pems, scheme, shown, given, cause):
    peer = camera(shown)
    url = f"{scheme}://me:hunter2@{peer.place}/a?token=hunter2"
    assert cause in fault_of(source_of(url, certificate=given and pems / f"{given}.pem"))
    assert peer.heard == []


@pytest.mark.parametrize("sound", [1, 2, 3])
def test_every_connection_is_verified(camera, pems, sound):
    peer = camera(*["own"] * sound, "signed")
    url = f"https://me:hunter2@{peer.place}/snap"
    assert "another certificate" in fault_of(source_of(url, certificate=pems / "own.pem"))
    assert len(peer.heard) == sound


@pytest.mark.parametrize(
    ("path", "shown", "is_given"),
    [("snap", "signed", False), ("stream", "signed", False), ("stream", "misnamed", True)],
)
def test_a_trusted_web_camera_is_reached_directly_and_by_its_name(
    camera, pems, monkeypatch, path, shown, is_given
):
    peer, proxy = camera(shown), camera()
    monkeypatch.setenv("http_proxy", f"http://{proxy.place}")
    monkeypatch.setenv("no_proxy", "")
    certificate = pems / f"{shown}.pem" if is_given else None
    url = f"https://me:hunter2@{peer.place}/{path}"
    assert take(source_of(url, certificate=certificate)) == [(512, 512)] * 3
    assert all(f"Host: {peer.place}\r".encode() in each for each in peer.heard)
    assert proxy.heard == []


@SCHEMES
def test_a_redirect_is_followed_only_to_a_verified_peer(camera, scheme):
    trusted, untrusted, plain = camera("signed"), camera("own"), camera()
    for target, start, cause in (
        (trusted, scheme, "401"),
        (untrusted, scheme, "not trusted"),
        (plain, scheme[:-1], "no encryption"),
    ):
        trusted.login = b"another"
        first = camera("signed", redirect=f"{start}://{target.place}/a?token=hunter2")
        assert cause in fault_of(source_of(f"{scheme}://me:hunter2@{first.place}/a"))
    assert trusted.heard and untrusted.heard == plain.heard == []


@SCHEMES
@pytest.mark.skipif(cv2.__version__ == "4.11.0", reason="pyproject.toml excludes it")
def test_a_plain_address_that_leads_to_an_unverified_peer(camera, scheme):
    untrusted = camera("own")
    first = camera(redirect=f"{scheme}://{untrusted.place}/a")
    fault_of(source_of(f"{scheme[:-1]}://me:hunter2@{first.place}/a"))
    assert untrusted.heard == []


def test_rtsps_from_a_real_server_that_the_system_trusts(pems, start):
    need("mediamtx", "ffmpeg")
    plain, secure = free_port(), free_port()
    reader = {"user": "me", "pass": "hunter2", "permissions": [{"action": "read"}]}
    settings = {
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        "rtspAddress": f"127.0.0.1:{plain}",
        "rtspsAddress": f"127.0.0.1:{secure}",
        "rtspEncryption": "optional",
        "rtspServerCert": str(pems / "signed.pem"),
        "rtspServerKey": str(pems / "signed.key"),
        "rtspTransports": ["tcp"],
        "rtspAuthMethods": ["digest"],
        "authInternalUsers": [reader, {"user": "any", "permissions": [{"action": "publish"}]}],
        "paths": {"cam": {}},
    }
    Path("server.yml").write_text(json.dumps(settings))
    server = start("mediamtx", "server.yml")
    wait_for(lambda: "[RTSPS]" in server.out)
    publish = "ffmpeg -re -f lavfi -i testsrc=size=160x120 -g 5 -rtsp_transport tcp -f rtsp"
    start(*publish.split(), f"rtsp://127.0.0.1:{plain}/cam")
    wait_for(lambda: "publishing" in server.out)
    assert take(source_of(f"rtsps://me:hunter2@127.0.0.1:{secure}/cam"), 9) == [(120, 160)] * 9


def test_no_process_shows_a_password(colors, camera, start):
    need("gst-launch-1.0", "ps")
    pipeline = f"souphttpsrc location=http://{camera().place}/a user-id=me user-pw=hunter2"
    flags = ("--model", colors.plain, "--jsonl", "-")
    run = start(
        *RUN,
        "--camera",
        f"gst:{pipeline} ! multipartdemux ! jpegdec ! identity sleep-time=500000",
        *flags,
    )
    run.next_record()

    def ours():
        lines = call("ps", "-ww", "-o", "args=", "-p", run.pid, "--ppid", run.pid).stdout
        return len(lines.splitlines()) > 1 and lines

    shown = wait_for(ours)
    assert "souphttpsrc" in shown and "hunter2" not in shown


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("rtsp://me:hunter3@{}/a", 401),
        ("http://me:hunter3@{}/a", 401),
        ("http://me:hunter3@{}/a", 403),
        ("http://me:hunter%33@{}/a", 401),  # which has two readings
        ("gst:rtspsrc location=rtsp://me:hunter3@{}/a ! decodebin", 401),
        ("gst:souphttpsrc location=http://{}/a user-id=me user-pw=hunter3 ! decodebin", 401),
    ],
)
def test_a_refused_login_is_tried_again_only_after_minutes(camera, monkeypatch, address, status):
    need("gst-launch-1.0")
    peer, now = camera(), [1000.0]
    peer.refusal = status
    monkeypatch.setattr(login_pause, "monotonic", lambda: now[0])
    source = source_of(address.format(peer.place))
    assert "5 minutes" in fault_of(source) and peer.logins() <= 2
    asked = len(peer.heard)
    now[0] += 299
    assert "5 minutes" in fault_of(source) and len(peer.heard) == asked
    now[0] += 2
    assert "10 minutes" in fault_of(source) and len(peer.heard) > asked


@pytest.mark.parametrize("scheme", ["rtsp", "https"])
@pytest.mark.parametrize(("last", "cause"), [("SHA-256", "to MD5 alone"), ("MD5", "the password,")])
def test_a_digest_that_cannot_be_given_is_named(camera, scheme, last, cause):
    peer = camera("signed") if scheme == "https" else camera()
    digest = 'Digest realm="camera", nonce="1", algorithm='
    first = "MD5" if last != "MD5" else "SHA-256"
    peer.challenge = f"{digest}{first}\r\nWWW-Authenticate: {digest}{last}"
    assert cause in fault_of(source_of(f"{scheme}://me:hunter2@{peer.place}/a"))
    assert peer.logins() <= (last == "MD5")


def test_a_stream_tells_of_a_changed_password_tries_it_once_and_recovers(
    camera, colors, monkeypatch
):
    peer, now = camera(), [1000.0]
    monkeypatch.setattr(login_pause, "monotonic", lambda: now[0])
    url = f"http://me:hunter2@{peer.place}/snap"
    with Segmenter(colors.plain) as segmenter, segmenter.stream(url, frozen_after_s=0) as stream:
        wait_for(lambda: stream.poll(0.1) and peer.logins() > 2)
        peer.challenge, peer.login = 'Digest realm="camera", nonce="1"', b"another"
        wait_for(lambda: "5 minutes" in (stream.health.problem or ""))
        assert sum(b"Digest" in each for each in peer.heard) <= 1
        peer.challenge, peer.login = 'Basic realm="camera"', LOGIN
        now[0] += 301
        wait_for(lambda: not stream.health.problem)
