"""Events, snapshots, counts and lines over MQTT, against a real mosquitto."""

import json
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest
from mosquitto import Mosquitto
from support import core_of, reload, run_of, save_video, scene, wait_for
from tiny_yolo import Box, save_yolo

from coralseg_runtime import Feed, Line, Site, Zone
from coralseg_runtime.core.stream.attachment import Attachment
from coralseg_runtime.features.mqtt import outboxes, publisher
from coralseg_runtime.features.mqtt.broker import Message
from coralseg_runtime.features.zones.zone import ZoneStatus

STATUS = "coralseg/n/status"
EVENTS, SNAPSHOT, GATE, DOOR = (
    f"coralseg/n/default/{end}" for end in ("events", "snapshot", "zones/gate", "lines/door")
)
RED, GREEN = 0, 1
VISIT = ["occupied", "arrived", "clear", "departed"]


def entity(component, name):
    return f"homeassistant/{component}/coralseg_n/default_{name}/config"


def kinds(heard):
    return [event["kind"] for event in heard.of(EVENTS)]


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def pictures_at_arrivals(heard):
    """What Home Assistant's image holds as each arrival comes."""
    pictures, newest = [], None
    for topic, value in list(heard.messages):
        newest = value if topic == SNAPSHOT else newest
        if topic == EVENTS and value["kind"] == "arrived":
            pictures.append(newest)
    return pictures


@pytest.fixture
def broker(tmp_path):
    broker = Mosquitto(tmp_path / "broker")
    yield broker
    broker.stop()


@pytest.fixture
def camera(broker, segmenter):
    """Online, with a clear zone for green. `visit` shows green in a picture of that width."""
    feed, zones = Feed(), [Zone("gate", "green", hold_s=0, max_age_s=1000)]
    stream = segmenter.stream(feed, zones=zones)
    core, heard = core_of(stream), broker.listen()
    sink = publisher.Mqtt(run_of(stream, mqtt=broker.url, node="n", mqtt_snapshots=True))
    sink.open([core])

    def show(*pictures):
        for picture in pictures:
            feed.push(picture)
            assert stream.poll(30)

    with ExitStack() as stack:
        stack.callback(sink.close)
        sink.attachment = stack.enter_context(Attachment(core, sink.cameras[0]))
        sink.show, sink.stream, sink.heard = show, stream, heard
        sink.visit = lambda width: show(scene(GREEN, 48, width), scene(RED))
        heard.until(STATUS, "online")
        show(scene(RED))
        heard.until(EVENTS, kind="clear")
        yield sink


def run_on(broker, model, pictures, **config):
    source = str(save_video("clip.avi", pictures, 5))
    with Site({"model": model, "source": source, "mqtt": broker.url, "node": "n", **config}) as s:
        s.wait()


def held_by(broker):
    later = broker.listen()
    later.publish("done", "yes")
    later.until("done", "yes")
    return later.now


def test_every_event_of_a_recording_follows_the_picture_that_was_saved(broker, colors):
    heard, zones = broker.listen(), {"gate": {"classes": "green", "hold_s": 0}}
    pictures = [p for n in range(40) for p in (scene(RED), np.roll(scene(GREEN), n, 1) - n)]
    run_on(
        broker, colors.plain, [*pictures, scene(RED)], zones=zones, events="e", mqtt_snapshots=True
    )
    heard.until(STATUS, "offline")
    assert kinds(heard) == ["clear", *VISIT * 40]
    saved = [path.read_bytes() for path in sorted(Path("e").glob("*.jpg"))]
    assert pictures_at_arrivals(heard) == heard.of(SNAPSHOT) == saved and len(set(saved)) == 40
    told = [topic for topic, _ in heard.messages if topic in (EVENTS, SNAPSHOT)]
    assert told[:4] == [EVENTS, SNAPSHOT, EVENTS, EVENTS]  # also before "occupied"
    assert heard.of(EVENTS)[2] == {
        **{"kind": "arrived", "camera": "default", "name": "gate", "label": "green"},
        **{"track_id": None, "time": pytest.approx(time.time(), abs=120)},
    }
    later = broker.listen()
    later.publish("done", "yes")
    later.until("done", "yes")
    assert later.of(SNAPSHOT) == saved[-1:] and not later.of(EVENTS)
    assert later.now[entity("image", "snapshot")]["image_topic"] == SNAPSHOT
    assert "availability" not in later.now[entity("event", "events")]
    assert entity("sensor", "gate_count") not in later.now  # a semantic model has none


