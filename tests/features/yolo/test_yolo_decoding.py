"""Every layout of YOLO-seg gives the right instances."""

import itertools
import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image
from support import plain
from tiny_yolo import GREEN, RED, STEP, Box, save_compiled, save_yolo, table_of

from coralseg_runtime import Frame, ModelError, Segmenter
from coralseg_runtime.core.pipeline import task_for
from coralseg_runtime.core.segmenter import recognise
from coralseg_runtime.engine.runtime import LITERT, import_runtime, runtime_for
from coralseg_runtime.features.yolo.instances import Detections
from coralseg_runtime.imaging.axis import Axis
from coralseg_runtime.imaging.fit import Placement
from coralseg_runtime.imaging.regions import instance_region
from coralseg_runtime.model.loading import load_model
from coralseg_runtime.model.plan import plans_for

LAYOUTS = {
    "v8": {},
    "v8, prototypes first": {"head_first": False},
    "v8 in int8": {"step": STEP},
    "v8 with two classes, so 38 rows": {"classes": 2},
    "v8 transposed": {"transposed": True},
    "v8 transposed, 38 columns": {"transposed": True, "classes": 2, "size_hw": (128, 128)},
    "v8 in pixels": {"pixels": True},
    "v8 with prototypes of 32 x 32 x 32": {"size_hw": (128, 128)},
    "v5": {"family": "v5"},
    "v5 in int8": {"family": "v5", "step": STEP},
    "v5 with prototypes of 32 x 32 x 32": {"family": "v5", "size_hw": (128, 128)},
    "NMS inside": {"family": "selected", "size_hw": (160, 160)},
    "NMS inside, in int8": {"family": "selected", "step": STEP},
    "end to end, with a row for each cell": {"family": "selected"},
    "channels first": {"channels_first": True, "size_hw": (128, 128)},
    "channels first, end to end": {"channels_first": True, "family": "selected", "pixels": True},
}


def found(boxes, picture=None, settings=None, **layout):
    with Segmenter(save_yolo("m.tflite", boxes, **layout), **settings or {}) as segmenter:
        return segmenter.segment(plain(0, 200, 200) if picture is None else picture)


def task_of(path, **settings):
    return task_for(plans_for(load_model(path, settings, recognise=recognise).description, True)[0])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_right_instances(layout):
    picture, truth = np.full((160, 320, 3), 35, np.uint8), np.zeros((160, 320), np.uint8)
    picture[20:140, 40:120, 0] = picture[40:100, 200:300, 1] = 220
    truth[20:140, 40:120], truth[40:100, 200:300] = 1, 2
    boxes = [
        Box((0.04, 0.28, 0.48, 0.72), 0.64, 0, RED),
        Box((0.56, 0.32, 0.96, 0.64), 0.81, 1, GREEN),
        Box((0.04, 0.28, 0.96, 0.72), 0.16),  # under the threshold; in v5 only as a product
    ]
    result = found(boxes, picture, **LAYOUTS[layout])
    assert (result.mask == truth).mean() > 0.985
    first, second = result.regions()
    assert (first.label, second.label) == ("class 1", "class 2")
    assert (first.score, second.score) == pytest.approx((0.64, 0.81), abs=0.011)
    assert second.box == pytest.approx((179, 22, 307, 125), abs=4)


@pytest.mark.parametrize("size_hw", [(64, 128), (128, 64)])
def test_shares_of_an_oblong_input(size_hw):
    result = found([Box((0.25, 0.5, 0.5, 1))], plain(0, *size_hw), size_hw=size_hw)
    height, width = size_hw
    assert result.regions()[0].box == (width / 4, height / 2, width / 2, height)


def test_v5_with_one_class_is_not_taken_for_a_selected_table():
    result = found([Box((0.1, 0.2, 0.5, 0.6))], family="v5", classes=1)
    assert [region.box for region in result.regions()] == [(20, 40, 100, 120)]


def test_the_input_is_rgb_over_255_rounded_and_centred_on_grey(rig):
    task = task_of(save_compiled("m_edgetpu.tflite", rig, []))  # with ImageNet's range
    tensor, _ = task.prepare(Frame(np.full((30, 60, 3), (0, 8, 255), np.uint8), "bgr", 0, 0))
    assert (tensor[16:48] == (40, -12, -14)).all()  # 53.6 and 1.7 steps above zero
    assert (tensor[:16] == 10).all() and (tensor[48:] == 10).all()


def test_stretch_and_boxes_in_the_padding():
    boxes = [Box((0, 0, 0.5, 0.2)), Box((0.5, 0.5, 1.2, 1.2), 0.5)]
    assert [r.box for r in found(boxes, plain(0, 100, 200)).regions()] == [(100, 50, 200, 100)]
    stretched = found(boxes, plain(0, 100, 200), {"fit": "stretch"})
    assert [r.box for r in stretched.regions()] == [(100, 50, 200, 100), (0, 0, 100, 20)]


