"""The painting page, in Chromium."""

import contextlib
import re
import time
from pathlib import Path

import numpy as np
import pytest
from painting_support import (
    FOLDER,
    LOW_ON_FLOOR,
    ON_FLOOR,
    ON_WALL,
    is_tinted,
    painting,
    room,
    rooms,
    stored_mask,
)
from preview_support import HOSTILE, Camera, Relay
from support import free_port, wait_for

from coralseg_runtime.core.sources import open_input, open_source

pytestmark = [pytest.mark.one_stack, pytest.mark.usefixtures("data")]

BETWEEN_STROKES = (0.5, 0.93)
HAS_STROKES = (
    "const canvas = document.getElementById('strokes');"
    "return canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"
)


def advised(page, words):
    wait_for(lambda: words in page.text("#advice"))


def press(page, selector):
    wait_for(lambda: page.find(selector).is_displayed() and page.find(selector).is_enabled())
    page.click(selector)


def keep_and_name(page, name):
    press(page, "#keep")
    advised(page, "Type a name")
    page.find("#name").send_keys(name + "\n")
    advised(page, f"a few strokes on the {name}")


def test_from_nothing_to_a_model_with_a_mouse(page, small_base):
    with painting(small_base) as painter:
        page.open(painter.port)
        keep_and_name(page, HOSTILE)
        page.drag(*ON_FLOOR)
        advised(page, "Choose “Something else”")
        assert not page.find("#save").is_enabled() and not is_tinted(page.pixel(*BETWEEN_STROKES))
        press(page, "#classes > :last-child")
        page.drag(*ON_WALL)
        wait_for(lambda: is_tinted(page.pixel(*BETWEEN_STROKES)))

        medium = (stored_mask()[:, 160] == 1).sum()
        press(page, "#eraser")
        press(page, "#sizes > :first-child")
        page.drag((0.5, 0.8))
        wait_for(lambda: 0 < (stored_mask()[:, 160] == 1).sum() < medium)
        press(page, "#undo")
        wait_for(lambda: (stored_mask()[:, 160] == 1).sum() == medium)

        press(page, "#remove-frame")
        advised(page, "Step 1")
        press(page, "#undo")
        advised(page, "Step 4")
        press(page, "#save")
        advised(page, "coralseg-run --model floor_edgetpu.tflite")
        assert Path("floor_edgetpu.tflite").exists()
        assert page.text("#classes span") == HOSTILE and page.driver.title == "Teach coralseg"


def test_a_phone_paints_on_a_camera_and_knows_when_it_is_not_live(page, small_base):
    with contextlib.ExitStack() as stack:
        camera = stack.enter_context(Camera(room()))
        painter = stack.enter_context(painting(small_base, open_source(camera), token="a+b&é"))
        relay = stack.enter_context(contextlib.closing(Relay(painter.port)))
        page.open(relay.port, "?token=guess", size=(360, 740))
        wait_for(lambda: "wrong" in page.text("#login-error"))
        page.find("#token").send_keys("a+b&é\n")
        keep_and_name(page, "floor")
        page.touch(*ON_FLOOR)
        press(page, "#classes > :last-child")
        page.touch(*ON_WALL)
        wait_for(lambda: is_tinted(page.pixel(*BETWEEN_STROKES)))
        assert (stored_mask()[[48, 120, 192], 160] == (0, 255, 1)).all()

        press(page, "#keep")
        wait_for(lambda: page.run("return document.querySelectorAll('#strip button').length") == 2)
        assert not page.run(HAS_STROKES)
        press(page, "#strip > :first-child")
        wait_for(lambda: page.run(HAS_STROKES))
        assert "token=" not in page.driver.page_source + page.driver.current_url
        assert 0 < page.find("#live").get_property("naturalWidth") < room().shape[1]
        assert page.run("return document.documentElement.scrollWidth") == 360

        relay.is_stalled = True
        wait_for(lambda: re.fullmatch(r"\d+ s old", page.text("#veil")))
        assert page.text("#source-title") == "Camera"


def test_a_stroke_made_while_the_command_is_down_is_not_lost(page, small_base):
    port = free_port()
    with painting(small_base, address=str(port)):
        page.open(port)
        keep_and_name(page, "floor")
    page.drag(*ON_FLOOR)
    wait_for(lambda: "not answering" in page.text("#warning"))
    with painting(small_base, address=str(port), token="new"):
        wait_for(page.find("#token").is_displayed)
        page.find("#token").send_keys(f"http://board:{port}/?token=new\n")
        advised(page, "Something else")
    assert stored_mask()[192, 160] == 1


