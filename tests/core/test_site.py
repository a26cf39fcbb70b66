"""`Site`: a whole run from Python, and how it follows its config file."""

import json
import os
import threading
from pathlib import Path

import pytest
from mosquitto import Mosquitto
from support import RUN, records, run_script, save_video, scene, wait_for

from coralseg_runtime import OutputError, Site, SourceError, UsageError

RED, GREEN = 0, 1
GATE = {"gate": {"classes": ["green"], "hold_s": 0}}
LIVE = "source: demo\nsize: 64x48\nfps: 10\nzones:\n"
SLOW = "  slow: {classes: blue, above: 0.99, hold_s: 0.5, max_age_s: 100}\n"


def save(text):
    """As an editor does."""
    Path("new").write_text(text)
    os.replace("new", "c.yaml")


def states(events):
    return [event.kind for event in events if event.kind in ("occupied", "clear", "unknown")]


@pytest.mark.parametrize("form", ["dict", "file"])
def test_it_does_what_the_command_does(colors, capfd, form):
    save_video("v.avi", [scene(color) for color in (RED, GREEN, GREEN, RED)])
    cameras = {"a": {"source": Path("v.avi"), "masks": "m"}, "b": {"source": "v.avi"}}
    config = {"model": colors.plain, "events": "e", "zones": GATE, "cameras": cameras}
    Path("c.yaml").write_text(json.dumps(config, default=str))
    events = []
    with Site(config if form == "dict" else "c.yaml", on_event=events.append) as site:
        site.wait()
        assert list(site.streams) == ["a", "b"] and site.streams["a"].health.state == "finished"
        assert len(os.listdir("m")) == len(os.listdir("e")) == 4
        for name in "ab":
            own = [event for event in events if event.camera == name]
            assert states(own) == ["clear", "occupied", "clear"]
    occupied = next(event for event in events if event.kind == "occupied")
    assert (occupied.name, occupied.result.frame.sequence) == ("gate", 1)
    assert capfd.readouterr().out == ""


def test_without_outputs_it_shows_nothing(colors, caplog):
    caplog.set_level("INFO", "coralseg")
    with Site({"model": colors.plain, "demo": True}) as site:
        assert site.streams["default"].latest(60, 30).camera == "default"
    assert "Preview" not in caplog.text and site.streams["default"].health.state == "closed"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"demo": True, "modle": "x"}, "The config, modle: there is no such key"),
        ({"demo": True, "zones": {"z": {"classes": {"a"}}}}, "holds a set"),
        (["demo"], "path or a dict"),
    ],
)
def test_a_wrong_dict_is_named(config, message):
    with pytest.raises(UsageError, match=message):
        Site(config)


def test_a_site_that_cannot_start_leaves_nothing_behind(colors):
    before = set(threading.enumerate())
    with pytest.raises(SourceError):
        Site({"model": colors.plain, "source": "/dev/video63", "serve": 0})
    wait_for(lambda: set(threading.enumerate()) <= before)


def test_an_output_that_fails_is_raised_and_blinds_the_zones(colors):
    video = save_video("v.avi", [scene(RED)] * 3)
    config = {"model": colors.plain, "input": video, "jsonl": "/dev/full", "zones": GATE}
    with Site(config) as site:
        with pytest.raises(OutputError, match="/dev/full"):
            site.wait()
        assert site.streams["default"].zones["gate"].state == "unknown"


def test_on_event_may_close_the_site(colors):
    ready, cameras = threading.Event(), {"a": None, "b": None}
    config = {"model": colors.plain, "source": "demo", "zones": GATE, "cameras": cameras}
    with Site(config, on_event=lambda _: ready.wait(30) and site.close()) as site:
        ready.set()
        site.wait()
        assert site.streams["b"].health.state == "closed"


def test_a_stalled_output_is_a_problem_and_hides_no_event(colors, tmp_path):
    os.mkfifo("pipe")  # which nobody opens
    broker = Mosquitto(tmp_path / "broker")
    zones = {"gate": {"classes": "red", "above": 0, "hold_s": 0, "max_age_s": 100}}
    config = {"model": colors.plain, "demo": True, "size": "64x48", "zones": zones, "node": "n"}
    config.update(jsonl="pipe", events="e", mqtt=broker.url)
    try:
        heard = broker.listen()
        with Site(config) as site:
            stream = site.streams["default"]
            assert "JSON lines is stalled" in wait_for(lambda: stream.health.problem)
            heard.until("coralseg/n/default/zones/gate", state="occupied")
            wait_for(lambda: list(Path("e").glob("*.json")))
    finally:
        os.close(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK))
        broker.stop()


