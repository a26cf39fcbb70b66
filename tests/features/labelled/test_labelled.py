"""Labels as labelling tools export them, which `eval` and `teach` read."""

import base64
import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import plain, report_of, stripes

from coralseg_runtime.errors import InputError
from coralseg_runtime.labels.classes import Classes
from coralseg_runtime.tools.eval.ground_truth import Numbering
from coralseg_runtime.tools.eval.labelled import read_labelled, read_labelled_for

# In a 64x48 picture: a floor, and a plant that stands on it.
FLOOR, PLANT = [0, 24, 64, 24, 64, 48, 0, 48], [16, 12, 32, 12, 32, 36, 16, 36]
TRUTH = np.zeros((48, 64), np.uint8)
TRUTH[24:], TRUTH[12:36, 16:32] = 1, 2
RED_FLOOR = np.uint8([(0, 0, 0), (255, 0, 0), (0, 0, 0)])[TRUTH]
PLANT_RUNS = [780, *[24, 24] * 15, 24, 1548]
PLANT_PACKED = "\\h0h0h000000000000000000000000000000d_1"  # as pycocotools writes those runs


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(str(path))
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.fixture(autouse=True)
def picture(isolated):
    write("images/a.jpg", plain(0))


def yolo_row(class_id, points):
    return " ".join(map(str, [class_id, *(np.reshape(points, (-1, 2)) / (64, 48)).ravel()])) + "\n"


def yolo(text=None, names="names: {0: floor, 7: potted plant}"):
    write("data.yaml", names)
    return write("labels/val/a.txt", text or yolo_row(7, PLANT) + yolo_row(0, FLOOR)).parent


def coco(plant=(PLANT,), floor=(FLOOR,), **changes):
    content = {
        "images": [{"id": 5, "file_name": "C:\\set\\a.jpg", "width": 64, "height": 48}],
        "categories": [{"id": 640, "name": "potted plant"}, {"id": 3, "name": "floor"}],
        "annotations": [
            {"image_id": 5, "category_id": 640, "segmentation": plant, "bbox": [16, 12, 16, 24]},
            {"image_id": 5, "category_id": 3, "segmentation": floor, "bbox": [0, 24, 64, 24]},
        ],
    }
    return write("coco/_annotations.coco.json", {**content, **changes})


def labelme(kind="polygon", points=PLANT, **more):
    shapes = [
        {"label": "floor", "points": np.reshape(FLOOR, (-1, 2)).tolist()},
        {"label": "potted plant", "shape_type": kind, "points": np.reshape(points, (-1, 2)).tolist(), **more},
        {"label": "wire", "shape_type": "line", "points": [[0, 0], [9, 9]]},
    ]  # fmt: skip
    content = {"imagePath": "old.jpg", "imageWidth": 64, "imageHeight": 48, "shapes": shapes}
    return write("images/a.json", content).parent


def labelme_bitmap():
    file = io.BytesIO()
    Image.fromarray(np.ones((24, 16), np.uint8)).save(file, "PNG")
    return labelme("mask", [16, 12, 31, 35], mask=base64.b64encode(file.getvalue()).decode())


def roboflow():
    write("images/_classes.csv", "Pixel Value, Class\n0, background\n1, floor\n2, potted plant")
    return write("images/a_mask.png", TRUTH).parent


FORMS = {
    "yolo": yolo,
    "data.yaml": lambda: yolo() and Path("data.yaml"),
    "coco": coco,
    "coco's folder": lambda: coco().parent,
    "runs": lambda: coco({"size": [48, 64], "counts": PLANT_RUNS}),
    "packed runs": lambda: coco({"size": [48, 64], "counts": PLANT_PACKED}),
    "labelme": labelme,
    "rectangle": lambda: labelme("rectangle", [32, 36, 16, 12]),
    "bitmap": labelme_bitmap,
    "roboflow": roboflow,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_mask(form):
    masks = FORMS[form]()
    pictures = read_labelled(Path("images"), masks)
    assert pictures.classes.names == ("background", "floor", "potted plant")
    ((path, image, mask),) = pictures
    assert (path, image.shape) == (Path("images/a.jpg"), (48, 64, 3))
    assert np.array_equal(mask, TRUTH)

    for names, ids in (
        (["background", "cat", "dog", "PottedPlant"], [0, 0, 3]),
        (["pottedplant", "floor"], [255, 1, 0]),
    ):
        (each,) = read_labelled_for(Classes(names, {}), Path("images"), masks, Numbering())
        assert np.array_equal(each.mask, np.array(ids)[TRUTH])


def test_a_circle_is_filled_and_a_line_is_named(caplog):
    (each,) = read_labelled(Path("images"), labelme("circle", [32, 12, 32, 2]))
    assert (each.mask == 2).sum() == pytest.approx(314, abs=5)
    assert "not read: line (1)" in caplog.text


@pytest.mark.parametrize(
    "masks", [lambda: coco([]), lambda: yolo(yolo_row(0, FLOOR) + yolo_row(7, [24, 24, 16, 24]))]
)
def test_a_box_among_polygons_is_unlabelled(masks, caplog):
    (each,) = read_labelled(Path("images"), masks())
    assert np.array_equal(each.mask, np.where(TRUTH == 2, 255, TRUTH))
    assert "1 boxes with no outline" in caplog.text


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        (lambda: coco([], []), "boxes alone"),
        (lambda: yolo("0 0.5 0.5 0.2 0.2"), "boxes alone"),
        (lambda: coco(annotations=[{"image_id": 5, "segments_info": []}]), "panoptic"),
        (lambda: yolo(names="kpt_shape: [17, 3]\nnames: [person]"), "poses"),
        (lambda: write("voc/a.xml", "<annotation/>").parent, "XML"),
        (lambda: write("tasks.json", [{"id": 1}]), "neither COCO's JSON nor LabelMe's"),
        (lambda: write("cut.json", '{"images": ['), "not valid JSON"),
        (lambda: yolo("\n0 16 12 32 12 32 36"), "Line 2 .* outside 0 to 1"),
        (lambda: yolo("0 0,1 0,1 0,9 0,1 0,5 0,9"), "Line 1 .* not a class id and pairs"),
        (lambda: yolo(yolo_row(3, PLANT)), "id 3, which has no name"),
        (lambda: yolo(names="val: images"), "No data.yaml"),
        (lambda: coco({"size": [48, 64], "counts": [10**12]}), "do not add up"),
        (lambda: coco([[1, 2, 3, 4, float("nan"), 6]]), "out of range"),
        (lambda: coco(categories=[{"id": 3, "name": None}]), "a class has no name"),
        (lambda: coco(categories=[]), "no category has the id 640"),
        (lambda: coco(images=[{"id": 5, "file_name": "b.jpg"}]), "labels b.jpg"),
        (lambda: coco({"size": [24, 32], "counts": [768]}), "32x24, and its picture is 64x48"),
    ],
)
def test_what_is_not_read_is_named(masks, cause):
    with pytest.raises(InputError, match=cause):
        list(read_labelled(Path("images"), masks()))


