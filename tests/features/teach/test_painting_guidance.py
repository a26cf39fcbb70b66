"""What the painting page says of the model, and what it does to lose no work."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from painting_support import FOLDER, LOW_ON_FLOOR, painting, room, rooms, stored_mask
from PIL import Image
from preview_support import Camera
from support import wait_for

from coralseg_runtime.core.sources import open_input, open_source
from coralseg_runtime.features.teach.painting import footage

pytestmark = [pytest.mark.one_stack, pytest.mark.usefixtures("data")]

DOT = {"frame": 1, "id": 1, "width": 0.04, "points": [[0.5, 0.5]]}


def scores(painter):
    return json.loads(painter.ask("/scores.json")[1])


def strange():
    picture = room()
    picture[120:] = np.indices((120, 320)).sum(axis=0)[..., None] // 20 % 2 * (200, 30, 30)
    return picture


def test_a_bad_stroke_is_pointed_out_and_saving_it_asks_first(small_base):
    source = open_input(rooms(3))
    with painting(small_base, source) as painter:
        painter.paint_floor()
        assert scores(painter) == {"iou": {"0": None, "1": None}, "odd": None}
        painter.paint_more(1, 2)
        assert scores(painter)["iou"]["1"] > 0.95
        painter.do("save")
        good = Path("floor.tflite").read_bytes()
        painter.stroke(0, LOW_ON_FLOOR, frame=2)
    with painting(small_base, source) as painter:
        assert scores(painter)["iou"]["1"] < 0.8 and scores(painter)["odd"]["number"] == 2
        status, question = painter.ask("/save", {})
        assert status == 428 and "worse" in question.decode()
        assert Path("floor.tflite").read_bytes() == good
        painter.do("save", is_sure=True)
        assert Path("floor.earlier/floor.tflite").read_bytes() == good
        painter.stroke(1, LOW_ON_FLOOR, frame=2)
        assert painter.do("save")["saved"]


def test_saved_is_true_only_of_its_own_files(small_base):
    with painting(small_base) as painter:
        painter.paint_floor()
        assert painter.do("save")["saved"]
        Path("floor_edgetpu.tflite").unlink()
        assert not painter.state()["saved"]
        assert painter.ask("/save", {})[0] == 428  # what is left was not scored on these strokes


def test_a_stroke_is_stored_once_and_only_where_it_was_made(small_base):
    with painting(small_base) as painter:
        state = painter.paint_floor()
        own = {"project": state["project"], "picture": state["frames"][0]["picture"], **DOT}
        assert painter.ask("/stroke", {**own, "project": 1})[0] == 412
        assert "renamed" in painter.refusal("stroke", **own, name="wall")
        assert painter.do("stroke", **own, key="a") != state
        painter.do("undo")
        assert painter.do("stroke", **own, key="a") == state
        painter.do("remove-frame", frame=1)
        assert painter.do("keep", at=1)["frames"][0]["number"] == 1
        assert "removed" in painter.refusal("stroke", **own)


@pytest.mark.parametrize("pattern", [FOLDER.name, f"{FOLDER}/*"])
def test_deleting_the_folder_begins_again_and_can_be_undone(small_base, pattern):
    with painting(small_base) as painter:
        before = painter.paint_floor()
        for path in list(Path().glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        assert "removed" in painter.refusal("stroke", **{**DOT, "id": 0})
        assert painter.state()["frames"] == []
        assert painter.do("undo") == before
    with painting(small_base) as painter:
        assert painter.state() == {**before, "can_undo": False}


def test_strokes_outlast_their_list_of_names(small_base):
    with painting(small_base) as painter:
        painter.paint_floor()
    (FOLDER / "_classes.csv").unlink()
    with painting(small_base) as painter:
        assert painter.do("name", name="floor", id=1)["classes"][0]["painted"]
    assert stored_mask()[192, 160] == 1


def test_unsure_keeps_the_strangest_picture_and_each_only_once(small_base):
    rooms(2)
    Image.fromarray(strange()).save("rooms/0b.png")
    Path("rooms/0c.png").write_bytes(b"damaged")
    with painting(small_base, open_input("rooms")) as painter:
        painter.paint_floor()
        painter.do("unsure")
        assert np.ptp(painter.picture("/frames/2/picture.jpg")[120:].mean(axis=(0, 1))) > 50
        painter.do("undo")
        painter.do("unsure")
        assert np.ptp(painter.picture("/frames/2/picture.jpg")[120:].mean(axis=(0, 1))) < 5
        assert "no other picture" in painter.refusal("unsure")


def test_unsure_recalls_what_the_camera_saw_cropped(small_base, monkeypatch):
    monkeypatch.setattr(footage, "_CANDIDATE_PERIOD_S", 0.5)
    camera = Camera(strange())
    with camera, painting(small_base, open_source(camera), crop=(0, 0, 0.5, 1)) as painter:
        camera.picture = room()
        wait_for(lambda: np.ptp(painter.picture("/live.jpg")[120:].mean(axis=(0, 1))) < 5)
        painter.do("keep", at=int(painter.headers["X-Frame"]))
        painter.do("unsure")
        kept = painter.picture("/frames/2/picture.jpg")
    assert kept.shape == (240, 160, 3) and np.ptp(kept[120:].mean(axis=(0, 1))) > 50
