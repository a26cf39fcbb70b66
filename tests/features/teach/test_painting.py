"""Teaching by painting: the command, its server and its folder."""

import errno
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from painting_support import (
    FOLDER,
    ON_FLOOR,
    ON_WALL,
    SMALL_BASE,
    TEACH,
    Painter,
    is_tinted,
    painting,
    room,
    rooms,
    stored_mask,
)
from PIL import Image
from preview_support import Server
from support import call, error_of, plain, save_video, wait_for

from coralseg_runtime import Segmenter, teach
from coralseg_runtime.core.sources import open_input
from coralseg_runtime.errors import CoralSegError
from coralseg_runtime.features.teach.painting import page, work

pytestmark = pytest.mark.usefixtures("data")

MODEL_FILES = ["floor.coralseg.json", "floor.tflite", "floor_edgetpu.tflite"]


@pytest.fixture
def painter(small_base):
    with painting(small_base) as painter:
        yield painter


def stored():
    return {path.name: path.read_bytes() for path in FOLDER.iterdir()}


def test_a_folder_as_the_last_release_wrote_it_opens_whole(small_base):
    mask = np.full((240, 320), 255, np.uint8)
    mask[40:60], mask[190:210] = 0, 2
    FOLDER.mkdir()
    Image.fromarray(room()).save(FOLDER / "frame_007.jpg", quality=95)
    Image.fromarray(mask).save(FOLDER / "frame_007_mask.png")
    (FOLDER / "_classes.csv").write_text("Pixel Value,Class\n0,background\n2,my floor\n")
    before = stored()
    with painting(small_base) as painter:
        assert [frame["number"] for frame in painter.state()["frames"]] == [7]
        painter.do("save")
    assert stored().items() >= before.items()
    with Segmenter("floor.tflite") as segmenter:
        assert segmenter.segment(room()).coverage("my floor", (0, 0.6, 1, 1)) > 0.9


def test_a_kill_loses_nothing_and_the_same_command_carries_on(start):
    command = (*TEACH, "--input", rooms(), "--size", "320x240", "--serve", 0)
    process = start(*command)
    before = Painter.of(process).paint_floor("Küchen boden")
    process.kill()
    process.wait()

    process = start(*command)
    painter = Painter.of(process)
    assert painter.state() == {**before, "can_undo": False}
    live = painter.picture("/live.jpg?at=1")
    assert is_tinted(live[200, 160]) and np.abs(live[:80] - room(1)[:80].astype(int)).mean() < 10
    assert painter.picture("/live.jpg?at=1&side=80").shape == (60, 80, 3)
    run = "coralseg-run --model floor_edgetpu.tflite --input rooms --size 320x240"
    assert painter.do("save")["saved"] == run
    assert painter.stroke(1, [(0.5, 0.6)])["saved"] is None
    process.stop()
    assert "in no model yet" in process.err
    assert sorted(p.name for p in Path().glob("*floor*")) == sorted([*MODEL_FILES, FOLDER.name])
    with Segmenter("floor.tflite", device="cpu") as segmenter:
        assert segmenter.segment(room(2)).coverage("Küchen boden") == pytest.approx(0.5, abs=0.1)


def test_the_folder_teaches_the_same_model_as_labelled_pictures(painter):
    """With a gap in the ids, two equal pictures, and one that has no strokes."""
    painter.paint_floor("gone")
    painter.do("name", name='the "floor"')
    for frame in (2, 3):
        painter.do("keep", at=1)
        painter.stroke(0, ON_WALL, frame)
    painter.do("keep", at=0)
    painter.do("remove-class", id=1)
    painter.stroke(2, ON_FLOOR)
    painter.do("save")
    taught = teach(FOLDER, FOLDER, "again", model=SMALL_BASE, device="cpu")
    assert taught.labels == json.loads(Path(MODEL_FILES[0]).read_text())["labels"]
    assert taught.labels == ["background", 'the "floor"']
    assert taught.path.read_bytes() == Path("floor_edgetpu.tflite").read_bytes()


