"""What the manual of the last release, cb63d98, promised, and the files that releases have stored.

Programs depend on each literal here. Weaken one only with an upgrade step in CHANGELOG.md. It uses
only the public package, so that internal modules can move freely.
"""

import dataclasses
import http.client
import importlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import ANY
from urllib.parse import urlsplit

import numpy as np
import pytest
from mosquitto import PASSWORD, USER, Mosquitto
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx
from support import (
    CORALSEG,
    ROOT,
    RUN,
    call,
    error_of,
    free_port,
    load,
    plain,
    read_video,
    records,
    save_video,
    scene,
    stripes,
    wait_for,
)
from tiny_models import Net
from tiny_yolo import Box, save_compiled, save_yolo

import coralseg_runtime
from coralseg_runtime import (
    CoralSegError,
    DeviceError,
    Feed,
    Frame,
    Health,
    ModelError,
    Region,
    Segmentation,
    Segmenter,
    SourceError,
    StaleResultError,
    Stream,
    UsageError,
    Zone,
)

NAMES = ["red", "green", "blue"]
PALETTE = ["#102030", "#405060", "#708090"]
SETTINGS_FILE = """{
  "version": 1,
  "labels": "names.txt",
  "palette": ["#102030", "#405060", "#708090"],
  "normalize": "0:1",
  "channel_order": "bgr",
  "fit": "pad",
  "output_tensor": "second",
  "scores": "probabilities",
  "align": "corners",
  "threshold": 0.25
}"""
SETTINGS = {
    "labels": "names.txt",
    "palette": "palette.txt",
    "normalize": "0:1",
    "channel_order": "bgr",
    "fit": "pad",
    "output_tensor": "second",
    "scores": "probabilities",
    "align": "corners",
    "threshold": 0.25,
}
SETTINGS_FLAGS = "--labels names.txt --palette palette.txt --normalize 0:1 --channel-order bgr --fit pad --output-tensor second --scores probabilities --align corners --threshold 0.25"
DEVICE_FLAGS = "--model two.tflite --device cpu --threads 1 --no-optimize --invoke-timeout 30"
RED, GREEN, BLUE = 0, 1, 2
BOXES = [Box((0.1, 0.1, 0.4, 0.9), 0.9, 0), Box((0.6, 0.2, 0.9, 0.6), 0.5, 1)]
OLD_EVENTS = ROOT / "tests" / "released_events"  # as ad8433c wrote them
EVENT_ID = r"\d{8}_\d{8}T\d{6}Z_%s_[0-9a-f]{8}"


class Between:
    """Equal to any number in the range."""

    def __init__(self, low, high=float("inf")):
        self.low, self.high = low, high

    def __eq__(self, value):
        return isinstance(value, (int, float)) and self.low <= value <= self.high

    def __repr__(self):
        return f"Between({self.low}, {self.high})"


AMOUNT = Between(0)