def test_a_saved_file_changes_the_zones_and_leaves_the_rest(colors, caplog):
    head, events = f"model: {colors.plain}\n{LIVE}", []
    save(head + SLOW + "  old: {classes: red}\n")
    with Site("c.yaml", on_event=events.append) as site:
        stream = site.streams["default"]
        wait_for(lambda: stream.zones["slow"].state == "clear")
        save(head + SLOW + "  new: {classes: red, above: 0}\n")
        wait_for(lambda: "new" in stream.zones and stream.zones["new"].state == "occupied")
        assert list(stream.zones) == ["slow", "new"] and stream.health.camera_restarts == 0
        wait_for(lambda: "no longer watches old." in caplog.text)

        for wrong in ("  new: {classes: [red", "  new: {classes: rde}"):
            save(head + SLOW + wrong)
            with pytest.raises(UsageError, match=r"c\.yaml, line 7"):
                site.reload()
            assert "The old settings stay" in stream.health.problem
        save("")
        wait_for(lambda: "is empty" in caplog.text)
        assert list(stream.zones) == ["slow", "new"]

        save(head + SLOW + "token: hunter2\nrotate: 90\n")
        wait_for(lambda: "needs a restart to change rotate, token" in stream.health.problem)
        assert list(stream.zones) == ["slow"] and "hunter2" not in caplog.text
        save(head + SLOW)
        wait_for(lambda: not stream.health.problem)
    assert states(event for event in events if event.name == "slow") == ["clear"]


def test_the_command_and_its_broker_follow_the_file(colors, start, tmp_path):
    broker = Mosquitto(tmp_path / "broker")
    head = f"model: {colors.plain}\nmqtt: {broker.url}\nnode: n\njsonl: '-'\n{LIVE}"
    sensor = "homeassistant/binary_sensor/coralseg_n/default_{}_occupancy/config".format
    try:
        save(head + SLOW + "  old: {classes: red}\n")
        heard, process = broker.listen(), start(*RUN, "--config", "c.yaml")
        heard.until("coralseg/n/default/zones/slow", state="clear")
        save(head + SLOW + "  new: {classes: red, above: 0}\n")
        heard.until("coralseg/n/default/zones/new", state="occupied")
        assert heard.until(sensor("new"))
        heard.until(sensor("old"), "")
        heard.until("coralseg/n/default/zones/old", "")
        assert heard.now["coralseg/n/default/zones/slow"]["state"] == "clear"
        process.stop()
        assert list(records(process.out)[-1]["zones"]) == ["slow", "new"]
    finally:
        broker.stop()


def test_the_file_is_followed_when_the_program_changes_its_folder(colors):
    save(f"model: {colors.plain}\n{LIVE}")
    with Site("c.yaml") as site:
        save(f"model: {colors.plain}\n{LIVE}{SLOW}")
        os.chdir("models")
        site.reload()
        assert list(site.streams["default"].zones) == ["slow"]


def test_json_lines_that_skip_results_skip_no_event(colors):
    os.mkfifo("pipe")  # which holds up the first line
    zone = {"classes": "red", "above": 0, "hold_s": 0, "max_age_s": 100}
    config = {"model": colors.plain, "demo": True, "size": "64x48", "jsonl": "pipe"}
    with Site(config) as site:
        stream = site.streams["default"]
        wait_for(lambda: "is stalled" in (stream.health.problem or ""))
        config["zones"] = {"new": zone}
        site.reload()
        wait_for(lambda: stream.zones["new"].state == "occupied")
        stream.poll(30), stream.poll(30)
        with open("pipe") as pipe:
            _, line = pipe.readline(), json.loads(pipe.readline())
            site.close()
    assert "occupied" in [event["kind"] for event in line["events"]]


@pytest.mark.one_stack
def test_it_splits_its_video_after_the_main_thread_has_ended(colors):
    code = """
import glob, threading, coralseg_runtime
config = {"model": sys.argv[1], "demo": True, "size": "64x48", "output": "v.mp4", "split": 1}
site = coralseg_runtime.Site(config)
def watch():
    for _ in site.streams["default"]:
        if len(glob.glob("v-*.mp4")) > 1:
            site.close()
threading.Thread(target=watch).start()
"""
    run_script(code, colors.plain)
    assert len(list(Path().glob("v-*.mp4"))) > 1
