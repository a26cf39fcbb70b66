"""--mqtt, against a real mosquitto."""

import re
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from mosquitto import PASSWORD, USER, Mosquitto
from support import RUN, call, core_of, run_of, save_video, scene, wait_for

from coralseg_runtime import Feed, Segmenter, Zone
from coralseg_runtime.core.stream.attachment import Attachment
from coralseg_runtime.features.mqtt import outboxes
from coralseg_runtime.features.mqtt.broker import Broker
from coralseg_runtime.features.mqtt.home_assistant import discovery
from coralseg_runtime.features.mqtt.publisher import Mqtt
from coralseg_runtime.features.mqtt.topics import Topics

STATUS, HEALTH, GATE = (f"coralseg/n/{end}" for end in ("status", "a/health", "a/zones/gate"))
LINE = "coralseg/n/a/lines/door"
OCCUPANCY = "homeassistant/binary_sensor/coralseg_n/a_gate_occupancy/config"
RED, GREEN = 0, 1


@pytest.fixture
def broker(tmp_path, request):
    broker = Mosquitto(tmp_path / "broker", tls="tls" in request.node.name)
    yield broker
    broker.stop()


@pytest.fixture
def publisher(colors):
    """Starts a camera `a` with a zone for green, whose `show` puts one frame through."""
    with Segmenter(colors.plain) as segmenter, ExitStack() as stack:

        def publisher(url, ca=None, zone="gate", max_age_s=1000):
            feed = Feed()
            zones = [Zone(zone, "green", hold_s=0, max_age_s=max_age_s)]
            stream = segmenter.stream(feed, name="a", zones=zones)
            core = core_of(stream)
            sink = Mqtt(run_of(stream, mqtt=url, mqtt_ca=ca and str(ca), node="n"))
            sink.open([core])
            stack.callback(sink.close)
            stack.enter_context(Attachment(core, sink.cameras[0]))

            def show(picture):
                feed.push(picture)
                assert stream.poll(30)

            sink.show, sink.stream = show, stream
            return sink

        yield publisher


def test_every_change_is_published_and_figures_only_now_and_then(broker, publisher, monkeypatch):
    monkeypatch.setattr(outboxes, "_FIGURES_S", 1000)
    heard, sink = broker.listen(), publisher(broker.url)
    heard.until(STATUS, "online")
    assert heard.messages[-1][0] == STATUS and heard.now[GATE]["coverage"] is None
    half = scene(GREEN)
    half[:, :32] = scene(RED)[:, :32]
    for picture in (scene(RED), scene(GREEN), half, scene(GREEN), scene(RED), scene(GREEN)):
        sink.show(picture)
    wait_for(lambda: len(heard.of(GATE)) >= 5)
    assert [m["state"] for m in heard.of(GATE)] == ["unknown", *["clear", "occupied"] * 2]
    assert set(heard.now[GATE]) == {"state", "coverage", "time"}
    assert set(heard.until(HEALTH, device="cpu")) == {"state", "problem", "device", "fps"}
    monkeypatch.setattr(outboxes, "_FIGURES_S", 0)
    sink.show(half)
    wait_for(lambda: heard.now[GATE]["coverage"] == pytest.approx(0.5, abs=0.05))
    sink.close()
    heard.until(STATUS, "offline")
    later = broker.listen()
    assert later.until(GATE, state="unknown") and later.until(HEALTH, state="closed")


def test_a_blind_camera_turns_unknown_without_a_result(broker, publisher):
    heard, sink = broker.listen(), publisher(broker.url, max_age_s=0.7)
    heard.until(STATUS, "online")
    wait_for(lambda: sink.show(scene(RED)) or heard.now[GATE]["state"] == "clear")
    heard.until(GATE, state="unknown", coverage=None)
    heard.until(HEALTH, state="stale")


def test_an_absent_or_restarted_broker_gets_the_present_state(broker, publisher):
    broker.stop()
    sink = publisher(broker.url)
    for color, state in ((GREEN, "occupied"), (RED, "clear")):
        wait_for(lambda: "MQTT broker 127.0.0.1" in (sink.stream.health.problem or ""))
        for shown in (RED, GREEN, RED, color):
            sink.show(scene(shown))
        broker.start()
        heard = broker.listen()
        heard.until(STATUS, "online")
        assert heard.until(OCCUPANCY) and heard.until(HEALTH, problem=None) and heard.until(GATE)
        assert {message["state"] for message in heard.of(GATE)} == {state}
        broker.stop()


def test_a_frozen_broker_holds_up_no_frame_and_builds_no_backlog(broker, publisher):
    heard, sink = broker.listen(), publisher(broker.url)
    heard.until(STATUS, "online")
    broker.process.send_signal(signal.SIGSTOP)
    for color in (RED, GREEN) * 150:
        sink.show(scene(color))
    sink.show(scene(RED)[:1, :1].repeat(64, 0).repeat(64, 1))  # featureless, so unknown
    broker.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(heard.of(GATE)) > 1 and heard.now[GATE]["state"] == "unknown")
    assert len(heard.of(GATE)) < 60