def assert_has(actual, expected):
    """Equality, except that dictionaries may have more keys, at any depth."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys()
        for key, value in expected.items():
            assert_has(actual[key], value)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), (actual, expected)
        for pair in zip(actual, expected):
            assert_has(*pair)
    else:
        assert expected == actual


def assert_fields(value, **expected):
    assert {name: getattr(value, name) for name in expected} == expected


def save(path, array):
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(array).save(path)
    return path


def ids_in(file):
    picture = Image.open(file)
    assert (picture.format, picture.mode) == ("PNG", "P")
    return np.array(picture)


def words(text):
    return text.split()


def report_of(*command, **options):
    return json.loads(call(*CORALSEG, *command, "--json", **options).stdout)


def variables(**values):
    return {**os.environ, **{name: str(value) for name, value in values.items()}}


@pytest.fixture
def two():
    """Only with its second output and `bgr` does it take a red picture for a `leaf`."""
    net = Net((1, 64, 64, 3)).resize(32, 32)
    first = net.mix(np.eye(3)[[1, 2, 0]]).named("first").head
    second = net.mix(np.eye(3)[[2, 0, 1]]).named("second").head
    Path("names.txt").write_text("soil\nweed\nleaf\n")
    Path("palette.txt").write_text("16 32 48\n64 80 96\n112 128 144\n")
    save("images/a.png", plain(0))
    save("truth/a.png", np.full((48, 64), 2, np.uint8))
    return net.save("two.tflite", [first, second])


@pytest.fixture
def segmenter(colors):
    with Segmenter(colors.plain, device="cpu", palette=PALETTE) as segmenter:
        yield segmenter


def test_names():
    released = "CoralSegError DeviceError Event Feed Frame Ground Health Line ModelError OutputError Region Segmentation Segmenter Site SourceError StaleResultError Stream Tracker UsageError Zone teach"
    assert set(words(released)) <= set(coralseg_runtime.__all__) & set(dir(coralseg_runtime))
    assert re.match(r"\d+\.\d+\.\d+", coralseg_runtime.__version__)


def test_error_hierarchy():
    kinds = (DeviceError, ModelError, SourceError, StaleResultError, UsageError)
    assert issubclass(CoralSegError, Exception) and issubclass(UsageError, ValueError)
    for kind in kinds:
        assert issubclass(kind, CoralSegError) and str(kind("why")) == "why"
        assert [other for other in kinds if issubclass(kind, other)] == [kind]


def test_which_error_is_raised(segmenter, colors):
    result = segmenter.segment(plain(0))
    for kind, mistake in (
        (ModelError, lambda: Segmenter("absent.tflite")),
        (ModelError, lambda: Segmenter(colors.plain, labels="absent.txt")),
        (UsageError, lambda: Segmenter(colors.plain, device="gpu")),
        (UsageError, lambda: Segmenter(colors.plain, threads=0)),
        (UsageError, lambda: Segmenter(colors.plain, fit="squash")),
        (UsageError, lambda: Segmenter(colors.plain, no_such_keyword=1)),
        (UsageError, lambda: segmenter.segment(plain(0), "hsv")),
        (UsageError, lambda: result.coverage("purple")),
        (UsageError, lambda: result.coverage("red", (500, 500, 600, 600))),
        (SourceError, lambda: segmenter.segment("absent.png")),
    ):
        with pytest.raises(kind):
            mistake()


def test_a_region_unpacks(segmenter):
    (region,) = segmenter.segment(plain(0)).regions("red")
    box, centroid, area = region
    assert isinstance(region, Region) and (box, centroid, area) == (
        (0, 0, 64, 48),
        (31.5, 23.5),
        3072,
    )
    assert_fields(region, box=box, centroid=centroid, area=area, label="red", track_id=None)


def test_the_default_model_and_the_logger(two, caplog):
    with Segmenter("person") as selfie:
        assert (selfie.labels, selfie.device) == (["background", "person"], "cpu")
    segmenter = Segmenter()
    assert (segmenter.labels[15], len(segmenter.labels), segmenter.device) == ("person", 21, "cpu")
    result = segmenter.segment(ROOT / "models" / "astronaut.jpg")
    segmenter.close()
    assert 0.2 < result.coverage("person") < 0.8
    Segmenter(two, output_tensor=1).close()
    assert any(r.name == "coralseg" and "--normalize" in r.getMessage() for r in caplog.records)


def test_segmenter_keywords(colors):
    twin = shutil.move(str(colors.plain), "twin.tflite")
    with Segmenter(
        model=colors.compiled,
        device="cpu",
        cpu_model=twin,
        threads=1,
        optimize=False,
        wait=False,
        invoke_timeout_s=30.0,
        labels=["a", "b", "c"],
    ) as segmenter:
        result = segmenter.segment(plain(1))
    assert (result.coverages(), result.device, result.confidence) == ({"b": 1}, "cpu", None)
    with pytest.raises(ModelError):
        result.mask_of("b", min_confidence=0.5)


def assert_follows_the_settings(segmenter):
    with segmenter:
        result = segmenter.segment(plain(0, 64, 64))
    assert result.labels == ["soil", "weed", "leaf"] and result.coverages() == {"leaf": 1}
    assert result.palette[:3].tolist() == [[16, 32, 48], [64, 80, 96], [112, 128, 144]]
    assert result.confidence[32, 32] == approx(220 / 255, abs=0.01)


def test_settings_as_keywords(two):
    assert_follows_the_settings(Segmenter(two, **SETTINGS))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("normalize", ["0:1", "-1:1", "0:255", "imagenet", "caffe", "127.5/127.5", "1,2,3/4,5,6"]),
        ("channel_order", ["rgb", "bgr"]),
        ("fit", ["stretch", "pad", "tile"]),
        ("scores", ["logits", "probabilities"]),
        ("align", ["corners", "centers"]),
        ("output_tensor", ["second", 1, "1"]),
        ("palette", ["voc", "cityscapes", "camvid"]),
    ],
)
def test_every_value_of_a_setting(two, name, values):
    for value in values:
        with Segmenter(two, **{**SETTINGS, name: value}) as segmenter:
            assert segmenter.segment(plain(1, 96, 96)).coverages() == {"weed": 1}


def test_named_labels_ids_and_threshold(colors):
    for name, first in (("voc", "background"), ("cityscapes", "road"), ("camvid", "sky")):
        with Segmenter(colors.plain, labels=name, scores="ids") as segmenter:
            assert segmenter.labels[0].lower() == first
    model = Net((1, 64, 64, 3)).mix([[1, 0, 0]]).save("one.tflite")
    for threshold, name in ((None, "background"), (0.1, "crack")):
        with Segmenter(
            model, labels=["crack"], normalize="0:1", scores="probabilities", threshold=threshold
        ) as segmenter:
            assert segmenter.segment(plain(1)).coverages() == {name: 1}


def test_from_interpreter(two):
    try:
        runtime = importlib.import_module("ai_edge_litert.interpreter")
    except ImportError:
        runtime = importlib.import_module("tflite_runtime.interpreter")
    assert_follows_the_settings(Segmenter.from_interpreter(runtime.Interpreter(two), **SETTINGS))
    assert_follows_the_settings(
        Segmenter.from_interpreter(interpreter=runtime.Interpreter(two), **SETTINGS)
    )


def test_segment(segmenter):
    red, header, then = plain(0), object(), time.monotonic() - 5
    for image in (red, Image.fromarray(red), save("a.png", red), Path("a.png")):
        result = segmenter.segment(image)
        assert isinstance(result, Segmentation) and result.coverages() == {"red": 1}
    assert_fields(result.frame, color="rgb", sequence=3, header=None, path="a.png", position_s=None)
    assert segmenter.segment(red, "bgr").coverages() == {"blue": 1}
    result = segmenter.segment(image=red, color="bgr", header=header, captured_at=then)
    assert isinstance(result.frame, Frame) and np.array_equal(result.frame.image, red)
    assert_fields(result.frame, color="bgr", header=header, captured_at=then, path=None)
    assert 5 <= result.age_s < 200
    assert result.overlay(opacity=1)[0, 0].tolist() == [144, 128, 112]


def test_segmentation(segmenter):
    picture, truth = stripes()
    result = segmenter.segment(picture)
    assert_fields(result, labels=NAMES, device="cpu")
    assert_has(result.timings, {"preprocess_ms": AMOUNT, "inference_ms": AMOUNT, "host_ms": AMOUNT})
    assert_fields(result.palette, shape=(256, 3), dtype="uint8")
    assert_fields(result.mask, shape=(96, 192), dtype="uint8")
    assert_fields(result.confidence, shape=(96, 192), dtype="float32")
    assert (result.mask == truth).mean() > 0.95
    assert result.confidence[48, 96] == approx(0.671, abs=0.01)

    assert result.mask_of("green").dtype == bool
    for selected in (
        result.mask_of("green"),
        result.mask_of(1),
        result.mask_of(name="green", min_confidence=0.3),
    ):
        assert np.array_equal(selected, result.mask == 1)
    assert not result.mask_of("green", min_confidence=0.9).any()

    third = approx(1 / 3, abs=0.03)
    assert result.coverages() == {"red": third, "green": third, "blue": third}
    assert list(segmenter.segment(picture[:, 48:128]).coverages()) == ["green", "red"]
    assert result.coverage("red") == result.coverage(0) == third
    for region in (
        (0, 0, 50, 96),
        (0, 0, 0.25, 1),
        (-1, 0, 0.25, 2),
        [(0, 0), (50, 0), (0, 90)],
        [(0, 0), (0.25, 0), (0, 1)],
    ):
        assert (result.coverage("red", region), result.coverage(name=2, region=region)) == (1, 0)

    assert [r.box for r in result.regions("green")] == [approx((64, 0, 128, 96), abs=4)]
    assert result.regions(name=1, min_area=10_000) == []

    assert_fields(result.overlay(), shape=(96, 192, 3), dtype="uint8")
    assert result.overlay()[90, 5].tolist() == approx([108, 36, 44], abs=1)
    assert result.overlay(opacity=1, legend=False)[90, 5].tolist() == [16, 32, 48]
    assert np.array_equal(result.overlay(opacity=0), picture)
    assert not np.array_equal(result.overlay(legend=True), result.overlay())


def test_a_stream_of_files(segmenter):
    with segmenter.stream(save_video("clip.avi", [scene(0), scene(1), scene(2)])) as stream:
        assert isinstance(stream, Stream)
        results = [stream.poll(30), next(stream), *stream]
        assert stream.poll(timeout_s=0) is None and isinstance(stream.health, Health)
        assert_fields(
            stream.health,
            state="finished",
            device="cpu",
            frames=3,
            drops=0,
            restarts=0,
            problem=None,
            fps=0,
            busy_s=AMOUNT,
        )
    assert [r.coverages() for r in results] == [{"red": 1}, {"green": 1}, {"blue": 1}]
    assert [(r.frame.sequence, r.frame.color) for r in results] == [
        (0, "rgb"),
        (1, "rgb"),
        (2, "rgb"),
    ]
    assert [r.frame.position_s for r in results] == approx([0, 0.04, 0.08])

    save("photos/2.png", plain(0))
    save("photos/10.png", plain(1))
    assert [r.frame.path for r in segmenter.stream("photos/*.png")] == [
        "photos/2.png",
        "photos/10.png",
    ]
    Path("photos/1.png").write_text("no picture")
    paths = []
    with pytest.raises(SourceError):
        paths.extend(r.frame.path for r in segmenter.stream(Path("photos")))
    assert paths == ["photos/2.png", "photos/10.png"]


def test_a_live_stream(segmenter):
    stream = segmenter.stream(source="demo", color="bgr", size_wh=(160, 120), fps=20, wait=False)
    for result in (
        stream.latest(30, 30),
        stream.latest(max_age_s=30, timeout_s=30),
        stream.poll(timeout_s=30),
    ):
        assert (result.frame.image.shape, result.frame.color) == ((120, 160, 3), "bgr")
    wait_for(lambda: stream.health.state == "running")
    with pytest.raises(StaleResultError):
        stream.latest(1e-9, 0.01)
    stream.close()
    assert stream.health.state == "closed"
    other = segmenter.stream("demo")
    segmenter.close()
    assert other.health.state == "closed"


def test_the_api_with_a_tpu_and_a_camera(rig, colors):
    script = """if True:
        import sys
        from coralseg_runtime import DeviceError, Segmenter
        with Segmenter(sys.argv[1], invoke_timeout_s=30) as first:
            result = first.stream(0).latest(30, 30)
            print(first.device, result.device, *result.coverages())
            for device in ("edgetpu", "usb", "usb:0", ":0", "pci", "pci:0"):
                try:
                    with Segmenter(sys.argv[1], device=device) as other:
                        print(other.device)
                except DeviceError:
                    print("absent")
    """
    rig.show(scene(1, 240, 320))
    lines = call(CORALSEG[0], "-c", script, colors.compiled).stdout.splitlines()
    assert words(lines[0])[:3] == ["edgetpu", "edgetpu", "green"]
    assert lines[1:] == ["edgetpu"] * 4 + ["absent"] * 2


def test_a_version_1_settings_file(two):
    Path("stored").mkdir()
    for name in (two, "names.txt"):
        shutil.move(name, "stored")
    Path("stored/two.coralseg.json").write_text(SETTINGS_FILE)
    assert_follows_the_settings(Segmenter("stored/two.tflite"))
    stored = {**SETTINGS, "labels": "stored/names.txt", "palette": PALETTE}
    assert_has(
        report_of("inspect", "stored/two.tflite")["settings"],
        {name: {"value": value, "source": "two.coralseg.json"} for name, value in stored.items()},
    )
    with Segmenter("stored/two.tflite", channel_order="rgb") as segmenter:
        assert segmenter.segment(plain(0)).coverages() == {"soil": 1}


def test_run_on_pictures(two):
    flags = "--input images --output overlays/ --masks masks --jsonl out.jsonl --opacity 1 --no-legend --verbose"
    assert call(*RUN, *words(f"{DEVICE_FLAGS} {SETTINGS_FLAGS} {flags}")).stdout == ""
    (line,) = records(Path("out.jsonl").read_text())
    assert_has(
        line,
        {
            "sequence": 0,
            "time": approx(time.time(), abs=120),
            "device": "cpu",
            "latency_ms": AMOUNT,
            "width": 64,
            "height": 48,
            "coverage": {"leaf": 1},
            "path": "images/a.png",
        },
    )
    assert np.array_equal(ids_in("masks/a.png"), np.full((48, 64), 2))
    assert np.abs(load("overlays/a.jpg") - np.array([112, 128, 144])).max() <= 3


def test_run_on_a_video(colors):
    save_video("clip.avi", [plain(0), plain(1), plain(2)])
    twin = shutil.move(str(colors.plain), "twin.tflite")
    flags = "--device cpu --keep_aspect_ratio --normalize -1:1 --input clip.avi --frames 2 --output out.mp4 --masks masks --jsonl -"
    done = call(*RUN, "--model", colors.compiled, "--cpu-model", twin, *words(flags))
    assert_has(
        records(done.stdout),
        [
            {"sequence": 0, "position_s": 0, "coverage": {"red": 1}},
            {"sequence": 1, "position_s": 0.04, "coverage": {"green": 1}},
        ],
    )
    assert sorted(os.listdir("masks")) == ["000000.png", "000001.png"]
    frames, fps = read_video("out.mp4")
    assert (len(frames), fps) == (2, 25)


def test_run_from_variables(two):
    environment = variables(
        **{f"CORALSEG_{name.upper()}": value for name, value in SETTINGS.items()},
        CORALSEG_MODEL=two,
        CORALSEG_DEVICE="cpu",
        CORALSEG_THREADS=1,
        CORALSEG_NO_OPTIMIZE=1,
        CORALSEG_INVOKE_TIMEOUT=30,
        CORALSEG_INPUT="images/a.png",
        CORALSEG_OUTPUT="out.png",
        CORALSEG_MASKS="masks",
        CORALSEG_JSONL="out.jsonl",
        CORALSEG_OPACITY=1,
        CORALSEG_NO_LEGEND="yes",
        CORALSEG_FRAMES=1,
        CORALSEG_WAIT="true",
        CORALSEG_VERBOSE=1,
        CORALSEG_DISPLAY=0,
    )
    call(*RUN, env=environment)
    assert_has(records(Path("out.jsonl").read_text()), [{"coverage": {"leaf": 1}}])
    assert (load("out.png") == (112, 128, 144)).all() and (ids_in("masks/a.png") == 2).all()
    done = call(
        *RUN, *words("--demo --size 160x120 --fps 50 --frames 2 --jsonl -"), env=environment
    )
    assert_has(records(done.stdout), [{"width": 160, "height": 120}] * 2)  # the command line wins
    done = call(
        *RUN,
        env=variables(
            CORALSEG_DEMO="on",
            CORALSEG_SIZE="96x64",
            CORALSEG_FPS=50,
            CORALSEG_FRAMES=1,
            CORALSEG_JSONL="-",
        ),
    )
    assert_has(records(done.stdout), [{"width": 96, "height": 64}])


def test_the_installed_commands(two):
    scripts = dict(
        re.findall(r'^(coralseg[\w-]*) = "(\S+:\w+)"$', (ROOT / "pyproject.toml").read_text(), re.M)
    )

    def command(name):
        module, function = scripts[name].split(":")
        return CORALSEG[0], "-c", f"import sys, {module}; sys.exit({module}.{function}())"

    assert (
        call(*command("coralseg"), "--version").stdout
        == f"coralseg {coralseg_runtime.__version__}\n"
    )
    assert set(words("run inspect eval bench doctor models")) <= set(
        words(call(*command("coralseg"), "--help").stdout)
    )
    assert "--camera" in call(*command("coralseg-run"), "-h").stdout
    assert_has(
        records(call(*command("coralseg-run"), "--input", "images").stdout),
        [{"path": "images/a.png"}],
    )


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("run --demo --no-such-flag", 2, "--no-such-flag"),
        ("run --demo --model absent.tflite --jsonl -", 2, "absent.tflite"),
        ("run --input absent.png", 2, "absent.png"),
        ("run --demo --display", 1, "--serve"),
        ("run --camera 0 --jsonl -", 1, "video0"),
        ("run --demo --model models/colors_edgetpu.tflite --device edgetpu --jsonl -", 1, "TPU"),
    ],
)
def test_exit_statuses(rig, colors, command, status, cause):
    rig.set("tpu_count", 0)
    rig.set("camera_absent")
    assert cause in error_of(*CORALSEG, *words(command), status=status)


def test_models():
    for command in (["models"], ["models", "list"]):
        names = {words(line)[0] for line in call(*CORALSEG, *command).stdout.splitlines()}
        assert {"person", "deeplab-pascal", "deeplab-pascal-dm05", "deeplab-cityscapes"} <= names
    Path("own").mkdir()
    shutil.copy(str(ROOT / "models" / "person.tflite"), "own")
    assert (
        call(
            *CORALSEG,
            "models",
            "pull",
            "person",
            "--verbose",
            env=variables(CORALSEG_MODEL_DIR="own"),
        ).stdout
        == "own/person.tflite\n"
    )
    mirror = Path("mirror").resolve().as_uri()
    for command in (
        "models pull deeplab-pascal",
        "run --model deeplab_edgetpu.tflite --demo --jsonl -",
    ):
        error = error_of(
            *CORALSEG, *words(command), status=1, env=variables(CORALSEG_MODEL_URL=mirror)
        )
        assert f"{mirror}/deeplabv3_mnv2_pascal_quant" in error


def test_inspect(colors):
    report = report_of(
        "inspect",
        "models/colors_edgetpu.tflite",
        "--keep_aspect_ratio",
        "--verbose",
        env=variables(CORALSEG_THRESHOLD=0.75),
    )
    assert_has(
        report,
        {
            "file": "models/colors_edgetpu.tflite",
            "catalogue": None,
            "compiled": True,
            "twin": "colors.tflite",
            "inputs": [
                {
                    "name": "image",
                    "shape": [1, 129, 129, 3],
                    "dtype": "uint8",
                    "quantization": {
                        "scale": 0.0078125,
                        "zero_point": 128,
                        "range": [-1, 0.9921875],
                    },
                }
            ],
            "outputs": [
                {"name": "t8", "shape": [1, 129, 129], "dtype": "int64", "quantization": None}
            ],
            "operators": {
                "edgetpu": {"edgetpu-custom-op": 1},
                "host": {"CONV_2D": 1, "RESIZE_BILINEAR": 1, "ARG_MAX": 1},
            },
            "optimizer": {
                "cut": {"RESIZE_BILINEAR": 1, "ARG_MAX": 1},
                "decodes": [33, 33, 3],
                "host_overlaps_tpu": True,
                "pooled_bias": False,
                "int8": Between(False, True),
            },
            "settings": {
                "align": {"value": "centers", "source": "graph"},
                "channel_order": {"value": "rgb", "source": "default"},
                "fit": {"value": "pad", "source": "flag"},
                "labels": {"value": NAMES, "source": "colors.coralseg.json"},
                "normalize": {"value": "-1:1", "source": "colors.coralseg.json"},
                "output_tensor": {"value": "t8", "source": "graph"},
                "palette": {"value": None, "source": "default"},
                "scores": {"value": "ids", "source": "graph"},
                "threshold": {"value": 0.75, "source": "flag"},
            },
            "classes": NAMES,
            "warnings": [],
        },
    )
    assert_has(
        report_of("inspect", "person"), {"catalogue": "person", "compiled": False, "twin": None}
    )


def test_inspect_writes_a_settings_file(two):
    assert (
        "soil, weed, leaf"
        in call(*CORALSEG, "inspect", two, *words(SETTINGS_FLAGS), "--write").stdout
    )
    assert_has(
        json.loads(Path("two.coralseg.json").read_text()),
        {**SETTINGS, "version": Between(1), "labels": ["soil", "weed", "leaf"], "palette": PALETTE},
    )
    assert_follows_the_settings(Segmenter(two))


def test_eval(two):
    truth = np.full((48, 64), 2, np.uint8)
    truth[:12], truth[24:] = 1, 255
    save("partly/a.png", truth)
    report = report_of(
        "eval", *words(f"{DEVICE_FLAGS} {SETTINGS_FLAGS} --images images --masks partly --verbose")
    )
    assert_has(
        report,
        {
            "pictures": 1,
            "device": "cpu",
            "pixel_accuracy": 0.5,
            "miou": 0.25,
            "iou": {"weed": 0, "leaf": 0.5},
        },
    )
    flags = "--images images --masks truth --sweep --normalize 0:1 --keep_aspect_ratio --output-tensor 1"
    report = report_of("eval", *words(flags), env=variables(CORALSEG_MODEL=two))
    best = "--normalize 0:1 --channel-order bgr --fit pad"
    first = {
        "flags": best,
        "pictures": 1,
        "device": "cpu",
        "pixel_accuracy": 1,
        "miou": 1,
        "iou": {"class 2": 1},
    }
    assert_has(report, {"best": best, "ranking": [first, {"miou": 0}]})


def test_eval_against_the_cpu(rig, colors):
    save("images/a.png", plain(0))
    report = report_of(
        "eval",
        "--model",
        colors.compiled,
        "--cpu-model",
        colors.plain,
        "--images",
        "images",
        "--against",
        "cpu",
    )
    assert_has(
        report,
        {
            "pictures": 1,
            "device": "edgetpu",
            "pixel_accuracy": 1,
            "miou": 1,
            "iou": {"red": 1},
            "worst": {"path": "images/a.png", "pixel_accuracy": 1},
        },
    )


def test_bench(two, colors):
    figures = dict.fromkeys(words("p50_ms p99_ms fps cpu_ms_per_frame peak_memory_mb"), AMOUNT)
    stages = dict.fromkeys(words("preprocess inference mask overlay"), AMOUNT)
    baseline = {**figures, "stages_ms": stages}
    flags = "--model models/colors_edgetpu.tflite --cpu-model models/colors.tflite --device cpu --size 96x64 --frames 2 --blocks 1 --compare"
    assert_has(
        report_of("bench", *words(flags)),
        {
            "model": "models/colors_edgetpu.tflite",
            "device": "cpu",
            "size_wh": [96, 64],
            "frames": 2,
            "machine": {
                "architecture": os.uname().machine,
                "cores": Between(1),
                "python": ANY,
                "runtime": ANY,
                "numpy": np.__version__,
                "opencv": ANY,
            },
            "results": {
                "coralseg": {**figures, "stages_ms": {**stages, "host": AMOUNT}},
                "pycoral": baseline,
                "opencv": baseline,
            },
            "speedup": {"pycoral": AMOUNT, "opencv": AMOUNT},
        },
    )
    flags = (
        f"{DEVICE_FLAGS} --keep_aspect_ratio {SETTINGS_FLAGS} --input images --frames 1 --verbose"
    )
    assert_has(
        report_of("bench", *words(flags)),
        {"model": "two.tflite", "size_wh": [1280, 720], "frames": 1, "speedup": {}},
    )


def test_doctor(rig):
    rig.set("tpu_count", 0)
    report = report_of("doctor", "--verbose")
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"] is True
    assert_has(
        checks,
        {
            "runtime": {"status": "ok", "fix": ""},
            "libedgetpu": {"status": "ok"},
            "pairing": {},
            "tpu": {"status": "warn"},
            "camera": {},
        },
    )
    assert "no Edge TPU" in checks["tpu"]["detail"] and checks["tpu"]["fix"]
    Path("broken/tflite_runtime").mkdir(parents=True)
    Path("broken/tflite_runtime/__init__.py").write_text("__version__ = '2.11.0'")
    report = report_of("doctor", status=1, env=variables(PYTHONPATH=f"broken:{ROOT}"))
    assert report["ok"] is False and "fail" in [check["status"] for check in report["checks"]]


class Preview:
    def __init__(self, process, port):
        self.port = port
        wait_for(lambda: f":{port}/" in process.err)

    def get(self, path, token="secret", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", path, headers={"Connection": "close", **bearer, **headers})
        return connection.getresponse()

    def fresh(self, path):
        """On a starved machine a result can go stale between two requests."""

        def attempt():
            response = self.get(path)
            return response if response.status == 200 else None

        return wait_for(attempt)

    def metrics(self):
        """Each sample, under its name and labels as Prometheus writes them."""
        families = text_string_to_metric_families(self.get("/metrics").read().decode())
        samples = {}
        for family in families:
            samples[f"TYPE {family.name}"] = family.type
            for sample in family.samples:
                labels = ",".join(f"{key}={value}" for key, value in sorted(sample.labels.items()))
                samples[sample.name + (f"{{{labels}}}" if labels else "")] = sample.value
        return samples


def test_routes_and_metrics(rig, colors, start):
    rig.show(scene(1, 240, 320))
    Path("palette.json").write_text(json.dumps(PALETTE))
    port = free_port()
    flags = f"--camera 0 --size 320x240 --fps 10 --palette palette.json --serve 127.0.0.1:{port} --token secret"
    run = start(*RUN, "--model", colors.compiled, "--invoke-timeout", 30, *words(flags))
    preview = Preview(run, port)
    assert preview.fresh("/healthz").read() == b"ok\n"
    for route, kind in {
        "/": "text/html",
        "/stream.mjpg": "multipart/x-mixed-replace",
        "/snapshot.jpg": "image/jpeg",
        "/mask.png": "image/png",
        "/result.json": "application/json",
        "/metrics": "text/plain",
    }.items():
        assert preview.get(route, None).status == preview.get(route, "wrong").status == 401
        with preview.fresh(route) as response:
            assert response.headers.get_content_type() == kind
    assert preview.get("/?token=secret", None).status == preview.get("/healthz", None).status == 200
    assert preview.get("/", Host="other.example").status == 403
    assert preview.get("/no-such-route").status == 404

    def middle(jpeg):
        return np.array(Image.open(io.BytesIO(jpeg)))[120, 160].tolist()

    camera, tint = [40, 220, 40], [64, 80, 96]
    for query, color in {
        "": [53, 143, 71],
        "view=camera": camera,
        "view=mask": tint,
        "view=overlay&opacity=1": tint,
        "opacity=0": camera,
    }.items():
        assert middle(preview.fresh(f"/snapshot.jpg?{query}").read()) == approx(color, abs=10)
    for route in ("/snapshot.jpg", "/stream.mjpg"):
        for query in ("view=other", "opacity=2"):
            assert preview.get(f"{route}?{query}").status == 400
    for query, color in {"view=camera": camera, "view=overlay&opacity=1": tint}.items():
        with preview.get(f"/stream.mjpg?{query}") as video:
            assert video.headers.get_param("boundary") == "frame"
            assert video.readline() == b"--frame\r\n"

            def next_picture(video=video):
                headers = http.client.parse_headers(video)
                assert headers["Content-Type"] == "image/jpeg"
                jpeg = video.read(int(headers["Content-Length"]))
                assert video.read(11) == b"\r\n--frame\r\n"
                return jpeg

            wait_for(lambda color=color: middle(next_picture()) == approx(color, abs=10))
            assert preview.metrics()["coralseg_viewers"] >= 1
    mask = ids_in(io.BytesIO(preview.fresh("/mask.png").read()))
    assert (mask.shape, mask[120, 160]) == ((240, 320), 1)
    assert_has(
        json.load(preview.fresh("/result.json")),
        {
            "state": "running",
            "problem": None,
            "fps": AMOUNT,
            "opacity": 0.55,
            "age_s": AMOUNT,
            "colors": {"green": "#405060"},
            "sequence": AMOUNT,
            "time": approx(time.time(), abs=120),
            "device": "edgetpu",
            "latency_ms": AMOUNT,
            "width": 320,
            "height": 240,
            "coverage": {"green": Between(0.9, 1)},
        },
    )

    def metrics_with_a_result():
        samples = preview.metrics()
        return samples if samples["coralseg_device{device=edgetpu}"] else None

    expected = {
        "TYPE coralseg_frames": "counter",
        "TYPE coralseg_drops": "counter",
        "TYPE coralseg_tpu_restarts": "counter",
        "TYPE coralseg_camera_restarts": "counter",
        "TYPE coralseg_stage_seconds": "histogram",
        "TYPE coralseg_result_age_seconds": "gauge",
        "TYPE coralseg_viewers": "gauge",
        "TYPE coralseg_device": "gauge",
        "TYPE coralseg_coverage_ratio": "gauge",
        "TYPE coralseg_tpu_temperature_celsius": "gauge",  # only a PCIe TPU gives it samples
        "coralseg_frames_total": Between(1),
        "coralseg_drops_total": AMOUNT,
        "coralseg_tpu_restarts_total": 0,
        "coralseg_camera_restarts_total": AMOUNT,
        "coralseg_result_age_seconds": AMOUNT,
        "coralseg_viewers": AMOUNT,
        "coralseg_device{device=edgetpu}": 1,
        "coralseg_device{device=cpu}": 0,
        "coralseg_coverage_ratio{class=red}": Between(0, 0.1),
        "coralseg_coverage_ratio{class=green}": Between(0.9, 1),
        "coralseg_coverage_ratio{class=blue}": Between(0, 0.1),
    }
    for stage in ("preprocess", "inference", "host"):
        expected[f"coralseg_stage_seconds_count{{stage={stage}}}"] = Between(1)
        expected[f"coralseg_stage_seconds_sum{{stage={stage}}}"] = AMOUNT
        for bound in words(
            "0.001 0.002 0.005 0.01 0.02 0.035 0.05 0.075 0.1 0.2 0.5 1.0 2.0 5.0 +Inf"
        ):
            expected[f"coralseg_stage_seconds_bucket{{le={bound},stage={stage}}}"] = AMOUNT
    assert_has(wait_for(metrics_with_a_result), expected)
    run.terminate()
    assert run.wait(30) == 0


def test_routes_while_blind(rig, colors, start):
    rig.set("camera_absent")
    port = free_port()
    twin = shutil.move(str(colors.plain), "twin.tflite")
    environment = variables(
        CORALSEG_CAMERA=0, CORALSEG_SERVE=port, CORALSEG_TOKEN="secret", CORALSEG_CPU_MODEL=twin
    )
    run = start(*RUN, "--model", colors.compiled, "--device", "cpu", "--wait", env=environment)
    preview = Preview(run, port)
    wait_for(lambda: json.load(preview.get("/result.json"))["state"] == "reconnecting")
    statuses = {
        "/": 200,
        "/stream.mjpg": 200,
        "/metrics": 200,
        "/snapshot.jpg": 503,
        "/mask.png": 503,
        "/result.json": 503,
        "/healthz": 503,
    }
    assert {route: preview.get(route).status for route in statuses} == statuses
    assert preview.get("/", None).status == 401
    report = json.load(preview.get("/result.json"))
    assert "video0" in report["problem"] and "coverage" not in report
    samples = preview.metrics()
    assert_has(samples, {"coralseg_frames_total": 0, "coralseg_device{device=cpu}": 0})
    assert not [name for name in samples if name.startswith("coralseg_coverage_ratio")]
    run.send_signal(2)
    assert run.wait(30) == 0


def textured(class_id, height=48, width=64):
    """One class throughout, with sharp edges everywhere, which a blur takes away."""
    picture = scene(class_id, height, width)
    picture[np.indices((height, width)).sum(0) // 4 % 2 == 0] += 30
    return picture


def roughness(picture):
    return np.abs(np.diff(picture.astype(int), axis=1)).mean()


@pytest.fixture
def broker(tmp_path):
    broker = Mosquitto(tmp_path / "broker", tls=True)
    yield broker
    broker.stop()


def test_zone():
    box = (0, 0, 0.5, 1)
    numbers = {"above": 0.1, "hold_s": 2, "confirm_s": 3, "max_age_s": 4}
    zone = Zone("path", ["red", 1], box, 0.1, 2, 3, 4)
    assert zone == Zone(name="path", classes=["red", 1], region=box, **numbers)
    assert_fields(zone, name="path", region=box, **numbers)
    assert list(zone.classes) == ["red", 1] and dataclasses.replace(zone, hold_s=5).hold_s == 5
    # The default of `above` is pinned by what it does, in the next test.
    assert_fields(Zone("path", "red"), region=None, hold_s=1, confirm_s=0, max_age_s=None)
    for wrong in ({"above": 1}, {"hold_s": -1}, {"confirm_s": "1"}, {"max_age_s": 0}):
        with pytest.raises(UsageError):
            Zone("path", "red", **wrong)


def test_zone_states_of_pictures_a_second_apart(segmenter):
    for number, color in enumerate([GREEN, GREEN, RED, RED, GREEN, GREEN, GREEN]):
        save(f"in/{number}.png", textured(color))
    save("in/7.png", np.zeros((48, 64, 3), np.uint8))
    zones = [
        Zone("quick", "red", hold_s=0),
        Zone("held", ["red", "blue"], (0, 0, 0.5, 1), hold_s=1.5),
        Zone("confirmed", 0, [(0, 0), (1, 0), (1, 1)], hold_s=0, confirm_s=0.5),
    ]
    with segmenter.stream("in", zones=zones, name="door") as stream:
        results = list(stream)
        assert stream.name == results[0].camera == "door"
    assert {zone.name: [r.zones[zone.name].state for r in results] for zone in zones} == {
        "quick": words("clear clear occupied occupied clear clear clear unknown"),
        "held": words("unknown unknown occupied occupied occupied occupied clear unknown"),
        "confirmed": words("clear clear clear occupied clear clear clear unknown"),
    }
    assert [r.obscured for r in results] == [False] * 7 + [True]
    assert_fields(results[2].zones["held"], state="occupied", coverage=1, count=None)
    assert_fields(stream.zones["quick"], state="unknown", coverage=None, count=None)
    assert_has(
        results[2].to_dict(),
        {
            "sequence": 2,
            "time": approx(time.time(), abs=120),
            "camera": "door",
            "device": "cpu",
            "latency_ms": AMOUNT,
            "width": 64,
            "height": 48,
            "obscured": False,
            "coverage": {"red": 1},
            "zones": {"quick": {"state": "occupied", "coverage": 1}},
            "path": "in/2.png",
        },
    )
    assert not np.array_equal(results[2].overlay(zones=True), results[2].overlay(zones=False))
    for wrong in (Zone("a", "purple"), Zone("a", "red", (0, 0, 640, 480))):
        with pytest.raises(UsageError):
            segmenter.stream("in", zones=[wrong])


def test_a_zone_is_occupied_above_two_percent(segmenter):
    for side in (6, 12):  # 0.9% and 3.5%
        picture = textured(GREEN, 64, 64)
        picture[32 : 32 + side, 32 : 32 + side] = (220, 40, 40)
        save(f"in/{side}.png", picture)
    with segmenter.stream("in", zones=[Zone("all", "red", hold_s=0)]) as stream:
        assert [result.zones["all"].state for result in stream] == ["clear", "occupied"]


def test_feed(segmenter):
    feed, zones = Feed(), [Zone("all", "blue", hold_s=0, max_age_s=600)]
    options = {"rotate": 90, "max_fps": 1000, "smooth": True, "zones": zones}
    with segmenter.stream(feed, color="bgr", **options) as stream:
        assert_fields(stream.zones["all"], state="unknown", coverage=None)
        picture, then = textured(RED), time.monotonic()
        feed.push(image=picture, color="bgr", header="mine", captured_at=then)
        picture[:] = 0
        result = stream.latest(max_age_s=600, timeout_s=30)
        assert_fields(result.frame, header="mine", captured_at=then, color="bgr")
        assert result.mask.shape == (64, 48) and result.coverages() == {"blue": 1}
        assert_fields(stream.zones["all"], state="occupied", coverage=1)
        assert (stream.name, list(stream.health.tpus)) == ("default", [])
        wait_for(lambda: feed.push(textured(RED), "rgb") or stream.zones["all"].state == "clear")
    with pytest.raises(SourceError):
        feed.push("absent.png")


def test_what_results_gained(segmenter):
    picture, truth = stripes()
    result = segmenter.segment(picture)
    assert_fields(result, obscured=False, zones={})
    assert result.coverage(["red", 1]) == approx(2 / 3, abs=0.03)
    assert result.coverage("red", (0, 0, 2, 2), units="pixels") == 1
    assert result.coverage("red", (0, 0, 2, 2), units="shares") == approx(1 / 3, abs=0.03)
    assert result.mask_of(["red", "blue"], region=(0, 0, 10, 20), units="pixels").sum() == 200
    assert_fields(result.probability("green"), shape=(96, 192), dtype="float32")
    assert result.probability(name="green")[48, 96] == approx(0.671, abs=0.01)
    assert result._repr_png_().startswith(b"\x89PNG")
    (green,) = result.regions("green", region=(0, 0, 1, 1), units="shares")
    assert_fields(green, label="green", score=approx(0.66, abs=0.03))
    assert np.array_equal(green.mask, result.mask == 1)
    assert np.array(green.polygon).min(0).tolist() == approx([64, 0], abs=4)
    tinted = result.overlay(opacity=1, classes=["green"])
    assert tinted[48, [5, 96]].tolist() == [[220, 40, 40], [64, 80, 96]]
    assert not np.array_equal(result.overlay(outline=True), result.overlay(outline=False))
    rough = segmenter.segment(textured(GREEN, 240, 320))
    assert roughness(rough.overlay(opacity=0, blur="green")) < roughness(rough.frame.image) / 3

    edited = segmenter.segment(picture)
    edited.mask[:] = 2
    assert edited.coverages() == {"blue": 1}
    made = Segmentation.from_mask(truth, NAMES, image=picture, color="rgb")
    assert made.coverage("green") == approx(1 / 3) and np.array_equal(made.mask, truth)
    assert {r.label for r in Segmentation.from_mask(mask=truth, labels=NAMES).regions()} >= {"blue"}


def test_instances():
    model, picture = save_yolo("yolo.tflite", BOXES), textured(RED, 100, 100)
    save("in.png", picture)
    with Segmenter(model, labels=["cat", "dog", "fox"], threshold=0.4, iou=0.5) as segmenter:
        assert segmenter.labels == ["background", "cat", "dog", "fox"]
        zones = [Zone("left", ["cat", "dog"], (0, 0, 0.5, 1))]
        with segmenter.stream("in.png", zones=zones) as stream:
            (result,) = stream
    cat, dog = result.regions()
    assert_fields(cat, label="cat", score=approx(0.9), box=(10, 10, 40, 90), area=2400)
    assert_fields(dog, label="dog", score=approx(0.5), box=(60, 20, 90, 60), area=1200)
    assert result.mask[40, [0, 20, 70]].tolist() == [0, 1, 2]
    assert result.confidence[40, [0, 20, 70]].tolist() == approx([1, 0.9, 0.5])
    assert result.probability("dog")[40, [0, 20, 70]].tolist() == approx([0, 0, 0.5])
    assert_fields(result.zones["left"], state="occupied", coverage=approx(0.48), count=1)
    assert_has(
        json.loads(json.dumps(result.to_dict())),
        {
            "instances": [
                {"label": "cat", "score": 0.9, "box": [10, 10, 40, 90], "area": 2400},
                {"label": "dog", "score": 0.5, "box": [60, 20, 90, 60], "area": 1200},
            ],
            "zones": {"left": {"state": "occupied", "coverage": 0.48, "count": 1}},
        },
    )


def test_a_settings_file_with_iou():
    beside = [Box((0, 0, 0.5, 1), 0.9), Box((0.3, 0, 0.8, 1), 0.8)]  # they overlap by 0.25
    model = save_yolo("yolo.tflite", beside)
    for text, count in (('{"version": 1}', 2), ('{"version": 1, "iou": 0.2}', 1)):
        Path("yolo.coralseg.json").write_text(text)
        with Segmenter(model) as segmenter:
            assert len(segmenter.segment(textured(RED, 64, 64)).regions()) == count


def test_serve(segmenter):
    feed, port = Feed(), free_port()

    def get(path):
        feed.push(textured(GREEN))
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", path, headers={"Connection": "close"})
        return connection.getresponse()

    with segmenter.stream(feed) as stream:
        with stream.serve(address=f"127.0.0.1:{port}", token="secret", opacity=1) as preview:
            assert urlsplit(preview.url)[:2] == ("http", f"127.0.0.1:{port}")
            assert get("/result.json").status == 401
            wait_for(lambda: json.load(get("/result.json?token=secret")).get("coverage"))
            assert json.load(get("/result.json?token=secret"))["opacity"] == 1
        with pytest.raises(ConnectionError):
            get("/")
        preview = stream.serve(port, blur="green", classes=["red"], outline=True, legend=False)
        assert get("/").status == 200
        preview.close()


def test_record(segmenter):
    clip = save_video("clip.avi", [textured(GREEN)] * 3)
    with segmenter.stream(clip) as stream:
        pictures = stream.record("out/", opacity=1, legend=False)
        with stream.record(path=Path("out.mp4"), outline=True, blur="red", zones=False):
            assert len(list(stream)) == 3
        pictures.close()
    assert [frame.shape for frame in read_video("out.mp4")[0]] == [(48, 64, 3)] * 3
    assert load("out/000002.jpg")[24, 32].tolist() == approx([64, 80, 96], abs=6)


def test_flags_of_frames_and_the_overlay(colors):
    picture = np.hstack([textured(GREEN, 256, 256), textured(BLUE, 256, 256)])
    save_video("clip.avi", [picture] * 10, fps=10)
    flags = "--input clip.avi --tpus all --rotate 90 --max-fps 2 --smooth --outline --no-legend --opacity 1 --classes red,green --blur blue --output out/ --jsonl -"
    lines = records(call(*RUN, "--model", colors.plain, *words(flags)).stdout)
    shared = {"camera": "default", "obscured": False, "width": 256, "height": 512}
    assert_has(lines, [{"position_s": 0, **shared}, {"position_s": 0.5, **shared}])
    overlay = load("out/000000.jpg")
    assert overlay[32:224, 32:224].std(axis=(0, 1)).max() < 3
    assert overlay[384, 128].argmax() == BLUE and roughness(overlay[320:]) < roughness(picture) / 3


def test_first_id(colors):
    save("images/a.png", textured(BLUE))
    save("truth/a.png", np.full((48, 64), 3, np.uint8))
    flags = "--images images --masks truth --first-id 1"
    assert report_of("eval", "--model", colors.plain, *words(flags))["miou"] == 1


# With SITE and the files without cameras, every key that version 1 has.
EVERY_KEY = """
version: 1
verbose: false
model: ../two.tflite
device: cpu
tpus: 1
cpu_model: ../two.tflite
threads: 1
no_optimize: true
invoke_timeout: 30
labels: ../names.txt
palette: ../palette.txt
normalize: 0:1
channel_order: bgr
fit: pad
keep_aspect_ratio: true
output_tensor: second
scores: probabilities
align: corners
threshold: 0.25
source: ../red.avi
size: 64x48
fps: 5
frames: 2
wait: false
max_fps: 100
rotate: 180
smooth: false
output: all/
masks: all-masks/
jsonl: all.jsonl
display: false
opacity: 1
no_legend: true
outline: false
classes: [leaf, 1]
blur: [soil]
serve: PORT
token: secret
mqtt: 'BROKER'
mqtt_ca: ../broker/broker.pem
node: shed
events: events/
keep: 10MiB
zones:
  all: &quick {classes: [leaf], hold_s: 0}
