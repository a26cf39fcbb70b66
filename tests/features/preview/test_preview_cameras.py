"""The preview's routes for several cameras, zones, events and files, and what hides a picture."""

import gc
import io
import json
import logging
import socket
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from PIL import Image
from preview_support import HOSTILE, Server, next_jpeg, previewing, save_event, speckled, watching
from support import RUN, save_video, scene, stripes, wait_for

from coralseg_runtime import Line, Segmenter, Site, Zone
from coralseg_runtime.features.events.folder import EventFolder
from coralseg_runtime.features.preview import channel


def update_of(server, **query):
    line, _, jpeg = server.get(f"/update?{urlencode(query)}").read().partition(b"\n")
    return json.loads(line), jpeg


def test_each_camera_has_its_own_routes_and_label(colors):
    name = f"../a+b&c=é%20\n{HOSTILE}"
    zones = [Zone("gate", "green", max_age_s=60)]
    first = watching(colors.plain, scene(0), name="drive")
    second = watching(colors.plain, scene(1), name=name, zones=zones)
    with first as (_, drive), second as (_, yard), previewing([drive, yard]) as server:
        query = urlencode({"camera": name})
        assert json.load(server.fresh("/result.json"))["camera"] == "drive"
        assert json.load(server.fresh(f"/result.json?{query}"))["camera"] == name
        assert np.array(server.picture(f"/mask.png?{query}"))[30, 40] == 1
        assert np.array(server.picture(f"/snapshot.jpg?view=camera&{query}"))[30, 40].argmax() == 1
        assert server.get("/snapshot.jpg?camera=garden").status == 404
        video = server.get(f"/stream.mjpg?view=camera&{query}")
        wait_for(lambda: next_jpeg(video)[30, 40].argmax() == 1)
        metrics = server.metrics()
        assert (metrics["coralseg_viewers", "drive"], metrics["coralseg_viewers", name]) == (0, 1)
        assert metrics["coralseg_stage_seconds_count", name, "inference"] > 0
        assert metrics["coralseg_zone_state", name, "occupied", "gate"] == 1
        assert metrics["coralseg_zone_coverage_ratio", name, "gate"] > 0.9
        assert server.get("/metrics").read().count(b"# TYPE coralseg_frames_total") == 1

        yard.close()
        metrics = server.metrics()
        assert metrics["coralseg_zone_state", name, "unknown", "gate"] == 1
        assert ("coralseg_zone_coverage_ratio", name, "gate") not in metrics
        assert server.get(f"/snapshot.jpg?{query}").status == 503
        wait_for(lambda: np.abs(next_jpeg(video)[:8] - 40.0).max() < 5)  # the card
        assert json.load(server.get("/cameras.json"))[1]["zones"] == [
            {"name": "gate", "state": "unknown", "coverage": None}
        ]
        wait_for(lambda: server.get(f"/healthz?{query}").status == 503)
        assert server.get("/healthz").status == 503
        assert server.fresh("/healthz?camera=drive").read() == b"ok\n"


def test_one_named_camera_has_no_label(colors):
    one = watching(colors.plain, scene(0), name="drive", zones=[Zone("gate", "red")])
    with one as (_, stream), previewing([stream]) as server:
        wait_for(lambda: server.metrics()["coralseg_zone_state", "occupied", "gate"])
        assert b"drive" not in server.get("/metrics").read()
        assert server.get("/events.json").status == 404


@pytest.mark.parametrize("blur", [None, "red"])
def test_blur_holds_on_every_route_with_a_picture(colors, blur):
    with watching(colors.plain, speckled(0)) as (_, stream):
        server = Server(port=int(stream.serve(0, blur=blur).url.split(":")[2].strip("/")))

        def pictures(query):
            yield server.picture(f"/snapshot.jpg?{query}")
            yield next_jpeg(server.get(f"/stream.mjpg?{query}"))
            yield Image.open(io.BytesIO(server.get(f"/update?{query}").read().split(b"\n", 1)[1]))

        for query in ("", "view=camera", "opacity=0"):
            for picture in pictures(query):
                assert (np.array(picture)[:80, :, 0].std() < 3) == bool(blur), query
        for picture in (*pictures("view=mask"), server.picture("/mask.png").convert("RGB")):
            assert np.array(picture)[:80, :, 0].std() < 1


