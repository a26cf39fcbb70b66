"""How names and colours meet a model's classes, and how people then type the names."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import astronaut

from coralseg_runtime import Segmentation, Segmenter, UsageError
from coralseg_runtime.model.class_choice import choose_classes
from coralseg_runtime.model.labels.classes import Classes
from coralseg_runtime.model.labels.datasets import DATASETS
from coralseg_runtime.system.values import class_names

COCO = json.dumps({"categories": [{"id": i, "name": n} for i, n in enumerate("abc", 1)]})


def choose(text, count, role="labels", binary=False):
    Path("file.txt").write_text(text, encoding="utf-8")
    classes, _, warnings = choose_classes([("flag", {role: "file.txt"})], count, binary)
    return classes, warnings


@pytest.mark.parametrize(
    ("text", "count", "names", "warning"),
    [
        ("Idx\tName\n1\ta\n2\tb\n3\tc", 3, "a|b|c", "ids from 1 to 3, and the model's are 0 to 2"),
        (COCO, 3, "a|b|c", "in order"),
        ("4 c\n1 a\n2 b", 3, "a|b|c", "in order"),
        ("0 a\n2 b\n4 c", 3, "a|b|c", "in order"),
        ("1 background\n2 a\n3 b", 3, "background|a|b", "in order"),
        (COCO, 4, "background|a|b|c", None),
        (COCO, None, "background|a|b|c", "If the model's id 0 is 'a', number them from 0"),
        ("1 a\n2 b\n4 c", 4, "background|a|b|c", "in order"),
        ("1 a\n2 b\n4 c", 5, "background|a|b|class 3|c", None),
        ("a\nb", 3, "a|b|class 2", "put a class 'background' first"),
        ("background\na", 3, "background|a|class 2", "belongs to this model"),
        ("unlabeled\na\nb", 2, "a|b", "extra 'unlabeled'"),
        ("background\na\nvoid", 2, "background|a", None),
        ("pet\nbackground\nborder", 2, "pet|background", "3 labels, but the model has 2"),
        ("background\na\nboundary", 2, "background|a", "3 labels, but the model has 2"),
        ("0 a\n1 b\n255 x\n255 y", 2, "a|b", None),
        ("label\nbottle\ncap", 3, "label|bottle|cap", None),
        ("label\nbottle\ncap", 2, "bottle|cap", None),
        ("label\nbottle\ncap", None, "bottle|cap", None),
        ("Classes:\na\nb", 3, "a|b|class 2", "put a class 'background' first"),
        ("name\nbackground\na", 3, "background|a|class 2", "belongs to this model"),
        ("Labels\n1 a\n2 b", 3, "background|a|b", None),
        ("name\na,1,2,3\nb,4,5,6", 3, "a|b|class 2", "2 labels"),
        ("a\nb\n\nand the rest is left out of it", 3, "a|b|class 2", "2 labels"),
        ('[{"id": 1, "name": "b", "shape": "any"}, {"id": 0, "name": "a"}]', 2, "a|b", None),
        ("a\nsome one who is on a bike", 2, "a|some one who is on a bike", None),
        ("a\nb\n\nand the rest is left out of it", 2, "a|b", None),
    ],
)
def test_the_class_count_decides(text, count, names, warning):
    classes, warnings = choose(text, count)
    assert classes.names == tuple(names.split("|"))
    assert [warning in text for text in warnings] == ([True] if warning else [])


def test_a_title_above_the_one_name_of_a_one_channel_model():
    assert choose("name\ncrack", 2, binary=True)[0].names == ("background", "crack")


@pytest.mark.parametrize(
    "reds", [[0, 10, 20], [n * 7 % 200 for n in range(150)], [n % 90 for n in range(150)]], ids=len
)
def test_one_alpha_in_every_row_shows_that_red_is_no_id(reds):
    colors = [[red, green, 9] for green, red in enumerate(reds)]
    text = "".join("{} {} {} 255\n".format(*color) for color in colors)
    classes, warnings = choose(text, len(reds), "palette")
    assert (classes.palette[: len(reds)].tolist(), warnings) == (colors, [])


@pytest.mark.parametrize("ids", [[0, 1, 2], [3, 1, 2], [15], [7, 15]])
def test_ids_stay_ids_where_the_blue_is_the_same(ids):
    classes, _ = choose("".join(f"{i} 9 {i} 255\n" for i in ids), 21, "palette")
    assert classes.palette[ids].tolist() == [[9, i, 255] for i in ids]


def test_classes_that_share_a_colour_are_named():
    (warning,) = choose("200 0 0\n0 200 0\n0 200 0", 3, "palette")[1]
    assert "'class 1' and 'class 2' have the same colour" in warning
    assert choose("200 0 0 a\n0 200 0 b\n0 200 0 b", 3)[1] == []


@pytest.mark.parametrize(
    "form", ["{1}\n", "{0} {1}\n", "{0}\u3000{1}\n", "{0},{1}\n", "{1} 1 2 {0}\n"]
)
def test_names_stay_as_typed(form):
    names = ("人\u3000物", "👩\u200d🚒", "می\u200cروم", "Two  Spaces", "cafe\u0301")
    assert choose("".join(form.format(*pair) for pair in enumerate(names)), 5)[0].names == names


def test_a_break_in_a_name_becomes_a_space():
    text = json.dumps(["traffic\tlight", "stop\r\nsign", "a\x1b[0m\ud800"])
    assert choose(text, 3)[0].names == ("traffic light", "stop sign", "a [0m")


TYPED = [
    "Straße",
    "café",
    "人\u3000物",
    "कम",
    "काम",
    "🚗",
    "🚲",
    "building, edifice",
    "car, red",
    "car, blue",
    "7",
]


@pytest.mark.parametrize(
    ("typed", "class_id"),
    [
        ("STRASSE", 0),
        ("Cafe\u0301", 1),
        ("人 物", 2),
        ("人物", 2),
        ("काम ", 4),
        ("🚲", 6),
        ("building, edifice", 7),
        ("building", 7),
        ("car blue", 9),
        ("7", 10),
        ("8", 8),
    ],
)
def test_names_as_people_type_them(typed, class_id):
    assert Classes(TYPED, {}).ids_of(class_names(typed)) == [class_id]
    assert Segmentation.from_mask([[class_id, 3]], TYPED).coverage(typed) == 0.5


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("🐈", "no class"),
        ("", "no class"),
        ("कीम", "no class"),
        ("cafe", "mean 'café'"),
        ("car", "'car red' or 'car blue'"),
        (False, "id False"),  # YAML's reading of a class called "no"
    ],
)
def test_a_name_never_stands_for_another_class(typed, message):
    with pytest.raises(UsageError, match=message):
        Classes(TYPED, {}).ids_of(typed)


@pytest.mark.parametrize(("dataset", "background"), [("voc", [0]), ("cityscapes", [])])
def test_translated_names_keep_the_catalogues_colours(dataset, background):
    colors = [list(color) for color in DATASETS[dataset].values()]
    names = [f"クラス{i}" for i in range(len(colors))]
    offers = [("flag", {"labels": names}), ("catalogue", {"labels": dataset})]
    classes, _, warnings = choose_classes(offers, len(names), False)
    assert (list(classes.names), classes.background, warnings) == (names, background, [])
    assert classes.palette[: len(names)].tolist() == colors
    offers[0][1]["palette"] = [[i, 1, 2] for i in range(len(names))]
    assert choose_classes(offers, len(names), False)[0].palette[5].tolist() == [5, 1, 2]


def test_a_translated_background_stays_transparent():
    names = ["arrière-plan", "personne"]
    with Segmenter("person") as english, Segmenter("person", labels=names) as french:
        original, result = english.segment(astronaut()), french.segment(astronaut())
    assert np.array_equal(result.overlay(), original.overlay())
    assert result.coverage("Background") == result.coverage("arrière plan") > 0.2
