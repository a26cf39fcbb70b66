"""Drawing, measuring and saving on a phone, in Chromium."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from preview_support import HOSTILE, PHONE, Server, previewing, watching
from pytest import approx
from support import ROOT, RUN, free_port, scene, wait_for

from coralseg_runtime import Frame, Ground, Site, UsageError
from coralseg_runtime.features.ground.page import pitch_for

pytestmark = pytest.mark.one_stack

GATE = "gate: {classes: red, region: [0.2, 0.2, 0.6, 0.8], hold_s: 0}  # mine"
MOVED = "[[0.3, 0.2], [0.7, 0.2], [0.7, 0.8], [0.3, 0.8]]"
WALL = Path("wall.yaml")


@pytest.fixture
def follow(page, colors):
    """Opens the page of a run of wall.yaml."""
    sites = []

    def follow(text):
        port = free_port()
        Path("labels.txt").write_text("red\ngreen\nblue\n")
        top = (
            f"model: {colors.plain}\nlabels: labels.txt\nserve: {port}\nmax_fps: 2\nsource: demo\n"
        )
        WALL.write_text(top + text)
        sites.append(Site(WALL))
        page.open(port, size=PHONE)
        wait_for(lambda: page.find("#draw").is_enabled())
        return sites[-1]

    yield follow
    for site in sites:
        site.close()


def start_drawing(page, button, name, class_name):
    wait_for(page.find(button).is_enabled)
    page.tap(button)
    wait_for(page.find("#zone-name").is_displayed)
    page.find("#zone-name").send_keys(name)
    page.find(f"#zone-class option[value={class_name}]").click()


def wait_for_name(page, name):
    field = page.find("#zone-name")
    wait_for(lambda: field.is_displayed() and field.get_property("value") == name)


def answer(page, question, button):
    wait_for(lambda: question in page.text("#question"))
    page.tap(button)
    wait_for(lambda: not page.text("#question"))


def wait_until_saved(page):
    wait_for(lambda: page.text("#zone-hint") == "Saved in wall.yaml.")


def save(page):
    page.tap("#save")
    wait_until_saved(page)


def test_a_line_is_drawn_named_turned_and_deleted(page, follow):
    stream = follow("").streams["default"]
    start_drawing(page, "#draw-line", "door", "blue")
    page.touch((0.01, 0.1), (0.01, 0.5), (0.01, 0.9))
    wait_for(lambda: "border" in page.text("#zone-hint") and not page.find("#save").is_enabled())
    page.touch((0.01, 0.9), (0.3, 0.9), (0.51, 0.9))
    save(page)
    assert WALL.read_text().endswith(
        "lines:\n  door: {classes: [blue], points: [[0, 0.1], [0.5, 0.9]]}\n"
    )
    wait_for(lambda: "door" in page.text("#lines"))
    page.tap("#lines button")
    wait_for_name(page, "door")
    page.tap("#turn")
    page.find("#zone-name").send_keys(" 2")
    save(page)
    assert "door 2: {classes: [blue], points: [[0.5, 0.9], [0, 0.1]]}" in WALL.read_text()
    wait_for(lambda: "door 2" in page.text("#lines"))
    page.tap("#lines button")
    wait_for_name(page, "door 2")
    page.tap("#delete")
    answer(page, "Delete “door 2”", "#agree")
    wait_until_saved(page)
    assert "door" not in WALL.read_text() and not stream.lines


def test_save_takes_a_tap_straight_after_a_flick(page, follow):
    follow("")
    start_drawing(page, "#draw-line", "door", "blue")
    page.flick((0.2, 0.5), (0.8, 0.5))
    save(page)
    assert "door" in WALL.read_text()


def test_an_edit_is_never_dropped_without_asking(page, follow):
    site = follow(f"zones:\n  all: {{classes: [1]}}\n  {GATE}\ncameras:\n  drive:\n  yard:\n")
    before = site.streams["drive"].zones["gate"].zone
    page.tap("#zones button")
    wait_for(lambda: page.text("#zone-classes") == "green")
    page.tap("#discard")  # nothing to lose
    wait_for(page.find("#draw").is_displayed)
    page.touch((0.3, 0.5))
    wait_for_name(page, "gate")
    page.touch((0.4, 0.5), (0.45, 0.5), (0.5, 0.5))
    page.touch((0.3, 0.2), (0.2, 0.1), (0.1, 0.1))
    page.tap("#undo")
    for other in ("#zones button", "#discard"):
        page.tap(other)
        answer(page, "“gate” are not saved", "#refuse")
    assert not page.run("return dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    page.tap("#cameras button + button")
    wait_for(lambda: page.text("#caption") == "yard" and page.find("#draw").is_displayed())
    page.tap("#cameras button")
    wait_for_name(page, "gate")
    page.driver.refresh()
    wait_for_name(page, "gate")
    save(page)
    zones = {name: stream.zones["gate"].zone for name, stream in site.streams.items()}
    region = [[0.3, 0.2], [0.7, 0.2], [0.7, 0.8], [0.3, 0.8]]
    assert zones == {"drive": replace(before, region=region), "yard": before}

    page.tap("#zones li + li button")
    wait_for_name(page, "gate")
    page.tap("#redraw")
    page.tap("#zones button")
    answer(page, "not saved", "#agree")
    wait_for_name(page, "all")


def test_an_editor_works_on_the_same_zone(page, follow):
    def edit(old, new):
        WALL.write_text(WALL.read_text().replace(old, new))

    follow(f"zones:\n  {GATE}\n")
    page.tap("#zones button")
    wait_for_name(page, "gate")
    page.touch((0.4, 0.5), (0.45, 0.5), (0.5, 0.5))
    edit("hold_s: 0", "hold: 7")
    wait_for(lambda: "The old settings stay" in page.text("#config-problem"))
    page.tap("#save")
    wait_for(lambda: "Not saved. Correct the file first" in page.text("#zone-hint"))
    edit("0.8], hold:", "0.9], hold_s:")
    wait_for(lambda: not page.text("#config-problem"))
    page.tap("#save")
    answer(page, "changed or removed elsewhere", "#agree")
    wait_until_saved(page)
    assert f"gate: {{classes: red, region: {MOVED}, hold_s: 7}}  # mine" in WALL.read_text()


def test_a_narrow_zone_where_nothing_can_be_saved(page, colors):
    with watching(colors.plain, scene(0)) as (_, stream), previewing([stream]) as server:
        page.open(server.port, size=PHONE)
        start_drawing(page, "#draw", "gate", "red")
        for x in (0.5, 0.53, 0.6):
            page.touch((x, 0.5))
        wait_for(lambda: "almost nothing" in page.text("#zone-hint"))
        undo = page.find("#undo").rect
        page.tap("#undo")
        page.touch((0.5, 0.99))
        page.touch((0.53, 0.99))
        wait_for(lambda: "edges cross" in page.text("#zone-hint"))
        page.tap("#undo")
        page.tap("#undo")
        page.touch((0.53, 0.99))
        page.touch((0.5, 0.99))
        wait_for(lambda: "[[0.5,0.5],[0.53,0.5],[0.53,1],[0.5,1]]" in page.text("#zone-hint"))
        assert "in its code" in page.text("#zone-hint") and not page.find("#save").is_enabled()
        assert page.find("#undo").rect == undo  # it stays under the finger
        for name in ["a/b", "#1", "a+b", HOSTILE, ".a", "a: b", "a=b", "門" * 34, "a\xa0b", "<<"]:
            page.run(  # chromedriver cannot type every character
                "const field = document.getElementById('zone-name');"
                "field.value = arguments[0]; field.dispatchEvent(new Event('input'))",
                name,
            )
            assert " name" in page.text("#zone-hint")


def test_the_pitch_is_measured_and_saved(page, follow):
    ground = "ground: {height_m: 0.5, pitch_deg: 5, fov_deg: 70, free: red}  # guessed\n"
    stream = follow("rotate: 90\ncrop: [0, 0.3, 1, 0.9]\n" + ground).streams["default"]
    frame, true = stream.poll(30).frame, Ground(0.5, 17, 70)
    spot = (true.to_pixels((2, 0.4), frame) + 0.5) / frame.size_hw[::-1]
    page.wait_for_state("live")
    page.tap("#measure")
    wait_for(page.find("#floor").is_displayed)
    page.touch(spot.tolist())
    page.find("#distance").send_keys("0,01")
    wait_for(lambda: "No pitch puts" in page.text("#pitch-hint"))
    page.find("#distance").send_keys("\b" * 4 + "2,04 m")  # the page would not hear of clear()
    wait_for(page.find("#save-pitch").is_enabled)
    page.tap("#close-pitch")
    answer(page, "not saved", "#refuse")
    page.tap("#save-pitch")
    wait_for(lambda: page.text("#pitch-hint") == "Saved in wall.yaml.")
    pitch = WALL.read_text().partition("pitch_deg: ")[2].partition(",")[0]
    assert float(pitch) == approx(17, abs=0.2) and pitch in page.text("#pitch-now")
    assert WALL.read_text().endswith(ground.replace(": 5,", f": {pitch},"))


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("fisheye", [False, True])
def test_one_spot_gives_the_pitch_of_any_camera(rotate, fisheye):
    lens = {"camera_matrix": [[300, 0, 325], [0, 310, 236], [0, 0, 1]], "fisheye": fisheye}
    guess = Ground(1.2, 0, distortion=[-0.1, 0.02, 0.001, 0.002], **lens)
    picture = np.zeros((480, 360, 3) if rotate % 180 else (360, 480, 3), np.uint8)
    frame = Frame(picture, "rgb", 0, 0, rotate=rotate, crop=(0.25, 0.25, 1, 1))
    for pitch, metres in [(-5, (4, -1)), (12, (3, 0)), (40, (1, -0.5)), (85, (0.2, -0.3))]:
        pixel = replace(guess, pitch_deg=pitch).to_pixels(metres, frame)
        spot = tuple((pixel + 0.5) / frame.size_hw[::-1])
        assert pitch_for(guess, frame, spot, math.hypot(*metres)) == approx(pitch, abs=0.02)
    for distance_m in (0.01, -1, math.nan, math.inf):
        with pytest.raises(UsageError, match="No pitch"):
            pitch_for(guess, frame, (0.9, 0.5), distance_m)


@pytest.mark.parametrize(
    "gone", [("config",), ("ground", "ros"), ("zones", "events", "mqtt", "history")], ids=str
)
def test_the_page_works_without_a_feature(page, colors, start, gone):
    shutil.copytree(ROOT / "coralseg_runtime", "coralseg_runtime")  # which the command finds first
    Path("coralseg_runtime/models").symlink_to(ROOT / "models")
    for name in gone:
        shutil.rmtree(f"coralseg_runtime/features/{name}", ignore_errors=True)
    with open("coralseg_runtime/features/__init__.py", "a") as names:
        names.write(f"FEATURES = tuple(name for name in FEATURES if name not in {gone})\n")
    server = Server(start(*RUN, "--model", colors.plain, "--demo", "--max-fps", 2, "--serve", 0))
    page.open(server.port, size=PHONE)
    page.wait_for_state("live")
    assert server.get(f"/{gone[0]}/part.js").status == 404
    if "zones" not in gone:
        wait_for(page.find("#draw").is_enabled)
        page.tap("#draw")
        wait_for(lambda: "no config file" in page.text("#zone-hint"))