def test_a_stroke_outlasts_a_reload_and_waits_for_its_own_project(page, small_base, monkeypatch):
    port = free_port()
    with painting(small_base, address=str(port)):
        page.open(port)
        keep_and_name(page, "floor")
    page.drag(*ON_FLOOR)
    wait_for(lambda: page.text("#pending") == "1 stroke not stored yet")
    with monkeypatch.context() as elsewhere:
        Path("other").mkdir()
        elsewhere.chdir("other")
        with painting(small_base, address=str(port)) as other:  # with the same picture and name
            other.do("keep", at=0)
            other.do("name", name="floor")
            other.do("name", name="rug")
            wait_for(lambda: "rug" in page.text("#palette"))
            assert not page.text("#pending") and not page.run(HAS_STROKES)
            assert not other.state()["classes"][0]["painted"]
    with painting(small_base, address=str(port)):
        page.open(port)
        advised(page, "Something else")
        wait_for(lambda: not page.text("#pending"))
    assert stored_mask()[192, 160] == 1


def test_a_picture_that_has_not_come_cannot_be_painted(page, small_base):
    with painting(small_base) as painter, contextlib.closing(Relay(painter.port)) as relay:
        painter.paint_floor()
        painter.do("keep", at=1)
        page.open(relay.port)
        wait_for(lambda: is_tinted(page.pixel(*BETWEEN_STROKES)))
        relay.is_stalled = True
        press(page, "#strip > :first-child")
        page.drag(*ON_WALL)
        assert not page.text("#pending") and not page.run(HAS_STROKES)


def test_fingers_zoom_flick_and_tap_twice(page, small_base):
    def touch(kind, *places):
        event = {"type": f"touch{kind}", "touchPoints": places}
        page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def middle(selector, right=0):
        box = page.run("return arguments[0].getBoundingClientRect()", page.find(selector))
        return {"x": box["x"] + box["width"] / 2 + right, "y": box["y"] + box["height"] / 2}

    with painting(small_base) as painter:
        for _ in range(2):
            painter.do("keep", at=0)
        painter.do("name", name="floor")
        page.open(painter.port, size=(390, 844))
        wait_for(lambda: page.find("#picture").get_property("naturalWidth"))
        touch("Start", middle("#stage", -40))
        touch("Start", middle("#stage", -40), middle("#stage", 40))
        touch("Move", middle("#stage", -80), middle("#stage", 80))
        touch("End")
        page.touch((0.9, 0.9))
        wait_for((FOLDER / "frame_002_mask.png").exists)
        rows, columns = np.nonzero(stored_mask(2) == 1)
        assert (rows.mean() / 240, columns.mean() / 320) == pytest.approx((0.7, 0.7), abs=0.01)

        eraser = middle("#eraser")
        flick = {**middle("#stage", -100), "xDistance": 200, "speed": 3000, "preventFling": False}
        page.driver.execute_cdp_cmd(
            "Input.synthesizeScrollGesture", {**flick, "gestureSourceType": "touch"}
        )
        touch("Start", eraser)
        touch("End")
        wait_for(lambda: page.find("#eraser").get_attribute("aria-pressed") == "true", 5)

        page.run(
            "const button = arguments[0]; button.click(); setTimeout(() => button.click(), 250)",
            page.find("#remove-frame"),
        )
        time.sleep(1)
        assert len(painter.state()["frames"]) == 1


def test_scores_show_and_a_worse_model_is_saved_only_on_a_second_word(page, small_base):
    with painting(small_base, open_input(rooms(4))) as painter:
        painter.paint_floor()
        painter.paint_more(1, 2)
        painter.do("save")
        painter.stroke(0, LOW_ON_FLOOR, frame=2)
        page.open(painter.port)
        advised(page, "“floor” is poor")
        assert "poor" in page.text("#palette") and "Picture 2 agrees least" in page.text("#odd")
        press(page, "#save")
        press(page, "#question .primary")
        assert not Path("floor.earlier").exists()
        press(page, "#save")
        press(page, "#save-anyway")
        advised(page, "Saved.")
        press(page, "#unsure")
        wait_for(lambda: len(painter.state()["frames"]) == 4)
