"""Network cameras, as real RTSP and HTTP servers."""

import contextlib
import json
import signal
import socket
import threading
from pathlib import Path

import pytest
from support import (
    RUN,
    call,
    free_port,
    need,
    wait_for,
)

from coralseg_runtime import Segmenter, SourceError
from coralseg_runtime.system.redaction import redact

RED_SOURCE = (
    "ffmpeg",
    "-loglevel",
    "error",
    "-re",
    "-f",
    "lavfi",
    "-i",
    "color=red:size=162x120:rate=20",
)


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_rtsp_with_a_password_a_stall_and_a_wrong_password(colors, start):
    need("mediamtx", "ffmpeg")
    port = free_port()
    user = {
        "user": "robot",
        "pass": "hunter2",
        "permissions": [{"action": "publish"}, {"action": "read"}],
    }
    off = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    settings = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [user],
        "paths": {"cam": {}},
        **off,
    }
    Path("server.yml").write_text(json.dumps(settings))
    server = start("mediamtx", "server.yml")
    wait_for(lambda: accepts(port))
    url = f"rtsp://robot:hunter2@127.0.0.1:{port}/cam"
    publisher = start(
        *RED_SOURCE, "-c:v", "mpeg4", "-g", 5, "-rtsp_transport", "tcp", "-f", "rtsp", url
    )
    wait_for(lambda: "publishing" in server.out)

    run = start(*RUN, "--camera", url, "--model", colors.plain, "--jsonl", "-", "--verbose")
    assert run.next_record()["coverage"] == {"red": 1}
    publisher.send_signal(signal.SIGSTOP)
    wait_for(lambda: "no frame for 3 s" in run.err)
    publisher.send_signal(signal.SIGCONT)
    run.next_record()
    run.stop()
    assert "hunter2" not in run.err + run.out
    publisher.kill()
    slow = [word.replace("-re", "-readrate") for word in RED_SOURCE]
    slow.insert(slow.index("-readrate") + 1, 0.4)  # as through a link that cannot carry it all
    start(*slow, "-c:v", "mpeg4", "-g", 5, "-rtsp_transport", "tcp", "-f", "rtsp", url)
    with Segmenter(colors.plain) as segmenter, segmenter.stream(url, wait=True) as stream:
        wait_for(lambda: getattr(stream.poll(0.1), "age_s", 0) > 1.5)
        wait_for(lambda: "falls behind" in (stream.health.problem or ""))
    wrong = call(
        *RUN, "--camera", url.replace("hunter2", "hunter3"), "--jsonl", "-", "--verbose", status=1
    )
    assert "Unauthorized" in wrong.stderr and "hunter" not in wrong.stderr + wrong.stdout


def test_http_stream(colors, start, caplog):
    need("ffmpeg")
    url = f"http://127.0.0.1:{free_port()}/feed"
    dark_corner = "drawbox=w=50:h=40:color=darkred:t=fill"  # a blank picture is a blind camera's
    start(*RED_SOURCE, "-vf", dark_corner, "-f", "mpjpeg", "-listen", 1, url)
    with Segmenter(colors.plain) as segmenter, segmenter.stream(
        url, wait=True, size_wh=(640, 480), fps=5
    ) as stream:
        assert stream.latest(max_age_s=5, timeout_s=30).coverage("red") == 1
    assert "162x120, not the 640x480" in caplog.text and "own rate, not the 5" in caplog.text


def test_bare_h264_over_tcp_as_from_a_pi_with_a_crop(colors, start):
    need("ffmpeg")
    url = f"tcp://127.0.0.1:{free_port()}"
    blue_half = "drawbox=x=80:w=82:color=blue:t=fill"
    start(*RED_SOURCE, "-vf", blue_half, "-tune", "zerolatency", "-f", "h264", url + "?listen=1")
    flags = ("--crop", "0.6,0,1,0.5", "--wait", "--jsonl", "-")
    record = start(*RUN, "--camera", url, "--model", colors.plain, *flags).next_record()
    assert (record["width"], record["height"], record["coverage"]) == (65, 60, {"blue": 1})


def test_a_dead_address_fails_without_its_password(colors, capfd):
    with Segmenter(colors.plain) as segmenter, pytest.raises(
        SourceError, match="refused"
    ) as caught:
        segmenter.stream(f"http://me:hunter2@127.0.0.1:{free_port()}/?password=hunter2")
    assert "hunter2" not in str(caught.value) + "".join(capfd.readouterr())


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://a:hun@ter/2@host/x",
        "http://hunter2@host",
        "http://host/?user=a&pwd=hunter2&x=1",
        "http://host/v.cgi?loginuse=a&loginpas=hunter2",
        "rtsp://me@example.com:hun ter2@host/x",
        "admin:hunter2@host/x",
        "http://host:80/snap.cgi?user=a&pwd=hun@ter2",
        "rtsp://me:hun@host/user=a_password=hun@ter2_channel=1",
        "rtspsrc location=rtsp://host/x user-pw=hun@ter2 ! x",
        "rtspsrc user-pw='hunter 2' ! x",
    ],
)
def test_redaction(text):
    assert "hun" not in redact(text) and "2" not in redact(text) and "***" in redact(text)


@pytest.mark.one_stack
def test_a_stream_that_is_decoded_too_slowly_is_not_fresh(colors):
    need("ffmpeg")
    source = ("-f", "lavfi", "-i", "testsrc=size=1920x1080", "-frames", 5)
    call("ffmpeg", *source, "-c:v", "mpeg2video", "-f", "mpeg2video", "clip")
    clip = Path("clip").read_bytes()

    def send_without_pause(listener):
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(10_000):
                client.sendall(clip)

    with socket.socket() as listener, Segmenter(colors.plain) as segmenter:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        threading.Thread(target=send_without_pause, args=(listener,), daemon=True).start()
        with segmenter.stream(f"http://127.0.0.1:{listener.getsockname()[1]}/") as stream:
            wait_for(lambda: "more slowly" in (stream.health.problem or ""))