cameras:
  plain: {}
  own:
    source: ../red.avi
    size: 64x48
    fps: 10
    max_fps: 2
    rotate: 90
    smooth: true
    output: own/
    masks: own-masks
    jsonl: own.jsonl
    display: false
    opacity: 0
    no_legend: true
    outline: true
    classes: leaf
    blur: []
    zones:
      bed: {classes: [weed, 2], region: [[0, 0], [1, 0], [1, 1]], above: 0.5, hold_s: 1, confirm_s: 0.25, max_age_s: 600}
      row: {<<: *quick, classes: weed, region: [0, 0.5, 1, 1]}
"""


@pytest.mark.usefixtures("two")
def test_a_config_file_with_every_key(broker):
    save_video("red.avi", [textured(RED)] * 12, fps=10)
    url = f"mqtts://{USER}:{PASSWORD}@localhost:{broker.tls_port}"
    site = Path("site")
    site.mkdir()
    text = EVERY_KEY.replace("PORT", str(free_port())).replace("BROKER", url)
    (site / "all.yaml").write_text(text)
    heard = broker.listen()
    call(*RUN, "--config", site / "all.yaml")

    occupied, clear = {"state": "occupied", "coverage": 1}, {"state": "clear", "coverage": 0}
    plain = {"camera": "plain", "width": 64, "coverage": {"leaf": 1}, "zones": {"all": occupied}}
    assert_has(records((site / "all.jsonl").read_text()), [plain, {**plain, "position_s": 0.1}])
    own = {"camera": "own", "width": 48, "height": 64}
    assert_has(
        records((site / "own.jsonl").read_text()),
        [
            {**own, "zones": {"bed": {"state": "unknown"}, "row": clear}},
            {**own, "position_s": 0.5, "zones": {"bed": occupied, "row": clear}},
        ],
    )
    tinted = np.abs(load(site / "all/plain/000001.jpg") - [112, 128, 144]).max(axis=2) < 12
    assert tinted.mean() > 0.25  # the zone's marks cover much of so small a picture
    assert load(site / "own/000000.jpg").shape == (64, 48, 3)
    assert ids_in(site / "all-masks/plain/000001.png")[24, 32] == 2
    assert ids_in(site / "own-masks/000000.png").shape == (64, 48)
    events = [json.loads(path.read_text()) for path in site.glob("events/*.json")]
    assert {("plain", "all"), ("own", "bed")} <= {(e["camera"], e["zone"]) for e in events}
    heard.until("coralseg/shed/status", "offline")


@pytest.mark.parametrize("source", ["input: in.png", "demo: true", "camera: 0"])
def test_a_config_file_without_cameras(source, rig, colors):
    save("in.png", textured(RED))
    Path("one.yaml").write_text(f"{source}\njsonl: '-'\nzones:\n  all: {{classes: [red]}}\n")
    environment = variables(CORALSEG_CONFIG="one.yaml", CORALSEG_FRAMES=1)
    lines = records(call(*RUN, "--model", colors.plain, env=environment).stdout)
    assert_has(lines, [{"camera": "default", "zones": {"all": {"state": ANY}}}])


SITE = """
version: 1
labels: names.txt
iou: 0.5
invoke_timeout: 30
max_fps: 2
cameras:
  drive:
    source: demo
    zones:
      gate: {classes: [cat], max_age_s: 600}
      back door: {classes: [fox], hold_s: 0, max_age_s: 600}
  yard:
    source: 0
    zones:
      shed: {classes: [cat]}
