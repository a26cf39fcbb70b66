"""`coralseg teach` from labelled pictures, with Coral's own model and a robot's real pictures.

The boards' interpreter is very slow on x86, so only the tests with few inferences run on it too.
"""

import errno
import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import CORALSEG, DATA, RUN, astronaut, call, error_of, missing, records, report_of
from teach_support import (
    FLOOR,
    LIBRARY,
    PERSON,
    cut_out,
    floors,
    iou,
    paste,
    photo_square,
    plain_square,
    save_pairs,
    share_called_floor,
    strokes,
    views,
    voc,
    with_cable,
)

from coralseg_runtime import ModelError, OutputError, Segmenter, SourceError, UsageError, teach
from coralseg_runtime.engine.runtime import make_interpreter, runtime_for

pytestmark = pytest.mark.usefixtures("data")

FIVE = LIBRARY / "teach"
BASE = DATA / "coral" / "deeplabv3_mnv2_pascal_quant.tflite"


@pytest.fixture(scope="module")
def floor(tmp_path_factory):
    """The folder in which the command taught the library's floor, and what it printed."""
    if not DATA.is_dir():
        missing("needs the real models and pictures in ../shared/data")
    folder = tmp_path_factory.mktemp("taught")
    flags = ("--images", FIVE, "--masks", FIVE, "--classes", "road", "--also", "person")
    flags += ("--output", "floor", "--sheet", "sheet.png", "--device", "cpu")
    environment = {**os.environ, "CORALSEG_MODEL_DIR": str(BASE.parent)}
    return folder, call(*CORALSEG, "teach", *flags, cwd=folder, env=environment)


@pytest.fixture
def one():
    return save_pairs(Path("one"), floors("teach")[2:3])


def taught_from(pairs):
    folder = save_pairs(Path("pairs"), pairs)
    return Segmenter(teach(folder, folder, "model", device="cpu").path, device="cpu")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def pasted_on(pairs, thing):
    random = np.random.RandomState(0)
    return [paste(*pair, thing(random), 130, random) for pair in pairs]


@pytest.mark.one_stack
def test_the_command_reports_its_steps_and_scores_and_draws_a_sheet(floor):
    folder, done = floor
    names = ["floor.coralseg.json", "floor.tflite", "floor_edgetpu.tflite", "sheet.png"]
    assert sorted(contents(folder)) == names
    assert "Reading 5 labelled pictures" in done.stderr and "held out" in done.stderr
    (row,) = (line.split() for line in done.stdout.splitlines() if line.startswith("Road"))
    assert 0.75 < float(row[1]) < 0.9  # on the pictures that it learnt from, it scores over 0.9
    assert "coralseg-run --model floor_edgetpu.tflite" in done.stdout
    sheet = np.array(Image.open(folder / "sheet.png")).astype(int)
    on_floor, on_ceiling = sheet[430, 720], sheet[40, 720]  # of the second picture, which is grey
    assert np.ptp(on_floor) > 50 > np.ptp(on_ceiling)


@pytest.mark.one_stack
def test_eval_scores_the_floor_of_five_masks_on_other_pictures(floor):
    flags = ("--model", floor[0] / "floor.tflite", "--images", LIBRARY / "check")
    report = report_of("eval", *flags, "--masks", LIBRARY / "check")
    assert report["iou"]["Road"] >= 0.88


@pytest.mark.one_stack
@pytest.mark.parametrize("thing", [cut_out, photo_square, plain_square])
def test_things_on_the_floor_are_not_floor(floor, thing):
    with Segmenter(floor[0] / "floor.tflite") as segmenter:
        assert share_called_floor(segmenter, pasted_on(floors("check")[::2], thing)) <= 0.08


@pytest.mark.one_stack
@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"fit": "pad"}], ids=str)
def test_nor_is_a_cable(floor, options):
    random, colors = np.random.RandomState(0), [(20, 20, 25), (240, 240, 235), (230, 110, 20)]
    pairs = floors("check")[::2]
    with Segmenter(floor[0] / "floor.tflite", **options) as segmenter:
        for color in colors if not options else colors[:1]:
            cables = [with_cable(*pair, 8, random, color) for pair in pairs]
            assert share_called_floor(segmenter, cables) < 0.3
        hoses = [with_cable(*pair, width, random) for pair in pairs for width in (32, 64)]
        assert share_called_floor(segmenter, hoses) < 0.35
        assert iou(segmenter, "Road", pairs, FLOOR) > 0.88


