"""Labels as labelling tools export them, which `eval` and `teach` read."""

import base64
import io
import shutil
import tracemalloc
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from labelled_support import RED_FLOOR, TRUTH, write
from PIL import Image
from support import plain, report_of, stripes

from coralseg_runtime.errors import InputError
from coralseg_runtime.features.labelled.ground_truth import Numbering
from coralseg_runtime.features.labelled.labelled import read_labelled, read_labelled_for
from coralseg_runtime.model.labels.classes import Classes

# The outlines of what TRUTH holds.
FLOOR, PLANT = [0, 24, 64, 24, 64, 48, 0, 48], [16, 12, 32, 12, 32, 36, 16, 36]
NOISE = np.random.RandomState(0).randint(0, 256, (48, 64, 3), np.uint8)
PLANT_RUNS = [780, *[24, 24] * 15, 24, 1548]
PLANT_PACKED = "\\h0h0h000000000000000000000000000000d_1"  # as pycocotools writes those runs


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


CVAT_PLANT = '<polygon label="potted plant" points="16,12;32,12;32,36;16,36"/>'


def cvat(plant=CVAT_PLANT, more=""):
    floor = '<polygon label="floor" points="0,24;64,24;64,48;0,48" z_order="0"/><tag label="day"/>'
    image = f'<image name="a.jpg" width="64" height="48">{plant}{floor}</image>'
    return write("cvat/annotations.xml", f"<annotations>{image}{more}</annotations>")


def cvat_folder():
    write("set/labelmap.txt", "background:0,0,0::\nfloor:9,90,9::\npotted plant:90,9,9::\n")
    write("set/SegmentationClass/a.png", np.uint8([(0, 0, 0), (9, 90, 9), (90, 9, 9)])[TRUTH])
    return write("set/SegmentationObject/a.png", RED_FLOOR).parent.parent


def percentages(points):
    return (np.reshape(points, (-1, 2)) / (0.64, 0.48)).tolist()


def label_studio(kind="polygon", name="/data/upload/1/0a1b2c3d-a.jpg", b=None, **plant):
    size = {"original_width": 64, "original_height": 48}
    result = [
        {"id": "p", "type": kind, "value": plant or {"points": percentages(PLANT)}, **size},
        {"id": "p", "type": "labels", "value": {"labels": ["potted plant"]}, **size},
        {"type": "polygonlabels", "value": {"points": percentages(FLOOR), "polygonlabels": ["floor"]}},
    ]  # fmt: skip
    tasks = [{"data": {"image": name}, "annotations": [{"result": result}]}]
    more = [] if b is None else [{"data": {"image": "b.jpg"}, "annotations": b}]
    return write("project.json", tasks + more)


def brush():
    """The plant, as runs of 16 bits' length."""
    runs = np.diff([0, *np.flatnonzero(np.diff((TRUTH == 2).ravel())) + 1, TRUTH.size]) * 4
    bits = f"{4 * TRUTH.size:032b}00111" + "1111" * 4
    bits += "".join(f"100{run - 1:016b}{n % 2 * 255:08b}" for n, run in enumerate(runs))
    return np.packbits(list(map(int, bits))).tolist()


def via(plant=None, attributes=lambda name: {"class": name}, project=False, **more):
    def outline(points, kind="polygon"):
        return {"name": kind, "all_points_x": points[::2], "all_points_y": points[1::2]}

    regions = [
        {"shape_attributes": plant or outline(PLANT, "polyline"), "region_attributes": attributes("potted plant")},
        {"shape_attributes": outline(FLOOR), "region_attributes": attributes("floor")},
        {"shape_attributes": outline([0, 0, 9, 9], "polyline"), "region_attributes": attributes("wire")},
    ]  # fmt: skip
    files = {
        "a.jpg9": {
            "filename": "a.jpg",
            "regions": regions if project else dict(enumerate(regions)),
        },
        **more,
    }
    return write(
        "via.json", {"_via_settings": {}, "_via_img_metadata": files} if project else files
    )


