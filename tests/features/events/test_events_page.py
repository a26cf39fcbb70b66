"""The list of saved events, in Chromium."""

import threading
import time
from pathlib import Path

import pytest
from preview_support import (
    PHONE,
    previewing,
    save_event,
    watching,
)
from support import free_port, save_video, scene, wait_for

from coralseg_runtime import Site
from coralseg_runtime.features.events.folder import EventFolder
from coralseg_runtime.features.events.saving import EventSaver

pytestmark = pytest.mark.one_stack


def test_older_events_by_camera_and_day(page, colors):
    def zones():
        return page.run(
            "return [...document.querySelectorAll('#events .name')].map(e => e.innerText[0]).join('')"
        )

    events = EventFolder(Path("events"), 10**9)
    for camera, zone, day, hour in [
        ("yard", "a", 1, 23),
        ("drive", "b", 2, 0),
        ("yard", "c", 2, 23),
    ] + [("drive", "d", 3, 0)] * 20:
        save_event(
            events, camera, zone, time.mktime((2026, 3, day, hour, 30, 0, 0, 0, -1)), scene(2)
        )
    first, second = (watching(colors.plain, scene(0), name=name) for name in ("drive", "yard"))
    with first as (_, drive), second as (_, yard):  # noqa: SIM117
        with previewing([drive, yard], events, token="s3cret") as server:
            page.open(server.port, "?token=s3cret")
            wait_for(lambda: zones() == "d" * 20)
            assert "cat arrived · 25.0% covered" in page.text("#events")
            page.click("#older")
            wait_for(lambda: zones() == "cba")
            page.find("#events-camera option[value=yard]").click()
            wait_for(lambda: zones() == "ca")
            page.find("#events-camera option").click()
            page.run(
                "const day = document.getElementById('events-day'); day.value = '2026-03-02'; day.onchange()"
            )
            wait_for(lambda: zones() == "cb")
            page.find("#events-zone option[value=b]").click()
            wait_for(lambda: zones() == "b")
            assert "s3cret" not in page.driver.page_source
            link = page.find("#events a").get_property("href")
            page.driver.get(link)
            wait_for(
                lambda: (
                    page.run("return document.querySelector('#snapshot img')?.naturalWidth") == 64
                )
            )
            assert "s3cret" not in link


def test_a_videos_events_open_and_filter_after_it_has_ended(page, colors, patient_farewell):
    def walker(step):
        picture = scene(0, 96, 128)
        left = 10 + 8 * min(step % 24, 24 - step % 24)
        picture[30:80, left : left + 14] = (40, 220, 40)
        return picture

    def listed():
        return page.run(
            "return [...document.querySelectorAll('#events .share')].map(e => e.innerText)"
        )

    def choose(key, value):
        page.find(f"#events-{key} option[value='{value}']").click()

    save_video("in.avi", [walker(step) for step in range(24 * 12)] + [scene(2, 96, 128)], fps=10)
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    config = {"model": colors.plain, "labels": "labels.txt", "input": "in.avi", "events": "e"}
    config.update(lines={"door": {"classes": "green", "points": [[0.5, 0], [0.5, 1]]}})
    config.update(zones={"pond": {"classes": "blue", "above": 0.5}}, serve=free_port())
    is_watched, write = threading.Event(), EventSaver.write
    with pytest.MonkeyPatch.context() as patch:  # the video waits for its viewer
        patch.setattr(EventSaver, "write", lambda *given: is_watched.wait(60) and write(*given))
        with Site(config) as site:
            page.open(config["serve"], size=PHONE)
            page.wait_for_state("working")
            with page.hidden():
                is_watched.set()
                site.wait()
    page.wait_for_state("finished")
    wait_for(lambda: len(listed()) == 20 and listed()[0].startswith("blue arrived"))
    assert listed()[1:3] == ["green went out", "green went in"]
    page.tap("#older")
    wait_for(lambda: len(listed()) == 5)
    choose("zone", "pond")
    wait_for(lambda: len(listed()) == 1)
    choose("label", "green")
    wait_for(lambda: page.text("#events-note") == "None of these.")
    choose("zone", "door")
    wait_for(lambda: len(listed()) == 20)
    page.tap("#events a")
    wait_for(
        lambda: page.run("return document.querySelector('#snapshot img')?.naturalWidth") == 128
    )