@pytest.mark.parametrize(
    ("family", "settings", "scores"),
    [
        ("v8", {}, [0.9, 0.7, 0.6]),
        ("v8", {"iou": 0.5}, [0.9, 0.6]),
        ("v8", {"iou": 1}, [0.9, 0.8, 0.7, 0.6]),
        ("v8", {"threshold": 0.65}, [0.9, 0.7]),
        ("v5", {}, [0.9, 0.6]),
        ("selected", {}, [0.9, 0.8, 0.7, 0.6]),
    ],
)
def test_nms_is_within_a_class(family, settings, scores):
    boxes = [
        Box((0, 0, 0.6, 1), 0.7),
        Box((0, 0, 1, 1), 0.9),
        Box((0, 0, 0.9, 1), 0.8),
        Box((0, 0, 1, 1), 0.6, class_id=1),
    ]
    # Four objects behind one another: each has a prototype, and so a mask, of its own.
    task = task_of(save_yolo("m.tflite", [], family), **settings)
    table = table_of(
        [box._replace(prototype=n) for n, box in enumerate(boxes)], family, (64, 64), 3
    )
    stripes = np.tile(np.eye(4, 32, dtype=np.float32).repeat(4, 0)[:, None] - 0.5, (1, 16, 1))
    stripes = stripes.transpose(2, 0, 1) if family == "v5" else stripes
    outputs = (table.T if family == "v8" else table)[None], stripes[None]
    instances = task.decode(outputs, Placement(Axis(), Axis())).instances((64, 64))
    assert [instance.score for instance in instances] == pytest.approx(scores)


@pytest.mark.parametrize("family", ["v8", "selected"])
@pytest.mark.parametrize(
    ("other", "boxes"),
    [
        (Box((0.3, 0.1, 0.6, 0.6), 0.5), [(40, 20, 120, 160)]),
        (Box((0.2, 0.25, 0.6, 0.85), 0.5, class_id=1), [(40, 40, 120, 170)]),
        (Box((0.3, 0.3, 0.5, 0.6), 0.5), [(40, 40, 120, 160), (60, 60, 100, 120)]),
        (Box((0.4, 0.2, 0.8, 0.7), 0.5), [(40, 40, 120, 160), (80, 40, 160, 140)]),
        (Box((0.2, 0.2, 0.6, 0.5), 0.5, class_id=1), [(40, 40, 120, 160), (40, 40, 120, 100)]),
    ],
    ids=["twice", "with two classes", "a child in arms", "a neighbour", "a rider"],
)
def test_one_object_is_one_instance(family, other, boxes):
    regions = found([Box((0.2, 0.2, 0.6, 0.8), 0.75), other], family=family).regions()
    assert [region.box for region in regions] == boxes
    assert (regions[0].label, regions[0].score) == ("class 1", 0.75)


def test_two_halves_are_joined_by_a_fainter_whole():
    boxes = [Box((0, 0, 0.5, 1), 0.9), Box((0.5, 0, 1, 1), 0.8), Box((0, 0, 1, 1), 0.5)]
    assert [region.box for region in found(boxes).regions()] == [(0, 0, 200, 200)]


def test_where_instances_overlap_the_higher_score_wins_and_each_stays_whole():
    result = found([Box((0, 0, 0.6, 1), 0.5, 0), Box((0.5, 0, 0.8, 1), 0.75, 1)])
    at = np.s_[0, [50, 110, 150, 190]]
    assert result.mask[at].tolist() == [1, 2, 2, 0]
    assert result.confidence[at].tolist() == [0.5, 0.75, 0.75, 1]
    assert result.probability(1)[at].tolist() == [0.5, 0.5, 0, 0]
    assert result.probability("background")[at].tolist() == [0.5, 0.25, 0.25, 1]
    assert result.regions(1)[0].mask[at].tolist() == [True, True, False, False]


def test_a_quantised_box_is_widened_by_half_a_step():
    assert found([Box((0.2, 0.2, 0.6, 0.6))], step=STEP).regions()[0].box == (38, 38, 122, 122)


def test_nothing_found_and_an_empty_mask_are_no_instances():
    for boxes in ([], [Box((0, 0, 1, 1), prototype=GREEN)]):
        result = found(boxes)
        assert result.to_dict()["instances"] == [] and result.coverages() == {"background": 1}