@pytest.mark.one_stack
def test_nor_are_they_in_another_place():
    pairs = list(views("parquet", 10, np.random.RandomState(0)))
    with taught_from(pairs[::2]) as segmenter:
        assert iou(segmenter, "foreground", pairs[1::2], FLOOR) >= 0.88
        assert share_called_floor(segmenter, pasted_on(pairs[1::2] * 2, photo_square)) <= 0.08


@pytest.mark.one_stack
def test_six_strokes_a_picture_teach_the_floor(caplog):
    random = np.random.RandomState(0)
    with taught_from([(rgb, strokes(mask, random)) for rgb, mask in floors("teach")]) as segmenter:
        assert iou(segmenter, "foreground", floors("check"), FLOOR) >= 0.83
    assert "Most pixels are unlabelled" in caplog.text


@pytest.mark.one_stack
def test_a_kept_class_is_as_good_as_in_the_base(floor):
    with Segmenter(floor[0] / "floor.tflite") as ours, Segmenter(BASE) as base:
        assert list(ours.labels) == ["background", "Road", "person"]
        our_iou, base_iou = (iou(each, "person", voc()[:6], PERSON) for each in (ours, base))
    assert our_iou == pytest.approx(base_iou, abs=0.03) and our_iou > 0.5


@pytest.mark.one_stack
def test_a_plain_interpreter_runs_it_as_it_does_the_base(floor):
    ours, base = (
        make_interpreter(runtime_for("cpu"), path.read_bytes(), 1)
        for path in (floor[0] / "floor.tflite", BASE)
    )
    for kind in ("get_input_details", "get_output_details"):
        (our,), (its,) = getattr(ours, kind)(), getattr(base, kind)()
        for key in ("shape", "dtype", "quantization"):
            assert np.array_equal(our[key], its[key])
    rgb, mask = (cv2.resize(each, (513, 513)) for each in floors("check")[6])
    ours.set_tensor(ours.get_input_details()[0]["index"], rgb[None])
    ours.invoke()
    assert (ours.get_tensor(ours.get_output_details()[0]["index"])[0] == mask).mean() > 0.9


@pytest.mark.one_stack
def test_the_three_files_alone_run_on_the_tpu(floor, rig, monkeypatch):
    monkeypatch.delenv("CORALSEG_MODEL_DIR")
    rgb = floors("check")[6][0]
    Image.fromarray(rgb).save("in.png")
    rig.replay(BASE, rgb)
    model = floor[0] / "floor_edgetpu.tflite"
    tpu, cpu = (
        records(call(*RUN, "--model", model, "--input", "in.png", "--jsonl", "-", *flags).stdout)[0]
        for flags in (("--device", "edgetpu"), ("--device", "cpu"))
    )
    assert (tpu["device"], cpu["device"]) == ("edgetpu", "cpu")
    assert tpu["coverage"]["Road"] == pytest.approx(cpu["coverage"]["Road"], abs=0.01)
    assert tpu["coverage"]["Road"] > 0.3


def test_features_come_from_the_tpu(rig):
    (seen, mask), blank = floors("teach")[2], np.zeros((640, 640, 3), np.uint8)
    rig.replay(BASE, seen)  # so only the TPU can know what the floor looks like
    folder = save_pairs(Path("pairs"), [(blank, mask)])
    taught = teach(folder, folder, "model")
    assert taught.device == "edgetpu"
    with Segmenter(taught.path, device="cpu") as segmenter:
        assert iou(segmenter, "foreground", [(seen, mask)], FLOOR) > 0.9


def test_each_interpreter_runs_taught_and_kept_classes(one):
    taught = teach(one, one, "model", also="person", model="deeplab-pascal-dm05", device="cpu")
    with Segmenter(taught.path, device="cpu") as segmenter:
        assert iou(segmenter, "foreground", floors("teach")[2:3], FLOOR) > 0.9
        assert segmenter.segment(astronaut()).coverage("person") > 0.3


def test_the_same_input_gives_the_same_files_and_one_picture_gives_no_score(one):
    options = {"labels": ["background", "floor"], "model": "deeplab-pascal-dm05", "device": "cpu"}
    taught = teach(one, one, "out/floor", **options)
    assert taught.iou == {"background": None, "floor": None}
    first = contents("out")
    Image.fromarray(floors("teach")[0][0]).save(one / "blank.jpg")
    Image.new("L", (640, 640), 255).save(one / "blank_mask.png")
    flags = ("--images", one, "--masks", one, "--output", taught.path, "--device", "cpu")
    Path("labels.txt").write_text("background\nfloor\n")
    done = call(*CORALSEG, "teach", *flags, "--labels", "labels.txt", "--model", options["model"])
    assert "too few pictures to tell" in done.stdout
    assert "Nothing is labelled in blank.jpg" in done.stderr
    assert contents("out") == first


