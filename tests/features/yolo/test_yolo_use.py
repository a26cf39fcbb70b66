"""YOLO-seg as users meet it: names, settings, warnings, the TPU, and every kind of output."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import CORALSEG, RUN, astronaut, call, error_of, load, plain, records, report_of, scene
from tiny_models import EYE, SQUARE, Net
from tiny_yolo import RED, STEP, Box, add_notes, save_compiled, save_yolo

from coralseg_runtime import Frame, ModelError, Segmenter, UsageError, Zone
from coralseg_runtime.core.pipeline import task_for
from coralseg_runtime.core.segmenter import recognise
from coralseg_runtime.engine.host import Session
from coralseg_runtime.engine.runtime import make_interpreter, runtime_for
from coralseg_runtime.model.graph.rewrites import keep_only
from coralseg_runtime.model.graph.writer import write_graph
from coralseg_runtime.model.loading import load_model
from coralseg_runtime.model.plan import plans_for

NAMES = ["cat", "dog", "größe 猫"]
PAIR = [Box((0.08, 0.4, 0.4, 0.8), 0.9, 1), Box((0.4, 0.4, 0.8, 0.72), 0.6, 1)]


def described(path, **settings):
    return load_model(path, settings, recognise=recognise).description


@pytest.mark.parametrize("file", ["metadata.json", "temp_meta.txt"])
@pytest.mark.parametrize("family", ["v8", "selected"])
def test_names_come_from_the_zip(file, family):
    description = described(add_notes(save_yolo("m.tflite", [], family), NAMES, file=file))
    assert description.classes.names == ("background", *NAMES)
    assert description.assumptions == description.warnings == []


@pytest.mark.parametrize("named", [0, 1])
def test_names_come_from_either_twin(rig, named):
    paths = save_compiled("m_edgetpu.tflite", rig, []), save_yolo("m.tflite", [])
    add_notes(paths[named], NAMES)
    assert [described(path).classes.names[1:] for path in paths] == [tuple(NAMES)] * 2


def test_another_models_names_are_not_borrowed(rig):
    add_notes(save_compiled("m_edgetpu.tflite", rig, []), NAMES)
    assert described(save_yolo("m.tflite", [], classes=2)).classes.names[1] == "class 1"
    for other in (save_yolo("m.tflite", [], classes=2), Net(SQUARE).mix(EYE).save("s.tflite")):
        with pytest.raises(ModelError, match="not the twin"):
            load_model("m_edgetpu.tflite", {}, cpu_model=other, recognise=recognise)


@pytest.mark.parametrize("family", ["v8", "selected"])
@pytest.mark.parametrize("first", [[], ["background"]])
def test_labels_with_or_without_a_background(family, first):
    path = save_yolo("m.tflite", PAIR, family)
    with Segmenter(path, labels=first + NAMES) as segmenter:
        assert segmenter.labels == ["background", *NAMES]
        assert segmenter.segment(plain(0)).regions()[0].label == "dog"


def test_a_list_that_hides_a_class_as_the_background_is_warned_of():
    path = save_yolo("m.tflite", [])
    (warning,) = described(path, labels=["background", "cat", "dog"]).warnings
    assert "class 0 is named 'background'" in warning and "not shown" in warning


def test_a_name_stands_on_its_instance_and_not_in_an_empty_corner():
    picture = scene(2, 400, 400)
    picture[100:, 250:] = picture[300:] = (255, 0, 0)
    with Segmenter(save_yolo("m.tflite", [Box((0, 0, 1, 1), prototype=RED)])) as segmenter:
        changed = (segmenter.segment(picture).overlay() != picture).any(axis=2)
    assert changed[88:94, 275:300].all() and not changed[:280, :230].any()


def test_a_palette_colours_the_models_own_classes():
    path = save_yolo("m.tflite", [])
    palette = described(path, palette=["#010101", "#020202", "#030303"]).classes.palette
    assert palette[:4, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("v8", {"fit": "tile"}, "--fit tile .* cut apart"),
        ("v8", {"scores": "ids"}, "--scores .* always probabilities"),
        ("v8", {"align": "corners"}, "--align cannot apply"),
        ("v8", {"output_tensor": 1}, "--output-tensor .* both"),
        ("selected", {"iou": 0.5}, "--iou .* itself"),
        (None, {"iou": 0.5}, "--iou .* no boxes"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(family, settings, message):
    path = save_yolo("m.tflite", [], family) if family else Net(SQUARE).mix(EYE).save("m.tflite")
    with pytest.raises(ModelError, match=message):
        Segmenter(path, **settings)
    Path("m.coralseg.json").write_text(json.dumps({"version": 1, **settings}))
    with pytest.raises(ModelError, match=r"Remove it from m\.coralseg\.json"):
        Segmenter(path)


def test_other_refusals():
    for iou in (1.5, -1, "0.5", True, float("nan")):
        with pytest.raises(UsageError, match="iou cannot be"):
            Segmenter(save_yolo("m.tflite", []), iou=iou)
    with Segmenter("m.tflite") as segmenter, pytest.raises(UsageError, match="gives instances"):
        segmenter.stream("demo", smooth=True)
    with pytest.raises(ModelError, match="255 classes"):
        Segmenter(save_yolo("m.tflite", [], classes=255))
    with pytest.raises(ModelError, match="never find anything"):
        Segmenter(save_yolo("m.tflite", PAIR, pixels=True, step=2.6))


def test_inspect_writes_settings_that_open_again():
    path = add_notes(save_yolo("m.tflite", [], "v5"), NAMES)
    before = report_of("inspect", path, "--iou", "0.3", "--write")
    assert (before["task"], before["family"]) == ("instances", "YOLOv5-seg")
    assert json.loads(Path("m.coralseg.json").read_text(encoding="utf-8")) == {
        "version": 1, "labels": NAMES, "normalize": "0:1", "channel_order": "rgb", "fit": "pad",
        "threshold": 0.25, "iou": 0.3,
    }  # fmt: skip
    after = described(path)
    assert (list(after.classes.names), after.warnings) == (before["classes"], [])
    assert after.settings.iou == 0.3


def test_a_ruined_head_and_a_busy_host_are_warned_of(rig):
    assert described(save_yolo("m.tflite", [], step=STEP)).warnings == []
    (warning,) = described(save_yolo("m.tflite", [], "selected", step=0.32)).warnings
    assert "ruined" in warning and "without nms=True" in warning
    assert described(save_compiled("c.tflite", rig, [], convolutions=1)).warnings == []
    (warning,) = described(save_compiled("c.tflite", rig, [], convolutions=10)).warnings
    assert "most of the work on the host" in warning


def test_what_inspect_says_of_real_files(data):
    def said(name):
        return call(*CORALSEG, "inspect", data / "yolo" / f"{name}.tflite").stdout

    large = said("yolov8n-seg_full_integer_quant_edgetpu")
    assert "YOLOv8-seg" in large and "185 operators" in large and "imgsz=256" in large
    small = described(data / "yolo/240_yolov8n-seg_full_integer_quant_edgetpu.tflite")
    assert small.warnings == [] and small.classes.names[:2] == ("background", "person")
    assert (
        "ruined" in described(data / "yolo/yolo11n-seg_nms_full_integer_quant.tflite").warnings[0]
    )


@pytest.mark.parametrize(("tpus", "device"), [(1, "edgetpu"), (0, "cpu")])
def test_the_headline_command_needs_no_further_flag(rig, tpus, device):
    add_notes(save_compiled("best_edgetpu.tflite", rig, PAIR), NAMES)
    save_yolo("best.tflite", PAIR, step=STEP)
    rig.set("tpu_count", tpus)
    rig.show(scene(0, 400, 400))
    done = call(
        *RUN, "--model", "best_edgetpu.tflite", "--camera", 0, "--frames", 1, "--jsonl", "-"
    )
    (line,) = records(done.stdout)
    assert line["device"] == device and "Assuming" not in done.stderr
    assert line["instances"] == [
        {"label": "dog", "score": 0.9, "box": [28, 156, 164, 324], "area": 136 * 168},
        {"label": "dog", "score": 0.6, "box": [156, 156, 324, 292], "area": 168 * 136},
    ]


def test_the_twin_takes_over_from_a_lost_tpu(rig):
    save_yolo("m.tflite", PAIR, step=STEP)
    with Segmenter(save_compiled("m_edgetpu.tflite", rig, PAIR), threshold=0.7) as segmenter:
        before = segmenter.segment(plain(0))
        rig.set("tpu_0_absent")
        after = segmenter.segment(plain(0))
    assert (before.device, after.device) == ("edgetpu", "cpu")
    assert len(after.regions()) == 1 and np.array_equal(before.mask, after.mask)


def test_zones_count_instances_and_the_overlay_outlines_and_names_them():
    picture = scene(2, 400, 400)
    Image.fromarray(picture).save("in.png")
    zones = [
        Zone("all", "dog"),
        Zone("right", "dog", [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]),
        Zone("cats", "cat"),
    ]
    with Segmenter(save_yolo("m.tflite", PAIR), labels=NAMES) as segmenter:
        (result,) = segmenter.stream("in.png", zones=zones)
    counts = {name: zone["count"] for name, zone in result.to_dict()["zones"].items()}
    assert counts == {"all": 2, "right": 1, "cats": 0}
    assert sorted(result.regions()[0].polygon.tolist()) == [[32, 160], [32, 319], [159, 160], [159, 319]]  # fmt: skip

    overlay = result.overlay(zones=False)
    assert (overlay[220, 100] == overlay[220, 200]).all() and (overlay[330:] == picture[330:]).all()
    assert (overlay[220, 159] != overlay[220, 100]).any(), "no outline parts the two"
    for tag in (overlay[148:158, 34:70], overlay[148:158, 162:198]):
        assert len(np.unique(tag.reshape(-1, 3), axis=0)) > 2
    assert np.array_equal(result.overlay(zones=False, classes=["cat"]), picture)


@pytest.mark.one_stack
def test_eval_and_bench():
    save_yolo("m.tflite", [Box((0, 0, 0.5, 1))])
    for folder, pixels in (
        ("images", scene(0, 64, 64)),
        ("masks", np.tri(1, 64, 31).repeat(64, 0)),
    ):
        Path(folder).mkdir()
        Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/a.png")
    scoring = ("eval", "--model", "m.tflite", "--images", "images", "--masks", "masks")
    assert report_of(*scoring)["miou"] == report_of(*scoring, "--sweep")["ranking"][0]["miou"] == 1
    assert report_of("bench", "--model", "m.tflite", "--frames", 1)["results"]["coralseg"]["fps"]
    assert "--iou" in error_of(*CORALSEG, *scoring, "--iou", 2, status=2)


@pytest.mark.one_stack
@pytest.mark.timeout(600)  # tflite-runtime takes many seconds for each int8 inference on x86
def test_a_real_compiled_file_agrees_with_its_twin(data, rig):
    path = data / "yolo/yolov8n-seg_full_integer_quant_edgetpu.tflite"
    picture = load(min((data / "voc/JPEGImages").iterdir()))
    replay_backbone(rig, data / "yolo/yolov8n-seg_full_integer_quant.tflite", picture)
    with Segmenter(path, device="edgetpu") as tpu, Segmenter(path, device="cpu") as cpu:
        ours, twins = tpu.segment(picture), cpu.segment(picture)
    assert ours.device == "edgetpu" and ours.coverage("person") > 0.01
    assert (ours.mask == twins.mask).mean() > 0.97


def test_a_real_compiled_file_without_a_twin_survives_the_split(data, rig):
    """Its prototypes pass through the host's part untouched."""
    path, chance = (
        data / "yolo/240_yolov8n-seg_full_integer_quant_edgetpu.tflite",
        np.random.RandomState(0),
    )
    for size, low, high in ((144 * 64, -128, 40), (32 * 1344, -20, 80)):  # candidates, and weights
        rig.set(f"replay-{size}", chance.randint(low, high, size).astype(np.int8).tobytes())
    with Segmenter(path) as split, Segmenter(path, optimize=False) as whole:
        ours, theirs = (each.segment(astronaut()) for each in (split, whole))
    assert ours.device == "edgetpu" and ours.regions() and ours.regions() == theirs.regions()


def replay_backbone(rig, twin, picture):
    """These three tensors of the plain file are close to what the TPU gives."""
    plan = plans_for(described(twin), False)[0]
    tensor, _ = task_for(plan).prepare(Frame(picture, "rgb", 0, 0))
    graph = keep_only(plan.graph, (236, 263, 293))
    interpreter = make_interpreter(runtime_for("cpu"), write_graph(graph), 1)
    for values in Session(interpreter, graph, graph.outputs).run([tensor]):
        rig.set(f"replay-{values.nbytes}", values.tobytes())