def test_a_removed_zone_is_taken_off_the_broker_before_online(broker, publisher):
    heard, old = broker.listen(), publisher(broker.url)
    foreign = ["coralseg/n2/a/zones/gate", OCCUPANCY.replace("_n/", "_n2/"), "coralseg/n/notes"]
    for topic in foreign:
        heard.publish(topic, "mine", retain=True)
    heard.until(STATUS, "online")
    old.close()
    heard.until(STATUS, "offline")
    heard.publish(LINE, "old", retain=True)
    publisher(broker.url, zone="porch")
    for topic in (GATE, LINE, OCCUPANCY, "homeassistant/sensor/coralseg_n/a_gate_coverage/config"):
        heard.until(topic, "")
    assert heard.until(OCCUPANCY.replace("gate", "porch")) and "" not in heard.of(HEALTH)
    assert [topic for topic, value in heard.messages if value == ""][-2:] == [GATE, LINE]
    assert [heard.now[topic] for topic in foreign] == ["mine"] * 3
    wait_for(lambda: heard.of(STATUS) == ["online", "offline", "online"])
    order = [message for message in heard.messages if message[0] == STATUS or message[1] == ""]
    assert order[-1] == (STATUS, "online")  # or the old zone would flash "on"


def test_it_answers_home_assistants_restart_and_a_late_last_will(broker, publisher, caplog):
    heard = broker.listen()
    publisher(broker.url)
    heard.until(STATUS, "online")
    heard.publish("homeassistant/status", "online")
    wait_for(lambda: len(heard.of(OCCUPANCY)) == len(heard.of(STATUS)) == 2)
    heard.publish(STATUS, "offline", retain=True)
    wait_for(lambda: heard.of(STATUS)[2:] == ["offline", "online"])
    assert not caplog.text


def test_two_runs_as_one_node_are_warned_of_and_keep_their_topics(broker, publisher, caplog):
    heard = broker.listen()
    publisher(broker.url)
    heard.until(STATUS, "online")
    second = publisher(broker.url, zone="porch")
    wait_for(lambda: "Give each its own --node" in caplog.text)
    second.close()
    wait_for(lambda: "offline" in heard.of(STATUS))
    assert "" not in heard.of(GATE) + heard.of(OCCUPANCY)


def test_discovery_has_valid_distinct_ids_whatever_the_names():
    names = ["a", "a b", "a_b", "a-b", "b", "门", "窗", "{{ 1 }}'\""]
    cameras = [discovery(Topics("my.host"), camera, names, names, True, True) for camera in names]
    messages = [message for camera in cameras for message in camera.items()]
    assert len(dict(messages)) == len(names) * (3 + 5 * len(names))
    for topic, _ in messages:
        assert re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.ASCII)
    assert len({re.search(r'"unique_id": "(.*?)"', text)[1] for _, text in messages}) == len(
        messages
    )


def test_password_and_tls(broker, publisher, caplog):
    def problem(*arguments):
        sink = publisher(*arguments)
        text = wait_for(lambda: sink.stream.health.problem)
        sink.close()
        return text

    heard, login, ca = broker.listen(), f"{USER}:{PASSWORD}@", broker.certificate
    assert "Check the user" in problem(f"mqtt://{USER}:x{PASSWORD}@127.0.0.1:{broker.guarded_port}")
    assert "--mqtt-ca" in problem(f"mqtts://{login}localhost:{broker.tls_port}")
    assert "mismatch" in problem(f"mqtts://{login}127.0.0.1:{broker.tls_port}", ca)
    assert "mqtts://" in problem(f"mqtt://{login}localhost:{broker.tls_port}")
    assert not heard.messages
    publisher(f"mqtts://{login}localhost:{broker.tls_port}", ca)
    heard.until(STATUS, "online")
    assert PASSWORD not in caplog.text and "refused us" in caplog.text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("broker", ("broker", 1883, None, None, False)),
        ("mqtts://me:a%40b@[::1]/", ("::1", 8883, "me", "a@b", True)),
        ("mqtt://me@mail.org:p@ss@10.0.0.2:99", ("10.0.0.2", 99, "me@mail.org", "p@ss", False)),
    ],
)
def test_addresses(url, expected):
    assert Broker.at(url) == Broker(*expected)


def test_a_killed_run_goes_offline_and_its_password_is_in_no_log(broker, run, start, monkeypatch):
    monkeypatch.setenv("CORALSEG_MQTT", f"mqtt://{USER}:{PASSWORD}@127.0.0.1:{broker.guarded_port}")
    heard, process = broker.listen(), start(*run, "--demo", "--fps", 5, "--node", "n", "--verbose")
    heard.until("coralseg/n/default/health", state="running")
    process.kill()
    heard.until(STATUS, "offline")
    assert PASSWORD not in process.err + process.out and "Preview" not in process.err


def test_a_trial_on_a_recording_leaves_the_real_cameras_topics(broker, colors):
    heard = broker.listen()
    heard.publish(GATE, "real", retain=True)
    save_video("clip.avi", [scene(GREEN)] * 200)
    Path("c.yaml").write_text("node: n\ncameras: {a: {source: 0, zones: {gate: {classes: green}}}}")
    call(
        *RUN,
        "--model",
        colors.plain,
        "--config",
        "c.yaml",
        "--input",
        "clip.avi",
        "--mqtt",
        broker.url,
    )
    heard.until(STATUS, "offline")
    assert "occupied" in [
        message["state"] for message in heard.of(GATE.replace("/a/", "/default/"))
    ]
    assert heard.of(GATE) == ["real"]
