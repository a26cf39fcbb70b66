"""`coralseg eval`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import CORALSEG, call, error_of, plain, report_of, stripes
from tiny_models import SQUARE, Net

from coralseg_runtime.errors import InputError
from coralseg_runtime.features.labelled.formats import find_labels
from coralseg_runtime.features.labelled.ground_truth import Numbering, TruthReader
from coralseg_runtime.features.labelled.pairing import find_pairs
from coralseg_runtime.model.labels.classes import Classes, fit_classes, read_entries


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(array, np.uint8)).save(str(path))
    return Path(path)


def test_eval_scores(colors):
    truth = np.zeros((48, 64))
    truth[:12], truth[-12:] = 1, 255
    save("images/a.png", plain(0))
    save("masks/a.png", truth)
    save("images/b.jpg", plain(1))
    save("masks/b.png", np.ones((48, 64)))
    command = ("eval", "--model", colors.plain, "--images", "images", "--masks", "masks")
    report = report_of(*command)
    assert report["iou"] == pytest.approx({"red": 2 / 3, "green": 4 / 5})
    assert (report["miou"], report["pixel_accuracy"]) == pytest.approx((11 / 15, 6 / 7))
    assert report["dice"] == pytest.approx({"red": 4 / 5, "green": 8 / 9})
    assert report["confusions"] == [{"truth": "green", "predicted": "red", "share": 1 / 7}]
    assert report["worst_pictures"][0] == {"path": "images/a.png", "pixel_accuracy": 2 / 3}
    printed = " ".join(call(*CORALSEG, *command).stdout.split())
    assert all(row in printed for row in ("mIoU 0.733", "green red 14.29%", "a.png 33.33%"))

    save("masks/b.png", np.full((48, 64), 7))
    assert "b.png holds the id 7" in error_of(*CORALSEG, *command, status=2)
    save("masks/b.png", np.ones((10, 20)))
    done = call(*CORALSEG, *command, "--json")
    assert "b.png is 20x10, and its picture is 64x48, so it is left out" in done.stderr
    assert json.loads(done.stdout)["left_out"] == ["images/b.jpg"]
    save("masks/a.png", np.ones((10, 20)))
    assert "no other picture is left" in error_of(*CORALSEG, *command, status=2)


@pytest.mark.parametrize(
    ("dataset", "name", "pixels", "expected"),
    [
        ("voc", "a.png", [(192, 128, 128), (224, 224, 192), (0, 0, 0)], [15, 255, 0]),
        ("voc", "a.png", [(15, 15, 15), (255, 255, 255), (0, 0, 0)], [15, 255, 0]),
        ("camvid", "a.png", [0, 9, 11], [0, 9, 11]),
        ("camvid", "a_L.png", [(128, 128, 128), (192, 128, 64), (0, 0, 192)], [0, 9, 4]),
        ("cityscapes", "a_gtFine_labelIds.png", [7, 26, 4], [0, 13, 255]),
        ("cityscapes", "a_gtFine_labelTrainIds.png", [7, 13, 255], [7, 13, 255]),
        ("cityscapes", "a.png", [(128, 64, 128), (0, 0, 142), (0, 0, 0)], [0, 13, 255]),
        (
            "cityscapes",
            "a.png",
            [(70, 70, 70, 255), (81, 0, 81, 255), (0, 0, 90, 255)],
            [2, 255, 255],
        ),
        ("cityscapes", "a.png", [(70, 70, 70), (153, 153, 153), (0, 0, 0)], [2, 5, 255]),
    ],
)
def test_ground_truth_forms(dataset, name, pixels, expected):
    classes, _ = fit_classes(read_entries(dataset, "labels"), {}, None, False)
    reader = TruthReader(classes, [], Numbering())
    assert reader.read(save(name, [pixels]), (1, 3)).tolist() == [expected]
    with pytest.raises(InputError, match=r"\(1, 250, 3\)"):
        reader.read(save(name, [[(1, 250, 3)]]), (1, 1))


def test_white_is_foreground_only_if_no_mask_has_a_1():
    classes, _ = fit_classes({}, {}, 2, True)
    paths = [save("a.png", [[0, 255]]), save("b.png", [[1, 0]])]
    for used, expected in ((paths[:1], [[0, 1]]), (paths, [[0, 255]])):
        assert TruthReader(classes, used, Numbering()).read(paths[0], (1, 2)).tolist() == expected


def test_white_is_the_foreground_where_that_is_class_0():
    path = save("a.png", [[0, 255]])
    reader = TruthReader(Classes(["person", "background"], {}), [path], Numbering())
    assert reader.read(path, (1, 2)).tolist() == [[1, 0]]


def test_a_class_that_a_mask_draws_white_is_not_ignored():
    classes, _ = fit_classes(read_entries(["background", "crack", "spall"], "labels"), {}, 3, False)
    mask = Image.fromarray(np.uint8([[0, 1]]))
    mask.putpalette([0, 0, 0, 255, 255, 255, 255, 0, 0])
    mask.save("a.png")
    reader = TruthReader(classes, [Path("a.png")], Numbering())
    assert reader.read(Path("a.png"), (1, 2)).tolist() == [[0, 1]]


def test_a_palette_that_an_editor_renumbered_is_read_by_colour():
    classes, _ = fit_classes(read_entries("voc", "labels"), {}, 21, False)
    image = Image.fromarray(np.uint8([[0, 1]]))
    image.putpalette([192, 128, 128, 0, 0, 0])
    image.save("a.png")
    assert TruthReader(classes, [], Numbering()).read(Path("a.png"), (1, 2)).tolist() == [[15, 0]]


def test_namesakes_in_other_folders_do_not_share_a_mask():
    pictures = [save(f"images/{split}/1.jpg", plain(0)) for split in ("train", "val")]
    mask = save("masks/val/1.png", plain(0))
    assert find_pairs(Path("images"), Path("masks")) == [(pictures[1], mask)]


def test_a_mask_with_its_own_picture_is_not_lent_to_another(caplog):
    pairs = [
        (save(f"images/{stem}.jpg", plain(0)), save(f"masks/{stem}.png", plain(0)))
        for stem in ("1", "P2")
    ]
    for stem in ("img_1", "2"):
        save(f"images/{stem}.jpg", plain(0))
    assert find_labels(Path("images"), Path("masks"), ()) == dict(pairs)
    assert "2 pictures have no mask" in caplog.text


def test_a_mask_that_two_pictures_match_equally_is_refused():
    for path in ("images/img_1.jpg", "images/photo_1.jpg", "masks/1_gt.png"):
        save(path, plain(0))
    with pytest.raises(InputError, match="Several pictures"):
        find_pairs(Path("images"), Path("masks"))


def test_cityscapes_folders_are_paired():
    picture = save("leftImg8bit/val/ulm/ulm_01_19_leftImg8bit.png", plain(0))
    masks = [
        save(f"gtFine/val/ulm/ulm_01_19_gtFine_{kind}.png", plain(0))
        for kind in ("labelIds", "color", "instanceIds")
    ]
    assert find_pairs(Path("leftImg8bit"), Path("gtFine")) == [(picture, masks[0])]


@pytest.mark.parametrize("masks", ["images", "masks"])
@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("{}_image.png", "{}_mask.png"),
        ("{}_img.png", "{}_gt.png"),
        ("{}_sat.jpg", "{}-Mask.png"),
        ("image_{}.png", "label_{}.png"),
        ("img{}.jpg", "mask{}.png"),
        ("{}_L.jpg", "{}_L_mask.png"),
        ("color_{}.jpg", "color_{}.png"),
        ("x_{}_leftImg8bit.png", "x_{}_gtFine_color.png"),
    ],
)
def test_words_that_say_what_a_file_is_do_not_count(picture, mask, masks):
    pairs = [
        (save(f"images/{picture.format(n)}", plain(0)), save(f"{masks}/{mask.format(n)}", plain(0)))
        for n in (7, 17)
    ]
    assert find_pairs(Path("images"), Path(masks)) == pairs


def test_sweep_finds_the_colour_order(colors):
    picture, truth = stripes()
    save("images/a.png", picture)
    save("masks/a.png", 2 - truth)
    report = report_of(
        "eval", "--model", colors.plain, "--images", "images", "--masks", "masks", "--sweep"
    )
    assert len(report["ranking"]) == 20 and "--channel-order bgr" in report["best"]
    assert "--normalize caffe --channel-order bgr --fit pad" in str(report["ranking"])
    again = report_of(
        "eval",
        "--model",
        colors.plain,
        "--images",
        "images",
        "--masks",
        "masks",
        *report["best"].split(),
    )
    assert again["miou"] == report["ranking"][0]["miou"] > 0.9


def score_stripes(colors, mask, flag, text):
    save("images/a.png", stripes()[0])
    save("masks/a.png", mask)
    Path("list.txt").write_text(text)
    command = ("eval", "--model", colors.plain, "--images", "images", "--masks", "masks")
    return report_of(*command, flag, "list.txt")


def test_a_palettes_names_count_before_its_order(colors):
    mask = np.uint8([(90, 0, 0), (0, 90, 0), (0, 0, 90)])[stripes()[1]]
    report = score_stripes(
        colors, mask, "--palette", "0 0 90 blue\n9 9 99 sky\n90 0 0 red\n0 90 0 green"
    )
    assert report["miou"] > 0.95 and list(report["iou"]) == ["red", "green", "blue"]


def test_mask_labels_name_the_masks_ids(colors):
    mask = np.uint8([3, 1, 0])[stripes()[1]]
    assert score_stripes(colors, mask, "--mask-labels", "blue\ngreen\nsky\nred")["miou"] > 0.95


def test_the_masks_that_run_writes_are_read(colors):
    for n, name in enumerate(("x/a.jpg", "y/a.jpg", "y/a.png")):
        save(f"images/all/{name}", plain(n))
    call(*CORALSEG, "run", "--model", colors.plain, "--input", "images/**/*", "--masks", "masks")
    report = report_of("eval", "--model", colors.plain, "--images", "images", "--masks", "masks")
    assert (report["pictures"], report["miou"]) == (3, 1)


def test_against_another_model(colors):
    save("images/a.png", plain(0))
    save("images/b.png", plain(1))
    other = Net(SQUARE).mix(np.eye(3)[[0, 2, 1]]).save("other.tflite")
    command = ("eval", "--model", colors.plain, "--images", "images", "--against", other)
    report = report_of(*command)
    assert (report["pixel_accuracy"], report["worst"]["path"]) == (0.5, "images/b.png")
    Path("other.coralseg.json").write_text('{"version": 1, "labels": ["red", "blue", "green"]}')
    assert report_of(*command, "--channel-order", "bgr")["pixel_accuracy"] == 1
    Path("other.coralseg.json").write_text('{"version": 1, "labels": ["red", "sky", "green"]}')
    save("images/a_mask.png", np.zeros((48, 64), np.uint8))
    report = report_of(*command)
    assert (report["pixel_accuracy"], report["pictures"]) == (1, 2)


def test_against_cpu(rig, colors):
    save("images/a.png", plain(0))
    save("images/b.png", plain(1))
    command = ("eval", "--model", colors.compiled, "--images", "images", "--against", "cpu")
    assert report_of(*command)["pixel_accuracy"] == 1
    rig.set(f"replay-{33 * 33 * 3}", plain(0, 33, 33).tobytes())
    report = report_of(*command)
    assert (report["pixel_accuracy"], report["worst"]["path"]) == (0.5, "images/b.png")
    rig.set("tpu_count", 0)
    assert "No Edge TPU" in error_of(*CORALSEG, *command, status=1)  # never the CPU against itself


@pytest.mark.one_stack
@pytest.mark.parametrize("model", ["deeplab-pascal", "deeplab-pascal-dm05"])
def test_optimising_costs_no_accuracy_on_voc(data, model):
    command = (
        "eval",
        "--model",
        model,
        "--device",
        "cpu",
        "--images",
        data / "voc/JPEGImages",
        "--masks",
        data / "voc/SegmentationClass",
    )
    assert (
        report_of(*command)["pixel_accuracy"]
        >= report_of(*command, "--no-optimize")["pixel_accuracy"] - 0.003
        > 0.85
    )
