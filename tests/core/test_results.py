"""What a result answers: regions and their units, lists of classes, and the overlay's styles."""

import json
import pickle

import cv2
import numpy as np
import pytest
from support import RUN, astronaut, call, load, stripes

from coralseg_runtime import ModelError, Segmentation, Segmenter, UsageError

LABELS = ["background", "road", "person"]


@pytest.fixture
def street():
    mask = np.zeros((360, 640), np.uint8)
    mask[180:] = 1
    mask[100:200, 100:150] = mask[20:40, 500:520] = 2
    return Segmentation.from_mask(mask, LABELS)


@pytest.mark.parametrize("right", [2.0, 2.1, 3, 5.5])
def test_shares_past_the_edge_do_not_turn_into_pixels(street, right):
    region = [(-1.1, 1), (0.4, 0.6), (0.6, 0.6), (right, 1)]
    assert street.coverage("road", region) == street.coverage("road", region, units="shares") == 1


def test_units_say_which_is_meant(street):
    assert street.coverage("background", (0, 0, 1, 1), units="pixels") == 1
    assert street.coverage("road", (0, 0, 1, 1)) == street.coverage("road") < 0.5
    assert street.coverage("person", (100, 100, 200, 200)) == 0.5
    assert street.coverage("background", (0, 0, 8, 8)) == 1


@pytest.mark.parametrize(
    ("region", "units"),
    [
        ((100, 100, 200, 200), "shares"),
        ((0, 0.5, 640, 1), None),
        ((0.1, 0.1, 0.4, 0.4), "pixels"),
        ((0.1, 0.4, 0.9, 1), "pixels"),
        ((700, 0, 800, 100), None),
        ((200, 200, 100, 100), None),
        ((0, 0, float("nan"), 1), None),
        ((0, 0, 1, 1), "percent"),
    ],
)
def test_a_region_never_turns_into_a_silent_zero(street, region, units):
    for ask in (street.coverage, street.mask_of, street.regions):
        with pytest.raises(UsageError):
            ask("road", region=region, units=units)


def test_lists_and_regions_wherever_a_class_is_taken(street):
    both, left = ["road", "person"], (0, 0, 0.5, 1)
    assert street.coverage(both) == pytest.approx(1 - street.coverage("background"))
    assert street.coverage(["road", "road", 1]) == street.coverage("road")
    assert np.array_equal(street.mask_of(both), street.mask > 0)
    assert street.mask_of("person", region=left).sum() == 5000
    assert [r.area for r in street.regions("person", region=left)] == [5000]
    assert [r.label for r in street.regions()] == ["road", "person", "person"]
    with pytest.raises(UsageError):
        street.coverage([])


def test_answers_follow_a_mask_that_the_user_changes(street):
    street.overlay(legend=True)
    mask = street.mask
    for class_id, name in enumerate(LABELS):
        mask[...] = class_id
        assert street.coverage(name) == street.coverage(name, (0, 0, 0.5, 0.5)) == 1
        assert street.coverages() == {name: 1}
        assert [region.area for region in street.regions(name)] == [mask.size]


def test_a_region_has_attributes_and_is_still_three_values(street):
    region = pickle.loads(pickle.dumps(street.regions("person")[0]))
    assert tuple(region) == ((100, 100, 150, 200), (124.5, 149.5), 5000)
    assert (region.label, region.score) == ("person", None)
    assert region.mask.shape == (360, 640) and region.mask[100:200, 100:150].all()
    assert region.mask.sum() == 5000
    assert sorted(region.polygon.tolist()) == [[100, 100], [100, 199], [149, 100], [149, 199]]


def test_probabilities_add_up_and_follow_the_mask(colors, street):
    with Segmenter(colors.plain) as segmenter:
        result = segmenter.segment(stripes()[0])
    red = result.probability("red")
    assert red.dtype == np.float32 and red.shape == result.mask.shape
    assert (
        red[0, 0] == pytest.approx(result.confidence[0, 0], abs=0.02) and red[0, 0] > red[0, -1] > 0
    )
    assert np.allclose(red + result.probability(["green", "blue"]), 1, atol=0.02)
    assert result.regions("red")[0].score == pytest.approx(red[0, 0], abs=0.05)
    with pytest.raises(ModelError, match="mask_of"):
        street.probability("road")


@pytest.mark.parametrize("mask", [[[0, 3]], [[-1]], [[0.5]], [0, 1], [[]]])
def test_from_mask_takes_only_ids_of_the_labels(mask):
    with pytest.raises(UsageError):
        Segmentation.from_mask(mask, LABELS)


def test_to_dict_is_the_json_line(colors, run):
    line = json.loads(call(*run, "--input", "in.png").stdout)
    with Segmenter(colors.plain) as segmenter:
        record = json.loads(json.dumps(segmenter.segment("in.png").to_dict()))
    assert {**record, "time": 0, "latency_ms": 0} == {**line, "time": 0, "latency_ms": 0}


@pytest.mark.parametrize("color", ["rgb", "bgr"])
def test_a_notebook_shows_the_overlay(color):
    picture = stripes()[0][..., :: 1 if color == "rgb" else -1]
    result = Segmentation.from_mask(np.zeros((96, 192), int), LABELS, image=picture, color=color)
    shown = cv2.imdecode(np.frombuffer(result._repr_png_(), np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(shown[..., ::-1], stripes()[0])


def test_classes_tints_only_those(street):
    is_tinted = (street.overlay(classes=["person"]) != 128).any(axis=2)
    assert np.array_equal(is_tinted, street.mask == 2)


def test_an_outline_shows_on_a_dark_scene(street):
    dark = Segmentation.from_mask(street.mask, LABELS, image=np.zeros((360, 640, 3), np.uint8))
    edge = np.s_[150, 97:103]
    assert dark.overlay(outline=True)[edge].max() > 150 > dark.overlay()[edge].max()


def detail(picture):
    return np.abs(cv2.Laplacian(picture, cv2.CV_32F)).mean()


@pytest.mark.parametrize("name", ["person", "background"])
def test_blur_hides_the_class_and_spares_the_rest(name):
    mask = np.zeros((512, 512), np.uint8)
    mask[:, :256] = 2
    result = Segmentation.from_mask(mask, LABELS, image=astronaut())
    blurred = result.overlay(opacity=0, blur=[name])
    hidden, kept = (np.s_[:, :250], np.s_[:, 300:])[:: 1 if name == "person" else -1]
    assert detail(blurred[hidden]) < detail(astronaut()[hidden]) / 5
    assert np.array_equal(blurred[kept], astronaut()[kept])
    assert np.array_equal(result.frame.image, astronaut())


def test_the_flags_give_what_the_keywords_give():
    cv2.imwrite("in.png", astronaut()[..., ::-1])
    flags = ("--outline", "--classes", "person", "--blur", "person", "--no-legend")
    call(*RUN, "--input", "in.png", "--output", "out.png", *flags)
    with Segmenter() as segmenter:
        overlay = segmenter.segment("in.png").overlay(outline=True, classes="person", blur="person")
    assert np.array_equal(load("out.png"), overlay)