"""


def test_a_site_with_its_routes_metrics_topics_and_events(rig, broker, start):
    rig.set("camera_absent")
    Path("site.yaml").write_text(SITE)
    Path("names.txt").write_text("cat\ndog\nfox\n")
    shutil.copytree(OLD_EVENTS, "events")
    model, port = save_compiled("yolo_edgetpu.tflite", rig, BOXES), free_port()
    flags = f"--config site.yaml --device edgetpu --serve {port} --token secret --events events --keep 5M --node wall --mqtt mqtts://{USER}:{PASSWORD}@localhost:{broker.tls_port} --mqtt-ca {broker.certificate}"
    heard = broker.listen()
    run = start(*RUN, "--model", model, *words(flags))
    preview = Preview(run, port)
    heard.until("coralseg/wall/status", "online")
    heard.until("coralseg/wall/drive/zones/gate", state="occupied")
    heard.until("coralseg/wall/yard/health", state="reconnecting")
    assert_routes(preview)
    assert_metrics(preview)
    assert_events(preview)
    assert_topics(broker.listen())  # a late listener hears only what is retained
    run.terminate()
    assert run.wait(30) == 0
    heard.until("coralseg/wall/status", "offline")
    heard.until("coralseg/wall/drive/zones/gate", state="unknown", coverage=None)


def assert_routes(preview):
    gate = {"state": "occupied", "coverage": Between(0.1, 0.5), "count": 1}
    door = {"state": "clear", "coverage": 0, "count": 0}
    classes = ["background", "cat", "dog", "fox"]
    assert_has(
        json.load(preview.get("/cameras.json")),
        [
            {
                "name": "drive",
                "state": ANY,
                "problem": ANY,
                "fps": AMOUNT,
                "classes": classes,
                "zones": [{"name": "gate", **gate}, {"name": "back door", **door}],
            },
            {
                "name": "yard",
                "state": "reconnecting",
                "classes": classes,
                "zones": [{"name": "shed", "state": "unknown", "coverage": None}],
            },
        ],
    )
    assert_has(
        json.load(preview.fresh("/result.json")),
        {
            "camera": "drive",
            "obscured": False,
            "zones": {"gate": gate, "back door": door},
            "instances": [{"label": "cat", "score": 0.9}, {"label": "dog", "score": 0.5}],
        },
    )
    for route in ("/snapshot.jpg", "/mask.png", "/result.json", "/healthz"):
        assert preview.fresh(f"{route}?camera=drive")
        assert preview.get(f"{route}?camera=yard").status == 503
        assert preview.get(f"{route}?camera=other").status == 404
    assert preview.get("/stream.mjpg?camera=yard").status == 200
    assert preview.get("/healthz").status == 503
    for route in ("/cameras.json", "/events.json", "/event.jpg"):
        assert preview.get(route, None).status == 401


def assert_metrics(preview):
    samples = preview.metrics()
    gauges = "obscured zone_state zone_coverage_ratio zone_instances tpu_up"
    assert_has(samples, {f"TYPE coralseg_{name}": "gauge" for name in words(gauges)})
    assert_has(
        samples,
        {
            "coralseg_frames_total{camera=drive}": Between(1),
            "coralseg_frames_total{camera=yard}": 0,
            "coralseg_drops_total{camera=drive}": AMOUNT,
            "coralseg_camera_restarts_total{camera=drive}": 0,
            "coralseg_result_age_seconds{camera=yard}": AMOUNT,
            "coralseg_viewers{camera=drive}": 0,
            "coralseg_device{camera=drive,device=cpu}": 0,
            "coralseg_stage_seconds_count{camera=drive,stage=host}": Between(1),
            "coralseg_obscured{camera=drive}": 0,
            "coralseg_zone_state{camera=drive,state=occupied,zone=gate}": 1,
            "coralseg_zone_state{camera=drive,state=clear,zone=gate}": 0,
            "coralseg_zone_state{camera=drive,state=unknown,zone=gate}": 0,
            "coralseg_zone_state{camera=yard,state=unknown,zone=shed}": 1,
            "coralseg_zone_coverage_ratio{camera=drive,zone=gate}": Between(0.1, 0.5),
            "coralseg_zone_instances{camera=drive,zone=gate}": 1,
            "coralseg_tpu_restarts_total": 0,
            "coralseg_tpu_up{number=0,tpu=usb:0}": 1,
            "coralseg_tpu_frames_total{number=0,tpu=usb:0}": Between(1),
            "coralseg_tpu_losses_total{number=0,tpu=usb:0}": 0,
        },
    )
    assert "coralseg_zone_coverage_ratio{camera=yard,zone=shed}" not in samples


def assert_events(preview):
    def listed():
        events = json.load(preview.get("/events.json"))
        return any(event["zone"] == "gate" for event in events) and events

    events = wait_for(listed)
    assert_has(
        events[-2:],
        [
            {"id": "00000002_20261229T065140Z_porch_T-r-1_fd46ea44", "camera": "porch", "zone": "Tür 1", "time": 1798527100.865, "coverage": 1},
            {"id": "00000001_20261229T065140Z_porch_step_af9c2753", "camera": "porch", "zone": "step", "time": 1798527100.864, "coverage": 1},
        ],
    )  # fmt: skip
    for path in OLD_EVENTS.iterdir():
        assert Path("events", path.name).read_bytes() == path.read_bytes()
    for path in OLD_EVENTS.glob("*.jpg"):
        assert preview.get(f"/event.jpg?id={path.stem}").read() == path.read_bytes()
    assert preview.get("/event.jpg?id=other").status == 404

    name = next(event["id"] for event in events if event["zone"] == "gate")
    assert re.fullmatch(EVENT_ID % "drive_gate", name) and int(name[:8]) > 2
    assert_has(
        json.loads(Path(f"events/{name}.json").read_text()),
        {
            "id": name,
            "camera": "drive",
            "zone": "gate",
            "time": approx(time.time(), abs=120),
            "state": "occupied",
            "coverage": Between(0.1, 0.5),
            "count": 1,
            "snapshot": f"{name}.jpg",
            "frame": {"camera": "drive", "device": "edgetpu", "zones": {"gate": {"count": 1}}},
        },
    )
    small = Image.open(io.BytesIO(preview.get(f"/event.jpg?id={name}&small").read()))
    assert small.format == "JPEG" and small.width < Image.open(f"events/{name}.jpg").width


def assert_topics(heard):
    now, status = approx(time.time(), abs=120), "coralseg/wall/status"
    gate, health = "coralseg/wall/drive/zones/gate", "coralseg/wall/drive/health"
    device = {"identifiers": ["coralseg/wall/drive"], "name": "wall drive", "model": "coralseg"}
    of_gate = {
        "state_topic": gate,
        "device": device,
        "availability": [{"topic": status}, {"topic": gate}],
        "availability_mode": "all",
    }
    expected = {
        status: "online",
        gate: {"state": "occupied", "coverage": Between(0.1, 0.5), "count": 1, "time": now},
        "coralseg/wall/drive/zones/back door": {"state": "clear", "coverage": 0, "time": now},
        "coralseg/wall/yard/zones/shed": {"state": "unknown", "coverage": None, "time": now},
        health: {"state": ANY, "problem": ANY, "device": "edgetpu", "fps": AMOUNT},
        "homeassistant/binary_sensor/coralseg_wall/drive_gate_occupancy/config": {
            "name": "gate occupancy",
            "unique_id": "coralseg_wall_drive_gate_occupancy",
            "device_class": "occupancy",
            **of_gate,
        },
        "homeassistant/sensor/coralseg_wall/drive_gate_coverage/config": {
            "name": "gate coverage",
            "unique_id": "coralseg_wall_drive_gate_coverage",
            "unit_of_measurement": "%",
            "state_class": "measurement",
            **of_gate,
        },
        "homeassistant/sensor/coralseg_wall/drive_health/config": {
            "name": "health",
            "unique_id": "coralseg_wall_drive_health",
            "state_topic": health,
            "json_attributes_topic": health,
            "device": device,
        },
        "homeassistant/binary_sensor/coralseg_wall/drive_back_door_occupancy_8041904c/config": {
            "unique_id": "coralseg_wall_drive_back_door_occupancy_8041904c"
        },
    }
    wait_for(lambda: expected.keys() <= heard.now.keys())
    assert_has(heard.now, expected)


TEACH_AS_RELEASED = """
import sys, numpy as np
from coralseg_runtime import Segmenter, teach
assert "released" in sys.modules["coralseg_runtime"].__file__
folder, picture = sys.argv[1:]
taught = teach(folder, folder, "floor", classes="Road", also="person", device="cpu")
np.save("mask.npy", Segmenter(taught.path, device="cpu").segment(picture).mask)
"""


@pytest.mark.one_stack
def test_a_model_that_the_last_release_taught_gives_the_same_mask(data, monkeypatch):
    archive = subprocess.run(["git", "-C", ROOT, "archive", "cb63d98"], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    Path("released").mkdir()
    subprocess.run(["tar", "-xC", "released"], input=archive.stdout, check=True)
    picture = sorted(data.glob("library/check/*.jpg"))[4]
    script = sys.executable, "-c", TEACH_AS_RELEASED, data / "library/teach", picture
    call(*script, env=variables(PYTHONPATH=Path("released").resolve()))
    # That copy has no kernel built, and numpy may settle a tie between two scores differently.
    monkeypatch.setattr("coralseg_runtime.imaging.kernel.library", None)
    with Segmenter("floor_edgetpu.tflite", device="cpu") as segmenter:
        assert segmenter.labels == ["background", "Road", "person"]
        assert np.array_equal(segmenter.segment(picture).mask, np.load("mask.npy"))