FORMS = {
    "cvat": cvat,
    "cvat's xml in its folder": lambda: cvat().parent,
    "cvat's mask": lambda: cvat(
        '<mask label="potted plant" rle="16, 384" left="16" top="11" width="16" height="25"/>'
    ),
    "cvat's turned box": lambda: cvat(
        '<box label="potted plant" xtl="12" ytl="16" xbr="36" ybr="32" rotation="90"/>'
    ),
    "cvat's masks": cvat_folder,
    "label studio": label_studio,
    "label studio's brush": lambda: label_studio("brush", rle=brush()),
    "label studio's turned box": lambda: label_studio(
        "rectangle", x=50, y=25, width=37.5, height=100 / 3, rotation=90
    ),
    "label studio's yolo": lambda: (
        shutil.move(str(yolo() / "a.txt"), "labels/0a1b2c3d-a.txt") and Path("labels")
    ),
    "via": via,
    "via's demo": lambda: via(attributes=lambda name: {"name": name, "type": "unknown"}),
    "via's project": lambda: via(
        attributes=lambda name: {"Type": {name: True}, "note": "x"}, project=True
    ),
    "via's box": lambda: via({"name": "rect", "x": 16, "y": 12, "width": 16, "height": 24}),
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
        (lambda: write("voc/a.xml", "<a><image>x</image><bndbox/></a>").parent, "VOC's XML"),
        (lambda: write("a.xml", '<annotations><track id="0"/></annotations>'), "CVAT for images"),
        (lambda: write("cut.xml", "<annotations><ima"), "not valid XML"),
        (lambda: write("min.json", [{"image": "a.jpg", "annotation_id": 1}]), "MIN.*export JSON"),
        (lambda: write("ann/a.jpg.json", {"objects": [{"classTitle": "a"}]}), "Supervisely.*COCO"),
        (
            lambda: write("v.json", {"assets": {"7": {"asset": {"format": "jpg"}, "regions": []}}}),
            "VoTT",
        ),
        (lambda: write("l/a.xml", "<annotation><imagesize/></annotation>"), "LabelMe 3.*COCO"),
        (lambda: write("odd/b.json", {}) and write("odd/c.json", {}).parent, "in no format"),
        (
            lambda: via(
                {"name": "polygon", "all_points_x": [0, 640, 640], "all_points_y": [0, 0, 480]}
            ),
            "640x480",
        ),
        (lambda: write("ls/task-1-annotation-2-by-1-tag-a-0.png", TRUTH).parent, "Export JSON"),
        (lambda: write("photos/a.jpg", NOISE).parent, "No mask in photos"),
        (lambda: via(attributes=lambda name: {"kind": name, "age": "3"}), "'age', 'kind'"),
        (lambda: write("tasks.json", [{"id": 1}]), "in no format that is read"),
        (lambda: write("cut.json", '{"images": ['), "not valid JSON"),
        (lambda: yolo("\n0 16 12 32 12 32 36"), "Line 2 .* outside 0 to 1"),
        (lambda: yolo("0 0,1 0,1 0,9 0,1 0,5 0,9"), "Line 1 .* not a class id and pairs"),
        (lambda: yolo(yolo_row(3, PLANT)), "id 3, which has no name"),
        (lambda: yolo(names="val: images"), "No data.yaml"),
        (lambda: coco({"size": [48, 64], "counts": [10**12]}), "do not add up"),
        (lambda: coco([[1, 2, 3, 4, 1e12, 6]]), "out of range"),
        (lambda: coco(categories=[{"id": 3, "name": None}]), "a class has no name"),
        (lambda: coco(categories=[]), "no category has the id 640"),
        (lambda: coco(images=[{"id": 5, "file_name": "b.jpg"}]), "labels b.jpg"),
        (lambda: coco({"size": [24, 32], "counts": [768]}), "32x24, and its picture is 64x48"),
    ],
)
def test_what_is_not_read_is_named(masks, cause):
    with pytest.raises(InputError, match=cause):
        list(read_labelled(Path("images"), masks()))


def test_a_picture_without_a_yolo_file_is_scored_as_empty_unless_most_lack_one():
    write("images/b.jpg", plain(0))
    assert [each.mask.any() for each in for_model(yolo())] == [True, False]
    write("images/c.jpg", plain(0))
    assert len(for_model(yolo())) == 1


def for_model(masks):
    return read_labelled_for(
        Classes(["background", "floor"], {}), Path("images"), masks, Numbering()
    )


