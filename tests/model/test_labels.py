"""Label and palette files, as their tools write them."""

import random
import sys
from pathlib import Path

import pytest
from support import call

from coralseg_runtime import ModelError
from coralseg_runtime.model.labels.classes import fit_classes, read_entries

NAMES = ("road", "traffic light", "café")
RGB = [[1, 2, 3], [40, 50, 60], [255, 0, 9]]
FORMS = {
    "lines.txt": "road\n\n  traffic light \ncafé\n\n",
    "ids.txt": "0  road\n2  café\n1  traffic light\n",
    "ids_last.txt": "road 0\ntraffic light 1\ncafé 2\n",
    "colons.txt": "0: road\n1: traffic light\n2: café\n",
    "equals.txt": "café=2\nroad = 0\ntraffic light: 1\n",
    "dashes.txt": "0 - road\n1 - traffic light\n2 - café\n",
    "bullets.txt": "- road\n- traffic light\n- café\n",
    "list.md": "# Ours\n\nClasses:\n  * road\n  * traffic light\n  * café\n",
    "word.txt": "•\t0: road\n•\t1: traffic light\n•\t2: café\n",
    "labelme.txt": "__ignore__\nroad\ntraffic light\ncafé\n",
    "one_line.txt": "road, traffic light, café",
    "header.csv": "name\nroad\ntraffic light\ncafé\n",
    "ids.csv": 'id,name\n0,road\n1,"traffic light"\n2,café\n',
    "semicolons.csv": "Classes;\nClass Name;ID\ncafé;2\n;\nroad;0\ntraffic light;1\n",
    "remarks.csv": 'name,Remarks\nroad,checked\n"traffic\nlight",new\ncafé,old\n',
    "broken_cell.csv": 'name\nroad\n"traffic\nlight"\ncafé\n',
    "pasted.txt": "```text\nroad\ntraffic light\ncafé\n```\n",
    "roboflow.csv": "Pixel Value, Class\n0, road\n1, traffic light\n2, café",
    "tabs.tsv": "0\troad\n1\ttraffic light\n2\tcafé\n",
    "list.json": '["road", "traffic light", "café"]',
    "ids.json": '{"2": "café", "0": "road", "1": "traffic light"}',
    "names.json": '{"café": 2, "road": 0, "traffic light": 1}',
    "config.json": '{"architectures": ["X"], "id2label": {"0": "road", "1": "traffic light", "2": "café"}}',
    "yolo.yaml": "path: ../d\nnames:\n  0: road\n  1: traffic light\n  2: café\n",
    "yolo5.yaml": "nc: 3\nnames: ['road', 'traffic light', 'café']  # classes\n",
    "map.pbtxt": "item { id: 0 name: 'road' }\nitem {\n name: \"/m/1\"\n id: 1\n display_name: \"traffic light\"\n}\nitem { id: 2 name: 'café' }",
}
COLORED_FORMS = {
    "cvat.txt": "# label:color_rgb:parts:actions\nroad:1,2,3::\ntraffic light:40,50,60::\ncafé:255,0,9::\n",
    "rgb.csv": "name,r,g,b\nroad,1,2,3\ntraffic light,40,50,60\ncafé,255,0,9\n",
    "bgr.csv": "name,b,g,r\nroad,3,2,1\ntraffic light,60,50,40\ncafé,9,0,255\n",
    "camvid.txt": "1 2 3\troad\n40 50 60\t\ttraffic light\n255 0 9\tcafé\n",
    "spaces.txt": "1 2 3 road\n40 50 60 traffic light\n255 0 9 café\n",
    "brackets.txt": "road (1, 2, 3)\ntraffic light: (40,50,60)\ncafé [255, 0, 9]\n",
    "rgba.txt": "road 1 2 3 255\ntraffic light 40 50 60 128\ncafé 255 0 9 255\n",
    "id_rgba.csv": "2,café,255,0,9,255\n0,road,1,2,3,255\n1,traffic light,40,50,60,0\n",
    "supervisely.json": '{"classes": [{"title": "road", "shape": "bitmap", "color": "#010203", "id": 907}, {"title": "traffic light", "shape": "any", "color": "#28323C", "id": 2}, {"title": "café", "shape": "bitmap", "color": "#FF0009", "id": 905}], "tags": []}',
    "datumaro.json": '{"label_map": {"2": "café", "0": "road", "1": "traffic light"}, "segmentation_colors": [[1, 2, 3], [40, 50, 60], [255, 0, 9]]}',
    "mmseg.yaml": "classes: [road, traffic light, café]\npalette: [[1, 2, 3], [40, 50, 60], [255, 0, 9]]",
    "bullets_hex.txt": "- road #010203\n- traffic light #28323c\n- café #FF0009\n",
    "hex.txt": "road #010203\ntraffic light #28323c\ncafé #FF0009\n",
}
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")