@pytest.mark.parametrize("size_hw", [(720, 1280), (333, 217), (16, 16), (9, 5), (1, 700)])
def test_masks_made_in_boxes_equal_the_whole_frames(size_hw):
    chance = np.random.RandomState(0)
    grid = chance.randn(16, 16, 1).astype(np.float32)
    axes = [Axis.between(side, 16) for side in size_hw]
    whole = cv2.resize(grid, size_hw[::-1])
    boxes = np.sort(chance.uniform(-0.2, 1.2, (50, 2, 2)), 1).reshape(-1, 4) * (size_hw[::-1] * 2)
    one = np.ones((1, 1), np.float32)
    each = [Detections(one[0], one[0], box[None], one, grid, 0, *axes) for box in boxes]
    instances = [instance for alone in each for instance in alone.instances(size_hw)]
    union, ones = np.zeros(size_hw, bool), np.ones((50, 1), np.float32)
    detections = Detections(ones[:, 0], ones[:, 0], boxes, ones, grid, 0, *axes)
    # A mask may lie half a pixel off, so a pixel beside an edge may differ.
    near = np.ones((3, 3), np.uint8)
    is_sure = (cv2.erode(whole, near) > 0) | (cv2.dilate(whole, near) < 0)
    assert instances
    for instance in instances:
        left, top, right, bottom = instance.box
        box, region = np.s_[top:bottom, left:right], instance_region(instance, "", size_hw)
        right_where_sure = (instance.patch == (whole[box] > 0))[is_sure[box]]
        assert min(size_hw) < 100 or right_where_sure.mean() > 0.999
        assert region.centroid == pytest.approx(np.argwhere(region.mask).mean(axis=0)[::-1])
        union |= region.mask
    assert np.array_equal(detections.mask(size_hw), union)


def test_thousands_of_candidates_are_bounded(caplog):
    chance = np.random.RandomState(0)
    corners = np.indices((84, 100)).reshape(2, -1).T / 100
    specks = [Box((*at, *(at + 0.01)), chance.uniform(0.3, 1)) for at in corners]
    assert len(found(specks, size_hw=(640, 640)).regions()) == 300 and "dropped" not in caplog.text

    huge = [Box((0, 0, 1, 1), chance.uniform(0.3, 1), n % 250) for n in range(8400)]
    with Segmenter(save_yolo("m.tflite", huge, size_hw=(640, 640), classes=250)) as segmenter:
        tracemalloc.start()
        for _ in range(2):
            best = max(
                i["score"] for i in segmenter.segment(plain(0, 720, 1280)).to_dict()["instances"]
            )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 70e6 and best > 0.999 and caplog.text.count("Raise --threshold") == 1


def test_boxes_with_no_size_are_warned_of_once(caplog):
    sizeless, sound = Box((0.5, 0.2, 0.5, 0.6)), Box((0, 0, 0.4, 0.4))
    assert len(found([sizeless, sound, sound]).regions()) == 1 and "no size" not in caplog.text
    with Segmenter(save_yolo("m.tflite", [sizeless, sizeless, sound])) as segmenter:
        assert [len(segmenter.segment(plain(0)).regions()) for _ in range(3)] == [1] * 3
    assert caplog.text.count("no size") == 1


@pytest.mark.parametrize("family", ["v8", "v5", "selected"])
def test_nan_is_an_error_not_an_empty_scene(family):
    for box in (Box((0, 0, 1, 1), np.nan), Box((0, 0, np.nan, 1))):
        with pytest.raises(ModelError, match="NaN"):
            found([box], family=family)


def test_a_class_id_that_no_mask_can_hold():
    with pytest.raises(ModelError, match="class id outside"):
        found([Box((0, 0, 1, 1), class_id=300)], family="selected")


def test_from_interpreter():
    path = save_yolo("m.tflite", [Box((0, 0, 0.5, 1), class_id=1)])
    interpreter = import_runtime(runtime_for("cpu")).Interpreter(model_path=path)
    with Segmenter.from_interpreter(interpreter, labels=["a", "b", "c"]) as segmenter:
        assert segmenter.segment(plain(0, 64, 64)).coverage("b") == 0.5


@pytest.mark.parametrize(
    ("name", "ultralytics"),
    [
        ("yolov8n_256_quant_pc_ii_seg_coco-st", 0.766),
        ("yolov8n-seg_full_integer_quant", 0.760),
        ("yolo11n-seg_nms_int8", 0.860),
    ],
)
@pytest.mark.one_stack
@pytest.mark.timeout(600)
def test_real_models_reach_the_person_iou_of_ultralytics(data, caplog, name, ultralytics):
    if runtime_for("cpu") != LITERT:
        pytest.skip("tflite-runtime takes many seconds a picture for int8 on x86")
    both = either = 0
    with Segmenter(data / "yolo" / f"{name}.tflite") as segmenter:
        for path in sorted((data / "voc/SegmentationClass").iterdir()):
            truth = np.array(Image.open(str(path)))
            people = np.zeros(truth.shape, bool)
            result = segmenter.segment(data / "voc/JPEGImages" / f"{path.stem}.jpg")
            for a, b in itertools.combinations([region.mask for region in result.regions()], 2):
                assert (a & b).sum() < 0.7 * (a | b).sum(), f"{path.stem} has one object twice"
            for region in result.regions("person"):
                people |= region.mask
            both += (people & (truth == 15)).sum()
            either += ((people & (truth != 255)) | (truth == 15)).sum()
    assert both / either >= ultralytics - 0.01
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
