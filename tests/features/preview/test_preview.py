"""The preview's routes as the command serves them, and the window."""

import contextlib
import json
import os
import re
import resource
import socket
from pathlib import Path
from urllib.parse import quote, urlsplit

import numpy as np
import pytest
from preview_support import HOSTILE, Server, next_jpeg
from support import RUN, call, error_of, load, need, plain, wait_for

from coralseg_runtime import Feed, Segmenter
from coralseg_runtime.features.preview import channel
from coralseg_runtime.features.preview.viewers import MOST_VIEWERS

ROUTES = (
    "/",
    "/stream.mjpg",
    "/snapshot.jpg",
    "/mask.png",
    "/result.json",
    "/metrics",
    "/update",
    "/cameras.json",
)


@pytest.fixture
def serve(rig, colors, start):
    rig.show(plain(0, 240, 320))
    Path("labels.json").write_text(json.dumps([HOSTILE, "green", "blue"]))

    def serve(*flags, address="0"):
        server = Server(
            start(
                *RUN,
                "--model",
                colors.compiled,
                "--labels",
                "labels.json",
                "--camera",
                0,
                "--serve",
                address,
                *flags,
            )
        )
        wait_for(lambda: server.get("/healthz").status == 200)
        return server

    return serve


def test_routes(serve):
    server = serve()
    report = json.load(server.get("/result.json"))
    assert (report["state"], report["device"]) == ("running", "edgetpu") and report["coverage"][
        HOSTILE
    ] > 0.95
    mask = server.picture("/mask.png")
    assert (mask.mode, mask.size, np.array(mask)[100, 100]) == ("P", (320, 240), 0)
    color = np.array(mask.convert("RGB"))[100, 100]
    for query, expected in (
        ("view=camera", (220, 40, 40)),
        ("view=mask", color),
        ("opacity=0.5", (color + np.array((220, 40, 40))) / 2),
    ):
        pixel = np.array(server.picture(f"/snapshot.jpg?{query}"), int)[100, 100]
        assert np.abs(pixel - expected).max() <= 6
    assert server.get("/snapshot.jpg?opacity=nan").status == 400
    stream = server.get("/stream.mjpg?view=camera")
    assert not np.array_equal(
        next_jpeg(stream)[:8], next_jpeg(stream)[:8]
    )  # the camera's clock moves
    metrics = server.metrics()
    assert (
        metrics["coralseg_coverage_ratio", HOSTILE] > 0.95
        and metrics["coralseg_device", "edgetpu"] == 1
    )
    assert (
        metrics[("coralseg_frames_total",)]
        >= metrics["coralseg_stage_seconds_count", "inference"]
        > 0
    )
    server.process.stop()


def test_a_lost_camera_never_looks_like_an_empty_scene(serve, rig):
    server = serve()
    stream = server.get("/stream.mjpg")
    rig.set("camera_absent")
    wait_for(lambda: np.abs(next_jpeg(stream)[20:60] - 40.0).max() < 5)
    assert [server.get(path).status for path in ("/snapshot.jpg", "/mask.png", "/result.json")] == [
        503
    ] * 3
    assert not any(key[0] == "coralseg_coverage_ratio" for key in server.metrics())
    wait_for(lambda: server.get("/healthz").status == 503)
    assert server.metrics()[("coralseg_result_age_seconds",)] > 5
    rig.clear("camera_absent")
    wait_for(lambda: server.get("/healthz").status == 200)
    assert server.metrics()[("coralseg_camera_restarts_total",)] == 1


def test_loopback_checks_the_host(serve):
    server = serve()
    for host, status in (
        ("localhost:9000", 200),
        ("[::1]:80", 200),
        ("evil.example", 403),
        ("localhost.evil.example", 403),
    ):
        assert server.get("/snapshot.jpg", Host=host).status == status


@pytest.mark.parametrize("given", [(), ("--token", "s3cret+/==")])
def test_other_addresses_need_the_token(serve, given):
    server = serve(*given, address="0.0.0.0:0")
    token = given[1] if given else re.search(r"token=(\S+)", server.process.err)[1]
    assert "s3cret" not in server.process.err
    assert ("token=" in server.process.err) != bool(given)  # the link works as it is printed
    for path in ROUTES:
        assert server.get(path).status == server.get(f"{path}?token=wr%C3%B6ng").status == 401
        assert server.get(f"{path}?token={token}", Host="board.local").status == 200
        assert server.get(path, Authorization=f"Bearer {token}").status == 200
        assert server.get(path, Authorization=f"bearer {token}").status == 200
        assert server.get(path, Authorization=f"Basic {token}").status == 401
    assert server.get(f"/?token={quote(token, safe='')}").status == 200
    assert [server.get(path).status for path in ("/page.js", "/guard.py")] == [200, 401]


