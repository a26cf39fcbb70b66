"""What release ad8433c added: zones, feeds, instances, outputs, config files, MQTT and events.

As in test_released.py, add to this file and never weaken it, and use only the public package.
Its ROS topics are in ros2/released_checks.py.
"""

import dataclasses
import http.client
import io
import json
import re
import shutil
import time
from pathlib import Path
from unittest.mock import ANY
from urllib.parse import urlsplit

import numpy as np
import pytest
from mosquitto import PASSWORD, USER, Mosquitto
from PIL import Image
from pytest import approx
from support import (
    ROOT,
    RUN,
    call,
    free_port,
    load,
    read_video,
    records,
    report_of,
    save_video,
    scene,
    stripes,
    wait_for,
)
from test_released import (
    AMOUNT,
    NAMES,
    PALETTE,
    Between,
    Preview,
    assert_fields,
    assert_has,
    ids_in,
    save,
    two,  # noqa: F401
    variables,
    words,
)
from tiny_yolo import Box, save_compiled, save_yolo

import coralseg_runtime
from coralseg_runtime import Feed, Segmentation, Segmenter, SourceError, UsageError, Zone

RED, GREEN, BLUE = 0, 1, 2
BOXES = [Box((0.1, 0.1, 0.4, 0.9), 0.9, 0), Box((0.6, 0.2, 0.9, 0.6), 0.5, 1)]
OLD_EVENTS = ROOT / "tests" / "released_events"  # as ad8433c wrote them
EVENT_ID = r"\d{8}_\d{8}T\d{6}Z_%s_[0-9a-f]{8}"