def test_a_picture_without_strokes_changes_no_colour(painter):
    painter.paint_floor()
    before = painter.ask("/live.jpg?at=1")
    painter.do("keep", at=1)
    painter.stroke(1, ON_FLOOR, frame=2)
    assert painter.ask("/live.jpg?at=1") != before
    painter.do("undo")
    assert painter.ask("/live.jpg?at=1") == before


def test_undo_takes_back_each_kind_of_edit_on_the_disk(painter):
    painter.paint_floor()
    assert (stored_mask()[[48, 120, 192], 160] == (0, 255, 1)).all()
    steps = []
    for edit in (
        lambda: painter.stroke(255, [(0.5, 0.8)]),
        lambda: painter.do("name", name="ground", id=1),
        lambda: painter.do("keep", at=1),
        lambda: painter.do("remove-class", id=1),
        lambda: painter.do("remove-frame", frame=1),
    ):
        steps.append(stored())
        edit()
        assert stored() != steps[-1]
    for step in reversed(steps):
        painter.do("undo")
        assert stored() == step


def test_saving_says_what_is_missing_and_spares_another_model(painter, small_base):
    painter.do("keep", at=0)
    painter.do("name", name="floor")
    assert "“floor” has no strokes" in painter.refusal("save")
    painter.stroke(1, ON_FLOOR)
    assert "something else" in painter.refusal("save")
    painter.stroke(0, ON_WALL)
    Path("floor.tflite").write_bytes(SMALL_BASE.read_bytes())
    assert "floor.tflite exists" in painter.refusal("save")
    with pytest.raises(CoralSegError, match=r"floor\.tflite exists"), painting(small_base):
        pass
    assert Path("floor.tflite").read_bytes() == SMALL_BASE.read_bytes()
    assert not Path("floor_edgetpu.tflite").exists()


def test_bad_requests_change_nothing(painter, monkeypatch):
    painter.paint_floor()
    before, good = stored(), {"frame": 1, "id": 1, "width": 0.04, "points": [[0.5, 0.5]]}
    for key, values in {
        "frame": (2, -1, "../1", None),
        "id": (7, 256, True),
        "width": (0.0, 5.0, "wide"),
        "points": ([], [[0.5]], [[1e9, 0]], [[float("nan"), 0]], [[0, 0]] * 2001),
    }.items():
        for value in values:
            painter.refusal("stroke", **{**good, key: value})
    for name in ("", " ", "x" * 41, "a\0b", "a,b", "=1+1", "Floor", "background", 3):
        painter.refusal("name", name=name)
    assert painter.ask("/name", {"name": "x" * 100_000})[0] == 413
    assert painter.ask("/name", "[" * 9999, **{"Content-Type": "application/json"})[0] == 400
    monkeypatch.setattr(work, "MOST_FRAMES", 1)
    monkeypatch.setattr(work, "MOST_TAUGHT", 1)
    assert "the most" in painter.refusal("keep", at=1)
    assert "at most" in painter.refusal("name", name="wall")
    assert stored() == before


