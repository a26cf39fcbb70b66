"""Masks that are numbered in another way than the model."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import CORALSEG, call, error_of, report_of, stripes
from tiny_models import SQUARE, Net

from coralseg_runtime.errors import InputError
from coralseg_runtime.features.evaluate.scores import Scores
from coralseg_runtime.features.labelled.ground_truth import Numbering, TruthReader
from coralseg_runtime.model.labels.classes import Classes
from coralseg_runtime.model.labels.datasets import DATASETS

VOC, CITYSCAPES = list(DATASETS["voc"]), list(DATASETS["cityscapes"])


def command_for(count, first_id, void):
    """The model sees ids 0, 1 and 2 in the stripes, whose top rows are unlabelled."""
    picture, truth = stripes()
    truth += first_id
    truth[:12] = void
    for folder, pixels in (("images", picture), ("masks", truth)):
        Path(folder).mkdir()
        Image.fromarray(pixels).save(f"{folder}/a.png")
    model = Net(SQUARE).mix(np.eye(count, 3)).save("model.tflite")
    return ("eval", "--model", model, "--images", "images", "--masks", "masks")


def test_camvids_void():
    command = command_for(11, first_id=0, void=11)
    assert "--ignore 11" in error_of(*CORALSEG, *command, status=2)
    for flags in (("--ignore", "11,12", "--ignore", 30), ("--labels", "camvid")):
        report = report_of(*command, *flags)
        assert report["miou"] > 0.97 and "hint" not in report


def test_ade20ks_ids_from_one():
    command = command_for(150, first_id=1, void=0)
    done = call(*CORALSEG, *command)
    assert "mIoU 0.0" in done.stdout and "with --first-id 1, about" in done.stderr
    report = report_of(*command, "--first-id", 1)
    assert report["miou"] > 0.97 and "hint" not in report
    swept = call(*CORALSEG, *command, "--sweep", "--normalize", "0:1", "--channel-order", "rgb")
    assert swept.stderr.count("--first-id 1") == 1


@pytest.mark.parametrize(
    ("ignore", "scored"), [(0, ["road", "sidewalk", "building"]), (8, ["road", "building"])]
)
def test_ignore_speaks_of_label_ids_in_files_of_them(ignore, scored):
    command = command_for(19, first_id=0, void=3)
    Image.fromarray(np.uint8([7, 8, 11, 0])[Image.open("masks/a.png")]).save("masks/a_labelIds.png")
    Path("masks/a.png").unlink()
    assert list(report_of(*command, "--labels", "cityscapes", "--ignore", ignore)["iou"]) == scored


def test_a_model_of_all_cityscapes_classes_is_scored_on_label_ids():
    path = Path("a_labelIds.png")
    Image.fromarray(np.uint8([[0, 7, 33]])).save(path)
    reader = TruthReader(Classes([f"class {i}" for i in range(34)], {}), [path], Numbering())
    assert reader.read(path, (1, 3)).tolist() == [[0, 7, 33]]


def read(pixels, count, numbering, dtype="uint8"):
    Image.fromarray(np.array([pixels], dtype)).save("a.tif")
    reader = TruthReader(Classes(CITYSCAPES[:count], {}), [Path("a.tif")], numbering)
    return reader.read(Path("a.tif"), (1, len(pixels)))[0].tolist()


@pytest.mark.parametrize(
    ("pixels", "dtype", "numbering", "expected"),
    [
        ([0, 1, 2, 255], "uint8", Numbering((), 1), [255, 0, 1, 255]),
        ([(0, 0, 0), (2, 2, 2)], "uint8", Numbering((), 1), [255, 1]),
        ([1, 2, 9], "uint8", Numbering((2, 9), 1), [0, 255, 255]),
        ([0, 255], "uint8", Numbering((), -1), [1, 255]),
        ([0, 255], "uint8", Numbering((255,)), [0, 255]),
        ([1, 65535], "uint16", Numbering((65535,)), [1, 255]),
        ([1, -1], "int32", Numbering((-1,)), [1, 255]),
    ],
)
def test_ignore_and_first_id_speak_of_the_masks_own_ids(pixels, dtype, numbering, expected):
    assert read(pixels, 2, numbering, dtype) == expected


@pytest.mark.parametrize(
    ("pixels", "count", "message"),
    [
        ([1, 3], 3, "--ignore 3 .* or --first-id 1"),
        ([(1, 1, 1), (9, 9, 9)], 3, "id 9.*--ignore 9"),
        ([7, 21, 26], 19, "Cityscapes' labelIds"),
        ([5, 8], 3, "another data set's classes"),
        ([(64, 0, 192)], 3, "--palette"),
        ([(192, 128, 128)], 3, "one of voc's"),
    ],
)
def test_a_refusal_names_the_remedy(pixels, count, message):
    with pytest.raises(InputError, match=message):
        read(pixels, count, Numbering())


def scores(truth, mask, labels=VOC):
    scores = Scores(labels)
    scores.add(np.uint8([truth]), np.uint8([mask]), "cpu")
    return scores


@pytest.mark.parametrize(
    ("truth", "mask", "labels", "hint"),
    [
        ([0, 1, 1, 2, 3], [0, 0, 0, 1, 2], VOC, "--first-id 1, about 100%"),
        ([0, 15], [0, 1], VOC, "15 as 'aeroplane'"),
        ([0, 1, 2], [1, 2, 3], VOC, "--first-id -1"),
        ([0] * 9 + [1], [0] * 9 + [15], VOC, "data set's ids: the model sees 1 as 'person'"),
        ([0, 1, 3, 8], [10, 2, 0, 13], CITYSCAPES, "perhaps camvid's"),
        ([7, 8, 11, 17], [0, 1, 2, 5], CITYSCAPES, "perhaps Cityscapes' labelIds"),
        ([1, 1, 1, 2], [0, 0, 0, 0], VOC, "near chance"),
        ([0, 0, 1, 1], [0, 1, 0, 1], VOC, "near chance"),
        ([0, 0], [0, 0], VOC, None),
        ([0, 0, 15, 7, 8], [0, 0, 15, 7, 12], VOC, None),  # a cat taken for a dog is just an error
    ],
)
def test_what_would_explain_a_score(truth, mask, labels, hint):
    given = scores(truth, mask, labels).hint()
    assert hint in given if hint else given is None


def test_an_ignored_class_is_not_in_the_mean():
    assert scores([255, 1, 1], [0, 1, 0]).report(unscored=[0])["iou"] == {"aeroplane": 0.5}


def test_namesakes_are_both_scored():
    assert scores([0, 1], [0, 0], ["a", "a"]).report()["iou"] == {"a": 0.5, "a (1)": 0}