def textured(class_id, height=48, width=64):
    """One class throughout, with sharp edges everywhere, which a blur takes away."""
    picture = scene(class_id, height, width)
    picture[np.indices((height, width)).sum(0) // 4 % 2 == 0] += 30
    return picture


def roughness(picture):
    return np.abs(np.diff(picture.astype(int), axis=1)).mean()


@pytest.fixture
def segmenter(colors):
    with Segmenter(colors.plain, device="cpu", tpus=1, threads=1, palette=PALETTE) as segmenter:
        yield segmenter


@pytest.fixture
def broker(tmp_path):
    broker = Mosquitto(tmp_path / "broker", tls=True)
    yield broker
    broker.stop()


def test_names():
    assert {"Feed", "Zone"} <= set(coralseg_runtime.__all__) & set(dir(coralseg_runtime))


def test_zone():
    box = (0, 0, 0.5, 1)
    numbers = {"above": 0.1, "hold_s": 2, "confirm_s": 3, "max_age_s": 4}
    zone = Zone("path", ["red", 1], box, 0.1, 2, 3, 4)
    assert zone == Zone(name="path", classes=["red", 1], region=box, **numbers)
    assert_fields(zone, name="path", region=box, **numbers)
    assert list(zone.classes) == ["red", 1] and dataclasses.replace(zone, hold_s=5).hold_s == 5
    # The default of `above` is pinned by what it does, in the next test.
    assert_fields(Zone("path", "red"), region=None, hold_s=1, confirm_s=0, max_age_s=None)
    for wrong in ({"above": 1}, {"hold_s": -1}, {"confirm_s": "1"}, {"max_age_s": 0}):
        with pytest.raises(UsageError):
            Zone("path", "red", **wrong)


def test_zone_states_of_pictures_a_second_apart(segmenter):
    for number, color in enumerate([GREEN, GREEN, RED, RED, GREEN, GREEN, GREEN]):
        save(f"in/{number}.png", textured(color))
    save("in/7.png", np.zeros((48, 64, 3), np.uint8))
    zones = [
        Zone("quick", "red", hold_s=0),
        Zone("held", ["red", "blue"], (0, 0, 0.5, 1), hold_s=1.5),
        Zone("confirmed", 0, [(0, 0), (1, 0), (1, 1)], hold_s=0, confirm_s=0.5),
    ]
    with segmenter.stream("in", zones=zones, name="door") as stream:
        results = list(stream)
        assert stream.name == results[0].camera == "door"
    assert {zone.name: [r.zones[zone.name].state for r in results] for zone in zones} == {
        "quick": words("clear clear occupied occupied clear clear clear unknown"),
        "held": words("unknown unknown occupied occupied occupied occupied clear unknown"),
        "confirmed": words("clear clear clear occupied clear clear clear unknown"),
    }
    assert [r.obscured for r in results] == [False] * 7 + [True]
    assert_fields(results[2].zones["held"], state="occupied", coverage=1, count=None)
    assert_fields(stream.zones["quick"], state="unknown", coverage=None, count=None)
    assert_has(
        results[2].to_dict(),
        {
            "sequence": 2,
            "time": approx(time.time(), abs=120),
            "camera": "door",
            "device": "cpu",
            "latency_ms": AMOUNT,
            "width": 64,
            "height": 48,
            "obscured": False,
            "coverage": {"red": 1},
            "zones": {"quick": {"state": "occupied", "coverage": 1}},
            "path": "in/2.png",
        },
    )
    assert not np.array_equal(results[2].overlay(zones=True), results[2].overlay(zones=False))
    for wrong in (Zone("a", "purple"), Zone("a", "red", (0, 0, 640, 480))):
        with pytest.raises(UsageError):
            segmenter.stream("in", zones=[wrong])


def test_a_zone_is_occupied_above_two_percent(segmenter):
    for side in (6, 12):  # 0.9% and 3.5%
        picture = textured(GREEN, 64, 64)
        picture[32 : 32 + side, 32 : 32 + side] = (220, 40, 40)
        save(f"in/{side}.png", picture)
    with segmenter.stream("in", zones=[Zone("all", "red", hold_s=0)]) as stream:
        assert [result.zones["all"].state for result in stream] == ["clear", "occupied"]


def test_feed(segmenter):
    feed, zones = Feed(), [Zone("all", "blue", hold_s=0, max_age_s=600)]
    options = {"rotate": 90, "max_fps": 1000, "smooth": True, "zones": zones}
    with segmenter.stream(feed, color="bgr", **options) as stream:
        assert_fields(stream.zones["all"], state="unknown", coverage=None)
        picture, then = textured(RED), time.monotonic()
        feed.push(image=picture, color="bgr", header="mine", captured_at=then)
        picture[:] = 0
        result = stream.latest(max_age_s=600, timeout_s=30)
        assert_fields(result.frame, header="mine", captured_at=then, color="bgr")
        assert result.mask.shape == (64, 48) and result.coverages() == {"blue": 1}
        assert_fields(stream.zones["all"], state="occupied", coverage=1)
        assert (stream.name, list(stream.health.tpus)) == ("default", [])
        wait_for(lambda: feed.push(textured(RED), "rgb") or stream.zones["all"].state == "clear")
    with pytest.raises(SourceError):
        feed.push("absent.png")


def test_what_results_gained(segmenter):
    picture, truth = stripes()
    result = segmenter.segment(picture)
    assert_fields(result, obscured=False, zones={})
    assert result.coverage(["red", 1]) == approx(2 / 3, abs=0.03)
    assert result.coverage("red", (0, 0, 2, 2), units="pixels") == 1
    assert result.coverage("red", (0, 0, 2, 2), units="shares") == approx(1 / 3, abs=0.03)
    assert result.mask_of(["red", "blue"], region=(0, 0, 10, 20), units="pixels").sum() == 200
    assert_fields(result.probability("green"), shape=(96, 192), dtype="float32")
    assert result.probability(name="green")[48, 96] == approx(0.671, abs=0.01)
    assert result._repr_png_().startswith(b"\x89PNG")
    (green,) = result.regions("green", region=(0, 0, 1, 1), units="shares")
    assert_fields(green, label="green", score=approx(0.66, abs=0.03))
    assert np.array_equal(green.mask, result.mask == 1)
    assert np.array(green.polygon).min(0).tolist() == approx([64, 0], abs=4)
    tinted = result.overlay(opacity=1, classes=["green"])
    assert tinted[48, [5, 96]].tolist() == [[220, 40, 40], [64, 80, 96]]
    assert not np.array_equal(result.overlay(outline=True), result.overlay(outline=False))
    rough = segmenter.segment(textured(GREEN, 240, 320))
    assert roughness(rough.overlay(opacity=0, blur="green")) < roughness(rough.frame.image) / 3

    edited = segmenter.segment(picture)
    edited.mask[:] = 2
    assert edited.coverages() == {"blue": 1}
    made = Segmentation.from_mask(truth, NAMES, image=picture, color="rgb")
    assert made.coverage("green") == approx(1 / 3) and np.array_equal(made.mask, truth)
    assert {r.label for r in Segmentation.from_mask(mask=truth, labels=NAMES).regions()} >= {"blue"}


def test_instances():
    model, picture = save_yolo("yolo.tflite", BOXES), textured(RED, 100, 100)
    save("in.png", picture)
    with Segmenter(model, labels=["cat", "dog", "fox"], threshold=0.4, iou=0.5) as segmenter:
        assert segmenter.labels == ["background", "cat", "dog", "fox"]
        zones = [Zone("left", ["cat", "dog"], (0, 0, 0.5, 1))]
        with segmenter.stream("in.png", zones=zones) as stream:
            (result,) = stream
    cat, dog = result.regions()
    assert_fields(cat, label="cat", score=approx(0.9), box=(10, 10, 40, 90), area=2400)
    assert_fields(dog, label="dog", score=approx(0.5), box=(60, 20, 90, 60), area=1200)
    assert result.mask[40, [0, 20, 70]].tolist() == [0, 1, 2]
    assert result.confidence[40, [0, 20, 70]].tolist() == approx([1, 0.9, 0.5])
    assert result.probability("dog")[40, [0, 20, 70]].tolist() == approx([0, 0, 0.5])
    assert_fields(result.zones["left"], state="occupied", coverage=approx(0.48), count=1)
    assert_has(
        json.loads(json.dumps(result.to_dict())),
        {
            "instances": [
                {"label": "cat", "score": 0.9, "box": [10, 10, 40, 90], "area": 2400},
                {"label": "dog", "score": 0.5, "box": [60, 20, 90, 60], "area": 1200},
            ],
            "zones": {"left": {"state": "occupied", "coverage": 0.48, "count": 1}},
        },
    )


def test_a_settings_file_with_iou():
    beside = [Box((0, 0, 0.5, 1), 0.9), Box((0.3, 0, 0.8, 1), 0.8)]  # they overlap by 0.25
    model = save_yolo("yolo.tflite", beside)
    for text, count in (('{"version": 1}', 2), ('{"version": 1, "iou": 0.2}', 1)):
        Path("yolo.coralseg.json").write_text(text)
        with Segmenter(model) as segmenter:
            assert len(segmenter.segment(textured(RED, 64, 64)).regions()) == count


def test_serve(segmenter):
    feed, port = Feed(), free_port()

    def get(path):
        feed.push(textured(GREEN))
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", path, headers={"Connection": "close"})
        return connection.getresponse()

    with segmenter.stream(feed) as stream:
        with stream.serve(address=f"127.0.0.1:{port}", token="secret", opacity=1) as preview:
            assert urlsplit(preview.url)[:2] == ("http", f"127.0.0.1:{port}")
            assert get("/result.json").status == 401
            wait_for(lambda: json.load(get("/result.json?token=secret")).get("coverage"))
            assert json.load(get("/result.json?token=secret"))["opacity"] == 1
        with pytest.raises(ConnectionError):
            get("/")
        preview = stream.serve(port, blur="green", classes=["red"], outline=True, legend=False)
        assert get("/").status == 200
        preview.close()


def test_record(segmenter):
    clip = save_video("clip.avi", [textured(GREEN)] * 3)
    with segmenter.stream(clip) as stream:
        pictures = stream.record("out/", opacity=1, legend=False)
        with stream.record(path=Path("out.mp4"), outline=True, blur="red", zones=False):
            assert len(list(stream)) == 3
        pictures.close()
    assert [frame.shape for frame in read_video("out.mp4")[0]] == [(48, 64, 3)] * 3
    assert load("out/000002.jpg")[24, 32].tolist() == approx([64, 80, 96], abs=6)


def test_flags_of_frames_and_the_overlay(colors):
    picture = np.hstack([textured(GREEN, 256, 256), textured(BLUE, 256, 256)])
    save_video("clip.avi", [picture] * 10, fps=10)
    flags = "--input clip.avi --tpus all --rotate 90 --max-fps 2 --smooth --outline --no-legend --opacity 1 --classes red,green --blur blue --output out/ --jsonl -"
    lines = records(call(*RUN, "--model", colors.plain, *words(flags)).stdout)
    shared = {"camera": "default", "obscured": False, "width": 256, "height": 512}
    assert_has(lines, [{"position_s": 0, **shared}, {"position_s": 0.5, **shared}])
    overlay = load("out/000000.jpg")
    assert overlay[32:224, 32:224].std(axis=(0, 1)).max() < 3
    assert overlay[384, 128].argmax() == BLUE and roughness(overlay[320:]) < roughness(picture) / 3


def test_first_id(colors):
    save("images/a.png", textured(BLUE))
    save("truth/a.png", np.full((48, 64), 3, np.uint8))
    flags = "--images images --masks truth --first-id 1"
    assert report_of("eval", "--model", colors.plain, *words(flags))["miou"] == 1


# With SITE and the files without cameras, every key that version 1 has.
EVERY_KEY = """
version: 1
verbose: false
model: ../two.tflite
device: cpu
tpus: 1
cpu_model: ../two.tflite
threads: 1
no_optimize: true
invoke_timeout: 30
labels: ../names.txt
palette: ../palette.txt
normalize: 0:1
channel_order: bgr
fit: pad
keep_aspect_ratio: true
output_tensor: second
scores: probabilities
align: corners
threshold: 0.25
source: ../red.avi
size: 64x48
fps: 5
frames: 2
wait: false
max_fps: 100
rotate: 180
smooth: false
output: all/
masks: all-masks/
jsonl: all.jsonl
display: false
opacity: 1
no_legend: true
outline: false
classes: [leaf, 1]
blur: [soil]
serve: PORT
token: secret
mqtt: 'BROKER'
mqtt_ca: ../broker/broker.pem
node: shed
events: events/
keep: 10MiB
zones:
  all: &quick {classes: [leaf], hold_s: 0}
cameras:
  plain: {}
  own:
    source: ../red.avi
    size: 64x48
    fps: 10
    max_fps: 2
    rotate: 90
    smooth: true
    output: own/
    masks: own-masks
    jsonl: own.jsonl
    display: false
    opacity: 0
    no_legend: true
    outline: true
    classes: leaf
    blur: []
    zones:
      bed: {classes: [weed, 2], region: [[0, 0], [1, 0], [1, 1]], above: 0.5, hold_s: 1, confirm_s: 0.25, max_age_s: 600}
      row: {<<: *quick, classes: weed, region: [0, 0.5, 1, 1]}
"""


@pytest.mark.usefixtures("two")
def test_a_config_file_with_every_key(broker):
    save_video("red.avi", [textured(RED)] * 12, fps=10)
    url = f"mqtts://{USER}:{PASSWORD}@localhost:{broker.tls_port}"
    site = Path("site")
    site.mkdir()
    text = EVERY_KEY.replace("PORT", str(free_port())).replace("BROKER", url)
    (site / "all.yaml").write_text(text)
    heard = broker.listen()
    call(*RUN, "--config", site / "all.yaml")

    occupied, clear = {"state": "occupied", "coverage": 1}, {"state": "clear", "coverage": 0}
    plain = {"camera": "plain", "width": 64, "coverage": {"leaf": 1}, "zones": {"all": occupied}}
    assert_has(records((site / "all.jsonl").read_text()), [plain, {**plain, "position_s": 0.1}])
    own = {"camera": "own", "width": 48, "height": 64}
    assert_has(
        records((site / "own.jsonl").read_text()),
        [
            {**own, "zones": {"bed": {"state": "unknown"}, "row": clear}},
            {**own, "position_s": 0.5, "zones": {"bed": occupied, "row": clear}},
        ],
    )
    tinted = np.abs(load(site / "all/plain/000001.jpg") - [112, 128, 144]).max(axis=2) < 12
    assert tinted.mean() > 0.25  # the zone's marks cover much of so small a picture
    assert load(site / "own/000000.jpg").shape == (64, 48, 3)
    assert ids_in(site / "all-masks/plain/000001.png")[24, 32] == 2
    assert ids_in(site / "own-masks/000000.png").shape == (64, 48)
    events = [json.loads(path.read_text()) for path in site.glob("events/*.json")]
    assert {("plain", "all"), ("own", "bed")} <= {(e["camera"], e["zone"]) for e in events}
    heard.until("coralseg/shed/status", "offline")


@pytest.mark.parametrize("source", ["input: in.png", "demo: true", "camera: 0"])
def test_a_config_file_without_cameras(source, rig, colors):
    save("in.png", textured(RED))
    Path("one.yaml").write_text(f"{source}\njsonl: '-'\nzones:\n  all: {{classes: [red]}}\n")
    environment = variables(CORALSEG_CONFIG="one.yaml", CORALSEG_FRAMES=1)
    lines = records(call(*RUN, "--model", colors.plain, env=environment).stdout)
    assert_has(lines, [{"camera": "default", "zones": {"all": {"state": ANY}}}])


SITE = """
version: 1
labels: names.txt
iou: 0.5
invoke_timeout: 30
max_fps: 2
cameras:
  drive:
    source: demo
    zones:
      gate: {classes: [cat], max_age_s: 600}
      back door: {classes: [fox], hold_s: 0, max_age_s: 600}
  yard:
    source: 0
    zones:
      shed: {classes: [cat]}
"""


def test_a_site_with_its_routes_metrics_topics_and_events(rig, broker, start):
    rig.set("camera_absent")
    Path("site.yaml").write_text(SITE)
    Path("names.txt").write_text("cat\ndog\nfox\n")
    shutil.copytree(OLD_EVENTS, "events")
    model, port = save_compiled("yolo_edgetpu.tflite", rig, BOXES), free_port()
    flags = f"--config site.yaml --device edgetpu --serve {port} --token secret --events events --keep 5M --node wall --mqtt mqtts://{USER}:{PASSWORD}@localhost:{broker.tls_port} --mqtt-ca {broker.certificate}"
    heard = broker.listen()
    run = start(*RUN, "--model", model, *words(flags))
    preview = Preview(run, port)
    heard.until("coralseg/wall/status", "online")
    heard.until("coralseg/wall/drive/zones/gate", state="occupied")
    heard.until("coralseg/wall/yard/health", state="reconnecting")
    assert_routes(preview)
    assert_metrics(preview)
    assert_events(preview)
    assert_topics(broker.listen())  # a late listener hears only what is retained
    run.terminate()
    assert run.wait(30) == 0
    heard.until("coralseg/wall/status", "offline")
    heard.until("coralseg/wall/drive/zones/gate", state="unknown", coverage=None)


def assert_routes(preview):
    gate = {"state": "occupied", "coverage": Between(0.1, 0.5), "count": 1}
    door = {"state": "clear", "coverage": 0, "count": 0}
    classes = ["background", "cat", "dog", "fox"]
    assert_has(
        json.load(preview.get("/cameras.json")),
        [
            {
                "name": "drive",
                "state": ANY,
                "problem": ANY,
                "fps": AMOUNT,
                "classes": classes,
                "zones": [{"name": "gate", **gate}, {"name": "back door", **door}],
            },
            {
                "name": "yard",
                "state": "reconnecting",
                "classes": classes,
                "zones": [{"name": "shed", "state": "unknown", "coverage": None}],
            },
        ],
    )
    assert_has(
        json.load(preview.fresh("/result.json")),
        {
            "camera": "drive",
            "obscured": False,
            "zones": {"gate": gate, "back door": door},
            "instances": [{"label": "cat", "score": 0.9}, {"label": "dog", "score": 0.5}],
        },
    )
    for route in ("/snapshot.jpg", "/mask.png", "/result.json", "/healthz"):
        assert preview.fresh(f"{route}?camera=drive")
        assert preview.get(f"{route}?camera=yard").status == 503
        assert preview.get(f"{route}?camera=other").status == 404
    assert preview.get("/stream.mjpg?camera=yard").status == 200
    assert preview.get("/healthz").status == 503
    for route in ("/cameras.json", "/events.json", "/event.jpg"):
        assert preview.get(route, None).status == 401


def assert_metrics(preview):
    samples = preview.metrics()
    gauges = "obscured zone_state zone_coverage_ratio zone_instances tpu_up"
    assert_has(samples, {f"TYPE coralseg_{name}": "gauge" for name in words(gauges)})
    assert_has(
        samples,
        {
            "coralseg_frames_total{camera=drive}": Between(1),
            "coralseg_frames_total{camera=yard}": 0,
            "coralseg_drops_total{camera=drive}": AMOUNT,
            "coralseg_camera_restarts_total{camera=drive}": 0,
            "coralseg_result_age_seconds{camera=yard}": AMOUNT,
            "coralseg_viewers{camera=drive}": 0,
            "coralseg_device{camera=drive,device=cpu}": 0,
            "coralseg_stage_seconds_count{camera=drive,stage=host}": Between(1),
            "coralseg_obscured{camera=drive}": 0,
            "coralseg_zone_state{camera=drive,state=occupied,zone=gate}": 1,
            "coralseg_zone_state{camera=drive,state=clear,zone=gate}": 0,
            "coralseg_zone_state{camera=drive,state=unknown,zone=gate}": 0,
            "coralseg_zone_state{camera=yard,state=unknown,zone=shed}": 1,
            "coralseg_zone_coverage_ratio{camera=drive,zone=gate}": Between(0.1, 0.5),
            "coralseg_zone_instances{camera=drive,zone=gate}": 1,
            "coralseg_tpu_restarts_total": 0,
            "coralseg_tpu_up{number=0,tpu=usb:0}": 1,
            "coralseg_tpu_frames_total{number=0,tpu=usb:0}": Between(1),
            "coralseg_tpu_losses_total{number=0,tpu=usb:0}": 0,
        },
    )
    assert "coralseg_zone_coverage_ratio{camera=yard,zone=shed}" not in samples


def assert_events(preview):
    def listed():
        events = json.load(preview.get("/events.json"))
        return any(event["zone"] == "gate" for event in events) and events

    events = wait_for(listed)
    assert_has(
        events[-2:],
        [
            {"id": "00000002_20261229T065140Z_porch_T-r-1_fd46ea44", "camera": "porch", "zone": "Tür 1", "time": 1798527100.865, "coverage": 1},
            {"id": "00000001_20261229T065140Z_porch_step_af9c2753", "camera": "porch", "zone": "step", "time": 1798527100.864, "coverage": 1},
        ],
    )  # fmt: skip
    for path in OLD_EVENTS.iterdir():
        assert Path("events", path.name).read_bytes() == path.read_bytes()
    for path in OLD_EVENTS.glob("*.jpg"):
        assert preview.get(f"/event.jpg?id={path.stem}").read() == path.read_bytes()
    assert preview.get("/event.jpg?id=other").status == 404

    name = next(event["id"] for event in events if event["zone"] == "gate")
    assert re.fullmatch(EVENT_ID % "drive_gate", name) and int(name[:8]) > 2
    assert_has(
        json.loads(Path(f"events/{name}.json").read_text()),
        {
            "id": name,
            "camera": "drive",
            "zone": "gate",
            "time": approx(time.time(), abs=120),
            "state": "occupied",
            "coverage": Between(0.1, 0.5),
            "count": 1,
            "snapshot": f"{name}.jpg",
            "frame": {"camera": "drive", "device": "edgetpu", "zones": {"gate": {"count": 1}}},
        },
    )
    small = Image.open(io.BytesIO(preview.get(f"/event.jpg?id={name}&small").read()))
    assert small.format == "JPEG" and small.width < Image.open(f"events/{name}.jpg").width


def assert_topics(heard):
    now, status = approx(time.time(), abs=120), "coralseg/wall/status"
    gate, health = "coralseg/wall/drive/zones/gate", "coralseg/wall/drive/health"
    device = {"identifiers": ["coralseg/wall/drive"], "name": "wall drive", "model": "coralseg"}
    of_gate = {
        "state_topic": gate,
        "device": device,
        "availability": [{"topic": status}, {"topic": gate}],
        "availability_mode": "all",
    }
    expected = {
        status: "online",
        gate: {"state": "occupied", "coverage": Between(0.1, 0.5), "count": 1, "time": now},
        "coralseg/wall/drive/zones/back door": {"state": "clear", "coverage": 0, "time": now},
        "coralseg/wall/yard/zones/shed": {"state": "unknown", "coverage": None, "time": now},
        health: {"state": ANY, "problem": ANY, "device": "edgetpu", "fps": AMOUNT},
        "homeassistant/binary_sensor/coralseg_wall/drive_gate_occupancy/config": {
            "name": "gate occupancy",
            "unique_id": "coralseg_wall_drive_gate_occupancy",
            "device_class": "occupancy",
            **of_gate,
        },
        "homeassistant/sensor/coralseg_wall/drive_gate_coverage/config": {
            "name": "gate coverage",
            "unique_id": "coralseg_wall_drive_gate_coverage",
            "unit_of_measurement": "%",
            "state_class": "measurement",
            **of_gate,
        },
        "homeassistant/sensor/coralseg_wall/drive_health/config": {
            "name": "health",
            "unique_id": "coralseg_wall_drive_health",
            "state_topic": health,
            "json_attributes_topic": health,
            "device": device,
        },
        "homeassistant/binary_sensor/coralseg_wall/drive_back_door_occupancy_8041904c/config": {
            "unique_id": "coralseg_wall_drive_back_door_occupancy_8041904c"
        },
    }
    wait_for(lambda: expected.keys() <= heard.now.keys())
    assert_has(heard.now, expected)
