"""The preview's page, in Chromium."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
from preview_support import (
    HOSTILE,
    Relay,
    Server,
    StoredEvents,
    chromium,
    previewing,
    speckled,
    watching,
)
from pytest import approx
from support import RUN, free_port, save_video, scene, wait_for

from coralseg_runtime import Segmenter, Zone
from coralseg_runtime.app.configuration import Configuration
from coralseg_runtime.sinks.preview import viewers

pytestmark = pytest.mark.one_stack

PHONE, LANDSCAPE = (360, 740), (740, 340)
RED, GREEN, BLUE = (approx(tuple(color), abs=12) for color in (40 + 180 * np.eye(3)).tolist())


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    browser.driver.get("about:blank")
    log = browser.driver.get_log("browser")
    assert not [entry for entry in log if entry["source"] != "network"]


def test_a_run_with_its_faults(page, rig, colors, start):
    rig.show(scene(0, 240, 320))
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    flags = ("--labels", "labels.txt", "--camera", 0, "--max-fps", 5, "--serve", 0)
    server = Server(start(*RUN, "--model", colors.compiled, *flags, "--classes", "green"))
    page.open(server.port)
    wait_for(lambda: "red" in page.text("#legend") and page.text("#device") == "Edge TPU")
    wait_for(lambda: page.text("#fps").endswith("fps") and page.text("#latency").endswith("ms"))
    wait_for(lambda: page.pixel() == RED and not page.find(".swatch").is_displayed())
    rig.show(scene(1, 240, 320))
    wait_for(
        lambda: page.text("#legend").startswith("green") and page.find(".swatch").is_displayed()
    )
    rig.set("tpu_count", 0)
    wait_for(
        lambda: "Running on the CPU" in page.text("#warning") and page.text("#device") == "CPU"
    )
    rig.set("camera_absent")
    wait_for(lambda: "Camera lost" in page.text("#warning") and page.text("#legend") == "Unknown")
    server.process.stop()
    wait_for(lambda: "not live" in page.text("#warning"))


def test_a_bad_link_is_never_called_live(page, colors):
    one = watching(colors.plain, scene(0), zones=[Zone("gate", "blue", hold_s=0)])
    with one as (camera, stream), previewing([stream]) as server:  # noqa: SIM117
        with contextlib.closing(Relay(server.port)) as relay:
            page.open(relay.port, "?view=camera")
            page.wait_for_state("live")
            for fault, class_id, color in (
                (relay.reset, 1, GREEN),
                (lambda: page.driver.execute_cdp_cmd("Page.stopLoading", {}), 0, RED),
            ):
                fault()
                camera.picture = scene(class_id)
                wait_for(lambda color=color: page.pixel() == color)

            relay.is_stalled = True
            wait_for(lambda: re.match(r"This picture is \d+ s old", page.text("#veil")))
            assert re.fullmatch(r"\d+ s old|offline", page.text("#state"))
            assert page.text("#zones .pill") == "unknown" and page.text("#latency") == "\u2013"
            assert page.pixel(0.5, 0.8)[0] < 150
            relay.is_stalled = False
            page.wait_for_state("live")
            wait_for(lambda: page.text("#zones .pill") == "clear")

            # Each of these takes seconds to arrive, and a queue of them would take minutes.
            relay.bytes_per_s, camera.picture = 50_000, speckled(1, 540, 960)
            wait_for(lambda: re.search(r"\d+ s old\. The connection is slow", page.text("#veil")))
            frames = stream.health.frames
            wait_for(lambda: stream.health.frames > frames + 30)
            camera.picture = scene(2)
            wait_for(lambda: page.pixel() == BLUE and page.text("#state") == "live")


def test_old_obscured_and_missing_pictures(page, colors):
    with watching(colors.plain, None) as (camera, stream), previewing([stream]) as server:
        page.open(server.port)
        page.wait_for_state("starting")
        camera.picture = np.zeros((48, 64, 3), np.uint8)
        page.wait_for_state("obscured")
        wait_for(lambda: "Check the lens" in page.text("#warning"))
        assert page.text("#legend") == "Unknown"
        camera.picture = None
        page.wait_for_state("no results")
    slow = watching(colors.plain, scene(0), max_fps=0.01)
    with slow as (_, stream), previewing([stream]) as server:
        page.open(server.port)
        wait_for(lambda: re.fullmatch(r"\d+ s old", page.text("#state")) and not page.text("#veil"))


def test_the_token_is_asked_for(page, colors):
    def enter(token):
        wait_for(page.find("#token").is_displayed)
        page.find("#token").send_keys(token + "\n")

    port = free_port()
    with watching(colors.plain, scene(0)) as (_, stream):
        with previewing([stream], address=str(port), token="a+b/c&é"):
            page.open(port)
            wait_for(page.find("#token").is_displayed)
            assert not page.text("#login-error")
            enter("guess")
            wait_for(lambda: "wrong" in page.text("#login-error"))
            enter("a+b/c&é")
            page.wait_for_state("live")
            page.driver.refresh()
            page.wait_for_state("live")
            assert "token" not in page.driver.current_url
        with previewing([stream], address=str(port), token="new+/="):
            wait_for(lambda: "has changed" in page.text("#login-error"))
            page.open(port, "?token=new+/=")
            page.wait_for_state("live")


def test_the_end_of_a_video(page, colors, monkeypatch):
    # A starved browser may need longer than the moment that it is given.
    monkeypatch.setattr("coralseg_runtime.sinks.preview.server._FAREWELL_AFTER_A_FILE_S", 20)
    monkeypatch.setattr(viewers, "_PAGE_GONE_S", 20)
    with Segmenter(colors.plain) as segmenter:
        stream = segmenter.stream(save_video("in.avi", [scene(0), scene(0), scene(2)]))
        url = stream.serve(0, opacity=0).url
        next(stream), next(stream)
        page.driver.get(url)
        page.wait_for_state("working")
        assert page.text("#caption") == "frame 2 of 3" and not page.text("#warning")
        list(stream)
    wait_for(lambda: page.driver.get_log("browser"))  # it has tried to reconnect
    assert page.text("#state") == "finished" and "after 3 frames" in page.text("#warning")
    assert page.pixel() == BLUE


def test_a_viewer_past_the_limit_waits_its_turn(page, colors, monkeypatch):
    monkeypatch.setattr(viewers, "MOST_VIEWERS", 1)
    with watching(colors.plain, scene(0)) as (_, stream), previewing([stream]) as server:
        other = server.get("/stream.mjpg")
        page.open(server.port, "?view=camera")
        wait_for(lambda: "viewers already" in page.text("#warning"))
        assert page.text("#state") == "waiting"
        other.close()
        wait_for(lambda: page.text("#state") == "live" and page.pixel() == RED)


def test_cameras_events_and_controls_on_a_phone(page, colors):
    events = StoredEvents()
    events.add("a&b", HOSTILE, HOSTILE, scene(2))
    first = watching(colors.plain, scene(0), name="drive")
    labels, zones = ["red", HOSTILE, "blue"], [Zone(HOSTILE, HOSTILE)]
    second = watching(colors.plain, scene(1, 64, 48), labels, name=HOSTILE, zones=zones)
    with first as (_, drive), second as (_, yard), previewing([drive, yard], events) as server:
        page.open(server.port, "?camera=renamed", PHONE)
        wait_for(lambda: page.text("#caption") == "drive")
        page.click("#cameras button + button")
        wait_for(lambda: HOSTILE in page.text("#legend") and "occupied" in page.text("#zones"))
        assert HOSTILE in page.text("#zones") and page.pixel() != GREEN
        page.find("#opacity").send_keys("\ue011")  # the Home key
        wait_for(lambda: page.pixel() == GREEN)
        page.click("button[value=mask]")
        page.driver.refresh()
        wait_for(lambda: page.text("#caption") == HOSTILE)
        assert (page.text("#views [aria-pressed=true]"), page.text("#percent")) == ("Mask", "0%")

        wait_for(lambda: HOSTILE in page.text("#events"))
        page.click("#draw")
        for width, height in (PHONE, LANDSCAPE):
            page.open(server.port, "?" + page.driver.current_url.partition("?")[2], (width, height))
            wait_for(lambda: page.text("#events"))
            page.run("scrollTo(0, 9999)")
            wait_for(lambda: page.find("#events img").get_property("naturalWidth"))
            picture, *controls = page.run(
                "return [...document.querySelectorAll('#stage, button, input, select, a')]"
                ".map(element => element.getBoundingClientRect()).filter(box => box.width)"
            )
            assert 0 <= picture["top"] < picture["bottom"] - 200 < picture["bottom"] <= height
            assert len(controls) > 10 and all(min(c["width"], c["height"]) >= 44 for c in controls)
            assert page.run("return document.documentElement.scrollWidth") == width
        assert page.driver.title == "coralseg"


def test_a_drawn_zone_gives_a_line_for_the_config_file(page, colors):
    def line():
        return page.find("#zone-line").get_property("value")

    def lines_for(names):  # chromedriver cannot type every character
        return page.run(
            "const field = id => document.getElementById('zone-' + id);"
            "return arguments[0].map(name => {"
            "  field('name').value = name; field('name').dispatchEvent(new Event('input'));"
            "  return field('line').value })",
            names,
        )

    labels = ["person", "no", "tv, 4: {x}"]
    with watching(colors.plain, scene(0), labels) as (_, stream), previewing([stream]) as server:
        page.open(server.port, size=PHONE)
        page.wait_for_state("live")
        page.click("#draw")
        page.find("#zone-name").send_keys("gate")
        wait_for(lambda: page.find("#zone-class").get_property("length") == 4)
        page.find("#zone-class option[value=person]").click()
        for x in (0.1, 0.35, 0.6):
            page.touch((x, 0.5))
        wait_for(lambda: "almost nothing" in page.text("#zone-hint"))
        assert not line()
        page.click("#undo")
        page.touch((0.35, 0.5), (0.5, 0.5), (0.6, 0.5))
        page.touch((0.6, 0.99))
        page.touch((0.1, 0.99))
        wanted = "gate: {classes: [person], region: [[0.1, 0.5], [0.6, 0.5], [0.6, 1], [0.1, 1]]}"
        wait_for(lambda: line() == wanted)
        page.click("#copy")
        page.find("#zone-name").clear()
        page.find("#zone-name").send_keys("\ue009v")  # Ctrl-V
        assert page.find("#zone-name").get_property("value") == wanted

        page.driver.refresh()
        wait_for(lambda: page.find("#zone-class").get_property("length") == 4)
        for place in (3, 4):
            page.find(f"#zone-class option:nth-child({place})").click()
        names = ["No", "null", "~", "1", "1e3", "2026-01-01", "*x", "- [", "'\"", "Tür 門 🚪"]
        for name, text in zip(names, lines_for(names)):
            Path("c.yaml").write_text(f"zones:\n  {text}\n", "utf-8")
            (zone,) = Configuration(Path("c.yaml")).read().cameras[0].zones
            assert (zone.name, list(zone.classes)) == (name, labels)
        refused = ["a/b", "#1", "a+b", HOSTILE, ".a", "a: b", "a=b", "門" * 34, "a\xa0b"]
        assert lines_for(refused) == [""] * len(refused) and "name" in page.text("#zone-hint")
        with watching(colors.plain, scene(0), labels, zones=[zone]) as (_, tried):
            assert next(tried).zones[name].state == "occupied"