def classes_from(text, count, name="labels.txt", encoding="utf-8", binary=False):
    Path(name).write_bytes(text.encode(encoding))
    return fit_classes(read_entries(name, "labels", count), {}, count, binary)


@pytest.mark.parametrize("name", [*FORMS, *COLORED_FORMS])
def test_every_form_in_every_encoding(name):
    for encoding in ENCODINGS:
        for newline in ("\n", "\r\n"):
            text = {**FORMS, **COLORED_FORMS}[name].replace("\n", newline)
            classes, warnings = classes_from(text, 3, name, encoding)
            assert (classes.names, warnings) == (NAMES, [])
            assert name in FORMS or classes.palette[:3].tolist() == RGB


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3\n40 50 60\n255 0 9",
        "r;g;b\n1;2;3\n40;50;60\n255;0;9",
        "1.0e+00 2.0e+00 3.0e+00\n4.0e+01 5.0e+01 6.0e+01\n2.55e+02 0.0e+00 9.0e+00",
        "r,g,b\n1E+00,\uff12,3\n4E+01,50,60\n255,0,9",
        "#010203\n#28323c\n#ff0009",
        "1 2 3 180\n40 50 60 180\n255 0 9 120",
        "1 2 3\n40 50 60 180\n255 0 9",
        "1,2,3,255\n40,50,60,255\n255,0,9,255",
        "(1, 2, 3, 0)\n(40, 50, 60, 255)\n(255, 0, 9, 255)",
        "#010203ff\n#28323c80\n#ff0009ff",
        "[[1,2,3,255],[40,50,60,0],[255,0,9,9]]",
        "0 1 2 3\n2 255 0 9\n1 40 50 60",
        "1 1 2 3\n2 40 50 60\n3 255 0 9",
        "7 1 2 3\n8 40 50 60\n26 255 0 9",
        "0 1 2 3\n1 40 50 60\n2 255 0 9\n255 0 0 0",
        "7 road 1 2 3\n19 traffic light 40 50 60\n126 café 255 0 9",
        "[[1,2,3],[40,50,60],[255,0,9]]",
        "255 0 9 café\n1 2 3 road\n40 50 60 traffic light",
    ],
)
def test_a_separate_file_of_colours(text):
    Path("palette.txt").write_text(text, encoding="utf-8")
    classes, _ = fit_classes(
        read_entries(NAMES, "labels"), read_entries("palette.txt", "palette"), 3, False
    )
    assert (classes.names, classes.palette[:3].tolist()) == (NAMES, RGB)


@pytest.mark.parametrize(
    ("file", "count", "expected", "warning"),
    [
        ("labels/coral_oxford_iiit_pet_labels.txt", 3, {0: "pet", 1: "background"}, None),
        ("labels/cvat_labelmap.txt", 21, {0: "background", 15: "person"}, None),
        ("labels/pycoral_id_name_coco.txt", 80, {11: "stop sign", 79: "toothbrush"}, "in order"),
        ("labels/tf_od_label_map.pbtxt", 10, {0: "label_0"}, "in order"),
        ("labels/kaggle_labelmap.csv", 3, {0: "background", 2: "dog"}, None),
        ("labels/one_per_line_voc.txt", 21, {16: "potted plant"}, None),
        (
            "labels/pycoral_id_name_coco.txt",
            90,
            {9: "traffic light", 11: "class 11", 12: "stop sign"},
            None,
        ),
        ("labels/synthia_label_colors.txt", 5, {3: "person"}, None),
        ("labels/tf_od_label_map.pbtxt", 11, {0: "background", 1: "label_0"}, None),
        ("coral/pascal_voc_segmentation_labels.txt", 21, {20: "tvmonitor"}, None),
        (
            "coral/cityscapes_segmentation_labels.txt",
            19,
            {0: "road", 13: "car"},
            "extra 'background'",
        ),
    ],
)
def test_real_files(data, file, count, expected, warning):
    classes, warnings = fit_classes(read_entries(data / file, "labels", count), {}, count, False)
    assert {class_id: classes.names[class_id] for class_id in expected} == expected
    assert [warning in text for text in warnings] == ([True] if warning else [])