def test_a_picture_without_a_yolo_file_is_empty_unless_most_lack_one():
    write("images/b.jpg", plain(0))
    assert [each.mask.any() for each in read_labelled(Path("images"), yolo())] == [True, False]
    write("images/c.jpg", plain(0))
    assert len(read_labelled(Path("images"), yolo())) == 1


def test_namesakes_get_the_labels_of_their_own_set():
    write("set/data.yaml", "names: [floor, plant]")
    for class_id, part in enumerate(("train", "valid")):
        write(f"set/{part}/images/a.jpg", plain(0))
        write(f"set/{part}/labels/a.txt", yolo_row(class_id, PLANT))
    assert [each.mask.max() for each in read_labelled(Path("set"), Path("set"))] == [1, 2]


@pytest.mark.parametrize(
    ("mask", "labels", "names", "ids"),
    [
        (TRUTH, None, ("background", "class 1", "class 2"), [0, 1, 2]),
        (np.uint8([0, 255, 0])[TRUTH], None, ("background", "foreground"), [0, 1, 0]),
        (np.uint8([0, 1, 255])[TRUTH], ["floor"], ("background", "floor"), [0, 1, 255]),
        (RED_FLOOR, None, ("background", "foreground"), [0, 1, 0]),
        (RED_FLOOR, ["background", "floor"], ("background", "floor"), [0, 1, 0]),
        (TRUTH, ["Unlabeled", "floor", "plant"], ("background", "floor", "plant"), [0, 1, 2]),
    ],
)
def test_masks_that_carry_no_names(mask, labels, names, ids):
    pictures = read_labelled(Path("images"), write("masks/a.png", mask).parent, labels)
    assert pictures.classes.names == names
    assert np.array_equal(next(iter(pictures)).mask, np.array(ids)[TRUTH])


def test_a_blank_mask_among_black_and_white_ones_is_unlabelled():
    write("images/b.jpg", plain(0))
    write("masks/a.png", np.uint8([0, 255, 0])[TRUTH])
    write("masks/b.png", TRUTH | 255)
    first, blank = read_labelled(Path("images"), Path("masks"))
    assert np.array_equal(first.mask, TRUTH == 1) and (blank.mask == 255).all()


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (np.where(np.arange(64) < 3, 0, TRUTH | 255), "nearly all 255.*unlabelled.*as 1"),
        (cv2.blur(np.uint8([0, 255, 0])[TRUTH], (5, 5)), "soft edges"),
    ],
)
def test_masks_that_would_teach_the_wrong_thing_are_refused(mask, words):
    write("masks/a.png", np.uint8(mask))
    with pytest.raises(InputError, match=words):
        list(read_labelled(Path("images"), Path("masks"), ["floor"]))


def test_a_model_with_none_of_the_classes_is_refused_unless_it_has_no_names():
    def read(*names):
        return list(read_labelled_for(Classes(names, {}), Path("images"), coco(), Numbering()))

    with pytest.raises(InputError, match=r"'floor', 'potted plant'.*'cat', 'dog'"):
        read("background", "cat", "dog")
    assert np.array_equal(read("background", "class 1", "class 2")[0].mask, TRUTH)


def test_eval_scores_polygons(colors):
    write("images/a.jpg", stripes()[0])
    masks = yolo("0 0.667 0 1 0 1 1 0.667 1\n1 0 0 0.333 0 0.333 1 0 1", "names: [Blue, RED]")
    report = report_of("eval", "--model", colors.plain, "--images", "images", "--masks", masks)
    assert min(report["iou"]["red"], report["iou"]["blue"]) > 0.95