@pytest.mark.one_stack
@pytest.mark.parametrize(
    ("images", "masks"),
    [("yolo/images", "yolo/labels"), ("coco", "coco/annotations.json"), ("labelme", "labelme")],
)
def test_polygons_teach(images, masks):
    folder = DATA.parent / "faults" / "polygons"
    taught = teach(folder / images, folder / masks, "model", device="cpu")
    assert taught.labels == ["background", "crate"]
    with Segmenter(taught.path, device="cpu") as segmenter:
        mask = segmenter.segment(np.array(Image.open(folder / images / "a.jpg"))).mask
    assert mask[len(mask) // 2, mask.shape[1] // 2] == 1
    assert mask.mean() == pytest.approx(0.25, abs=0.07)


@pytest.mark.one_stack
def test_a_name_like_a_colour_stays_a_name_and_unused_ids_are_no_classes(one, caplog):
    Image.fromarray(floors("teach")[2][1] * 2).save(one / "0_mask.png")
    labels = {"0": "background", "2": {"name": "#ff0000"}}
    taught = teach(one, one, "model", labels=labels, model="deeplab-pascal-dm05", device="cpu")
    with Segmenter(taught.path, device="cpu") as segmenter:
        assert list(segmenter.labels) == ["background", "#ff0000"]
    assert "not taught" not in caplog.text


THREE = {"labels": ["background", "floor", "door"]}


@pytest.mark.one_stack
@pytest.mark.parametrize(
    ("relabel", "options", "error", "words"),
    [
        (None, {"model": "deeplab-cityscapes"}, ModelError, "cannot be taught.*deeplab-pascal"),
        (None, {"model": "person"}, ModelError, "cannot be taught"),
        (None, {**THREE, "classes": ["floor", "door"]}, SourceError, "No pixel is labelled 'door'"),
        (None, {**THREE, "classes": "lawn"}, UsageError, "no class 'lawn'.*'floor'"),
        (None, {**THREE, "classes": "background"}, UsageError, "another class"),
        (None, {"also": "unicorn"}, UsageError, "unicorn"),
        (None, {"labels": ["background", "Person"], "also": "person"}, UsageError, "both taught"),
        (None, {"sheet": "sheet.pdf"}, UsageError, "must end in .png or .jpg"),
        (None, {"sheet": "one/0.jpg"}, UsageError, "would replace"),
        (lambda mask: mask * 0, {}, SourceError, "Nothing but background"),
        (lambda mask: mask * 255, THREE, SourceError, "Nothing but background.*255 is unlabelled"),
        (lambda mask: mask | 255, {}, SourceError, "nearly all 255.*unlabelled"),
        (lambda mask: mask | 255, THREE, SourceError, "Nothing is labelled.*255"),
        (lambda mask: np.where(mask, 1, 255), THREE, SourceError, "anything but 'floor'"),
        (
            lambda mask: mask * 0 + np.arange(640) // 16,
            {},
            SourceError,
            "holds 32.*--classes.*shades",
        ),
        (lambda mask: mask[:100], {}, SourceError, "no other picture is left"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(one, relabel, options, error, words):
    if relabel:
        Image.fromarray(relabel(floors("teach")[2][1]).astype(np.uint8)).save(one / "0_mask.png")
    with pytest.raises(error, match=words):
        teach(one, one, "out/floor", device="cpu", **options)
    assert not Path("out").exists()


@pytest.mark.one_stack
@pytest.mark.parametrize("name", ["floor.tflite", "floor_edgetpu.tflite", "floor.coralseg.json"])
def test_it_never_overwrites_what_it_did_not_make(one, name):
    content = BASE.read_bytes() if name.endswith(".tflite") else json.dumps({"version": 1}).encode()
    Path("out").mkdir()
    Path("out", name).write_bytes(content)
    flags = ("--images", one, "--masks", one, "--output", "out/floor")
    error = error_of(*CORALSEG, "teach", *flags, status=2)
    assert name in error and "another name" in error
    assert contents("out") == {name: content}


@pytest.mark.one_stack
def test_a_disk_that_fills_leaves_the_earlier_model_whole(floor, one, monkeypatch):
    shutil.copytree(floor[0], "out")
    sync, written = os.fsync, []

    def fill(descriptor):
        written.extend(Path("out").glob(".*/floor.tflite"))
        if written:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fill)
    with pytest.raises(OutputError, match=r"No space left.*Free some space"):
        teach(one, one, "out/floor", device="cpu")
    assert contents("out") == contents(floor[0])