def test_a_config_files_cameras_and_events_are_served_blurred(colors, rig, start):
    picture = speckled(0)
    picture[:80, :80] //= 2  # noise alone counts as obscured
    rig.show(picture)
    Path("wall.yaml").write_text(
        f"model: {colors.plain}\nlabels: labels.txt\nserve: 127.0.0.1:0\nevents: events\n"
        "blur: red\nmax_fps: 3\ncameras:\n  yard: {source: demo}\n"
        "  drive: {source: 0, zones: {gate: {classes: [red], region: [[0, 0], [1, 0], [1, 0.2]]}}}\n"
    )
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    server = Server(start(*RUN, "--config", "wall.yaml"))
    event = wait_for(lambda: json.load(server.get("/events.json")))[0]
    assert (event["camera"], event["zone"]) == ("drive", "gate")
    snapshot = "/event.jpg?" + urlencode({"id": event["id"]})
    for path in (snapshot, "/snapshot.jpg?view=camera&camera=drive"):
        assert np.array(server.picture(path))[100:180, 100:220, 0].std() < 3
    server.process.stop()


def test_colours_are_those_in_the_picture(colors):
    def legend(server, view):
        result = wait_for(lambda: update_of(server, view=view)[0]["result"])
        return {row["name"]: set(row["colors"]) for row in result["legend"]}

    labels = ["background", "thing", "thing"]
    with watching(colors.plain, stripes()[0], labels) as (camera, stream):
        ground, green, blue = ("#" + color.tobytes().hex() for color in next(stream).palette[:3])
        with previewing([stream]) as server:
            assert legend(server, "overlay") == {"background": set(), "thing": {green, blue}}
            assert legend(server, "mask")["background"] == {ground}
        with previewing([stream], classes=[2]) as server:
            for view in ("overlay", "mask"):
                assert legend(server, view) == {"background": set(), "thing": {blue}}
            assert json.load(server.fresh("/result.json"))["colors"] == {"thing": blue}
            assert max(server.picture("/snapshot.jpg?view=mask").getpixel((96, 48))) < 8
        camera.picture = scene(1)
        with previewing([stream]) as server:
            wait_for(lambda: json.load(server.fresh("/result.json"))["colors"] == {"thing": green})


def test_events_and_their_snapshots(colors):
    events = EventFolder(Path("events"), 10**9)
    event_id = save_event(events, "drive", "gate", 1e9, speckled(2))
    path, route = Path(f"events/{event_id}.jpg"), f"/event.jpg?id={event_id}"
    with watching(colors.plain, scene(0)) as (_, stream):
        with previewing([stream], events) as server:
            assert server.get(route).read() == path.read_bytes()
            assert server.picture(f"{route}&small").size == (192, 144)
            path.rename("other.jpg")
            for query in ("", f"id={event_id}", "id=8", "id=../other"):
                assert server.get(f"/event.jpg?{query}").status == 404
        with previewing([stream], events, token="abc") as server:
            for guarded in ("/events.json", route, "/layout.json"):
                assert server.get(guarded).status == 401


def test_older_events_by_camera_and_time(colors):
    events, cameras = EventFolder(Path("events"), 10**9), ("門", "庭", "a", "a_b")  # alike in ids
    ids = [save_event(events, cameras[n % 4], "b", 1e9 + n / 2, scene(0)) for n in range(48)]
    with watching(colors.plain, scene(0)) as (_, stream), previewing([stream], events) as server:

        def listed(**query):
            found = json.load(server.get(f"/events.json?{urlencode(query)}"))
            return [event["id"] for event in reversed(found)]

        assert listed() == ids[28:] and listed(before=ids[28]) == ids[8:28]
        assert listed(camera="門") == ids[::4] and listed(camera="a", before=ids[9]) == ids[2:9:4]
        assert listed(since=1e9 + 1.5, until=1e9 + 3.5) == ids[3:7]
        assert listed(since=1e300) == listed(until=-1e300) == listed(camera="gone") == []
        for query in ("since=today", "until=nan", "before=", "before=../x"):
            assert server.get(f"/events.json?{query}").status == 400