def test_a_snapshot_needs_no_folder_and_holds_to_blur(broker, colors):
    heard, picture = broker.listen(), scene(GREEN, 240, 320)
    picture[:, ::4, GREEN] = 150
    for blur in ([], ["green"]):
        zones = {"gate": {"classes": "green"}}
        run_on(
            broker,
            colors.plain,
            [picture] * 2,
            zones=zones,
            blur=blur,
            opacity=0,
            mqtt_snapshots=True,
        )
    wait_for(lambda: len(heard.of(SNAPSHOT)) == 3)  # the sharp one is removed in between
    sharp, blurred = (decoded(p)[120:200, 150:280, GREEN].std() for p in heard.of(SNAPSHOT)[::2])
    assert blurred < sharp / 5


def test_no_picture_leaves_unless_it_is_asked_for(broker, colors):
    heard, zones = broker.listen(), {"gate": {"classes": "green", "hold_s": 0}}
    run_on(broker, colors.plain, [scene(RED), scene(GREEN), scene(RED)], zones=zones, events="e")
    heard.until(STATUS, "offline")
    assert kinds(heard) == ["clear", *VISIT] and list(Path("e").glob("*.jpg"))
    assert not [topic for topic in heard.now if "snapshot" in topic]


@pytest.mark.parametrize("status", ["offline", "online"])  # the second after a power cut
@pytest.mark.parametrize(
    ("change", "stays"),
    [
        ({}, True),
        ({"blur": ["Green", 2], "opacity": 1}, True),
        ({"blur": ["green"]}, False),
        ({"blur": ["red", "green", "blue"]}, False),
        ({"blur": []}, False),
        ({"mqtt_snapshots": False}, False),
        ({"mqtt_snapshots": False, "zones": {}}, False),
    ],
    ids=str,
)
def test_a_run_removes_the_picture_that_it_would_not_send(broker, colors, status, change, stays):
    zones = {"gate": {"classes": "green"}}
    config = {"zones": zones, "blur": ["blue", "green"], "mqtt_snapshots": True}
    run_on(broker, colors.plain, [scene(GREEN)] * 2, **config)
    picture = held_by(broker)[SNAPSHOT]
    broker.listen().publish(STATUS, status, retain=True)
    run_on(broker, colors.plain, [scene(RED)] * 2, **{**config, **change})
    assert held_by(broker).get(SNAPSHOT) == (picture if stays else None)


@pytest.mark.parametrize("snapshots", [False, True])
def test_an_earlier_releases_picture_is_removed(broker, colors, snapshots):
    """It does not say how it was blurred."""
    heard, zones = broker.listen(), {"gate": {"classes": "green"}}
    heard.publish(SNAPSHOT, cv2.imencode(".jpg", scene(GREEN))[1].tobytes(), retain=True)
    heard.publish(entity("image", "snapshot"), "{}", retain=True)
    run_on(broker, colors.plain, [scene(RED)] * 2, zones=zones, mqtt_snapshots=snapshots)
    held = held_by(broker)
    assert SNAPSHOT not in held and (entity("image", "snapshot") in held) == snapshots


def test_an_instance_models_zone_has_a_count(broker):
    heard, model = broker.listen(), save_yolo("y.tflite", [Box((0.1, 0.1, 0.4, 0.9), 0.9, 0)])
    run_on(broker, str(model), [scene(RED)] * 2, zones={"gate": {"classes": 1}})
    heard.until(STATUS, "offline")
    assert heard.now[entity("sensor", "gate_count")]["state_topic"] == GATE
    assert 1 in [message.get("count") for message in heard.of(GATE)]


def test_a_count_that_lasts_one_frame_is_published(camera):
    """Also one that leaves the state as it was, which a tiny model cannot be made to give."""
    zone = camera.stream.zones["gate"].zone
    for count in (1, 2, 1):
        camera.cameras[0]._report_zone(ZoneStatus(zone, "occupied", 0.5, count))
    wait_for(lambda: [m["count"] for m in camera.heard.of(GATE) if "count" in m] == [1, 2, 1])