def test_stalled_viewers_do_not_hold_others_up_and_viewers_are_capped(serve, rig):
    rig.show(np.random.RandomState(0).randint(0, 255, (240, 320, 3)).astype(np.uint8))
    server = serve()
    stalled = [server.get("/stream.mjpg") for _ in range(MOST_VIEWERS - 1)]
    reader = server.get("/stream.mjpg")
    assert server.get("/stream.mjpg").status == 503
    assert len({next_jpeg(reader)[:8].tobytes() for _ in range(40)}) > 30
    for viewer in stalled:
        viewer.close()
    wait_for(lambda: server.metrics()[("coralseg_viewers",)] == 1)


def test_idle_connections_and_bad_requests_do_the_run_no_harm(serve):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))  # which the command inherits
    try:
        server = serve("--token", "s3cret", "--verbose", "--output", "newest.jpg")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    address = "127.0.0.1", server.port
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(address, 20))
        with contextlib.suppress(ConnectionError):
            assert server.get(f"/?token=s3cret&{'a' * 9000}").status == 400
        assert server.picture("/snapshot.jpg?token=s3cret").size == (320, 240)
        Path("newest.jpg").unlink()
        wait_for(Path("newest.jpg").exists)
    server.process.stop()
    assert "s3cret" not in server.process.err and "Traceback" not in server.process.err


def test_pictures_are_encoded_once_and_only_for_viewers(colors, monkeypatch):
    encoded, real, feed = [], channel.encode_picture, Feed()
    monkeypatch.setattr(
        channel, "encode_picture", lambda *arguments: encoded.append(1) or real(*arguments)
    )
    with Segmenter(colors.plain) as segmenter, segmenter.stream(feed, max_fps=0.01) as stream:
        client = Server(port=urlsplit(stream.serve(0).url).port)
        feed.push(plain(0, 480, 640))
        assert client.fresh("/result.json") and not encoded
        viewers = [client.get("/stream.mjpg") for _ in range(5)]
        assert all(next_jpeg(viewer).shape == (480, 640, 3) for viewer in viewers)
        assert len(encoded) == 1


def test_a_port_in_use():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        taken.listen()
        assert "in use" in error_of(*RUN, "--demo", "--serve", taken.getsockname()[1], status=1)


@pytest.fixture
def screen(start, monkeypatch):
    need("Xvfb", "gst-launch-1.0", "xwd", "ffmpeg")
    xvfb = start(
        "Xvfb", "-displayfd", 1, "-screen", 0, "640x480x24", "-nolisten", "tcp", "-noreset"
    )
    monkeypatch.setenv("DISPLAY", ":" + wait_for(lambda: xvfb.out.strip()))

    def pixel(x, y):
        call("xwd", "-root", "-silent", "-out", "screen.xwd")
        call("ffmpeg", "-y", "-i", "screen.xwd", "screen.png")
        return load("screen.png")[y, x].tolist()

    yield pixel
    xvfb.terminate()
    xvfb.wait()


@pytest.mark.parametrize("flags", [("--display",), ()], ids=["asked for", "by default"])
def test_the_window_shows_the_overlay(screen, rig, colors, start, flags):
    rig.show(plain(2, 240, 322))
    run = start(
        *RUN,
        "--model",
        colors.plain,
        "--camera",
        0,
        "--palette",
        "cityscapes",
        "--opacity",
        1,
        *flags,
    )
    wait_for(lambda: screen(200, 200) == [70, 70, 70])
    rig.show(plain(1, 240, 322))
    wait_for(lambda: screen(200, 200) == [244, 35, 232])
    run.stop()
    wait_for(lambda: screen(200, 200) == [0, 0, 0])


def test_without_a_screen():
    assert "--serve" in error_of(*RUN, "--demo", "--display", status=1)
    need("gst-launch-1.0")
    assert "--serve" in error_of(
        *RUN, "--demo", "--display", status=1, env={**os.environ, "DISPLAY": "unix:7654"}
    )
