"""The preview's page, in Chromium."""

import contextlib
import re
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from preview_support import (
    HOSTILE,
    PHONE,
    Relay,
    Server,
    previewing,
    save_event,
    speckled,
    watching,
)
from pytest import approx
from support import RUN, core_of, free_port, save_video, scene, wait_for

from coralseg_runtime import Segmenter, Zone
from coralseg_runtime.features.events.folder import EventFolder
from coralseg_runtime.features.preview import viewers

pytestmark = pytest.mark.one_stack

LANDSCAPE = (740, 340)
REQUESTS = "return performance.getEntriesByType('resource').map(entry => entry.name)"
RED, GREEN, BLUE = (approx(tuple(color), abs=12) for color in (40 + 180 * np.eye(3)).tolist())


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
            relay.bytes_per_s, camera.picture = 50_000, speckled(1, 495, 880)
            wait_for(lambda: re.search(r"\d+ s old\. The connection is slow", page.text("#veil")))
            frames = stream.health.frames
            wait_for(lambda: stream.health.frames > frames + 30)
            camera.picture = scene(2)
            wait_for(lambda: page.pixel() == BLUE and page.text("#state") == "live")


def test_a_picture_a_second_does_not_flicker(page, colors):
    picture = speckled(1)
    picture[:80, :80] //= 2  # noise alone counts as obscured
    with watching(colors.plain, picture) as (_, stream), previewing([stream]) as server:  # noqa: SIM117
        with contextlib.closing(Relay(server.port)) as relay:
            page.open(relay.port, "?view=camera")
            page.wait_for_state("live")
            relay.bytes_per_s = len(server.fresh("/snapshot.jpg?view=camera").read()) / 0.7
            page.wait_for_state("slow link")
            # Between two pictures the lag goes from one picture's time to two. A starved machine cannot
            # keep to that pace, so the page's judgement is asked for each moment.
            verdicts = page.run(
                "const {judge} = await import('./verdict.js'), camera = {name: 'a', state: 'running'};"
                "const update = {camera: 'a', cameras: [camera], tag: 't', result: {age_s: 0.2}};"
                "return [1, 1.5, 1.8, 2.3].map(lagSeconds =>"
                "  judge({update, lagSeconds, paceSeconds: 1, slowness: 1, choice: {}}))"
            )
            assert all(each["state"] == "slow link" and "result" in each for each in verdicts)


def test_a_script_that_failed_is_fetched_again(page, colors):
    def block(*urls):
        page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": urls})

    page.driver.execute_cdp_cmd("Network.enable", {})
    events = EventFolder(Path("events"), 10**9)
    save_event(events, "default", "gate", 1e9, scene(2))
    with watching(colors.plain, scene(0)) as (_, stream), previewing([stream], events) as server:
        try:
            block("*/verdict.js", "*/event.jpg*")
            page.open(server.port)
            page.wait_for_state("connecting")
            block("*/event.jpg*")
            wait_for(lambda: any("event.jpg" in name for name in page.run(REQUESTS)))
        finally:
            block()
        wait_for(lambda: page.find("#events img").get_property("naturalWidth"))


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
    slow = watching(colors.plain, scene(0), max_fps=0.01, frozen_after_s=0)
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
            page.find("#token").send_keys("a+b/")
            with page.hidden():
                pass
            asked = len(page.run(REQUESTS))
            wait_for(lambda: len(page.run(REQUESTS)) > asked)
            enter("c&é")
            page.wait_for_state("live")
            page.driver.refresh()
            page.wait_for_state("live")
            assert "token" not in page.driver.current_url
        with previewing([stream], address=str(port), token="new+/="):
            wait_for(lambda: "has changed" in page.text("#login-error"))
            enter(f"http://board:{port}/?token=new%2B/=")
            page.wait_for_state("live")
            page.run("localStorage.clear()")
            page.open(port, "?token=new+/=")
            page.wait_for_state("live")
            page.open(port, "?token=wrong")
            wait_for(page.find("#token").is_displayed)
        for opacity in (0.2, 0.9):  # restarts without a token
            with previewing([stream], address=str(port), opacity=opacity):
                page.wait_for_state("live")
                wait_for(lambda shown=f"{opacity:.0%}": page.text("#percent") == shown)


def test_a_video_that_ends_behind_another_tab(page, colors, patient_farewell):
    with Segmenter(colors.plain) as segmenter:
        video = save_video("in.avi", [scene(0)] * 20 + [scene(2)] * 10)
        stream = segmenter.stream(video, max_fps=1)
        url = stream.serve(0, opacity=0).url
        sequence = [next(stream), next(stream)][1].frame.sequence
        page.driver.get(url)
        page.wait_for_state("working")
        page.driver.get_log("browser")  # empties it
        wait_for(lambda: page.text("#caption") == f"frame {sequence + 1} of 30")
        assert sequence > 1
        with page.hidden():
            wait_for(lambda: not Server(port=urlsplit(url).port).metrics()[("coralseg_viewers",)])
            last = max([sequence, *(result.frame.sequence for result in stream)])
            stream.close()
            # Coming back aborts a request, so first let it read the last answer and ask again.
            wait_for(lambda: "/update?" in str(page.driver.get_log("browser")))
    page.wait_for_state("finished")
    assert page.text("#warning") == "Finished. This is the last result."
    assert page.pixel() == BLUE and page.text("#caption") == f"frame {last + 1} of 30"
    assert not page.find("#opacity").is_enabled() and not page.find("#views button").is_enabled()


def test_a_camera_that_has_given_its_frames_has_finished(page, colors, patient_farewell):
    with watching(colors.plain, scene(0)) as (_, stream), previewing([stream]) as server:
        page.open(server.port, "?view=camera")
        page.wait_for_state("live")
        core_of(stream).finish()  # as --frames does
    page.wait_for_state("finished")
    red, green, _ = page.pixel()
    assert "not live" in page.text("#veil") and red > green + 20  # its last picture, dimmed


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
    events = EventFolder(Path("events"), 10**9)
    save_event(events, HOSTILE, HOSTILE, 1e9, scene(2))
    first = watching(colors.plain, scene(0, 480, 640), name="drive")
    labels, zones = ["red", HOSTILE, "blue"], [Zone(HOSTILE, HOSTILE)]
    second = watching(colors.plain, scene(1, 64, 48), labels, name=HOSTILE, zones=zones)
    with first as (_, drive), second as (_, yard), previewing([drive, yard], events) as server:
        page.open(server.port, "?camera=renamed", PHONE)
        wait_for(lambda: page.text("#caption") == "drive")
        wait_for(lambda: 300 < page.find("#picture").get_property("width") <= PHONE[0])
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