def test_a_full_disk_is_reported_and_the_stroke_is_not_shown(painter, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = painter.paint_floor(), stored()
    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space" in painter.refusal("stroke", frame=1, id=1, width=0.04, points=[[0.5, 0.5]])
    assert (painter.state(), stored()) == before


def test_other_sites_are_refused(painter):
    name = {"name": "floor"}
    assert painter.url.startswith("http://127.0.0.1:")
    for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"):
        assert painter.ask("/name", name, Origin=origin)[0] == 403
    assert painter.ask("/name", name, **{"Content-Type": "text/plain"})[0] == 415
    assert painter.ask("/live.jpg", Host="rebound.example")[0] == 403
    assert painter.ask("/undo")[0] == 405
    assert stored() == {}
    assert Server(port=painter.port).get("/").headers["X-Frame-Options"] == "DENY"
    assert painter.ask("/name", name, Origin=f"http://127.0.0.1:{painter.port}")[0] == 200


def test_beyond_loopback_everything_needs_the_token(small_base):
    with painting(small_base, address="0.0.0.0:0") as painter:
        token = painter.url.partition("?token=")[2]
        for path, body in (("/keep", {"at": 0}), ("/live.jpg", None), ("/state.json", None)):
            assert painter.ask(path, body)[0] == painter.ask(f"{path}?token=x", body)[0] == 401
            assert painter.ask(f"{path}?token={token}", body)[0] == 200


def test_the_link_for_a_phone_has_an_address_in_numbers(small_base, monkeypatch):
    monkeypatch.setattr(page, "_NOT_FOR_PHONES", ())  # loopback may be the only interface
    with painting(small_base, address="0.0.0.0:0") as painter:
        assert re.fullmatch(rf"http://127\.0\.0\.1:{painter.port}/\?token=.+", painter.url)


def test_a_painting_keeps_its_rotation_and_crop(small_base):
    view = {"rotate": 180, "crop": (0.0, 0.0, 0.5, 1.0)}
    with painting(small_base, **view) as painter:
        painter.paint_floor()
        live = painter.ask("/live.jpg")
    for given in ({}, {"rotate": 180}, view):
        with painting(small_base, **given) as painter:
            assert painter.ask("/live.jpg") == live
            assert painter.do("save")["saved"].endswith(" --rotate 180 --crop 0,0,0.5,1")
    for given in ({"rotate": 0}, {"crop": (0, 0, 1, 0.5)}):
        refused = pytest.raises(CoralSegError, match="painted with --rotate 180 --crop")
        with refused, painting(small_base, **given):
            pass
    labelled = (*TEACH, "--images", FOLDER, "--masks", FOLDER)
    assert "cropped already" in error_of(*labelled, "--crop", "0,0,0.5,1", status=2)
    assert "--rotate 180 --crop 0,0,0.5,1" in call(*labelled).stdout


@pytest.mark.parametrize("record", [None, "", "[]", '{"rotate": 45}', '{"crop": 1}'])
def test_a_painting_that_has_no_record_of_its_view_opens_whole(small_base, caplog, record):
    with painting(small_base) as painter:
        before = painter.paint_floor()
    (FOLDER / ".view").unlink() if record is None else (FOLDER / ".view").write_text(record)
    with painting(small_base, rotate=180) as painter:
        assert painter.state() == {**before, "can_undo": False}
    assert "Give the --rotate and --crop" in caplog.text


def test_one_folder_has_one_painter_and_is_not_left_empty(small_base):
    with painting(small_base):  # noqa: SIM117
        with pytest.raises(CoralSegError, match="Another"), painting(small_base):
            pass
    assert not FOLDER.exists()


def test_a_video_is_wound_either_way_turned_and_kept_at_a_bounded_size(small_base):
    video = save_video(Path("in.avi"), [plain(n % 3, 720, 1440) for n in range(5)])
    with painting(small_base, open_input(str(video)), rotate=90) as painter:
        for number in (2, 4, 0):
            assert painter.picture(f"/live.jpg?at={number}")[0, 0].argmax() == number % 3
        assert "no picture here" in painter.refusal("keep", at=99)
        painter.do("keep", at=4)
        kept = painter.picture("/frames/1/picture.jpg")
    assert kept.shape == (1280, 640, 3) and kept[0, 0].argmax() == 1


@pytest.mark.one_stack
def test_flags_of_the_two_ways_are_not_mixed():
    assert "--classes is for" in error_of(*TEACH, "--camera", 0, "--classes", "a", status=2)
    assert "either --camera" in error_of(*TEACH, "--camera", 0, "--input", "a", status=2)


def test_a_lost_camera_gives_no_picture_until_it_is_back(rig, start):
    rig.show(room())
    rig.set("camera_absent")
    command = (*TEACH, "--camera", 0, "--serve", 0)
    process = start(*command)
    assert process.wait(90) and "use --wait" in process.err
    process = start(*command, "--wait")
    wait_for(lambda: "Trying again" in process.err, 90)
    rig.clear("camera_absent")
    painter = Painter.of(process)
    wait_for(lambda: painter.ask("/live.jpg")[0] == 200)
    rig.set("camera_absent")
    wait_for(lambda: painter.ask("/live.jpg")[0] == 503)
    assert b"/dev/video0" in painter.ask("/live.jpg")[1]
    rig.clear("camera_absent")
    wait_for(lambda: painter.ask("/live.jpg")[0] == 200)
    process.stop()