A_LINE = {"label": "floor", "shape_type": "line", "points": [[0, 0], [9, 9]]}
B_IN_COCO = [{"id": 5, "file_name": "a.jpg"}, {"id": 6, "file_name": "b.jpg"}]


@pytest.mark.parametrize(
    ("masks", "is_checked"),
    [
        (yolo, False),
        (lambda: write("labels/val/b.txt", "") and yolo(), True),
        (lambda: coco(images=B_IN_COCO), False),
        (lambda: write("images/b.json", {"shapes": []}) and labelme(), True),
        (lambda: write("images/b.json", {"shapes": [A_LINE]}) and labelme(), False),
        (lambda: cvat(more='<image name="b.jpg" width="64" height="48"/>'), False),
        (lambda: write("set/SegmentationClass/b.png", RED_FLOOR * 0) and cvat_folder(), False),
        (lambda: via(b={"filename": "b.jpg", "regions": []}), False),
        (lambda: label_studio(b=[]), False),
        (lambda: label_studio(b=[{"result": [], "was_cancelled": True}]), False),
        (lambda: label_studio(b=[{"result": []}]), True),
        (lambda: label_studio(b=[{"result": [{"type": "choices", "value": {}}]}]), False),
    ],
)
def test_a_picture_with_no_label_is_scored_but_learnt_only_if_checked(masks, is_checked, caplog):
    write("images/b.jpg", plain(0))
    assert len(read_labelled(Path("images"), masks())) == 1 + is_checked
    assert ("1 pictures have no label" in caplog.text) != is_checked
    scored = for_model(masks())
    assert (len(scored), len(scored.blank)) == (2, not is_checked)


@pytest.mark.parametrize(("name", "is_read"), [("images\\0a1b2c3d-a.jpg", True), ("a.jpg", False)])
def test_label_studio_states_a_turned_photos_stored_size(name, is_read):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(plain(0)).transpose(Image.ROTATE_90).save("images/a.jpg", exif=exif)
    images = [{"id": 5, "file_name": name, "width": 48, "height": 64}]
    (each,) = read_labelled(Path("images"), coco(images=images))  # the floor fits only upright
    assert np.array_equal(each.mask, TRUTH)
    either_way = read_labelled(Path("images"), coco(floor=[PLANT], images=images))
    with nullcontext() if is_read else pytest.raises(InputError, match="48x64"):
        list(either_way)


@pytest.mark.parametrize(
    "name",
    [
        "/data/upload/1/0a1b2c3d-hall_2.jpg",
        "/data/local-files/?d=x/hall%20%282%29.jpg",
        "https://example.com/hall%20(2).jpg?key=a.b",
        "https://example.com/hall%20(2)",
    ],
)
def test_label_studios_names_for_a_picture(name):
    Path("images/a.jpg").rename("images/hall (2).jpg")
    assert len(read_labelled(Path("images"), label_studio(name=name))) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(encoding):
    path = coco()
    path.write_text(path.read_text().replace("floor", "床"), encoding)
    assert read_labelled(Path("images"), path).classes.names[1] == "床"


def test_a_large_file_takes_less_memory_than_twice_its_size():
    shape = {"image_id": 5, "category_id": 3, "segmentation": [[123.45] * 100]}
    path = coco(annotations=[shape] * 2000)
    read_labelled(Path("images"), labelme())  # for its imports
    tracemalloc.start()
    read_labelled(Path("images"), path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * path.stat().st_size


def test_namesakes_in_a_cvat_project_are_told_apart_by_their_subset():
    image = '<image name="a.jpg" subset="{}" width="64" height="48">{}</image>'
    images = image.format("Test", CVAT_PLANT) + image.format("Train", "")
    write("set/annotations.xml", f"<annotations>{images}</annotations>")
    tested, _ = (write(f"set/images/{part}/a.jpg", plain(0)) for part in ("Test", "Train"))
    assert read_labelled(Path("set"), Path("set")).paths == [tested]


def test_namesakes_get_the_labels_of_their_own_set():
    write("set/data.yaml", "names: [floor, plant]")
    for class_id, part in enumerate(("train", "valid")):
        write(f"set/{part}/images/a.jpg", plain(0))
        write(f"set/{part}/labels/a.txt", yolo_row(class_id, PLANT))
    assert [each.mask.max() for each in read_labelled(Path("set"), Path("set"))] == [1, 2]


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