def test_the_layout_has_a_programs_zones_and_lines_as_plain_values(colors):
    zones = [Zone("gate", np.array([1]), np.array([0, 0, 0.5, 1]), hold_s=np.float32(2))]
    lines = [Line("door", "red", [(0.5, 0), (0.5, 1)])]
    one = watching(colors.plain, scene(0), zones=zones, lines=lines)
    with one as (_, stream), previewing([stream]) as server:
        layout = json.load(server.get("/layout.json"))
    assert layout["zones"] == [
        {"name": "gate", "classes": [1], "region": [0, 0, 0.5, 1], "hold_s": 2}
    ]
    assert layout["lines"] == [{"name": "door", "classes": ["red"], "points": [[0.5, 0], [0.5, 1]]}]


def test_an_error_in_a_route_is_logged_once_without_the_token(colors, monkeypatch, caplog):
    monkeypatch.setattr(channel, "encode_picture", lambda *_: 1 / 0)
    one = watching(colors.plain, scene(0))
    with one as (_, stream), previewing([stream], token="s3cret") as server:
        assert [server.get("/snapshot.jpg?token=s3cret").status for _ in range(3)] == [500] * 3
        video = server.get("/stream.mjpg?token=s3cret")
        wait_for(lambda: "/stream.mjpg" in caplog.text)
        video.close()
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.ERROR] == [
        f"The page's {route} failed: ZeroDivisionError: division by zero"
        for route in ("/snapshot.jpg", "/stream.mjpg")
    ]


def test_a_slow_or_finished_file_keeps_its_result(colors, monkeypatch):
    monkeypatch.setattr("coralseg_runtime.core.stream.health.Freshness.is_stale", True)
    with Segmenter(colors.plain) as segmenter:
        stream = segmenter.stream(save_video("in.avi", [scene(1)] * 3))
        server = Server(port=urlsplit(stream.serve(0).url).port)
        assert next(stream) and next(stream) and stream.health.state == "stale"
        wait_for(lambda: json.load(server.get("/result.json")).get("sequence") == 1)
        assert json.load(server.get("/result.json"))["state"] == "running"
        assert server.get("/snapshot.jpg").status == server.get("/healthz").status == 200
        update, jpeg = update_of(server)
        assert jpeg and update["file"] == {"done": 2, "count": 3}
        assert not update_of(server, shown=update["tag"])[1]
    with Site({"model": colors.plain, "input": "in.avi", "serve": server.port}) as site:
        site.wait()
        assert json.load(server.get("/result.json"))["state"] == "finished"
        assert server.get("/snapshot.jpg").status == 200


def test_closing_frees_the_port_and_every_connection(colors):
    with watching(colors.plain, scene(0)) as (_, stream):
        preview = stream.serve(0)
        port = urlsplit(preview.url).port
        viewers = [socket.create_connection(("127.0.0.1", port), 20) for _ in range(2)]
        for viewer, path in zip(viewers, (b"/stream.mjpg", b"/healthz")):
            viewer.sendall(b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % path)
            assert viewer.recv(4) == b"HTTP"
        preview.close()
        preview.close()
        for viewer in viewers:
            with viewer, viewer.makefile("rb") as rest:
                assert rest.read()  # to its end
        for _ in range(2):
            with stream.serve(port):
                Server(port=port).fresh("/healthz")


def test_a_closed_preview_holds_no_picture(colors):
    def channels():
        gc.collect()
        return sum(type(each) is channel.Channel for each in gc.get_objects())

    with watching(colors.plain, scene(0)) as (_, stream):
        before = channels()
        for _ in range(3):
            with stream.serve(0) as preview:
                server = Server(port=urlsplit(preview.url).port)
                assert (
                    server.picture("/snapshot.jpg") and next_jpeg(server.get("/stream.mjpg")).size
                )
        del preview
        wait_for(lambda: channels() <= before)