@pytest.mark.parametrize(("count", "names"), [(2, ("a", "b")), (4, ("a", "b", "c", "class 3"))])
def test_a_wrong_count_warns_and_ids_keep_their_names(count, names):
    classes, (warning,) = classes_from("a\nb\nc", count)
    assert classes.names == names and f"3 labels, but the model has {count}" in warning


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("zone 1\nzone 2\nzone 3", ("zone 1", "zone 2", "zone 3")),
        (
            "wall\nbuilding, edifice\nfloor, flooring",
            ("wall", "building, edifice", "floor, flooring"),
        ),
        ("0 zone 1\n1 zone 2\n2 sky", ("zone 1", "zone 2", "sky")),
        ("0 road\n1 limit: 30\n2: lane=2", ("road", "limit: 30", "lane=2")),
        ("names: [no, on, 7]", ("no", "on", "7")),
        ("-ve\n+ve\n*other", ("-ve", "+ve", "*other")),
        ("Pixel Value,Class\n0,'=1+1\n1,'- wet\n2,'tis", ("=1+1", "- wet", "'tis")),
    ],
)
def test_names_that_look_like_something_else(text, names):
    assert classes_from(text, 3)[0].names == names


@pytest.mark.parametrize(
    ("text", "colours"),
    [
        ("0 0 0 0\n100 255 0 0\n200 0 255 0", [(0, 0, 0), (255, 0, 0), (0, 255, 0)]),
        ("0 0 0 0\n64 0 128 255\n70 70 70 255", [(0, 0, 0), (64, 0, 128), (70, 70, 70)]),
        ("0 0 0 0\n1 0 0 255\n2 0 255 255", [(0, 0, 0), (0, 0, 255), (0, 255, 255)]),
    ],
)
def test_an_alpha_is_told_from_an_id(text, colours):
    Path("palette.txt").write_text(text)
    assert [each.color for each in read_entries("palette.txt", "palette").values()] == colours


@pytest.mark.parametrize("model", ["", "'person'"])
def test_a_built_in_model_needs_no_reader_of_label_files(model):
    code = f"import sys, coralseg_runtime as c; c.Segmenter({model}).close(); print(*sys.modules)"
    modules = call(sys.executable, "-c", code).stdout.split()
    assert "coralseg_runtime.model.labels.classes" in modules
    assert "coralseg_runtime.model.labels.formats" not in modules


def test_one_label_names_the_foreground():
    assert classes_from("crack\n", 2, binary=True)[0].names == ("background", "crack")


@pytest.mark.parametrize(
    ("name", "count", "class_id", "label"),
    [
        ("voc", 21, 15, "person"),
        ("cityscapes", 19, 8, "vegetation"),
        ("camvid", 12, 9, "pedestrian"),
    ],
)
def test_built_in_sets(name, count, class_id, label):
    classes, warnings = fit_classes(read_entries(name, "labels"), {}, count, False)
    assert (classes.names[class_id], warnings) == (label, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no class"),
        ("0 a\n0 b", "id 0 is given twice"),
        ("0 a\n1 b\nc", "'c' lacks"),
        ("a,1,2,300\nb,1,2,3", "outside 0 to 255"),
        ("name,r,g,b\na,1,n/a,3", "'a 1 n/a 3' has no three"),
        ("7,0,road,128,64,128\n8,1,sidewalk,244,35,232", "5 numbers; add a header"),
        ("0 zone 1 255 0 0\n1 zone 2 0 255 0", "5 numbers; add a header"),
        ("id,name", "no class"),
        ('["a", ]', "not valid JSON"),
        ("[" * 10**5, "nested"),
        ("a\0\0\1b", "text file"),
        ("a\n" * 5001, "5,001 entries, over the limit of 5,000"),
        ("[" + '"a",' * 199_999 + '"a"]', "200,000 entries, over the limit"),
        ("names: [" + "a, " * 200_000 + "]", "limit of 200,000 characters"),
        ("a" * 2_000_001, "limit of 2 MB"),
    ],
    ids=range(15),
)
def test_bad_files(text, message):
    with pytest.raises(ModelError, match=message):
        classes_from(text, 3)


@pytest.mark.parametrize("name", [*FORMS, *COLORED_FORMS])
def test_mutated_files_parse_or_give_a_clear_error(name):
    original, chance = {**FORMS, **COLORED_FORMS}[name].encode(), random.Random(name)
    for _ in range(60):
        content = bytearray(original)
        for _ in range(chance.randint(1, 5)):
            start = chance.randrange(len(content) + 1)
            junk = bytes([chance.choice(b"\0\n\t ,;:#\"'{}[]-09&*\xff")]) * chance.choice(
                (0, 1, 1, 2, 900)
            )
            content[start : start + chance.choice((0, 1, 8))] = junk
        Path(name).write_bytes(content)
        try:
            assert len(fit_classes(read_entries(name, "labels"), {}, 3, False)[0].names) == 3
        except ModelError as error:
            assert name in str(error)