def test_lines_are_counted_and_follow_the_config(broker, camera):
    heard = camera.heard
    door = Line("door", "green", points=[(0.5, 0), (0.5, 1)])
    reload(camera.stream, zones=[], lines=[door])
    began = heard.until(DOOR, **{"in": 0, "out": 0})["since"]
    assert heard.until(entity("sensor", "door_in"), state_topic=DOOR, state_class="total")
    heard.until(entity("image", "snapshot"), "")
    for left in range(10, 140, 6):
        picture = scene(RED, 96, 192)
        picture[20:80, left : left + 40] = scene(GREEN, 60, 40)
        camera.show(picture)
    assert heard.until(EVENTS, kind="in", name="door", label="green")["track_id"]
    broker.listen().until(DOOR, since=began, **{"in": 1, "out": 0})
    reload(camera.stream, zones=[], lines=[])
    for topic in (DOOR, entity("sensor", "door_out"), entity("event", "events")):
        heard.until(topic, "")
    camera.show(scene(RED))
    reload(camera.stream, zones=[], lines=[door])
    assert heard.until(DOOR, **{"in": 0})["since"] > began


def test_a_frozen_broker_gets_every_event_and_brief_state(broker, camera):
    heard = camera.heard
    broker.process.send_signal(signal.SIGSTOP)
    for width in range(64, 71):
        camera.visit(width)
    broker.process.send_signal(signal.SIGCONT)
    wait_for(lambda: kinds(heard) == ["clear", *VISIT * 7])
    assert [decoded(each).shape[1] for each in pictures_at_arrivals(heard)] == [*range(64, 71)]
    wait_for(lambda: [message["state"] for message in heard.of(GATE)].count("occupied") == 7)


def test_events_outlast_an_outage_and_wait_for_home_assistant(broker, camera, monkeypatch):
    monkeypatch.setattr(publisher, "_RETURN_S", 1000)
    camera.visit(64)
    camera.heard.until(EVENTS, kind="departed")
    wait_for(lambda: not camera._events)
    broker.process.send_signal(signal.SIGSTOP)
    camera.visit(70)  # sent, and never confirmed
    broker.stop()
    wait_for(lambda: camera.stream.health.problem)
    camera.visit(80)
    broker.start()
    wait_for(lambda: not camera.stream.health.problem)
    heard = broker.listen()
    heard.until(STATUS, "online")
    assert decoded(wait_for(lambda: heard.now.get(SNAPSHOT))).shape[1] == 64 and not kinds(heard)
    heard.publish("homeassistant/status", "online")
    wait_for(lambda: kinds(heard) == VISIT * 2)
    assert [decoded(each).shape[1] for each in pictures_at_arrivals(heard)] == [70, 80]


def test_a_picture_too_large_for_the_broker_does_not_block_its_event(
    broker, camera, monkeypatch, caplog
):
    monkeypatch.setattr(publisher, "_RETURN_S", 0)
    broker.stop()
    broker.start("max_packet_size 3000")
    heard = broker.listen()
    heard.until(STATUS, "online")
    camera.visit(1000)
    wait_for(lambda: kinds(heard) == VISIT)
    assert pictures_at_arrivals(heard) == [b""] and "Raise the broker's limit" in caplog.text


def test_events_that_a_stop_leaves_unsent_are_warned_of(broker, camera, caplog):
    wait_for(lambda: not camera._events)
    broker.stop()
    camera.visit(64)
    camera.attachment.close()
    camera.close()
    assert "4 events did not reach the MQTT broker" in caplog.text


def test_a_long_outage_costs_old_pictures_first_and_then_old_events(monkeypatch, caplog):
    outbox, picture, sent = outboxes.EventOutbox(), Message(SNAPSHOT, bytes(1_000_000)), []
    monkeypatch.setattr(outboxes, "_MOST_FRAMES", 100)
    for number in range(103):
        outbox.put(picture, [Message(EVENTS, json.dumps(number), False)])
    while outbox:
        sent += outbox.next_batch()
        outbox.confirm()
    assert [int(message.payload) for message in sent[1::2]] == [*range(3, 103)]
    assert [bool(message.payload) for message in sent[::2]] == [False] * 84 + [True] * 16
    monkeypatch.setattr(outboxes, "_LONGEST_WAIT_S", -1)
    outbox.put(picture, sent[-1:])
    assert not outbox.next_batch()
    assert "for 3 events" in caplog.text and "for 1 events" in caplog.text
